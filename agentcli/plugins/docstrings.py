"""Splits a Google, Sphinx or NumPy docstring, in English or Chinese, into the tool's text and its parameters'."""

from __future__ import annotations

import inspect
import re
from collections.abc import Collection
from typing import Any, NamedTuple

_HEADING = re.compile(r"(args|arguments|parameters|params|参数|参数说明|入参|输入参数)\s*[:：]?|-{3,}", re.I)
_SPHINX = re.compile(r":(?P<field>param|arg|type)\s+(?:(?P<type>[^:：]+)\s+)?(?P<name>\w+)\s*[:：]\s*(?P<text>.*)")
_ENTRY = re.compile(r"(?:[-*]\s+)?(?P<name>\w+)\s*(?:[(（](?P<type>[^)）]*)[)）])?\s*(?:[:：]|\s-+\s)\s*(?P<text>.*)")
_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}


class Docstring(NamedTuple):
    description: str
    parameters: dict[str, str]
    types: dict[str, str]


def move_into(properties: dict[str, Any], text: str) -> str:
    """Puts what `text` says of each parameter into its schema, and gives the rest."""
    doc = parse(text, properties)
    for key, inner in properties.items():
        if not isinstance(inner, dict):
            continue
        written_type = re.sub(r"\s*[,，].*", "", doc.types.get(key, ""))
        if written_type in _TYPES and inner.keys() <= {"description", "default"}:
            inner["type"] = _TYPES[written_type]
        if doc.parameters.get(key):
            inner.setdefault("description", doc.parameters[key])
    return doc.description


def parse(text: str, names: Collection[str]) -> Docstring:
    """What is not about one of `names` stays in the description, so nothing that the author wrote is lost."""
    kept: list[str] = []
    parameters: dict[str, str] = {}
    types: dict[str, str] = {}
    heading: list[str] = []  # held back, and dropped if only parameters follow it
    in_section, current, depth = False, "", 0
    for line in inspect.cleandoc(text).splitlines():
        bare, indent = line.strip(), len(line) - len(line.lstrip())
        entry = _SPHINX.fullmatch(bare) or (_ENTRY.fullmatch(bare) if in_section else None)
        if current and bare and indent > depth:
            parameters[current] = f"{parameters.get(current, '')} {bare}".strip()
        elif _HEADING.fullmatch(bare) and (heading or bare[0] != "-"):
            heading, in_section, current = [*heading, line], True, ""
        elif entry and entry["name"] in names:
            current, depth = entry["name"], indent
            if entry.groupdict().get("field") == "type" or (heading and heading[-1].strip()[0] == "-"):
                types[current] = entry["text"]
            else:
                parameters[current] = entry["text"]
                types.setdefault(current, entry["type"] or "")
        elif bare or not in_section:
            kept += [*heading * (not current), line]
            heading, current = [], ""
            in_section = in_section and indent > 0
    return Docstring(re.sub(r"\n{3,}", "\n\n", "\n".join(kept)).strip(), parameters, types)
