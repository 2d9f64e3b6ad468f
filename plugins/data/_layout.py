"""Finds the header in a sheet's first rows, by the shapes of their cells."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

from ._spellings import DATE, MONTH, NATIVE, NOT_UNIT, NUMBER, YEAR, narrow

Row = list[str]
_LONGEST_PREAMBLE = 40


@dataclass
class Layout:
    top: int  # index of the header's first row
    start: int  # index of the first row below the header
    names: dict[int, str]  # by position


@cache
def compiled(pattern: str) -> Any:
    import regex  # for Unicode classes, as DuckDB has them

    return regex.compile(pattern.replace(r"\d", "[0-9]"))


@lru_cache(1 << 16)
def kind(cell: str) -> str:
    """One of "number", "date" and "word", or "" for a cell with no letter or digit."""
    if not any(map(str.isalnum, text := narrow(cell))):
        return ""
    if not any(map(str.isdigit, text)):
        return "word"
    if re.fullmatch(r"-?\d+(\.\d+)?", text):
        return "number"
    if compiled(DATE).fullmatch(text):
        return "date"
    return "number" if any(compiled(each).fullmatch(text) for each in NUMBER.values()) else "word"


def unit(cell: str) -> str:
    return re.sub(NOT_UNIT, "", narrow(cell))


def filled(row: Iterable[str]) -> list[str]:
    return [text for cell in row if (text := cell.replace(NATIVE, "").strip())]


def values(row: Row) -> list[int]:
    """The positions of its numbers and dates."""
    return [at for at, cell in enumerate(row) if kind(cell) in ("number", "date")]


def quote(row: Row, longest: int = 80) -> str:
    return repr(" | ".join(filled(row))[:longest])


def unique(names: dict[int, str]) -> dict[int, str]:
    """Names that SQL can tell apart."""
    taken: dict[str, str] = {}
    for number, given in enumerate(names.values(), 1):
        name = base = " ".join(re.sub("[\0-\x08\u200b\ufeff]", "", given).split()) or f"column{number}"
        copy = 1
        while name.casefold() in taken:
            name = f"{base}_{(copy := copy + 1)}"
        taken[name.casefold()] = name
    return dict(zip(names, taken.values(), strict=True))


def find(head: list[Row], spans: dict[tuple[int, int], str], first_is_header: bool) -> Layout:
    """`head` has rows of one length. `spans` holds the text that merged cells show beyond their first one."""
    wide = [[spans.get((number, at), cell) for at, cell in enumerate(row)] for number, row in enumerate(head)]
    used = [number for number, row in enumerate(head) if any(map(kind, row))] or [0]
    top = last = used[0] if first_is_header else _header(head, wide, used)
    if top < 0:
        return Layout(used[0], used[0], dict.fromkeys(range(len(head[0])), ""))
    while top and not first_is_header and _groups(wide[top - 1], wide[top]):
        top -= 1
    while last + 2 < len(head) and _groups(wide[last], wide[last + 1]) and not is_data(head, last + 1):
        lower = [at for at, cell in enumerate(head[last + 1]) if cell.strip()]
        if all(wide[last][at].strip() and wide[last].count(wide[last][at]) == 1 for at in lower):
            break
        last += 1
    names, group = {}, [""] * (last - top)
    for at, (*uppers, lower) in enumerate(zip(*wide[top : last + 1], strict=True)):
        # With no merges, as in CSV, a group's name stands over its first column only.
        group = [upper if upper.strip() or spans else earlier for upper, earlier in zip(uppers, group, strict=True)]
        parts = [*group, lower] if wide[last].count(lower) > 1 and lower.strip() else [lower]
        names[at] = " ".join(dict.fromkeys(filled(parts) or filled(uppers)))
    return Layout(top, last + 1, names)


def is_data(rows: list[Row], number: int) -> bool:
    """Whether it has values, other than years, months or dates that head columns of something else."""

    def period(cell: str) -> str:
        text = narrow(cell).removeprefix(NATIVE)
        return "year" if re.fullmatch(f"{YEAR}|{MONTH}", text) else "date" if kind(cell) == "date" else unit(cell)

    row, own = rows[number], values(rows[number])
    below = [each for each in rows[number + 1 : number + 6] if values(each)]
    if _is_series(row) and not any(map(_is_series, below)):  # days, months or sizes, unless there is a header
        return number > 0 and len({*filled(rows[number - 1])}) >= len(own)
    is_over_others = all(period(row[at]) not in ("", *(period(each[at]) for each in below[-2:])) for at in own)
    has_header = number > 0 and own and all(kind(rows[number - 1][at]) == "word" for at in own)
    is_lone = len(own) == 1 and kind(row[own[0]]) == "number" and period(row[own[0]]) != "year"
    is_grouped = has_header and len({rows[number - 1][at] for at in own}) < len(own)
    return bool(own) and bool(not below or not is_over_others or is_lone or (has_header and not is_grouped))


def _is_series(row: Row) -> bool:
    numbers = [int(cell) for cell in filled(row) if cell.isdecimal() and len(cell) < 10]
    steps = {later - earlier for earlier, later in pairwise(numbers)}
    return len(numbers) == len(values(row)) > 3 and len(steps) == 1 and min(steps) > 0


def _header(head: list[Row], wide: list[Row], used: list[int]) -> int:
    """The row that names the most values of the first row of data. -1 if the sheet starts with data."""
    counts = Counter(count for number in used if (count := len(filled(head[number]))) > 1) or Counter([1])
    usual = max(counts, key=lambda count: (counts[count], count))
    above: list[int] = []
    for number in used[:_LONGEST_PREAMBLE]:
        if head[number][0].startswith("# ") and len(filled(head[number])) != usual:  # a comment
            continue
        if not is_data(wide, number):
            above += [number] * (len(filled(head[number])) >= min(usual, 2) and len(filled(wide[number])) * 2 > usual)
            continue
        ranks = [
            (sum(bool(kind(wide[each][at])) for at in values(head[number])), min(len({*filled(wide[each])}), usual),
             each - 1 not in used and len({len(filled(head[n])) for n in above if n < each}) == 1, -each)
            for each in above
        ]  # fmt: skip
        if ranks and max(ranks)[0]:
            return -max(ranks)[-1]
        above = above if len(filled(head[number])) * 2 <= usual else []
    first = next(number for number in used if len(filled(head[number])) >= usual or number == used[-1])
    return -1 if is_data(wide, first) and first != used[-1] else first


def _groups(upper: Row, lower: Row) -> bool:
    """Whether two rows are levels of one header: the lower repeats names, or leaves some to the upper."""
    names = filled(lower)
    is_shared = any(
        one.strip() and (one == other or not other.strip()) for one, other in zip(upper, lower, strict=True)
    )
    is_label = any(re.search("[:：]|^# .", cell) for cell in upper)
    return len(set(filled(upper))) > 1 and bool(names) and not is_label and (is_shared or len(set(names)) < len(names))
