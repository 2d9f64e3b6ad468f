"""Plain text and Markdown."""

import re
from collections.abc import Iterator
from itertools import pairwise

from agentcli.documents.outline import Document, Heading, Part, Unreadable
from agentcli.text import read_bytes

_FRONT_MATTER = re.compile(r"---[ \t]*\n\w+:.*?\n---[ \t]*\n", re.DOTALL)


def decoded(data: bytes) -> tuple[str, list[str]]:
    """The text, and a note if its encoding is a guess."""
    if (found := read_bytes(data)) is None:
        raise Unreadable("it is not text; save it as UTF-8")
    return found.text.replace("\r\n", "\n").replace("\r", "\n"), [found.warning] if found.warning else []


def read_text(data: bytes) -> Document:
    text, notes = decoded(data)
    return Document([text], notes, has_lines=True)


def read_markdown(data: bytes) -> Document:
    text, notes = decoded(data)
    return Document(list(_markdown_parts(text)), notes, has_lines=True)


def _markdown_parts(text: str) -> Iterator[Part]:
    from markdown_it import MarkdownIt

    if front := _FRONT_MATTER.match(text):  # or its last line would be read as a heading
        yield front[0]
        text = text[front.end() :]
    lines, done = text.split("\n"), 0
    for token, content in pairwise(MarkdownIt().disable("inline").parse(text)):
        if token.type == "heading_open" and token.level == 0 and token.map:
            yield "\n".join(lines[done : token.map[0]]) + "\n"
            yield Heading(int(token.tag[1]), content.content)
            done = token.map[1]
    yield "\n".join(lines[done:])
