"""Finds what, in a tool's description, makes models misuse it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from agentcli.plugins.spec import ToolSpec

LARGEST_SCHEMA = 4000  # bytes: about a thousand tokens, which are sent again at every step
MOST_PARAMETERS = 20
_TYPING_KEYS = {"type", "enum", "const", "anyOf", "oneOf", "allOf", "$ref"}


class Finding(NamedTuple):
    location: str
    tool: str
    problem: str


def is_own(spec: ToolSpec) -> bool:
    """Shipped tools leave their plain parameters undescribed, to keep every request small."""
    return bool(spec.location) and not spec.is_shipped


def file_findings(problems: Sequence[str], idle_files: Sequence[str]) -> list[Finding]:
    idle = "It offers no tool. A function with no description in a docstring is none. Name a helper file _NAME.py."
    return [Finding("", "", problem) for problem in problems] + [Finding(file, "", idle) for file in idle_files]


def findings(
    checked: Sequence[ToolSpec], offered: Sequence[ToolSpec], clashes: Sequence[tuple[ToolSpec, ToolSpec]]
) -> list[Finding]:
    """`clashes` pairs a tool with the one of the same name that it hides."""
    by_name: dict[str, list[ToolSpec]] = {}
    by_description: dict[str, list[ToolSpec]] = {}
    for spec in offered:
        by_name.setdefault(_bare(spec.name), []).append(spec)
        by_description.setdefault(spec.description, []).append(spec)

    def problems(spec: ToolSpec) -> Iterator[str]:
        if not spec.description:
            yield "It has no description. Say in its docstring what it does and when to use it."
        elif twin := next((each for each in by_description[spec.description] if each.name != spec.name), None):
            yield f"Its description is the same as that of {twin.name}. Say what tells them apart."
        yield from _parameter_problems(spec)
        for hidden in (hidden for winner, hidden in clashes if winner is spec):
            yield f"Its name clashes with the tool at {hidden.location}, which it hides. Rename one of them."
        if twin := next((each for each in by_name[_bare(spec.name)] if each.name != spec.name), None):
            yield f"Its name nearly clashes with {twin.name}. Rename one of them."
        size = len((spec.description + json.dumps(spec.parameters, ensure_ascii=False)).encode(errors="replace"))
        if size > LARGEST_SCHEMA:
            yield f"Its schema is oversized: {size:,} bytes, sent at every step. Cut it to under {LARGEST_SCHEMA:,}."
        if (count := len(spec.parameters.get("properties", {}))) > MOST_PARAMETERS:
            yield f"Its schema is oversized: {count} parameters. Split it into tools of at most {MOST_PARAMETERS}."

    return [Finding(spec.location or spec.source, spec.name, text) for spec in checked for text in problems(spec)]


def _parameter_problems(spec: ToolSpec) -> Iterator[str]:
    for name, schema in spec.parameters.get("properties", {}).items():
        if not _is_typed(schema):
            yield f"The parameter '{name}' is untyped. Annotate it, as in `{name}: str`."
        elif "items" in schema and not _is_typed(schema["items"]):
            yield f"The items of '{name}' are untyped. Annotate them, as in `{name}: list[str]`."
        if not (isinstance(schema, dict) and schema.get("description")):
            yield f"The parameter '{name}' is undocumented. Give it a line under `Args:` in the docstring."


def _is_typed(schema: Any) -> bool:
    return isinstance(schema, dict) and not _TYPING_KEYS.isdisjoint(schema)


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
