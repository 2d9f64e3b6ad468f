"""Cuts a document into passages that are short enough to embed whole and to quote."""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from agentcli.documents.outline import Section

_BYTES = 1000  # of UTF-8, which holds about as much meaning in Chinese as in English
# Where to cut, the best first. A line's end comes late, since PDFs and text files break lines inside sentences.
_CUTS = [re.compile(each) for each in (r"\n\s*\n", r"[。！？]”?\n?|[.!?][\"”)]?\s", r"\n", r"[；，、;,]|\s")]
_TABLE = re.compile(  # in Markdown: its header, which ends in a line of dashes, and then its rows
    r"^((?:(?=.*\|).*+\n){1,8}?(?=.*\|)(?=.*-)[-|: ]++\n)(?:(?=.*\|).*+\n?)++", re.MULTILINE
)


class Passage(NamedTuple):
    place: str  # what to cite: a page, the headings or a line
    title: str  # its file's name and its headings
    text: str

    @property
    def content(self) -> str:
        """What is searched."""
        return f"{self.title}\n{self.text}"


def passages(name: str, sections: Iterable[Section]) -> Iterator[Passage]:
    """Each passage of a long table starts with the table's header."""
    for section in sections:
        line, start = section.line, 0
        title = " > ".join(filter(None, [name, section.headings]))
        tables = _tables(section.text)
        for piece in pieces(section.text):
            if text := piece.strip():
                first = line + piece.count("\n", 0, piece.index(text[0]))
                place = section.page or section.headings or (f"line {first}" if section.line else "")
                table = _table_at(tables, start)
                has_header = table and table.end(1) <= start and len(table[1].encode()) <= 2 * _BYTES
                yield Passage(place, title, table[1] + text if table and has_header else text)
            line += piece.count("\n")
            start += len(piece)


def pieces(text: str) -> Iterator[str]:
    """Joined, they are the text again."""
    start, tables = 0, _tables(text)

    def may_cut(position: int) -> bool:
        table = _table_at(tables, position)
        return not table or position == table.start() or (position > table.end(1) and text[position - 1] == "\n")

    while start < len(text):
        piece = text[start : start + _BYTES].encode()[:_BYTES].decode(errors="ignore")
        if start + len(piece) < len(text):
            ends = (found.end() for cut in _CUTS for found in reversed(list(cut.finditer(piece, len(piece) // 3))))
            end = next((end for end in ends if may_cut(start + end)), 0)
            if not end and _table_at(tables, start + len(piece)):  # a short piece is better than half a row
                end = piece.rfind("\n") + 1 or piece.rfind(" ") + 1
            piece = piece[: end or len(piece)]
        yield piece
        start += len(piece)


def _tables(text: str) -> list[re.Match[str]]:
    return list(_TABLE.finditer(text)) if "-" in text and "|" in text else []


def _table_at(tables: list[re.Match[str]], position: int) -> re.Match[str] | None:
    after = bisect(tables, position, key=re.Match.start)
    return tables[after - 1] if after and position < tables[after - 1].end() else None
