"""{{NAME}} and {{NAME.FIELD}} in a step: an input, or an earlier step's result. What is filled in stays text."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from agentcli.errors import AgentError, suggestion

REFERENCE = re.compile(r"\{\{\s*([\w-]+(?:\.[\w-]+|\[\d+\])*)\s*\}\}")
_BRACES = re.compile(r"\{\{\s*([\w-]+)(?![\w-])[^{}]*\}\}")
_PART = re.compile(r"[\w-]+")


def references_in(template: Any) -> Iterator[tuple[str, str, bool]]:
    """Each pair of double braces: its text, the name that it starts with, and whether it is written as a reference."""
    if isinstance(template, str):
        yield from ((each[0], each[1], bool(REFERENCE.fullmatch(each[0]))) for each in _BRACES.finditer(template))
    elif isinstance(template, dict | list):
        for inner in template.values() if isinstance(template, dict) else template:
            yield from references_in(inner)


def fill(template: Any, known: Mapping[str, Any], kinds: Sequence[str] = ()) -> Any:
    """A reference that stands alone keeps its JSON type, unless `kinds`, the types wanted there, call for text."""
    if isinstance(template, dict):
        return {name: fill(inner, known) for name, inner in template.items()}
    if isinstance(template, list):
        return [fill(inner, known) for inner in template]
    if not isinstance(template, str):
        return template
    if "string" not in kinds and (alone := REFERENCE.fullmatch(template)):
        value = _look_up(alone[1], known)
        return _parsed(value) if alone[1] in known else value
    return REFERENCE.sub(lambda found: as_text(_look_up(found[1], known)), template)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _look_up(path: str, known: Mapping[str, Any]) -> Any:
    name, *fields = _PART.findall(path)
    value = _parsed(known[name]) if fields else known[name]
    for field in fields:
        if isinstance(value, list) and field.isdecimal() and int(field) < len(value):
            value = value[int(field)]
        elif isinstance(value, dict) and field in value:
            value = value[field]
        else:
            hint = suggestion(field, value) if isinstance(value, dict) else f" There is only: {as_text(value)[:200]}"
            raise AgentError(f"{{{{{path}}}}} finds no '{field}'.{hint}")
        if value is None:
            raise AgentError(f"{{{{{path}}}}} is null.")
    return value


def _parsed(value: Any) -> Any:
    """A result is text, which is often JSON. One that would read differently, such as 1.10 or 1e5, stays text."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            if isinstance(found := json.loads(value), dict | list) or json.dumps(found, allow_nan=False) == value:
                return found
    return value
