"""Finds rows that add up other rows, by arithmetic and by shape. No label means anything here.

Rows are tried in groups: those with one shape, those with one label, a chain of sums, and each end of the table.
A match may be chance: 10 + 20 = 30 often is, and 1234.56 seldom. So each group gets odds against chance.
With long odds its rows are totals. With short ones they are in doubt, and the query is run both ways.
"""

from __future__ import annotations

import math
from bisect import bisect, bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_SURE, _DOUBT = 1000, 20  # odds
_MARK = 200  # what it is worth that a row which adds up also stands out
_LEVELS = 40  # how many totals back the block of a total of totals may start, if not at the top
_PARENT = -1  # the shape of a row with indented rows below it


class Labels(Protocol):
    @property
    def has_ids(self) -> bool: ...
    def labels(self, rows: list[int]) -> list[list[str]]: ...
    def rows_with(self, at: int, label: str) -> list[int]: ...


@dataclass
class Found:
    sure: set[int]
    doubtful: set[int]


class Match(NamedTuple):
    """How a row compares with the sum of a block of rows beside it."""

    odds: float  # 0 unless it equals the sum, rounding apart
    error: float  # the larger of the two over the smaller, in most of its columns
    parts: int
    start: int  # the first row of the block


class Group(NamedTuple):
    is_sure: bool = False
    odds: float = 0
    rows: Sequence[int] = ()
    proved: Sequence[int] = ()  # its other rows are in doubt, however sure the group is
    blocks: Sequence[list[int]] = ()  # the first and last of the rows that each one adds up


def find(columns: list[Array], shapes: Array, indents: Array, known: set[int], labels: Labels) -> Found:
    """`columns` hold numbers, and 0 for none. A row's shape is 0 if it is the usual one. `known` rows are totals."""
    columns = [_whole_units(each) for each in columns if each.any()]
    parents = np.flatnonzero(indents[:-1] < indents[1:]).tolist()
    shapes[parents] = _PARENT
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
        if totals - found.sure or any(_is_sum_of_rest(columns, row, known) for row in known):
            return Found(totals | set(inner), outer.doubtful - totals)
        found.doubtful |= set(inner) - found.sure
    return found


def _is_sum_of_rest(columns: list[Array], row: int, totals: set[int]) -> bool:
    return any(each[row] and each[row] == each.sum() - each[list(totals | {row})].sum() for each in columns)


def _whole_units(column: Array) -> Array:
    """In multiples of the step that its values share, so that sums are exact, and a value is its own odds."""
    sample = np.r_[column[:2000], column[-2000:]]
    scale = next((10**n for n in range(4) if np.allclose(sample * 10**n, (sample * 10**n).round(), 0, 1e-4)), 10**4)
    whole: Array = np.rint(scaled := column * scale, out=scaled).clip(-1e17, 1e17, out=scaled).astype(np.int64)
    if np.gcd.reduce(whole[:2000]) != 1:
        whole //= np.gcd.reduce(whole) or 1
    return whole


def _find(columns: list[Array], shapes: Array, known: set[int], labels: Labels) -> Found:
    """Takes out the likeliest group, again and again. A total of totals adds up only once those are out."""
    found, columns = Found(set(known), set()), [each.copy() for each in columns]
    numbered = np.flatnonzero(np.logical_or.reduce(columns))
    if len(numbered) < 2:
        return found
    by_shape: dict[int, list[int]] = {}
    for row in numbered[shapes[numbered] != 0].tolist():
        by_shape.setdefault(shapes[row], []).append(row)
    is_open = np.logical_or.reduce(columns)  # a row that a total adds up is data, whatever else it may equal
    for _ in range(_LEVELS):
        out = found.sure | found.doubtful
        for each in (*columns, is_open):
            each[list(out)] = 0
        sums = (Sums(columns, shapes, out, is_open, labels, is_upward) for is_upward in (False, True))
        best = max((group for each in sums for group in each.groups(by_shape) if group.odds >= _DOUBT), default=None)
        if not best:
            break
        found.sure.update(best.proved if best.is_sure and not found.doubtful else ())
        found.doubtful |= {*best.rows} - found.sure
        for first, last in best.blocks:
            is_open[first : last + 1] = False
    # A row that looks like the totals, or stands out between two, may be one that is out of date, or a tax.
    for rows in by_shape.values():
        is_alike = sum(row in found.sure for row in rows) * 2 >= len(rows)
        between = (row for row in rows if {row - 1, row + 1} <= found.sure and shapes[row] & shapes[row + 1])
        found.doubtful.update(rows if is_alike else between)
    is_closed = bool({numbered[0], numbered[-1]} & out)
    votes = Counter(row for each in columns for row in _statistics(each, shapes, found))
    votes += Counter(row for each in columns for row in _large_ends(each, shapes, is_closed, labels) if is_open[row])
    found.doubtful |= {row for row, count in votes.items() if count * 2 >= sum(bool(each[row]) for each in columns)}
    found.doubtful -= found.sure
    return found


class Sums:
    """Tries rows as totals of the rows above them. `is_upward` turns the table over, for totals that come first."""

    def __init__(
        self, columns: list[Array], shapes: Array, out: set[int], is_open: Array, labels: Labels, is_upward: bool
    ) -> None:
        self._shapes, self._is_open, self._labels, self._is_upward = shapes, is_open, labels, is_upward
        self._columns = [each[:: -1 if is_upward else 1] for each in columns]
        self._out = self._turned(list(out))
        self._sums = [np.cumulative_sum(each, include_initial=True) for each in self._columns]
        self._counts = [np.cumulative_sum(each != 0, dtype=np.int32, include_initial=True) for each in self._columns]
        samples = [each[each != 0][:1000] for each in columns]
        self._seen = [Counter(each.tolist()) for each in samples]
        self._typical = [float(np.median(abs(each))) if len(each) else 1 for each in samples]
        self._last = max(int(each.searchsorted(each[-1])) for each in self._counts) - 1

    def _turned(self, rows: list[int]) -> list[int]:
        return sorted(len(self._shapes) - 1 - row if self._is_upward else row for row in rows)

    def groups(self, by_shape: dict[int, list[int]]) -> Iterator[Group]:
        if not self._is_open.any():
            return
        marked = [self._group(rows, "shape") for rows in by_shape.values()]
        yield from marked
        if any(group.is_sure and len(group.rows) > 1 for group in marked):
            return
        chains = {tuple(self._turned(chain)) for at in range(len(self._columns)) for chain in self._chains(at)}
        end = self._turned([self._last])
        yield from (self._group(sorted({*rows, *end}), "") for rows in {(), *chains})
        suspects = self._labels.labels([*end, *(row for rows in chains for row in rows[:3])])
        for at, label in dict(Counter(pair for each in suspects for pair in enumerate(each) if pair[1]).most_common(8)):
            rows = self._labels.rows_with(at, label)
            if len(rows) > 1 and 1 not in np.diff(rows):  # totals never follow each other under one label
                yield self._group(rows, "label")
                above = [max(row - 1, 0) for row in rows]  # a running total comes right below each subtotal
                if len({each[at] for each in self._labels.labels(above[:20])}) == 1:
                    yield self._group(sorted({*rows, *above}), "label")

    def _chains(self, at: int) -> Iterator[list[int]]:
        """The likeliest rows of which each equals the sum of this column since the one before."""
        rows = np.flatnonzero(self._columns[at])
        values, before = self._columns[at][rows], self._sums[at][rows]
        if (values > 0).all():  # the sums rise, so a search needs no sorting
            ends = np.flatnonzero(values[1:] >= values[:-1]) + 1
            starts = before.searchsorted(before[ends] - values[ends])
        else:
            order, ends = before.argsort(kind="stable"), np.arange(len(rows))
            starts = order[before[order].searchsorted(before - values).clip(max=len(rows) - 1)]
        is_match = (starts < ends) & (before[starts] == before[ends] - values[ends])
        is_match &= (ends < 2) | (values[ends] != values[ends - 2]) | (ends - starts > 1)  # no value that just repeats
        ends, starts = ends[is_match], starts[is_match]
        scores: dict[int, float] = {-1: 0}
        earlier = dict(zip(ends.tolist(), (starts - 1).tolist(), strict=True))
        for end, previous in earlier.items():
            own = math.log(self._odds(at, int(values[end]), end - previous - 1))
            alone = (
                min(own, math.log(self._typical[at])) - math.log(10 * len(rows)) if end - previous > 2 else -math.inf
            )
            scores[end] = scores.get(previous, -math.inf) + own
            if scores[end] < alone:  # a chain may start anywhere, but then any row could have matched
                scores[end], earlier[end] = alone, -1
        # The best that reaches the last row, and the best that stops short of it, as before a total of totals.
        closing = len(rows) - 1 if scores.pop(len(rows) - 1, -1) >= 0 else -1
        for end in (closing, max(scores, key=lambda end: (scores[end], end), default=-1)):
            chain = []
            while end >= 0:
                chain.append(int(rows[end]))
                end = earlier[end]
            yield chain

    def _odds(self, at: int, value: int, parts: int) -> float:
        """A sum of many rows is also larger than a row of data is likely to be."""
        size = min(abs(value) / self._typical[at], parts)
        return min(abs(value) * max(size / 2, 1) ** 2, self._rarity(at, value)) if parts > 1 else 1

    def _rarity(self, at: int, value: int) -> float:
        """A value that comes again and again, as a price does, is no surprise however many digits it has."""
        return self._seen[at].total() / count if (count := self._seen[at][value]) > 2 else math.inf

    def _group(self, rows: list[int], shared: str) -> Group:
        """`shared` is what its rows have in common: "shape", "label" or nothing."""
        rows = self._turned([row for row in rows if self._is_open[row]])
        matches = self._matches(rows, bool(shared))
        exact = {row: match for row, match in matches.items() if match.odds}
        rows = rows if shared else list(exact)
        near = [each for each in matches.values() if each.odds or each.error < (2 if shared == "shape" else 1.1)]
        if not rows or len(near) * 2 < len(rows):
            return Group()
        [last], closes, parts = self._turned(rows[-1:]), rows[-1] == self._last, max(each.parts for each in near)
        is_real = any(each.parts > 1 and each.odds > 1 for each in exact.values())
        is_outer = any(bisect_left(self._out, each.start) < bisect(self._out, row) for row, each in exact.items())
        odds = math.prod(each.odds for each in exact.values())
        if is_outer:
            odds *= _MARK**2
        elif shared and is_real and len(exact) >= 0.75 * len(rows):
            is_whole = closes and exact[max(exact)].start - 1 in (-1, *self._out, *rows)
            is_pattern = is_whole or self._shapes[last] == _PARENT or len(rows) > (2 if shared == "label" else 1)
            odds *= _MARK ** min(len(rows), 2) if is_pattern else 10
        proved = [row for row, each in exact.items() if shared or is_outer or each.parts > 1]
        # A row that is filled in like any other may be a payment of the invoices above it.
        is_marked = shared == "shape" or is_outer or all(self._shapes[self._turned(rows)])
        is_record = not is_marked and (
            self._labels.has_ids or (len(proved) == 1 and _is_named(self._turned(proved)[0], self._labels))
        )
        is_sure = (is_real or is_outer) and odds >= _SURE and not is_record
        if len(near) >= 0.75 * len(rows) and (parts > 1 or shared == "shape" or self._all_differ(rows)):
            is_likely = (closes or len(rows) > 1 or parts > 3) if shared else closes and (is_real or len(rows) > 1)
            odds = max(odds, (_DOUBT + bool(shared)) * is_likely)
        rows = proved if is_sure and shared == "shape" else rows
        blocks = [self._turned([each.start, row]) for row, each in exact.items()]
        return Group(is_sure, odds, self._turned(rows), self._turned(proved), blocks)

    def _all_differ(self, rows: list[int]) -> bool:
        """Totals of one row each do. A column that merely repeats a value does not."""
        return len(rows) > 1 and all(len({*each[rows]} - {0}) == np.count_nonzero(each[rows]) for each in self._columns)

    def _matches(self, rows: list[int], is_marked: bool) -> dict[int, Match]:
        """A row that is about the sum of its block is left out of the later blocks."""
        matches: dict[int, Match] = {}
        left_out = np.zeros((2, len(self._columns)), np.int64)

        def before(row: int) -> Array:
            """For each column, the sum and the count of the numbers above this row."""
            return np.subtract([[each[row] for each in kind] for kind in (self._sums, self._counts)], left_out)

        starts, passed, misses = [(0, before(0))], 0, 0
        for row in rows:
            earlier = bisect(self._out, row)
            starts += [(each + 1, before(each + 1)) for each in self._out[max(passed, earlier - _LEVELS) : earlier]]
            values, here, passed = [int(each[row]) for each in self._columns], before(row), earlier
            tried = []
            for start, there in [*starts[:-_LEVELS:-1], starts[0]]:
                tried.append(self._compare(values, start, *(here - there).tolist()))
                if tried[-1].odds:
                    break
            else:
                tried += self._from_anywhere(starts[-1][0], row, 1 if is_marked else len(self._shapes) * 10)
            match = matches[row] = max(tried, key=lambda each: (each.odds, -each.error))
            if match.odds or match.error < 2:
                left_out += np.array([values, [value != 0 for value in values]])
            starts.append((row + 1, before(row + 1)))
            if (misses := misses + (not match.odds)) > 20 + len(matches) // 2:
                break
        return matches

    def _compare(self, values: list[int], start: int, sums: list[int], counts: list[int]) -> Match:
        odds, errors, parts = [], [], 0
        for at, (value, total, count) in enumerate(zip(values, sums, counts, strict=True)):
            if not value:
                continue
            if count and abs(value - total) <= min(count // 2, abs(value) // 50):  # each part may have been rounded
                odds.append(max(self._odds(at, value, count) / (2 * abs(value - total) + 1), 1))
                parts = max(parts, count)
            errors.append(max(value / total, total / value) if count > 1 and value * total > 0 else math.inf)
        is_most = len(odds) * 2 >= len(errors)  # prices and rates do not add up
        product = min(math.prod(odds), 1e12) / (1 if is_most else 10) if odds else 0
        error = sorted(errors)[(len(errors) - 1) // 2]
        return Match(product * (is_most or product > _DOUBT), error, parts or max(counts), start)

    def _from_anywhere(self, first: int, row: int, tries: int) -> Iterator[Match]:
        """A group with no total of its own may come before the block."""
        filled = [at for at, each in enumerate(self._columns) if each[row]]
        for at in filled:
            targets = self._sums[at][first:row] == self._sums[at][row] - self._columns[at][row]
            for start in (first + np.flatnonzero(targets)[-1:]).tolist():
                same = [n for n in filled if self._sums[n][row] - self._sums[n][start] == self._columns[n][row]]
                parts = int(self._counts[at][row] - self._counts[at][start])
                if len(same) * 2 >= len(filled) and parts > 1:
                    # Columns in proportion, as quantity and amount at one price, match together and count once.
                    by_ratio: dict[float, float] = {}
                    for n in same[:9]:
                        own = min(self._typical[n], self._rarity(n, value := self._columns[n][row]))
                        ratio = round(self._columns[n][row - 1] / value, 3)
                        by_ratio[ratio] = min(own, by_ratio.get(ratio, own))
                    odds = math.prod(by_ratio.values())
                    yield Match(odds / tries, 1, parts, start)


def _is_named(row: int, labels: Labels) -> bool:
    """Whether it has several labels. A total seldom needs more than one."""
    return len({*labels.labels([row])[0]} - {""}) > 1


def _large_ends(column: Array, shapes: Array, is_closed: bool, labels: Labels) -> Iterator[int]:
    """A first or last row that outweighs the others may be a total that is out of date, or covers rows not shown."""
    rows = np.flatnonzero(column)
    values = column[rows] * np.sign(column.sum())
    if rows.tolist() == [0, 1] and len(column) < 4 and values[0] == values[1]:  # a total of one row
        yield 1
    for at, rest in ((-1, values[:-1]), (0, values[1:])) if len(rows) > 2 else ():
        row, value, total = int(rows[at]), int(values[at]), int(rest.sum())
        is_marked = shapes[row] and (shapes[rows] == shapes[row]).sum() == 1
        if value <= rest.max() or total <= 0 or not (is_marked or (len(rest) > 2 and not is_closed)):
            continue
        # Tables are often sorted with the largest row first, so that one must be larger still.
        least = 0.5 if is_marked or (at and len(rest) > 5) else 0.8 if at else 0.98
        is_record = labels.has_ids or _is_named(row, labels) or len(rest) < (4 if at else 5)
        most = 1.05 if is_record and not is_marked else math.inf
        if least <= value / total <= most or (at and value >= 15 and total - value in rest):
            yield row


def _statistics(column: Array, shapes: Array, found: Found) -> set[int]:
    """Last rows that may be the mean, least or largest of the others. Those below a total are added to it."""
    rows, doubtful = np.flatnonzero(column), set[int]()
    values = column[rows]
    for count in range(min(6, len(rows) - 2), 0, -1):
        rest, last = values[:-count], rows[-count:].tolist()
        statistics = {"sum": rest.sum(), "min": rest.min(), "max": rest.max(), "mean": rest.mean()}
        kinds = [next((kind for kind, each in statistics.items() if abs(each - column[n]) < 0.51), "") for n in last]
        if not kinds[0] or len({*kinds}) < count:
            continue
        follows_total = rows[-count - 1] < max(found.sure | found.doubtful, default=0) < last[0]
        is_telling = "mean" in kinds and len(rest) > 2 and abs(statistics["mean"]) >= _DOUBT
        is_several = len({*kinds} - {""}) > 1
        if all(kinds) and follows_total and is_telling and not found.doubtful:
            found.sure.update(last)
        elif (is_several and (is_telling or follows_total or shapes[last[0] - 1])) or (
            kinds == ["mean"] and (is_telling or follows_total)
        ):
            doubtful.update(last)
    return doubtful
