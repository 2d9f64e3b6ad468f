"""Lays out tables with no cell dropped or cut short, at any width.

Rich's Table empties cells when the columns do not fit, leaves lines of Chinese short, and is several times slower.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from operator import add, sub

from rich.segment import Segment

from agentcli.render import theme
from agentcli.render.lines import Line, indent, split, widest_word, width_of, wrap
from agentcli.render.text import printable

Cell = list[Segment]  # may hold newlines

_GAP = 2
_NARROWEST = 8
_LONGEST_WORD = 20  # a longer one, such as a path, may be broken
_NUMBER = re.compile(r"([-+]?[\d,]*\.?\d+(e[-+]?\d+)?%?)?")


def text_table(columns: Sequence[str], rows: Iterable[Sequence[str]], width: int, names: bool = False) -> list[Line]:
    """Columns of numbers go to the right. With `names`, the first column stands out."""
    texts = [list(map(printable, row)) for row in (columns, *rows)]
    count = max(map(len, texts))
    head, *body = [row + [""] * (count - len(row)) for row in texts]
    sides = ["right" if all(_NUMBER.fullmatch(row[n]) for row in body) else "left" for n in range(len(head))]
    styles = [theme.ACCENT if names and not n else None for n in range(len(head))]
    cells = [[[Segment(t.expandtabs(4), style)] for t, style in zip(row, styles, strict=True)] for row in body]
    return table([[Segment(text.expandtabs(4))] for text in head], cells, sides, width)


def table(head: list[Cell], body: list[list[Cell]], sides: Sequence[str], width: int) -> list[Line]:
    """`sides` holds left, center or right for each column."""
    head = [list(Segment.apply_style(cell, theme.BOLD)) for cell in head]
    columns = [[line for cell in column for line in split(cell)] for column in zip(head, *body, strict=True)]
    widths = [max(map(width_of, column)) for column in columns]
    room = width - _GAP * (len(head) - 1)
    if sum(widths) > room:
        words = (min(max(map(widest_word, column)), _LONGEST_WORD) for column in columns)
        least = [min(size, max(word, _NARROWEST)) for size, word in zip(widths, words, strict=True)]
        if sum(least) > room:
            return _records(head, body, width)
        widths = list(map(add, least, _shared(list(map(sub, widths, least)), room - sum(least))))
    rule = [Segment((" " * _GAP).join("─" * size for size in widths), theme.DIM)]
    return [*_row(head, widths, sides), rule, *(line for row in body for line in _row(row, widths, sides))]


def _shared(wanted: list[int], room: int) -> list[int]:
    """Narrow columns get all they want, and the others share the rest."""
    widths = list(wanted)
    for done, column in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        widths[column] = min(wanted[column], room // (len(wanted) - done))
        room -= widths[column]
    return widths


def _row(cells: list[Cell], widths: list[int], sides: Sequence[str]) -> list[Line]:
    lines = []
    for parts in zip_longest(*map(wrap, cells, widths)):
        line: Line = []
        owed = 0  # spaces are written only before text, so that none trail
        for part, size, side in zip(parts, widths, sides, strict=True):
            spare = size - width_of(part or [])
            before = {"right": spare, "center": spare // 2}.get(side, 0)
            if part:
                line += [Segment(" " * (owed + before)), *part]
                owed, spare = 0, spare - before
            owed += spare + _GAP
        lines.append(line)
    return lines


def _records(head: list[Cell], body: list[list[Cell]], width: int) -> list[Line]:
    """For a table too wide for its columns: a line for each cell."""
    lines: list[Line] = []
    for row in body or [[[] for _ in head]]:
        lines += [[]] if lines else []
        for name, cell in zip(head, row, strict=True):
            lines += indent(wrap([*name, Segment(": "), *cell], width - 2), Segment(""), Segment("  "))
    return lines
