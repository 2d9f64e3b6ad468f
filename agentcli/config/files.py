"""Reads a config file, and checks it against the shipped defaults, which are its only schema.

A table named "*" in the defaults describes each entry of its parent, whatever the user names that entry.
An empty table there takes anything.
"""

import re
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from agentcli.errors import UsageError, suggestion
from agentcli.text import read_text

Key = tuple[str, ...]
Table = dict[str, Any]

_CHOICES = {
    "protocol": ("auto", "native", "react", "constrained"),
    "reasoning": ("show", "hide", "off"),
}
_AT_LEAST_ONE = ("max_steps", "max_depth", "result_characters", "connect_seconds", "silence_seconds")
_DEEPEST = 50  # levels of tables and lists
# tomllib needs memory by the square of a dotted key's length, so a long one is refused before it is parsed.
_LONG_KEY = re.compile(r"""(?:^|[{,])[ \t\[]*+(?:(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){1000}""", re.M)
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text in quotes", list: "a list"}


def parse(path: Path) -> Table:
    text = read_text(path)
    if _LONG_KEY.search(text):
        raise _too_deep(path)
    try:
        table: Table = within_limits(tomllib.loads, text, path)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.{_likely_cause(text, str(error))}") from None
    return table


def within_limits(loads: Callable[[str], Any], text: str, path: Path) -> Any:
    """Parses TOML or JSON, and refuses what is too deep for the parser or for any code that walks the result."""
    try:
        document = loads(text)
    except RecursionError:
        raise _too_deep(path) from None
    except ValueError as error:
        if type(error) is not ValueError:  # a syntax error, which the caller can explain
            raise
        raise UsageError(f"{path} holds a number with too many digits. Put it in quotes.") from None
    level = [document]
    for _ in range(_DEEPEST):
        inner = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        level = [value for values in inner for value in values]
    if level:
        raise _too_deep(path)
    return document


def _too_deep(path: Path) -> UsageError:
    return UsageError(f"{path} is nested more than {_DEEPEST} levels deep. Make it flatter.")


def _likely_cause(text: str, error: str) -> str:
    if re.search(r"backslash|escape|hex value", error, re.I):
        return " Put a Windows path in 'single quotes'."
    at = re.search(r"line (\d+), column (\d+)", error)
    found = text.split("\n")[int(at[1]) - 1][int(at[2]) - 1 :][:1] if at else ""
    return "" if found.isascii() else f" Only plain quotes, spaces and signs may stand there, not {found!r}."


def is_ours(path: Path) -> bool:
    """Whether a project's config.toml has an [agentcli] table. Another program's need not even parse."""
    try:
        text = read_text(path) if path.is_file() else ""
    except UsageError:
        return False
    return re.search(r"""^[ \t]*(\[\s*["']?agentcli["']?\s*\]|agentcli\s*(\.|=\s*\{))""", text, re.M) is not None


def checked(table: Table, defaults: Table, source: str, at: Key = ()) -> Iterator[tuple[Key, Any]]:
    """Each value of a table, by its full key."""
    for name, value in table.items():
        key = (*at, name)
        default = defaults.get(name, defaults.get("*"))
        if default is None:
            raise UsageError(f"{source}: unknown key '{'.'.join(key)}'.{_remedy(name, defaults)}")
        if default == {} and isinstance(value, dict):
            yield from (((*key, inner), each) for inner, each in value.items())
        elif isinstance(default, dict) and isinstance(value, dict):
            yield from checked(value, default | defaults.get("*", {}), source, key)
        elif wanted := _mismatch(key, value, default):
            shown = "" if "key" in name else f", not {value!r}"
            raise UsageError(f"{source}: '{'.'.join(key)}' must be {wanted}{shown}.")
        else:
            yield key, value


def _mismatch(key: Key, value: Any, default: Any) -> str:
    """What the value should be, if it is not."""
    name = key[-1]
    is_number = type(value) in (int, float)
    if name == "temperature":
        return "" if value == "default" or (is_number and 0 <= value <= 2) else 'a number from 0 to 2, or "default"'
    if name in _CHOICES:
        return "" if value in _CHOICES[name] else f"one of {', '.join(_CHOICES[name])}"
    if type(value) is not type(default) and not (is_number and isinstance(default, float)):
        return _KINDS.get(type(default), "a table")
    if isinstance(value, list) and name != "steps" and not all(isinstance(item, str) for item in value):
        return "a list of texts in quotes"
    if is_number and not value >= (least := int(name in _AT_LEAST_ONE)):
        return f"at least {least}"
    return ""


def _remedy(name: str, defaults: Table) -> str:
    if name in defaults.get("agentcli", {}):
        return " Put it under a line that reads [agentcli]."
    if name in ("api_key", "key"):
        return " Keys go in the environment or in .env, for example as AGENTCLI_API_KEY."
    return suggestion(name, defaults)
