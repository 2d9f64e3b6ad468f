"""A tool's JSON Schema: makes it short, checks arguments against it, and fixes plain mistakes such as "5" for 5."""

from __future__ import annotations

import json
import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from agentcli.events import Json
from agentcli.plugin import ToolError

ODD_SCHEMA = (AttributeError, KeyError, TypeError, RecursionError)  # such a schema is left for its tool to apply
_INNER = (
    "items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "additionalProperties",
    "unevaluatedProperties", "propertyNames", "anyOf", "oneOf", "allOf", "not", "if", "then", "else",
)  # fmt: skip
_INNER_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "dependencies", "$defs")
_REMARKS = {"title", "description", "default", "examples"}
_SHAPES = {"properties", "patternProperties", "additionalProperties", "prefixItems", "items"}
_MOST_COPIES = 200  # of referenced schemas, since references to references multiply
_WORDS = {
    "string": "a string", "integer": "an integer", "number": "a number", "boolean": "true or false",
    "array": "an array", "object": "an object", "null": "null",
}  # fmt: skip
_CLASSES: dict[str, tuple[type, ...]] = {
    "string": (str,), "integer": (int,), "number": (int, float), "boolean": (bool,),
    "array": (list,), "object": (dict,), "null": (type(None),),
}  # fmt: skip
# Importing jsonschema takes longer than most calls, so it is left for the schemas that use one of these.
_FINER_RULES = re.compile(
    r'"((min|max)(imum|Length|Items|Properties)|exclusiveM..imum|multipleOf|pattern|const|uniqueItems|prefixItems'
    r'|oneOf|allOf|not|if|dependentRequired|\$ref)": '
)


def check(schema: Json, args: Json, exact: bool = False) -> Json:
    """The arguments to call with. Raises `ToolError`, naming each one that is wrong.

    With `exact`, for a tool that is no Python function, all that JSON Schema allows is passed on as it is: a null, and
    keys that are not listed. The finer rules are left to that tool.
    """
    problems: list[str] = []
    try:
        checked = _object(schema, args, "", problems, exact)
    except ODD_SCHEMA:
        return args
    if not problems and not exact and _FINER_RULES.search(json.dumps(schema)):
        problems = _finer_problems(schema, checked)
    if problems:
        raise ToolError(" ".join(problems[:5]))
    return checked


def kinds_of(schema: Any) -> list[str]:
    """The JSON types that a schema allows; none if it allows any."""
    if not isinstance(schema, dict):
        return []
    kinds = schema.get("type") or [kind for each in schema.get("anyOf", ()) for kind in kinds_of(each) or ["any"]]
    kinds = [kinds] if isinstance(kinds, str) else kinds
    return kinds if all(kind in _WORDS for kind in kinds) else []


def _object(schema: Json, given: Json, at: str, problems: list[str], exact: bool) -> Json:
    properties, required = schema.get("properties", {}), schema.get("required", ())
    others = schema.get("additionalProperties", exact or "properties" not in schema)
    others = True if "patternProperties" in schema else others
    checked: Json = {}
    for name, value in given.items():
        inner = properties.get(name, others)
        if inner is False:
            known = f"The parameters are: {', '.join(properties)}." if properties else "It takes none."
            problems.append(f"Unknown argument '{at}{name[:80]}'. {known}")
        elif value is None and exact and _takes_null(inner):
            checked[name] = None
        elif value is not None or name in required or name not in properties or "null" in kinds_of(inner):
            checked[name] = _value(inner, value, at + name, problems, exact)
    for name in required:
        if name not in given:
            wanted = _wanted(properties.get(name))
            problems.append(f"Missing argument '{at}{name}'{f' ({wanted})' if wanted else ''}.")
    return checked


def _takes_null(schema: Any) -> bool:
    if not isinstance(schema, dict) or schema.get("nullable"):  # as OpenAPI says it
        return True
    choices = schema.get("anyOf") or schema.get("oneOf") or [True]
    return _fits(None, kinds_of(schema)) and None in schema.get("enum", [None]) and any(map(_takes_null, choices))


def _value(schema: Any, value: Any, name: str, problems: list[str], exact: bool) -> Any:
    if not isinstance(schema, dict):
        return value
    # A choice that the value already fits comes before one that it could be made to fit.
    fitting: list[Any] = []
    for choice in (choices := sorted(schema.get("anyOf", ()), key=lambda each: not _fits(value, kinds_of(each)))):
        trial: list[str] = []
        fixed = _value(choice, value, name, trial, exact)
        fitting += [] if trial else [fixed]
    if fitting:
        return next((each for each in fitting if each == value), fitting[0])
    kinds = kinds_of(schema)
    fixed = value if _fits(value, kinds) else _converted(value, kinds)
    if choices and _fits(value, kinds):
        _value(choices[0], value, name, problems, exact)
    elif choices or not _fits(fixed, kinds) or fixed not in schema.get("enum", [fixed]):
        shown = json.dumps(value, ensure_ascii=False, default=str)
        problem = f"'{name}' must be {_wanted(schema)}, not {shown[:80]}{'…' * (len(shown) > 80)}."
        if isinstance(value, dict | str) and re.match(r'"\s*[^\W\d][\w.]*\(.*\)\s*"$|\{"(name|tool|function)', shown):
            problem += " Calls cannot be nested: make the inner call first, then pass its result."
        problems.append(problem)
    elif isinstance(fixed, dict):
        return _object(schema, fixed, f"{name}.", problems, exact)
    elif isinstance(fixed, list) and "prefixItems" not in schema:
        return [_value(schema.get("items"), each, f"{name}[{n}]", problems, exact) for n, each in enumerate(fixed)]
    return fixed


def _fits(value: Any, kinds: list[str]) -> bool:
    if isinstance(value, float) and not math.isfinite(value):
        return False
    return not kinds or any(type(value) in _CLASSES[kind] for kind in kinds)


def _converted(value: Any, kinds: list[str]) -> Any:
    if isinstance(value, str):
        text = value.strip()
        if not text.startswith(("[", "{")):
            text = re.sub(r"^\+?(-?)0*(?=\d)", r"\1", unicodedata.normalize("NFKC", text).lower())
        with suppress(ValueError, RecursionError):
            value = json.loads(text)
    elif "string" in kinds and type(value) in (int, float):
        return str(value)
    if "integer" in kinds and isinstance(value, float) and value.is_integer():
        return int(value)
    return value


def _wanted(schema: Any) -> str:
    if isinstance(schema, dict) and "enum" in schema:
        return "one of " + ", ".join(json.dumps(each, ensure_ascii=False) for each in schema["enum"][:30])
    return " or ".join(dict.fromkeys(_WORDS[kind] for kind in kinds_of(schema)))


def _finer_problems(schema: Json, args: Json) -> list[str]:
    from jsonschema import Draft202012Validator
    from referencing import Registry

    try:
        errors = list(Draft202012Validator(schema, registry=Registry()).iter_errors(args))  # which fetches no $ref
    except Exception:  # such as a pattern in another dialect: the tool is left to judge
        return []
    return [f"'{'.'.join(map(str, each.absolute_path)) or 'arguments'}': {each.message[-200:]}." for each in errors]


def schema_of(tool: Any, starred: Sequence[str] = ()) -> Json:
    """A LangChain tool's JSON Schema, not shortened. It leaves out the `starred` parameters, which LangChain lists."""
    model = tool.tool_call_schema
    if tool.args_schema is None and "tool_input" in tool.args:  # LangChain's `Tool`, which takes one string
        model = {"properties": tool.args, "required": list(tool.args)}
    elif not isinstance(model, dict):
        model = model.model_json_schema() if hasattr(model, "model_json_schema") else model.schema()
    hidden = {*starred, *(() if isinstance(tool.args_schema, dict) else ["kwargs"])} - {*model.get("required", ())}
    shown = {name: each for name, each in model.get("properties", {}).items() if name not in hidden}
    return {**model, "properties": shown} if "properties" in model else dict(model)


def parameters_from(schema: Json) -> Json:
    """A copy that is whole, and as short as it can be, since it is sent at every step."""
    parameters: Json = {"type": "object", "properties": {}} | compact(json.loads(json.dumps(schema, default=str)))
    parameters.pop("description", None)
    return parameters


def compact(schema: Json, keep_null: bool = False) -> Json:
    """Drops titles and the null of optional values, and writes out references where that means the same.

    The others, such as one that leads to itself, point into `$defs`, the only place that every provider looks.
    """
    kept: dict[str, str] = {}  # a reference: its name in `$defs`
    copies = 0

    def walk(node: Json, trail: tuple[str, ...] | None) -> Any:
        nonlocal copies
        node = {key: value for key, value in node.items() if key not in ("title", "$schema", "$defs", "definitions")}
        if (target := _target(schema, reference := node.get("$ref"))) is not None:
            target = {} if target is True else {"not": {}} if target is False else target
            if trail is not None and reference not in trail and copies < _MOST_COPIES and _can_join(target, node):
                del node["$ref"]
                copies += 1
                return walk(target | node, (*trail, str(reference)))
            name = re.sub(r"\W", "_", unquote(str(reference)).rpartition("/")[2].strip("#")) or "root"
            node["$ref"] = "#/$defs/" + kept.setdefault(
                str(reference), name + f"_{len(kept)}" * (name in kept.values())
            )
        node = with_inner(node, lambda inner: walk(inner, trail))
        if "properties" in node:
            required = node["properties"] if keep_null else node.get("required", ())
            node["properties"] = {
                n: each if n in required else _optional(each) for n, each in node["properties"].items()
            }
        return {key: value for key, value in node.items() if (key, value) != ("required", [])}

    short: Json = walk(schema, ("#",))
    while waiting := [each for each, name in kept.items() if name not in short.get("$defs", ())]:
        target = _target(schema, waiting[0])
        short.setdefault("$defs", {})[kept[waiting[0]]] = walk(target, None) if isinstance(target, dict) else target
    return short


def with_inner(schema: Json, change: Callable[[Json], Any]) -> Json:
    """A copy in which each schema directly inside it is changed. Data, such as a default, is left alone."""

    def changed(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(changed, value))
        return change(value) if isinstance(value, dict) else value

    tables = (key for key in _INNER_BY_NAME if isinstance(schema.get(key), dict))
    by_name = {key: {name: changed(each) for name, each in schema[key].items()} for key in tables}
    return schema | {key: changed(schema[key]) for key in _INNER if key in schema} | by_name


def _target(root: Json, reference: Any) -> Any:
    """The schema that a reference inside the document points to, or None."""
    if not isinstance(reference, str) or not re.match("#(/|$)", reference):
        return None
    found: Any = root
    try:
        for step in unquote(reference).split("/")[1:]:
            found = found[int(step) if isinstance(found, list) else step.replace("~1", "/").replace("~0", "~")]
    except (LookupError, TypeError, ValueError):
        return None
    return found if isinstance(found, dict | bool) else None


def _can_join(one: Json, other: Json) -> bool:
    """Whether one schema with the keys of both says the same as the two together."""
    first, second = one.keys() - _REMARKS, other.keys() - _REMARKS - {"$ref"}
    closing = {"additionalProperties", "items"}  # what these cover depends on the keys beside them
    is_closed = bool((first | second) & closing and first & _SHAPES and second & _SHAPES)
    return not is_closed and all(one[key] == other[key] for key in first & second)


def _optional(node: Any) -> Any:
    """Leaving a value out already says null, unless its default is something else."""
    if not isinstance(node, dict) or node.get("default") is not None:
        return node
    node.pop("default", None)
    if choices := [each for each in node.get("anyOf", ()) if each != {"type": "null"}]:
        del node["anyOf"]
        is_one = len(choices) == 1 and isinstance(choices[0], dict) and _can_join(choices[0], node)
        return (choices[0] if is_one else {"anyOf": choices}) | node
    if isinstance(node.get("type"), list) and (kinds := [kind for kind in node["type"] if kind != "null"]):
        node["type"] = kinds[0] if len(kinds) == 1 else kinds
    return node
