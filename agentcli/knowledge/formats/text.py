"""Plain text and Markdown."""

import re
from collections.abc import Iterator
from itertools import pairwise

from agentcli.knowledge.formats.outline import Heading, Section, Unreadable, sections
from agentcli.text import read_bytes

_FRONT_MATTER = re.compile(r"---[ \t]*\n\w+:.*?\n---[ \t]*\n", re.DOTALL)


def decoded(data: bytes) -> str:
    if (found := read_bytes(data)) is None:
        raise Unreadable("it is not text; save it as UTF-8")
    return found.text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(data: bytes) -> list[Section]:
    return [Section(decoded(data), line=1)]


def read_markdown(data: bytes) -> list[Section]:
    return [each if each.headings else each._replace(line=1) for each in sections(_markdown_parts(decoded(data)))]


def _markdown_parts(text: str) -> Iterator[Heading | str]:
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
