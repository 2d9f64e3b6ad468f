"""A tool's JSON Schema in the form that strict providers take. Arguments are still checked against the real one."""

import weakref
from typing import Any

from langchain_core.tools import BaseTool

from agentcli.events import Json
from agentcli.models.wire import dump
from agentcli.schemas import ODD_SCHEMA, compact, with_inner
from agentcli.tools import parameters_of

_CHOICES = ("anyOf", "oneOf", "allOf")
_NOT_AT_ROOT = (*_CHOICES, "not", "enum", "const")

_made: dict[int, tuple[Json, Json]] = {}  # by the id of a living tool: its own schema, and the portable one


def portable_of(tool: BaseTool) -> Json:
    """It is made once for each tool, and must not be changed."""
    schema = parameters_of(tool)
    if id(tool) not in _made:
        weakref.finalize(tool, _made.pop, id(tool), None)
    elif _made[id(tool)][0] is schema:
        return _made[id(tool)][1]
    try:
        _made[id(tool)] = schema, portable(schema)
    except ODD_SCHEMA:
        _made[id(tool)] = schema, schema
    return _made[id(tool)][1]


def portable(schema: Json) -> Json:
    """It means the same, but that a rule which may not stand at the root moves into the description."""
    if '"$ref": "#' in (text := dump(schema)) and text.count('"$ref": "#') > text.count('"$ref": "#/$defs/'):
        schema = compact(schema, keep_null=True)
    root = {key: value for key, value in schema.items() if key not in _NOT_AT_ROOT} | {"type": "object"}
    if rules := {key: schema[key] for key in _NOT_AT_ROOT if key in schema}:
        root["properties"] = _properties_in_choices(schema) | schema.get("properties", {})
        root["description"] = f"{root.get('description', '')} The arguments must also fit: {dump(rules)}".lstrip()
    return _adapted({"properties": {}} | root if "properties" not in root else root)


def _properties_in_choices(schema: Json) -> Json:
    forms: dict[str, list[Any]] = {}
    for choice in (each for key in _CHOICES for each in schema.get(key, ()) if isinstance(each, dict)):
        for name, form in (_properties_in_choices(choice) | choice.get("properties", {})).items():
            forms[name] = forms.get(name, []) + [form] * (form not in forms.get(name, []))
    return {name: _any_of(each) for name, each in forms.items()}


def _adapted(node: Json) -> Json:
    node = dict(node)
    choices = node.get("anyOf", ())
    if "type" in node and choices and all(each.get("type", node["type"]) == node["type"] for each in choices):
        kind = {"type": node.pop("type")}  # Kimi wants it in each choice
        node["anyOf"] = [
            kind | each | {key: node[key] for key in ("items",) if key in node.keys() - each.keys()} for each in choices
        ]
    if isinstance(node.get("items"), list):  # a tuple, as older drafts write it
        node["prefixItems"], node["items"] = node["items"], node.pop("additionalItems", {})
    kinds = node.get("type", ())
    if "array" in ([kinds] if isinstance(kinds, str) else kinds) and not isinstance(node.get("items"), dict):
        first = node.get("prefixItems", [])
        if node.get("items") is False:
            node["maxItems"] = min(node.get("maxItems", len(first)), len(first))
        is_tuple = first and node.get("maxItems", len(first) + 1) <= len(first)
        node["items"] = _any_of([e for n, e in enumerate(first) if e not in first[:n]]) if is_tuple else {}
    return with_inner(node, _adapted)


def _any_of(forms: list[Any]) -> Any:
    return forms[0] if len(forms) == 1 else {"anyOf": forms}
