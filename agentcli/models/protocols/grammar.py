"""Writes llama.cpp grammars (GBNF) from JSON Schema, so that values can be constrained inside other text.

It holds a value to its types, names, required keys and choices. Ranges and patterns are left to the tool's own check.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from agentcli.events import Json

_BASICS = r"""
comma ::= ", "
string ::= "\"" ([^"\\\x00-\x1F] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4}))* "\""
integer ::= "-"? ("0" | [1-9] [0-9]{0,39})
number ::= integer ("." [0-9]{1,20})? ([eE] [-+]? [0-9]{1,2})?
boolean ::= "true" | "false"
null ::= "null"
array ::= "[" (value (comma value)*)? "]"
object ::= "{" (string ": " value (comma string ": " value)*)? "}"
value ::= string | number | boolean | null | array | object
"""
_LONGEST_COUNT = 20  # llama.cpp refuses a grammar that repeats a rule very many times
_TYPES = ("string", "integer", "number", "boolean", "null", "array", "object")


def literal(text: str) -> str:
    return '"' + "".join(f"\\x{ord(c):02X}" if c in '"\\' or c < " " else c for c in text) + '"'


def constant(value: Any) -> str:
    return literal(json.dumps(value, ensure_ascii=False))


class Grammar:
    def __init__(self) -> None:
        self._rules: list[str] = []
        self._references: dict[tuple[int, str], str] = {}

    def text(self, root: str) -> str:
        return "\n".join([f"root ::= {root}", *(f"r{n} ::= {rule}" for n, rule in enumerate(self._rules))]) + _BASICS

    def rule(self, body: str) -> str:
        self._rules.append(body)
        return f"r{len(self._rules) - 1}"

    def value(self, schema: Any, document: Json | None = None) -> str:
        """The name of a rule for JSON under `schema`. A `$ref` is looked up in `document`, or else in `schema`."""
        if not isinstance(schema, dict):
            return "value"
        document = schema if document is None else document
        if isinstance(schema.get("$ref"), str):
            return self._reference(schema["$ref"], document)
        if choices := [schema["const"]] if "const" in schema else schema.get("enum"):
            return self.rule(" | ".join(map(constant, choices)))
        kind = schema.get("type") or ("object" if "properties" in schema else None)
        options = [schema | {"type": each} for each in kind] if isinstance(kind, list) else []
        if not kind:
            options = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf", [])[:1]
        if options:
            return self.rule(" | ".join([self.value(option, document) for option in options]))
        if kind == "array" and "items" in schema and "prefixItems" not in schema:
            return self._array(schema, document)
        if kind == "object" and (schema.get("properties") or schema.get("additionalProperties") is False):
            pairs = self._pairs(schema, document, lambda name: f'{constant(name)} ": "')
            return self.rule(f'"{{" {pairs} "}}"')
        return str(kind) if kind in _TYPES else "value"

    def _reference(self, pointer: str, document: Json) -> str:
        key = (id(document), pointer)
        if key not in self._references:
            target: Any = document
            for part in pointer.split("/")[1:]:
                target = target.get(part) if isinstance(target, dict) else None
            place = len(self._rules)
            self._references[key] = self.rule("")  # named first, since a schema may refer to itself
            self._rules[place] = self.value(target if pointer.startswith("#") else None, document)
        return self._references[key]

    def _array(self, schema: Json, document: Json) -> str:
        item, least, most = self.value(schema["items"], document), schema.get("minItems", 0), schema.get("maxItems")
        upper = most - 1 if most and most <= _LONGEST_COUNT else ""
        more = f"(comma {item}){{{min(max(least - 1, 0), _LONGEST_COUNT)},{upper}}}"
        return self.rule(f'"[" ({item} {more}){"" if least else "?"} "]"')

    def arguments(self, schema: Json) -> str:
        """The name of a rule for `a=1, b="x"`."""
        return self._pairs(schema, schema, lambda name: literal(f"{name}="))

    def _pairs(self, schema: Json, document: Json, key: Callable[[str], str]) -> str:
        """Optional keys may stand anywhere. In a fixed order, a model that starts with a later one loses the rest."""
        needed = schema["required"] if isinstance(schema.get("required"), list) else []
        properties = schema.get("properties", {})
        required: list[str] = []
        optional: list[str] = []
        for name in dict.fromkeys([*properties, *needed]):
            (required if name in needed else optional).append(
                f"{key(name)} {self.value(properties.get(name), document)}"
            )
        if not optional:
            return self.rule(" comma ".join(required) or '""')
        any_optional, most = self.rule(" | ".join(optional)), min(len(optional), _LONGEST_COUNT)
        more = f"(comma {any_optional}){{0,{most}}}"
        if not required:
            return self.rule(f"({any_optional} {more})?")
        return self.rule(f"({any_optional} comma){{0,{most}}} {f' {more} comma '.join(required)} {more}")
