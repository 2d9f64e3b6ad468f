"""JSON with comments and trailing commas, as editors write it. An edit keeps the rest of the text as it is."""

import json
import re
from collections.abc import Iterator
from typing import Any

_STRING = r'"(?:\\.|[^"\\])*+"'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?\*/", re.S)
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])")
_NEXT = re.compile(r"[\s,:]*")


def strict(text: str) -> str:
    """Plain JSON, with each character in its place."""
    return _blank(_LAST_COMMA, _blank(_COMMENT, text))


def with_member(text: str, table: str, name: str, value: Any) -> str:
    """Puts it first in the top-level object `table`, which is added if it is missing."""
    plain = strict(text)
    if (start := _start_of(plain, table)) is None:
        start, name, value, margin = plain.index("{"), table, {name: value}, "\n  "
    else:
        margin = "\n    "
    member = f"{json.dumps(name, ensure_ascii=False)}: {json.dumps(value, indent=2, ensure_ascii=False)}"
    ending = "," if any(_members(plain, start)) else margin[:-2]
    return text[: start + 1] + f"\n{member}".replace("\n", margin) + ending + text[start + 1 :]


def without_member(text: str, table: str, name: str) -> str:
    plain, commas = strict(text), _blank(_COMMENT, text)
    for key, start, _, end in reversed(list(_members(plain, _start_of(plain, table) or 0))):
        if key == name:  # a comma before the last member stays, as it is allowed
            comma = re.compile(r"\s*,").match(commas, end)
            after = text[end : comma.end() - 1] + text[comma.end() :] if comma else text[end:]
            text = text[:start].rstrip(" \t") + after
    return text


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)


def _start_of(plain: str, table: str) -> int | None:
    return {key: value for key, _, value, _ in _members(plain, plain.index("{"))}.get(table)


def _members(plain: str, brace: int) -> Iterator[tuple[str, int, int, int]]:
    """Each member's name, and where it starts, where its value starts, and where it ends."""

    def after(at: int) -> int:
        return found.end() if (found := _NEXT.match(plain, at)) else at

    decoder, end = json.JSONDecoder(), brace + 1
    while plain[start := after(end)] != "}":
        name, end = decoder.raw_decode(plain, start)
        _, end = decoder.raw_decode(plain, value := after(end))
        yield name, start, value, end
