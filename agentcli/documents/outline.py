"""What every format is read into."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

UNREAD = "Unread:"  # starts a note on pages that OCR could read
_LONGEST_TITLE = 120


class Unreadable(Exception):
    """Says why, in words that follow the file's name."""


class Heading(NamedTuple):
    level: int  # 0 is the document's title
    text: str


class Page(NamedTuple):
    name: str  # such as "page 3" or "slide 2"


Part = Heading | Page | str


class Section(NamedTuple):
    text: str
    headings: str = ""  # from the outermost to its own
    page: str = ""
    line: int = 0  # where it starts, in a file that people read by lines


class Document(NamedTuple):
    parts: Sequence[Part]
    notes: Sequence[str] = ()  # sentences on what was not read, or is not certain
    has_lines: bool = False  # people read it by lines

    def markdown(self) -> str:
        return re.sub(r"\n{3,}", "\n\n", "".join(map(_markdown, self.parts))).strip("\n")

    def sections(self) -> Iterator[Section]:
        above: list[Heading] = []
        body: list[str] = []
        page = ""
        for part in (*self.parts, Page("")):
            if isinstance(part, str):
                body.append(part)
                continue
            level, title = (-1, "") if isinstance(part, Page) else (part.level, " ".join(part.text.split()))
            if level >= 0 and not title:
                continue
            text = "".join(body)
            if not text.strip() and above and level <= above[-1].level:
                text = above[-1].text  # no section will carry this heading, and it must still be found
            if text.strip():
                headings = " > ".join(dict.fromkeys(each.text[:_LONGEST_TITLE] for each in above))
                yield Section(text, headings, page, int(self.has_lines and not above))
            if isinstance(part, Page):
                above, page = [], part.name
            else:
                above = [*(each for each in above if each.level < level), Heading(level, title)]
            body = [title + "\n\n"] if len(title) > _LONGEST_TITLE else []


def is_unread(note: str) -> bool:
    return note.startswith(UNREAD)


def _markdown(part: Part) -> str:
    if isinstance(part, str):
        return part
    if isinstance(part, Page):
        return f"\n\n[{part.name.capitalize()}]\n\n"
    title = " ".join(part.text.split())
    return f"\n\n{'#' * part.level or 'Title:'} {title}\n\n" if title else ""
