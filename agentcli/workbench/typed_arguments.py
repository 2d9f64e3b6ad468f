"""A call's arguments as a person types them: `a=1 b=2`, a JSON object, or the value of the one parameter."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

from agentcli.errors import UsageError
from agentcli.events import Json
from agentcli.schemas import kinds_of

_NAME = r"[^\W\d][\w.-]*"
_PAIR = re.compile(rf"({_NAME})[=＝](.*)", re.S)
_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|“[^”]*”""", re.S)
_GAP = re.compile(rf"""(?:^|(?<=[=＝\[{{,: ]))(?:{_QUOTED.pattern})|\s+(?=(?P<name>{_NAME})[=＝])""", re.S)


def from_words(words: Sequence[str], schema: Json) -> Json:
    """For words that a shell has split. Values stay text, which the schema then types, unless it gives no type."""
    properties = schema.get("properties", {})
    only = schema.get("required") or list(properties)
    args = {}
    for word in words:
        if pair := _PAIR.fullmatch(word):
            name, text = pair.groups()
        elif len(only) == 1:
            name, text = only[0], word
        else:
            example = " ".join(f"{name}=…" for name in properties) or "no arguments"
            raise UsageError(f"Write '{word[:60]}' as NAME=VALUE. This tool takes {example}.")
        if name in args:
            raise UsageError(f"'{name}' is given twice. Put quotes around a value that has spaces.")
        args[name] = _value(text, kinds_of(properties.get(name)))
    return args


def from_line(line: str, schema: Json) -> Json:
    """For a line that no shell has seen. A value runs to the next parameter's NAME=, so it seldom needs quotes."""
    line = line.strip()
    if line.startswith(("{", "--args ")):
        return from_json(line.removeprefix("--args ").strip().strip("'"))

    properties = schema.get("properties", {})
    # Only a text can hold a NAME= of its own. Elsewhere it is a misspelt parameter, and is reported as one.
    takes_text = any("string" in (kinds_of(each) or ["string"]) for each in properties.values())

    def is_parameter(name: str | None) -> bool:
        return name in properties or bool(name and (schema.get("additionalProperties") or not takes_text))

    cuts = [0, *(found.end() for found in _GAP.finditer(line) if is_parameter(found["name"])), len(line)]
    words = [line[start:end].strip() for start, end in pairwise(cuts) if start < end]
    return from_words([_unquoted(word, schema) for word in words], schema)


def from_json(text: str) -> Json:
    try:
        args = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"""The arguments are not valid JSON: {error}. Write them as {{"a": 1}}.""") from None
    if not isinstance(args, dict):
        raise UsageError("""The arguments must be a JSON object, such as {"a": 1}.""")
    return args


def _unquoted(word: str, schema: Json) -> str:
    pair = _PAIR.fullmatch(word)
    name, text = pair.groups() if pair else ("", word)
    if not _QUOTED.fullmatch(text):
        return word
    text = text[1:-1].replace('\\"', '"') if text[0] == '"' else text[1:-1]
    if pair and not kinds_of(schema.get("properties", {}).get(name)):
        text = json.dumps(text)  # quotes are how to say that "007" is text
    return f"{name}={text}" if pair else text


def _value(text: str, kinds: list[str]) -> Any:
    if "string" not in kinds:
        with suppress(ValueError, RecursionError):
            return json.loads(text, parse_constant=str)
    return text
