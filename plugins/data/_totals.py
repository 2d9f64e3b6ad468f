"""Finds rows that add up other rows, by arithmetic and by shape. No label means anything here.

A match may be chance: 10 + 20 = 30 often is, and 1234.56 seldom. Each piece of evidence multiplies the odds against
chance. With long odds a row is a total. With short ones it is in doubt, and the query is run both ways.
"""

from __future__ import annotations

import heapq
import math
from bisect import bisect, bisect_left
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]

_SURE, _SUSPECT = 1000, 20
_MARK = 200  # what it is worth that all rows of one shape, or with one label, add up
_LEVELS = 40  # how far back the block of a total of totals may start, if not at the top


class Match(NamedTuple):
    first: int  # the row at the other end of its block
    parts: int
    odds: float


class Labels(Protocol):
    def of(self, rows: list[int]) -> list[list[str]]: ...
    def rows_with(self, at: int, label: str) -> set[int]: ...


@dataclass
class Found:
    sure: set[int] = field(default_factory=set)
    doubtful: set[int] = field(default_factory=set)


def find(columns: list[Array], shapes: Array, indents: Array, known: set[int], labels: Labels) -> Found:
    """`columns` hold numbers, and 0 for none. A row's shape is 0 if it is the usual one. `known` rows are totals."""
    import numpy as np

    columns = [_whole_units(each) for each in columns if each.any()]
    parents = np.flatnonzero(indents[:-1] < indents[1:]).tolist()
    shapes[parents] = -1
    shapes[list(known)] = -2
    found = _find(columns, shapes, known, labels)
    # Indented rows that do not add up to the row above them may be some of its parts: "of which".
    inner: list[int] = []
    for parent in set(parents) - found.sure:
        end = next((row for row in range(parent + 1, len(indents)) if indents[row] <= indents[parent]), len(indents))
        if any(0 < each[parent + 1 : end].sum() <= each[parent] for each in columns):
            inner += range(parent + 1, end)
    if inner:
        for each in columns:
            each[inner] = 0
        outer = _find(columns, shapes, known, labels)
        totals = outer.sure | {row for row in outer.doubtful if _is_sum_of_rest(columns, row, outer.sure)}
        if totals - found.sure or (known and any(_is_sum_of_rest(columns, row, known) for row in known)):
            return Found(totals | set(inner), outer.doubtful - totals)
        found.doubtful |= set(inner) - found.sure
    return found


def _is_sum_of_rest(columns: list[Array], row: int, totals: set[int]) -> bool:
    return any(each[row] and each[row] == each.sum() - each[list(totals | {row})].sum() for each in columns)


def _whole_units(column: Array) -> Array:
    """In multiples of the step that its values share, so that sums are exact, and a value is its own odds."""
    import numpy as np

    sample = np.r_[column[:2000], column[-2000:]]
    scale = next((10**n for n in range(4) if np.allclose(sample * 10**n, (sample * 10**n).round(), 0, 1e-4)), 10**4)
    whole: Array = np.rint(scaled := column * scale, out=scaled).clip(-1e17, 1e17, out=scaled).astype(np.int64)
    step = np.gcd.reduce(whole[:2000])
    if step != 1:
        whole //= np.gcd.reduce(whole) or 1
    return whole


def _find(columns: list[Array], shapes: Array, known: set[int], labels: Labels) -> Found:
    import numpy as np

    found = Found(set(known))
    if not columns:
        return found
    columns, shapes, marked = [each.copy() for each in columns], shapes.copy(), _marked(columns, shapes)
    for _ in range(3):  # a total at the top adds up only once the subtotals below are out
        matches, by_column = _best_matches(columns, marked)
        if labelled := _with_same_label([row for row in matches if not shapes[row]], labels) - found.sure:
            shapes[list(labelled)] = -3
            marked |= labelled
            matches, by_column = _best_matches(columns, marked)
        numbered = np.flatnonzero(np.logical_or.reduce(columns))
        ends, sure = {*numbered[:1].tolist(), *numbered[-1:].tolist()}, known & marked
        for shape in {int(shapes[row]) for row in matches}:
            rows = [row for row in matches if shapes[row] == shape]
            alike = {row for row in marked if shapes[row] == shape} if shape else set()
            agreed = [row for row in rows if _is_most(columns, row, sum(row in each for each in by_column))]
            real = [row for row in rows if matches[row].parts > 1]
            odds = math.prod(each[row].odds for row in real[:9] for each in by_column if row in each)
            is_mark = len(agreed) >= 0.75 * len(alike) > 0 and (len(rows) > 1 or shape < 0 or bool(ends & {*rows}))
            # A lone row that is filled in like any other may be a payment of the invoices above it.
            is_record = len(rows) == 1 and not shape and sum(map(bool, labels.of(rows)[0])) > 1
            odds *= _MARK ** (is_mark * min(len(rows), 2))
            if real and odds >= _SURE and not is_record and len(rows) * 2 >= len(alike):
                sure |= {*rows}
                found.doubtful |= alike  # out of date, perhaps
            elif odds >= _SUSPECT * (1 if agreed else 10) or ends & {*agreed} & {*real} or len({*agreed} & {*real}) > 1:
                found.doubtful |= {*rows}
        if inner := sorted(sure):  # a row that adds up only without those totals is their total
            blocks = ((row, *sorted((row, match.first))) for row, match in matches.items() if row not in sure)
            outer = {row for row, low, high in blocks if bisect(inner, high) > bisect_left(inner, low)}
            found.doubtful |= outer
            agreeing = {row for row in outer if _is_most(columns, row, sum(row in each for each in by_column) - 0.1)}
            sure |= {row for row in agreeing if row + 1 not in sure or row - 1 not in sure}
        found.sure |= sure
        marked -= sure
        for each in columns:
            each[list(sure)] = 0
        if not sure:
            break
    votes = Counter(row for each in columns for row in _closing_rows(each, shapes, found))
    found.doubtful |= {row for row, count in votes.items() if _is_most(columns, row, count)}
    found.doubtful -= found.sure
    return found


def _is_most(columns: list[Array], row: int, count: float) -> bool:
    """Whether so many are half of the row's numbers or more. Prices and rates do not add up."""
    return count * 2 >= sum(bool(each[row]) for each in columns)


def _best_matches(columns: list[Array], marked: set[int]) -> tuple[dict[int, Match], list[dict[int, Match]]]:
    """The matches of the column and direction with the longest odds, and those of every column in that direction."""
    end = len(columns[0]) - 1
    downward = [_matches(each, marked) for each in columns]
    upward = [
        {end - row: match._replace(first=end - match.first) for row, match in found.items()}
        for found in (_matches(each[::-1], {end - row for row in marked}) for each in columns)
    ]

    def weight(matches: dict[int, Match]) -> float:
        return sum(math.log(match.odds) + (row in marked) for row, match in matches.items())

    by_column = max(downward, upward, key=lambda each: sum(map(weight, each)))
    best = max(range(len(columns)), key=lambda at: weight(by_column[at]))
    others = {row: match for each in by_column for row, match in each.items() if not columns[best][row]}
    return others | by_column[best], by_column


def _with_same_label(rows: list[int], labels: Labels) -> set[int]:
    """Every row with the label that several of these share, and that the rows beside them lack."""
    own = labels.of(rows[:20]) if len(rows) > 1 else []
    counts = Counter((at, label) for each in own for at, label in enumerate(each) if label)
    for (at, label), count in counts.most_common(3):
        same = labels.rows_with(at, label) if count > 1 else set()
        if same and not any(row + 1 in same for row in same):
            return same
    return set()


def _marked(columns: list[Array], shapes: Array) -> set[int]:
    """The rows of unusual shapes, but for common shapes whose numbers are no larger than others."""
    import numpy as np

    rows = np.flatnonzero(shapes)
    rows = rows[np.logical_or.reduce([each[rows] for each in columns])]
    _, group, counts = np.unique(shapes[rows], return_inverse=True, return_counts=True)
    is_kept = counts < 200
    for each in columns if not is_kept.all() else []:
        is_kept |= np.bincount(group, abs(each[rows])) / counts > 1.2 * abs(each).mean()
    return set(rows[is_kept[group]].tolist()) | set(np.flatnonzero(shapes == -2).tolist())


def _matches(column: Array, marked: set[int]) -> dict[int, Match]:
    """The rows that equal the sum of a block right above them, with the totals inside that block left out."""
    import numpy as np

    rows = np.flatnonzero(column)
    values = column[rows] if len(rows) < len(column) else column
    before = np.cumsum(values) - values
    targets = before - values  # a row adds up the block that starts where `before` has this value
    places = rows.searchsorted([row for row in marked if column[row]]).tolist()
    flagged, longest = set(places), 1000

    def closing(start: int) -> list[tuple[int, int]]:
        """The first rows that add up a block from here. After the first block, none is looked for much further."""
        window = targets[start + 1 : start + 20 * longest if start > 1 else None]
        hits = np.flatnonzero(window == before[start])[:4].tolist() if len(window) else []
        return [(start + 1 + at, start) for at in hits]

    queue = [*((at, -1) for at in [*places, *range(len(values))[-1:]]), *closing(0), *closing(1)]
    heapq.heapify(queue)
    found: dict[int, tuple[int, int]] = {}  # a total's place: where its block starts, and the number of parts
    starts = [(0, 0, 0)]  # after each total: the place, and the sum and count of the rows so far that are no totals
    while queue:
        at, origin = heapq.heappop(queue)
        if at in found:
            continue
        value, (place, total, count) = int(values[at]), starts[-1]
        total, count = total + int(before[at] - before[place]), count + at - place
        slack = min(abs(value) // 50, 2) if at in flagged else 0  # each part may have been rounded
        blocks = [*starts[:-_LEVELS:-1], starts[0]]
        block = next(((p, count - n) for p, s, n in blocks if count > n and abs(total - s - value) <= slack), None)
        if block is None and origin < 0 and at in flagged:  # a group with no total of its own may come between
            inside = np.flatnonzero(before[max(place, at - 1000) : at - 1] == targets[at])
            origin = max(place, at - 1000) + int(inside[-1]) if at > 1 and len(inside) else -1
        if block is None and origin >= 0 and not any(p > origin and p - 1 in flagged for p, _, _ in starts[-_LEVELS:]):
            while starts[-1][0] > origin:  # those were chance, as this block holds them
                del found[starts.pop()[0] - 1]
            place, total, count = starts[-1]
            total, count = total + int(before[at] - before[place]), count + at - place
            block = origin, at - origin
        if block and (block[1] > 1 or at in flagged or (block[0] == place and not _is_repeating(found))):
            found[at], longest = block, max(longest, at - place)
            starts.append((at + 1, total, count))
            for each in [*closing(at + 1), (min(at + 1, len(values) - 1), -1)]:
                heapq.heappush(queue, each)
    return {
        int(rows[at]): Match(int(rows[first]), parts, _odds(int(values[at]), parts))
        for at, (first, parts) in found.items()
    }


def _is_repeating(found: dict[int, tuple[int, int]]) -> bool:
    """Many groups of one row each are a column that repeats its values."""
    return [parts for _, parts in islice(reversed(found.values()), 4)] == [1] * 4


def _odds(value: int, parts: int) -> float:
    return min(abs(value) * 2.0 ** min(max(parts - 3, 0), 30), 1e6) if parts > 1 else 1


def _closing_rows(column: Array, shapes: Array, found: Found) -> set[int]:
    """Rows at the ends that may be statistics of the others, or a total that is out of date."""
    import numpy as np

    rows, doubtful = np.flatnonzero(column), set[int]()
    values = column[rows]
    if len(rows) < 3:  # a total of one row
        return {1} if rows.tolist() == [0, 1] and values[0] == values[1] and len(column) < 4 else set()
    top = values[: max(len(rows) - 6, 2)]
    total, low, high = int(top.sum()), int(top.min()), int(top.max())
    for count in range(len(rows) - len(top), 0, -1):
        last, size = values[-count:].tolist(), len(rows) - count
        statistics = {"sum": total, "min": low, "max": high, "mean": total / size}
        kinds = [next((kind for kind, each in statistics.items() if abs(each - value) < 0.51), "") for value in last]
        follows_total = rows[-count - 1] < max(found.sure, default=0) < rows[-count]
        is_telling = {"sum", "mean"} & {*kinds} and size > 2 and abs(total / size) >= _SUSPECT
        is_several = len({*kinds} - {""}) > 1 and kinds[0] and len({*kinds}) == count
        if all(kinds) and len({*kinds}) == count and follows_total and "mean" in kinds and is_telling:
            found.sure |= {*rows[-count:].tolist()}
        elif (count == 1 and (is_telling or (follows_total and kinds == ["mean"]))) or (
            is_several and (is_telling or shapes[rows[-count] - 1] or follows_total)
        ):
            doubtful |= {*rows[-count:].tolist()}
        total, low, high = total + last[0], min(low, last[0]), max(high, last[0])
    for at, body in ((-1, values[:-1]), (0, values[1:])):
        row, value = int(rows[at]), int(values[at])
        if value <= body.max() or total <= value or (found.sure and not shapes[row]):
            continue
        share = value / (total - value)
        least, most = (0.98, 1.02) if at == 0 else (0.5, 2) if len(body) > 7 else (0.8, 1.05)
        lacks_one = at == -1 and total - 2 * value in body  # as a total does beside an "of which"
        if len(body) > 2 and (least <= share <= most or (lacks_one and value >= 15)):
            doubtful.add(row)
        if shapes[row] and (shapes[rows] == shapes[row]).sum() == 1 and 0.5 <= share <= 2:
            doubtful.add(row)
    return doubtful
