"""Reads a Markdown file with YAML front matter, as people really write them."""

import functools
import re
from pathlib import Path
from typing import NamedTuple

from agentcli.errors import UsageError
from agentcli.text import read_text

_LARGEST = 2_000_000  # bytes
_LONGEST_HEADER = 50_000  # characters
_OPENING = re.compile(r"\s*---+[ \t]*\n")
_CLOSING = re.compile(r"^(?:---+|\.\.\.)[ \t]*$", re.M)
_PLAIN_FIELD = re.compile(r"""^([\w-]+)[ ]*[:：](?![ ]*(?:[|>][-+\d]*|".*"|'.*')[ ]*$)[ ]*""", re.M)


class MarkdownFile(NamedTuple):
    fields: dict[str, str]  # those that are text, each on one line
    body: str

    @property
    def description(self) -> str:
        """With none given, the body's first line."""
        return self.fields.get("description") or self.body.partition("\n")[0].strip("# \t")


def read(path: Path) -> MarkdownFile:
    try:
        status = path.stat()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    return _read(path, status.st_mtime_ns, status.st_size)


def read_limited(path: Path) -> str:
    if path.stat().st_size > _LARGEST:
        raise UsageError(f"{path} is over {_LARGEST // 10**6} MB, too much for a model to read. Split it.")
    return read_text(path)


@functools.cache
def _read(path: Path, *version: int) -> MarkdownFile:
    text = read_limited(path)
    if not (opening := _OPENING.match(text)):
        return MarkdownFile({}, text.strip())
    if not (closing := _CLOSING.search(text, opening.end(), _LONGEST_HEADER)):
        raise UsageError(f"{path}: end the front matter with a line of ---, within {_LONGEST_HEADER:,} characters.")
    return MarkdownFile(_fields(text[opening.end() : closing.start()], path), text[closing.end() :].strip())


def _fields(header: str, path: Path) -> dict[str, str]:
    import yaml

    header = header.replace("\t", "  ").replace("\xa0", " ")
    problem = "it is not lines of `key: value`"
    # Many real files leave a value unquoted that YAML cannot take, such as "Use when: ...". Those are read as text.
    for text in (header, _PLAIN_FIELD.sub(r"\1: >1\n ", header)):
        try:
            fields = yaml.load(text, yaml.BaseLoader) or {}  # which makes only texts, lists and tables
        except (yaml.YAMLError, RecursionError) as error:
            problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
            continue
        if isinstance(fields, dict):
            return {key.lower(): _line(value) for key, value in fields.items() if _line(value)}
    raise UsageError(f"{path}: its front matter is not valid YAML: {problem}.")


def _line(value: object) -> str:
    if isinstance(value, list):  # as in `argument-hint: [file]`
        value = f"[{', '.join(each for each in value if isinstance(each, str))}]"
    return " ".join(value.split()) if isinstance(value, str) else ""
