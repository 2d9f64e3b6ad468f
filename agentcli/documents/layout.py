"""Finds the tables and the lines of text among a page's words. A PDF stores only where each word is drawn.

Words stay in the order in which they were drawn, which keeps a page's columns of prose apart.
"""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise, product
from typing import NamedTuple

from agentcli.documents.markup import Cell, Row, has_figures, is_number

_NEAR = 3.0  # points, within which two rules meet or are the same
_MOST_RULES = 2000  # more are a drawing
_COLUMN_GAP = 0.75  # of the text's height; a space between words is narrower
_ROW_GAP = 2.5  # of the text's height; a wider gap ends a table
_MOST_WRAPS = 5  # lines of a cell with no rules around it; more are a column of prose
_UNSPACED = re.compile(r"(?<=[\u2e80-\u9fff\uff00-\uffef])\n(?=[\u2e80-\u9fff\uff00-\uffef])")


class Box(NamedTuple):
    left: float
    top: float  # downwards from the page's top
    right: float
    bottom: float

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def area(self) -> float:
        return (self.right - self.left) * self.height

    @property
    def middle(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.top <= y <= self.bottom

    def gap(self, other: "Box") -> float:
        """From side to side. It is negative where one is above the other."""
        return max(other.left - self.right, self.left - other.right)

    def is_level(self, other: "Box") -> bool:
        return min(self.bottom, other.bottom) - max(self.top, other.top) > 0.4 * min(self.height, other.height)


def around(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return Box(min(lefts), min(tops), max(rights), max(bottoms))


class PageWord(NamedTuple):
    text: str
    box: Box
    before: str  # what parts it from the last word: nothing, a space or a line end


@dataclass
class PageTable:
    rows: list[Row]
    columns: list[tuple[float, float]]  # the left and right of each
    box: Box
    header: int = 0  # rows, if known


def blocks(words: list[PageWord], rules: list[Box]) -> list[PageTable | str]:
    """The page's tables and lines, in reading order."""
    owners: dict[int, PageTable] = {}
    for group in sorted(_meeting(rules), key=lambda group: around(group).area):  # a frame may hold a table
        frame = around(group)
        inside = [n for n, word in enumerate(words) if n not in owners and frame.holds(*word.box.middle)]
        if inside and (table := _ruled_table(group, [words[n] for n in inside])):
            owners |= dict.fromkeys(inside, table)
    found: list[PageTable | str] = []
    for _, run in groupby(range(len(words)), lambda n: id(owners.get(n))):
        numbers = list(run)
        if (table := owners.get(numbers[0])) is None:
            found += _unruled(_phrases([words[n] for n in numbers]))
        elif not any(table is each for each in found):
            found.append(table)
    return found


def _joined(words: list[PageWord]) -> PageWord:
    text = words[0].text
    for last, word in pairwise(words):
        text += (word.before.replace("\n", " ") if last.box.is_level(word.box) else word.before and "\n") + word.text
    return PageWord(text, around(word.box for word in words), words[0].before)


def _phrases(words: list[PageWord]) -> list[PageWord]:
    groups = [[word] for word in words[:1]]
    for last, word in pairwise(words):
        if last.box.is_level(word.box) and last.box.gap(word.box) < _COLUMN_GAP * word.box.height:
            groups[-1].append(word)
        else:
            groups.append([word])
    return [_joined(group) for group in groups]


def _cell(words: list[PageWord]) -> Cell:
    return Cell(_UNSPACED.sub("", _joined(words).text) if words else "")


# Tables with rules between their columns


def _meeting(rules: list[Box]) -> list[list[Box]]:
    """The groups of rules that touch each other."""
    groups: list[list[Box]] = []
    across = _merged([rule for rule in rules if rule.height <= _NEAR < rule.right - rule.left])
    turned = _merged([_turned(rule) for rule in rules if rule.right - rule.left <= _NEAR < rule.height])
    if len(across) + len(turned) > _MOST_RULES:
        return []
    for down in map(_turned, turned):
        x = down.middle[0]
        met = {
            rule
            for rule in across
            if rule.left - _NEAR <= x <= rule.right + _NEAR and down.top - _NEAR <= rule.top <= down.bottom + _NEAR
        }
        linked = [group for group in groups if not met.isdisjoint(group)]
        groups = [group for group in groups if met.isdisjoint(group)]
        if met:
            groups.append([*met.union(*linked), down])
    return groups


def _turned(box: Box) -> Box:
    return Box(box.top, box.left, box.bottom, box.right)


def _merged(rules: list[Box]) -> list[Box]:
    """Joins horizontal rules, which are often drawn a cell at a time."""
    levels = _levels(rule.middle[1] for rule in rules)
    merged: list[Box] = []
    for y, left, right in sorted((levels[bisect(levels, each.middle[1]) - 1], each.left, each.right) for each in rules):
        if merged and merged[-1].top == y and left <= merged[-1].right + _NEAR:
            merged[-1] = merged[-1]._replace(right=max(right, merged[-1].right))
        else:
            merged.append(Box(left, y, right, y))
    return merged


def _levels(values: Iterable[float]) -> list[float]:
    ordered = sorted(values)
    return ordered[:1] + [value for last, value in pairwise(ordered) if value - last > _NEAR]


def _ruled_table(rules: list[Box], words: list[PageWord]) -> PageTable | None:
    frame = around(rules)
    across, down = [rule for rule in rules if not rule.height], [_turned(rule) for rule in rules if rule.height]
    xs = _levels([frame.left, frame.right, *(rule.top for rule in down)])
    ys = _levels([frame.top, frame.bottom, *(rule.top for rule in across)])
    width, height = len(xs) - 1, len(ys) - 1
    if width < 2 or height < 1 or len(words) * 20 < width * height:  # a chart's grid is nearly empty
        return None

    def place(box: Box) -> tuple[int, int]:
        return bisect(ys, box.middle[1], 1, height) - 1, bisect(xs, box.middle[0], 1, width) - 1

    def is_ruled(rules: list[Box], level: float, start: float, end: float) -> bool:
        return any(
            abs(rule.top - level) <= 2 * _NEAR and rule.left <= (start + end) / 2 <= rule.right for rule in rules
        )

    # A place with no rule before it belongs to the cell there, unless each has text of its own on one line.
    phrases: dict[tuple[int, int], list[Box]] = {}
    for phrase in _phrases(words):
        phrases.setdefault(place(phrase.box), []).append(phrase.box)
    origins: dict[tuple[int, int], tuple[int, int]] = {}
    for row in range(height):
        parted = [0, *(n for n in range(1, width) if is_ruled(down, xs[n], ys[row], ys[row + 1])), width]
        for start, end in pairwise(parted):
            pairs = pairwise(filter(None, (phrases.get((row, column)) for column in range(start, end))))
            is_apart = any(one.is_level(other) for pair in pairs for one, other in product(*pair))
            is_open = row and not is_ruled(across, ys[row], xs[start], xs[start + 1])
            for column in range(start, end):
                own = (row, column if is_apart else start)
                origins[row, column] = origins[row - 1, column] if is_open else own
    held: dict[tuple[int, int], list[PageWord]] = {origin: [] for origin in origins.values()}
    for word in words:
        held[origins[place(word.box)]].append(word)
    cells = {origin: _cell(each) for origin, each in held.items()}
    rows: list[Row] = []
    for row in range(height):
        line = [held.get((row, column), []) for column in range(width)]
        rows += _stacked_rows(line) or [[cells[origins[row, column]] for column in range(width)]]
    if not any(len({cell for cell in row if cell.text}) > 1 for row in rows):
        return None
    return PageTable(rows, list(pairwise(xs)), frame)


def _stacked_rows(cells: list[list[PageWord]]) -> list[Row]:
    """Where only the columns have rules, each line is a row. Figures above each other show that."""
    texts = [_joined(words).text.split("\n") for words in cells if words]
    is_stacked = any(sum(map(is_number, lines)) > max(1, len(lines) - 2) for lines in texts[1:])
    if not is_stacked or len(texts[0]) < 2:
        return []
    lines: list[Box] = []
    for box in sorted((word.box for words in cells for word in words), key=lambda box: box.top):
        if not lines or not lines[-1].is_level(box):
            lines.append(box)
    tops = [line.top for line in lines]
    return [
        [_cell([word for word in words if bisect(tops, word.box.top) == number]) for words in cells]
        for number in range(1, len(lines) + 1)
    ]


# Tables that only their alignment shows


def _unruled(phrases: list[PageWord]) -> Iterator[PageTable | str]:
    rows = _rows(phrases)
    start, text = 0, ""
    while start < len(rows):
        end = _table_end(rows, start)
        if table := _aligned_table(rows[start:end]):
            yield from text.splitlines()[1:]
            yield table
            text = ""
        else:
            for row in rows[start:end]:  # with nothing before it, a row goes on with a word that was split
                text += "\n" * bool(row[0].before or not text) + "  ".join(phrase.text for phrase in row)
        start = end
    yield from text.splitlines()[1:]


def _rows(phrases: list[PageWord]) -> list[list[PageWord]]:
    """Phrases that stand side by side. The lines of a cell that wraps become one phrase."""
    rows: list[list[PageWord]] = []
    for phrase in phrases:
        last = rows[-1][-1] if rows else None
        if last and phrase.box.left >= last.box.right and _is_beside(rows, phrase.box):
            rows[-1].append(phrase)
        elif last and len(rows[-1]) > 1 and _wraps(last, phrase) and phrase.box.left > rows[-1][-2].box.right:
            rows[-1][-1] = _joined([last, phrase])
        else:
            rows.append([phrase])
    return rows


def _wraps(last: PageWord, phrase: PageWord) -> bool:
    is_below = -0.4 < (phrase.box.top - last.box.bottom) / max(phrase.box.height, 1) < 0.5
    return is_below and last.box.gap(phrase.box) < 0 and not is_number(phrase.text)


def _is_beside(rows: list[list[PageWord]], box: Box) -> bool:
    """Whether a box continues the last row. If it is beside the lines above that too, they become one cell."""
    if len(rows[-1]) > 1:
        return around(each.box for each in rows[-1]).is_level(box)
    for count in range(min(_MOST_WRAPS, len(rows)), 0, -1):
        lines = [phrase for row in rows[-count:] for phrase in row]
        if len(lines) == count and lines[0].box.is_level(box) and all(each.box.right <= box.left for each in lines):
            rows[-count:] = [[_joined(lines)]]
            return True
    return False


def _table_end(rows: list[list[PageWord]], start: int) -> int:
    """A line on its own stays in a table if it fits under one column, and the same table goes on below it."""
    end = start + 1
    widest = rows[start]
    for number in range(start + 1, len(rows) if len(widest) > 1 else 0):
        row, above = rows[number], around(each.box for each in rows[number - 1])
        height = min(each.box.height for each in row)
        if not -height < around(each.box for each in row).top - above.bottom < _ROW_GAP * height:
            break
        under = [sum(each.box.gap(phrase.box) < 0 for each in widest) for phrase in row]
        if len(row) == 1:
            if number > end or under[0] > 1:
                break
        elif number > end > start + 1 and (0 in under or has_figures(row) < has_figures(rows[end - 1])):
            break
        else:
            end, widest = number + 1, max(row, widest, key=len)
    return end


def _aligned_table(rows: list[list[PageWord]]) -> PageTable | None:
    """Two columns need no table: a blank cell cannot move a value, and most are lists."""
    widest = max(map(len, rows))
    if len(rows) < 2 or widest < 3 or not all(phrase.box.area for row in rows for phrase in row):
        return None
    columns: list[Box] = []
    for phrase in (phrase for row in sorted(rows, key=len, reverse=True) for phrase in row):
        under = [column for column in columns if column.gap(phrase.box) < 0]
        if len(under) < 2:
            columns = sorted([*(each for each in columns if each not in under), around([phrase.box, *under])])

    def users(column: Box) -> set[int]:
        return {n for n, row in enumerate(rows) if any(column.gap(phrase.box) < 0 for phrase in row)}

    for left, right in pairwise(list(columns)):  # a header on the left of its column, and figures on the right
        if left in columns and users(left) == {0} and 0 not in users(right):
            columns = sorted([*(each for each in columns if each not in (left, right)), around([left, right])])
    grid, misfits = [], []
    for row in rows:
        under_each = [tuple(phrase for phrase in row if column.gap(phrase.box) < 0) for column in columns]
        cells = {phrases: _cell(list(phrases)) for phrases in under_each}
        grid.append([cells[phrases] for phrases in under_each])
        misfits.append([phrases for phrases in under_each if phrases] != [(phrase,) for phrase in row])
    # The wide spaces of justified prose do not line up. A header may span columns, as may a few other rows.
    if sum(misfits[1:]) * 3 >= len(rows) - 1 or misfits.count(False) < 2:
        return None
    return PageTable(grid, [(column.left, column.right) for column in columns], around(columns))
