"""Checks a call's arguments against its JSON Schema, and mends the slips whose meaning is plain, such as "5" for 5."""

from __future__ import annotations

import json
import math
import re
import unicodedata
from contextlib import suppress
from typing import Any

from agentcli.events import Json
from agentcli.plugin import ToolError

ODD_SCHEMA = (AttributeError, KeyError, TypeError, RecursionError)  # such a schema is left for its tool to apply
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


def check(schema: Json, args: Json) -> Json:
    """The arguments to call with. Raises `ToolError`, naming each one that is wrong."""
    problems: list[str] = []
    try:
        checked = _object(schema, args, "", problems)
    except ODD_SCHEMA:
        return args
    if not problems and _FINER_RULES.search(json.dumps(schema)):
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


def _object(schema: Json, given: Json, at: str, problems: list[str]) -> Json:
    properties, required = schema.get("properties", {}), schema.get("required", ())
    others = schema.get("additionalProperties", "properties" not in schema or "patternProperties" in schema)
    checked = {}
    for name, value in given.items():
        inner = properties.get(name, others)
        if inner is False:
            known = f"The parameters are: {', '.join(properties)}." if properties else "It takes none."
            problems.append(f"Unknown argument '{at}{name[:80]}'. {known}")
        elif value is not None or name in required or name not in properties or "null" in kinds_of(inner):
            checked[name] = _value(inner, value, at + name, problems)
    for name in required:
        if name not in given:
            wanted = _wanted(properties.get(name))
            problems.append(f"Missing argument '{at}{name}'{f' ({wanted})' if wanted else ''}.")
    return checked


def _value(schema: Any, value: Any, name: str, problems: list[str]) -> Any:
    if not isinstance(schema, dict):
        return value
    # A choice that the value already fits comes before one that it could be made to fit.
    for choice in (choices := sorted(schema.get("anyOf", ()), key=lambda each: not _fits(value, kinds_of(each)))):
        trial: list[str] = []
        mended = _value(choice, value, name, trial)
        if not trial:
            return mended
    kinds = kinds_of(schema)
    mended = value if _fits(value, kinds) else _mend(value, kinds)
    if choices and _fits(value, kinds):
        _value(choices[0], value, name, problems)
    elif choices or not _fits(mended, kinds) or mended not in schema.get("enum", [mended]):
        shown = json.dumps(value, ensure_ascii=False, default=str)
        problem = f"'{name}' must be {_wanted(schema)}, not {shown[:80]}{'…' * (len(shown) > 80)}."
        if isinstance(value, dict | str) and re.match(r'"\s*[^\W\d][\w.]*\(.*\)\s*"$|\{"(name|tool|function)', shown):
            problem += " Calls cannot be nested: make the inner call first, then pass its result."
        problems.append(problem)
    elif isinstance(mended, dict):
        return _object(schema, mended, f"{name}.", problems)
    elif isinstance(mended, list) and "prefixItems" not in schema:
        return [_value(schema.get("items"), each, f"{name}[{index}]", problems) for index, each in enumerate(mended)]
    return mended


def _fits(value: Any, kinds: list[str]) -> bool:
    if isinstance(value, float) and not math.isfinite(value):
        return False
    return not kinds or any(type(value) in _CLASSES[kind] for kind in kinds)


def _mend(value: Any, kinds: list[str]) -> Any:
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
