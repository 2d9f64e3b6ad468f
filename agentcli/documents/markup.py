"""How tables, raised text and tick boxes are written, whichever format they come from."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

_PLAIN = "0123456789+-−=()"
_RAISED = str.maketrans(_PLAIN + "n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾ⁿ")
_LOWERED = str.maketrans(_PLAIN, "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎")
_MOST_HEADER_ROWS = 8
_LONGEST_REPEAT = 40  # characters


@dataclass(frozen=True, eq=False)
class Cell:
    """A merged cell is one object, which stands at each place that it covers."""

    text: str = ""


Row = list[Cell]


def shifted(text: str, is_raised: bool) -> str:
    """A superscript or subscript, in a form that cannot be taken for part of the number before it."""
    core, forms = text.strip(), _RAISED if is_raised else _LOWERED
    if core.startswith("[") or not any(each.isalnum() or each in "+-−" for each in core):
        return text
    has_forms = all(ord(each) in forms for each in core)
    return text.replace(core, core.translate(forms) if has_forms else f"{'^' if is_raised else '_'}({core})")


def tick_box(is_ticked: bool) -> str:
    return "[x]" if is_ticked else "[ ]"


def is_number(text: str) -> bool:
    """Perhaps with a sign, a currency or a short unit."""
    return bool(re.fullmatch(r"\D{0,2}\d[\d.,]*\D{0,2}", text.strip()))


def has_figures(row: Iterable[Any]) -> bool:
    """Of cells or words. A row with none, below one that has some, may be the header of another table."""
    return any(is_number(each.text) for each in row)


def header_size(rows: list[Row]) -> int:
    """A title, a short row or a cell that groups several columns is followed by more of the header."""
    top = [[cell for cell in row if cell.text.strip()] for row in rows[:_MOST_HEADER_ROWS]]
    for count, filled in enumerate(top, 1):
        is_full = 2 * len(filled) > max(map(len, top)) or filled == rows[count - 1][1:]  # the corner may be blank
        if is_full and len(set(filled)) == len(filled):
            return count
    return 1


def table(rows: list[Row], header: int = 0) -> str:
    """Every value stays under its column, and a merged cell's value is in each row and column that it covers."""
    rows = [row for row in rows if any(cell.text.strip() for cell in row)]
    if not rows:
        return ""
    width = max(map(len, rows))
    columns = zip(*([*row, *(Cell() for _ in range(width - len(row)))] for row in rows), strict=True)
    kept = [
        column
        for left, column in pairwise([(Cell(),) * len(rows), *columns])
        if any(cell.text.strip() and cell is not other for cell, other in zip(column, left, strict=True))
    ]
    rows = [list(row) for row in zip(*kept, strict=True)]
    lines = [_line(row) for row in rows]
    lines.insert(header or header_size(rows), "|" + "---|" * len(kept))
    return "\n\n" + "\n".join(lines) + "\n\n"


def _line(row: Row) -> str:
    texts = []
    for left, cell in pairwise([Cell(), *row]):
        text = " ".join(cell.text.split()).replace("|", "\\|")
        if cell is left and row[0] is row[-1]:  # a title
            text = ""
        texts.append("(merged)" if cell is left and len(text) > _LONGEST_REPEAT else text)
    return f"| {' | '.join(texts)} |"
