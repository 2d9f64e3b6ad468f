"""Makes the schema that the model sees: whole, and as short as it can be, since it is sent at every step."""

from __future__ import annotations

import json
import os
import re
from typing import Any

from agentcli.events import Json
from agentcli.plugin import Traits
from agentcli.plugins.base import ToolSpec
from agentcli.plugins.describe import docstrings

_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}
_INNER = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not")


def build_spec(name: str, text: str, schema: Json, traits: Traits, location: str) -> ToolSpec:
    """Moves what `text` says of each parameter into the schema."""
    parameters: Json = {"type": "object", "properties": {}} | compact(json.loads(json.dumps(schema, default=str)))
    parameters.pop("description", None)
    properties = parameters["properties"]
    doc = docstrings.parse(text, properties)
    for key, inner in properties.items():
        if not isinstance(inner, dict):
            continue
        if _may_be_secret(key, inner.get("default")):
            del inner["default"]
        written_type = re.sub(r"\s*[,，].*", "", doc.types.get(key, ""))
        if written_type in _TYPES and inner.keys() <= {"description", "default"}:
            inner["type"] = _TYPES[written_type]
        if doc.parameters.get(key):
            inner.setdefault("description", doc.parameters[key])
    # The approval gate would check nothing for a misspelt name.
    for key in (*traits.reads, *traits.writes, *filter(None, [traits.command])):
        if key not in properties:
            raise TypeError(f"the traits of {name} name '{key}', which is not one of its parameters")
    return ToolSpec(name, doc.description, parameters, traits, location=location)


def _may_be_secret(name: str, default: Any) -> bool:
    """As in `key=os.getenv("KEY")`. The schema is cached, printed, and sent to the model's provider."""
    if not isinstance(default, str) or len(default) < 8:
        return False
    values = (value for value in os.environ.values() if len(value) >= 8)
    return bool(re.search("key|token|secret|passw", name, re.I)) or any(value in default for value in values)


def compact(schema: Json) -> Json:
    """Drops titles and the null of optional values, and writes out each reference that does not lead to itself."""
    shared = {
        f"#/{table}/{name}": inner
        for table in ("$defs", "definitions")
        for name, inner in schema.get(table, {}).items()
    }
    recursive = False

    def walk(node: Any, trail: tuple[str, ...]) -> Any:
        nonlocal recursive
        if isinstance(node, list):
            return [walk(each, trail) for each in node]
        if not isinstance(node, dict):
            return node
        node = {key: value for key, value in node.items() if key not in ("title", "$schema", "$defs", "definitions")}
        if (target := node.get("$ref")) in shared:
            if target not in trail:
                del node["$ref"]
                return walk(shared[target] | node, (*trail, target))
            recursive = True
        node |= {key: walk(node[key], trail) for key in _INNER if key in node}
        if "properties" in node:
            required = node.get("required", ())
            inner = {name: walk(each, trail) for name, each in node["properties"].items()}
            node["properties"] = {name: each if name in required else _optional(each) for name, each in inner.items()}
        return {key: value for key, value in node.items() if (key, value) != ("required", [])}

    short: Json = walk(schema, ())
    if recursive:
        for path, inner in shared.items():
            _, table, name = path.split("/", 2)
            short.setdefault(table, {})[name] = walk(inner, tuple(shared))
    return short


def _optional(node: Any) -> Any:
    """Leaving a value out already says null, unless its default is something else."""
    if not isinstance(node, dict) or node.get("default") is not None:
        return node
    node.pop("default", None)
    if choices := [each for each in node.get("anyOf", ()) if each != {"type": "null"}]:
        del node["anyOf"]
        return (choices[0] if len(choices) == 1 else {"anyOf": choices}) | node
    if isinstance(node.get("type"), list) and (kinds := [kind for kind in node["type"] if kind != "null"]):
        node["type"] = kinds[0] if len(kinds) == 1 else kinds
    return node
