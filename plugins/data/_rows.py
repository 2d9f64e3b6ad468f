"""Sorts the rows below a header into data, rows to leave out, rows in doubt, and further tables."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ._columns import number
from ._layout import Row, filled, kind, values
from ._spellings import CODE, MONTH, NATIVE, YEAR, narrow
from ._sql import literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_FOOTER_ROWS = 30


@dataclass
class Sorted:
    """Rows by their index below the header."""

    blank: list[int] = field(default_factory=list)
    totals: set[int] = field(default_factory=set)
    notes: set[int] = field(default_factory=set)  # headings, repeated headers, units and footnotes
    doubtful: set[int] = field(default_factory=set)
    headers: list[tuple[int, int, bool]] = field(default_factory=list)  # first title row, header, may it be data too


@dataclass
class Body:
    execute: Callable[[str], DuckDBPyConnection]
    relation: str  # with rowid, and the cells as c0, c1 and so on; NULL is beyond the end of a row
    sample: list[Row]  # its first rows
    header: Row
    titles: list[Row]
    mark: str
    keys: set[int]  # columns whose numbers are labels
    merged: set[int]  # rows with cells merged across
    bold: set[int]
    summing: set[int]  # rows whose formulas gather others

    @cached_property
    def typed(self) -> dict[int, str]:
        """The columns that mostly hold numbers or dates."""
        found = {}
        for at, cells in enumerate(zip(*self.sample[:300], strict=True)):
            kinds = [kind(cell) for cell in set(cells)]
            if (kinds.count("number") + kinds.count("date")) * 2 >= len(kinds) - kinds.count("") > 0:
                found[at] = max(("number", "date"), key=kinds.count)
        return found

    @cached_property
    def measures(self) -> list[int]:
        """The columns of numbers that a total could add up."""

        def is_label(at: int) -> bool:
            cells = [narrow(row[at]) for row in self.sample[:300] if kind(row[at]) == "number"]
            is_serial = at == 0 and all(cell.isdecimal() for cell in cells)
            is_serial = is_serial and [int(cell) - int(cells[0]) for cell in cells] == list(range(len(cells)))
            is_code = any(re.fullmatch(CODE, cell) for cell in cells)
            return (
                is_code
                or at in self.keys
                or is_serial
                or (at == 0 and all(re.fullmatch(f"{YEAR}|{MONTH}", c) for c in cells))
            )

        found = [at for at, each in self.typed.items() if each == "number" and not is_label(at)]
        return [at for at in found if at] or found  # the first column names the rows, if others hold numbers

    @cached_property
    def prefixes(self) -> dict[int, str]:
        """The labels that are mostly some fixed text and then a digit, as ids and dates are. That text, by column."""
        found: dict[int, str] = {}
        for at in (at for at in range(len(self.header)) if at not in self.measures):
            starts = Counter(m[1] for row in self.sample[:300] if (m := re.match(r"(\D*)[0-9]", row[at])))
            for prefix, count in starts.most_common(1):
                found |= {at: prefix} if count >= max(3, 0.6 * sum(bool(row[at]) for row in self.sample[:300])) else {}
        return found

    @cached_property
    def has_ids(self) -> bool:
        """Whether rows of data have a number or date of their own, which a total would lack."""
        columns = ([row[at] for row in self.sample[:300] if row[at]] for at in self.prefixes)
        return any(len({*cells}) > 0.8 * len(cells) for cells in columns)

    def fetch(self, rows: Iterable[int]) -> dict[int, list[Any]]:
        wanted = sorted(rows)
        if not wanted:
            return {}
        cells = ", ".join(f"c{at}" for at in range(len(self.header)))
        found = self.execute(f"SELECT rowid, {cells} FROM {self.relation} WHERE {among(wanted)} ORDER BY 1")
        return {row: cells for row, *cells in found.fetchall()}

    def text(self, rows: Iterable[int]) -> dict[int, Row]:
        return {row: [cell or "" for cell in cells] for row, cells in self.fetch(rows).items()}

    def labels(self, rows: list[int]) -> list[Row]:
        """The labels of these rows: their cells but for the measures."""
        cells = self.text(rows)
        return [["" if at in self.measures else cell.strip() for at, cell in enumerate(cells[row])] for row in rows]

    def rows_with(self, at: int, label: str) -> list[int]:
        found = f"SELECT rowid FROM {self.relation} WHERE rowid < {self.end} AND trim(c{at}) = {literal(label)}"
        return sorted(row for (row,) in self.execute(found).fetchall())

    def sort(self, is_records: bool, splits: bool) -> Sorted:
        """Records, as in JSON, have no headings or footnotes. `splits` looks for further tables."""
        import numpy as np

        from . import _totals

        width, found = len(self.header), Sorted()
        labels = [at for at in range(width) if at not in self.typed]
        has = [
            f"if(c{at} >= '!' AND c{at} NOT BETWEEN '\u3000' AND '、', true, _text(c{at}) <> '')" for at in range(width)
        ]
        is_value = {
            at: f"c{at} BETWEEN '0' AND ':' OR regexp_matches(c{at}, '^[^\\pL]*\\pN|\\pN\\pN')" for at in self.typed
        }
        is_value |= {at: has_prefix(f"c{at}", each) for at, each in self.prefixes.items() if at not in self.typed}
        bits = " + ".join(f"if({is_value.get(at, has[at])}, {1 << at}, 0)::BIGINT" for at in range(min(width, 60)))
        amounts = [
            rf"coalesce(try_cast(c{at} AS DOUBLE), if(regexp_matches(c{at}, '\pN'), 'nan'::DOUBLE, 0))"
            for at in self.measures
        ]
        indented = [at for at in labels if len({_indent(row[at]) for row in self.sample[:300] if row[at].strip()}) > 1]
        spaces = "strlen(regexp_extract(c{}, '^[ \u00a0\u3000]*'))"  # in bytes, so a wide space counts as several
        indent = f"coalesce({spaces.format(indented[0])} // 2, 0)" if indented else "0"
        named = ", ".join(f"{each} AS a{n}" for n, each in enumerate([bits, f"{indent}::INT", *amounts]))
        patterns, indents, *columns = self.execute(f"SELECT {named} FROM {self.relation}").fetchnumpy().values()
        count = len(patterns)
        if not count:
            return found
        typed_bits = sum(1 << at for at in self.typed if at < 60)
        some = patterns[:: count // 5000 + 1]
        usual = sum(1 << at for at in range(min(width, 60)) if (some[some > 0] >> at & 1).sum() * 2 >= (some > 0).sum())
        shapes = ~patterns & usual

        # Rows with no value are few in most files, and only those with a word in place of one, or no text, can be odd.
        is_wordy = " OR ".join(
            [f"({has[at]})" for at in self.typed] or [f"contains(c{width - 1}, {literal(self.header[-1] or chr(1))})"]
        )
        is_sparse = f"{' + '.join(f'coalesce({each}, false)::INT' for each in has)} <= 1"
        valueless = np.flatnonzero(patterns & typed_bits == 0).tolist() if self.typed else None
        where = "true" if valueless is None else among(valueless)
        sparse = is_sparse if self.typed else is_sparse.replace("<= 1", "= 0")
        is_short = "c1 IS NULL" if width > 1 else "false"
        listed = f"SELECT rowid FROM {self.relation} WHERE {where} AND ({is_wordy} OR {sparse} OR {is_short})"
        odd = self.fetch(row for (row,) in self.execute(listed).fetchall())
        if not is_records:
            self._headers_and_headings(odd, count, splits, found)
        end = self.end = found.headers[0][0] if found.headers else count
        out = [row for row in [*found.blank, *found.notes] if row < end]
        columns = [self._amounts(at, each)[:end] for at, each in zip(self.measures, columns, strict=True)]
        for each in columns:
            each[out] = 0
        shapes = shapes[:end]
        shapes[[row for row in self.merged if row < end and not shapes[row]]] = 1 << 61
        shapes[[row for row in self.bold if row < end and len(self.bold) * 2 < end]] |= 1 << 62

        totals = _totals.find(columns, shapes, indents[:end], {row for row in self.summing if row < end}, self)
        found.totals, found.doubtful = totals.sure, found.doubtful | totals.doubtful
        if not is_records:
            self._footer(self.fetch(range(max(end - _FOOTER_ROWS, 0), end)), shapes, found)
        found.doubtful -= found.totals | found.notes
        return found

    def _amounts(self, at: int, cast: Any) -> Any:
        """The column's numbers. `cast` has those that DuckDB reads by itself, and NaN for others."""
        import numpy as np

        if self.mark != "comma" and np.isfinite(cast).all():
            return cast
        careful = f"SELECT coalesce({number(f'c{at}', self.mark or 'point')}, 0) AS a FROM {self.relation}"
        return np.nan_to_num(self.execute(careful).fetchnumpy()["a"], posinf=0, neginf=0)

    def _headers_and_headings(self, odd: dict[int, list[Any]], count: int, splits: bool, found: Sorted) -> None:
        cells = {row: [cell or "" for cell in each] for row, each in odd.items()}
        found.blank = [row for row, each in cells.items() if not any(map(kind, each))]
        blank, names, titles = set(found.blank), filled(self.header), [filled(row) for row in self.titles]
        numbers = [narrow(self.sample[0][at]).removeprefix(NATIVE) for at in self.measures]
        if len(numbers) > 2 and numbers == [str(n + 1) for n in range(len(numbers))]:  # as forms number their columns
            (found.notes if len(numbers) > 4 else found.doubtful).add(0)
        if not names and len(numbers) > 1 and numbers == sorted({*numbers}, key=lambda text: (len(text), text)):
            found.doubtful.add(0)  # with no other header, rising numbers may be one
        for row, each in cells.items():
            if row in blank:
                continue
            own = [text.strip("\ufeff") for text in filled(each)]
            words = [each[at].strip() for at in self.typed if kind(each[at]) == "word"]
            top = row
            while row - top < 20 and top - 1 in cells and (top - 1 in blank or len(filled(cells[top - 1])) == 1):
                top -= 1
            has_title = any(n not in blank and filled(cells[n]) not in titles for n in range(top, row))
            is_same = len(own) > 1 and sum(text in names for text in own) * 2 > max(len(own), len(names))
            is_header = (
                splits and top > 0 and row + 1 < count and row + 1 not in blank and len(set(own)) == len(own) > 1
            )
            if (own == names and not (has_title and is_header)) or own in titles:
                found.notes.add(row)
            elif row == 0 and words and len(words) == len(self.measures) and not values(each) and count > 1:
                is_units = len(words) == len(own) and all(re.fullmatch(r"[(\[（].*[)\]）]", word) for word in words)
                (found.notes if is_units else found.doubtful).add(row)  # bare words may as well be "absent"
            elif is_header and words and not values(each) and (top < row or is_same or len(words) > 1):
                signs = bool(blank & {*range(top, row)}) + has_title + (len(words) > 1) + 2 * bool({*own} & {*names})
                is_plain = signs + (len(own) > len(names)) < 2  # it may be a row of data, with words for numbers
                if values(self.text([row + 1])[row + 1]):
                    found.headers.append((top, row, is_plain or own == names))
                    found.notes -= {*range(top, row)}
            elif len(own) == 1 < len(names) and each[0].strip() and (words or row in self.merged):
                found.notes.add(row)
            elif len(own) == 1 and len(names) > 2 and odd[row][1] is None:
                found.notes.add(row)  # a line of text with no separators

    def _footer(self, last: dict[int, list[Any]], shapes: Any, found: Sorted) -> None:
        """The last rows, if they are unlike the data in several ways, are footnotes. In one way, they are in doubt."""
        width, data = len(filled(self.header)), self.sample[: max(min(last, default=0), len(self.sample) // 2, 1)][:200]
        longest = max((len(row[0].strip()) for row in data), default=0)
        has_colons = any(re.search("[:：]", row[0]) for row in data)
        # A heading after the table's only gap starts something else, such as a summary.
        gaps = [row for row in found.blank if row - 1 not in found.blank[-_FOOTER_ROWS:]][:3]
        if gaps and 0 < gaps[0] in last and len(filled(cell or "" for cell in last.get(gaps[0] + 1, []))) == 1 < width:
            found.doubtful |= {row for row in last if row > gaps[0] and row not in found.blank}
        signs: dict[int, int] = {}
        for row in reversed(last):
            cells = [cell or "" for cell in last[row]]
            signs[row] = sum([
                row in self.merged or (last[row][width - 1] is None and len(filled(cells)) * 2 <= width),
                any(kind(cells[at]) == "word" and (at == 0 or re.search("[:：]", cells[at])) for at in self.typed),
                bool(re.search("[:：]", cells[0])) and not has_colons and kind(cells[0]) == "word",
                bool(shapes[row]) and len(filled(cells)) * 2 < width,
                len(cells[0].strip()) > 2 * longest + 4 and bool(shapes[row]),
            ])  # fmt: skip
            if not (signs[row] or row in found.blank or row in found.totals | found.notes | found.doubtful):
                del signs[row]
                break
        is_closed = False
        for row in sorted(signs) if width > 1 and len(signs) < len(last) + (0 not in last) else []:
            has_number = any(kind(last[row][at] or "") == "number" for at in self.measures)
            weight = signs[row] + is_closed - has_number
            if row not in found.blank and row not in found.totals and weight > 0:
                (found.notes if weight > 1 else found.doubtful).add(row)
            is_closed = is_closed or row in found.blank or row in found.totals | found.notes


def among(rows: Iterable[int]) -> str:
    """SQL that is true of these rows."""
    listed = sorted(rows)
    if len(listed) < 50:
        return f"rowid IN ({', '.join(map(str, listed or [-1]))})"
    return f"rowid BETWEEN {listed[0]} AND {listed[-1]} AND rowid IN (SELECT unnest('{listed}'::BIGINT[]))"


def has_prefix(cell: str, prefix: str) -> str:
    """SQL that is true if the cell starts with this text and a digit."""
    return f"{cell} BETWEEN {literal(prefix + '0')} AND {literal(prefix + ':')}"


def _indent(cell: str) -> int:
    return len(cell[: len(cell) - len(cell.lstrip())].replace("\u3000", "  ")) // 2
