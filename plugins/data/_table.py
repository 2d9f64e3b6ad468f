"""One table of a file in DuckDB: every row as text, and each way in which it can be read as SQL."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum
from itertools import pairwise
from pathlib import Path

from agentcli.plugin import ToolError, tables

from . import _columns, _layout
from ._columns import Column
from ._database import Database, exact_path, read_csv
from ._large import LargeFile
from ._layout import Row, filled, kind, quote
from ._rows import Body, among
from ._sources import Source, as_text, is_amount, summing_rows
from ._spellings import YEAR
from ._sql import identifier, literal

TITLES = "Above the table:"
_LARGE_BYTES = 4 << 20  # from here DuckDB splits a CSV file's lines, which Python does for smaller or irregular ones
_SAMPLE_ROWS = 1000


class Trust(IntEnum):
    """What a large file's first rows are taken to show of the rest. A query fails where they mislead."""

    NONE = 0
    FORMS = 1
    LABELS = 2  # and forms


def cells_sql(database: Database, source: Source) -> str:
    """The sheet as it is: a row number, and the columns A, B and so on as text."""
    if isinstance(source, Path):
        return f"FROM read_parquet({literal(exact_path(source))})"
    width = max(map(len, rows := as_text(source())), default=1)
    cells = (f"nullif(ltrim(c{at}, chr(1)), '') AS {identifier(tables.column_letters(at))}" for at in range(width))
    return f"SELECT rowid + 1 AS row, {', '.join(cells)} FROM {database.store_rows(rows, width)}"


class Table:
    """`area` is a range such as A3:C9, whose first row is the header.

    A large file is read in place, unless `trust` is NONE. A table that `sorts` leaves out totals and notes.
    """

    def __init__(
        self, database: Database, source: Source, area: str = "", trust: Trust = Trust.NONE, sorts: bool = True
    ) -> None:
        import duckdb

        self._database, self._area, self.trust, self._sorts = database, area, trust, sorts
        self.notes: list[str] = []
        self.left_out: list[str] = []  # notes too, on the rows that are no data
        self.columns: dict[str, Column] = {}
        self.further: list[str] = []  # the ranges of other tables on the sheet, and of ways to read them as one
        self.quick_sql = self.row_doubt = self.range = ""
        if isinstance(source, Path):
            self._from_parquet(source)
            return
        sheet = source()
        self._separator = getattr(sheet.rows, "separator", ",")
        if isinstance(file := sheet.rows, tables.Delimited) and not area and file.path.stat().st_size >= _LARGE_BYTES:
            path, head = file.path, tables.Sheet(file.head(_SAMPLE_ROWS))
            if file.decoded is not None:
                (path := database.scratch / f"{database.relations}.csv").write_text(file.decoded, "utf-8", newline="")
            with suppress(duckdb.InvalidInputException, duckdb.ConversionException, duckdb.NotImplementedException):
                if trust and self._from_sheet(head, is_csv=True) and self._read_in_place(path):
                    return
                if self._from_sheet(head, is_csv=True, large=(path, file.separator)):
                    return
        self._from_sheet(sheet, isinstance(file, tables.Delimited))

    @property
    def is_prose(self) -> bool:
        return not self.columns or (len(self.columns) == 1 and not self._body.typed)

    @property
    def has_other_types(self) -> bool:
        return any(column.other for column in self.columns.values())

    def _from_parquet(self, path: Path) -> None:
        file = f"read_parquet({literal(exact_path(path))}"
        types = {name: type_ for name, type_, *_ in self._database.run(f"DESCRIBE FROM {file})")}
        fields = (f"{identifier(n)}::VARCHAR AS c{at}, {identifier(n)} AS p{at}" for at, n in enumerate(types))
        select = f"SELECT file_row_number AS rowid, {', '.join(fields)}, NULL::VARCHAR AS c{len(types)}"
        self._relation = self._database.store(f"{select} FROM {file}, file_row_number = true)", "VIEW")
        cells = ", ".join(f"coalesce(c{at}, '')" for at in range(len(types)))
        sample = [list(row) for row in self._database.run(f"SELECT {cells} FROM {self._relation} LIMIT {_SAMPLE_ROWS}")]
        self._first, self._left = 1, 0
        body = Body(self._database.execute, self._relation, sample, [*types], [], "point", set(), set(), set(), set())
        stored = {at: Column({"": f"p{at}"}) for at, type_ in enumerate(types.values()) if type_ != "VARCHAR"}
        self._read(body, dict(enumerate(types)), True, stored)

    def _from_sheet(self, sheet: tables.Sheet, is_csv: bool, large: tuple[Path, str] | None = None) -> bool:
        """False if DuckDB cannot stand in for Python on the `large` file, of which `sheet` is the start."""
        rows, top, left = as_text(sheet), 0, 0
        spans, keys = self._fill_merges(sheet, rows)
        if found := re.fullmatch(r"([a-z]+)(\d+):([a-z]+)(\d*)", self._area, re.I):
            top, left, right = max(int(found[2]) - 1, 0), tables.column_index(found[1]), tables.column_index(found[3])
            rows = [row[left : right + 1] for row in rows[top : int(found[4] or len(rows))]]
        if not any(map(filled, rows)):
            return False
        empty = next(number for number, row in enumerate(rows) if filled(row)) * (not large)
        rows, top = rows[empty:], top + empty
        width = max(map(len, rows))
        padded = [row + [""] * (width - len(row)) for row in rows[:_SAMPLE_ROWS]]
        spans = {(row - top, column - left): text for (row, column), text in spans.items()}
        layout = _layout.find(padded[:200], spans, sheet.has_names or bool(self._area))
        self._start, self._first, self._left = top + layout.start, top + layout.start, left
        body_rows, sample = rows[layout.start :], padded[layout.start :]
        if large and not self._load_large(*large, width, next(filter(None, body_rows), [])):
            return False
        self._relation = self._relation if large else self._database.store_rows(body_rows, width)
        shown = [row for row in padded[: layout.top] if filled(row)]
        self.notes = [f"{TITLES} {'; '.join(quote(row, 200) for row in shown)[:1200]}"] * bool(shown)
        self.notes += ["The file has no header row, so its columns are numbered."] * (layout.top == layout.start)
        for unit, count in Counter(sheet.units.values()).items() if len({*sheet.units.values()}) < 4 else ():
            named = {layout.names.get(column - left) for (_, column), each in sheet.units.items() if each == unit}
            self.notes += [f"{count} cell(s) of {', '.join(sorted(filter(None, named)))} are shown in {unit}."]
        own = _columns.marks([cell for row in sample[:300] for cell in row if "\x01" not in cell])
        mark = min(own) if len(own) == 1 else "point" * (self._separator == ",")
        merged = {
            first[0] - self._first for first, last in sheet.merges if first[1] < last[1] and first[0] >= self._first
        }
        bold = {row - self._first for row in sheet.bold if row >= self._first}
        summing = {row - self._first for row in summing_rows(sheet) if row >= self._first}
        header = [layout.names[at] if layout.top < layout.start - 1 else padded[layout.top][at] for at in range(width)]
        header = header if layout.top < layout.start else [""] * width
        keys = {key - left for key in keys}
        body = Body(self._database.execute, self._relation, sample, header, shown, mark, keys, merged, bold, summing)
        self.range = f"{self._cell(0, layout.top - layout.start)}:{tables.column_letters(left + width - 1)}"
        self._read(body, layout.names, sheet.has_names, {})
        if is_csv:
            self._check_lengths(body_rows, len(rows[max(layout.start - 1, layout.top)]), body)
        return not (large and self._sorted.headers)  # their ranges need the empty lines, which DuckDB skips

    def _fill_merges(self, sheet: tables.Sheet, rows: list[Row]) -> tuple[dict[tuple[int, int], str], set[int]]:
        """A merged label holds for each of its rows. So does a number, unless the query may add it up."""
        spans, keys, roles = dict[tuple[int, int], str](), set[int](), self._database.uses.roles
        for (top, left), (bottom, right) in sheet.merges:
            if top >= len(rows) or left >= len(rows[top]):
                continue
            if is_amount(text := rows[top][left]) and bottom > top:
                above = [row[left].strip().casefold() for row in rows[: min(top, 50)] if left < len(row)]
                asked = set[str]().union(*(roles[name] for name in above if name in roles))
                if "summed" in asked or not (asked or re.fullmatch(YEAR, text)):
                    continue
                keys.add(left)
            for row in range(top, min(bottom + 1, len(rows))):
                rows[row] += [""] * (left + 1 - len(rows[row]))
                rows[row][left] = text
                spans |= {(row, column): text for column in range(left + 1, right + 1) if top < 200}
        return spans, keys

    def _load_large(self, path: Path, separator: str, width: int, first: Row) -> bool:
        import duckdb

        options = f"skip = {self._start}, null_padding = true"
        try:
            self._relation = self._database.store(f"FROM {read_csv(path, width + 1, separator, options)}")
        except duckdb.Error:  # line ends inside quotes need one reader
            self._relation = self._database.store(
                f"FROM {read_csv(path, width + 1, separator, options + ', parallel = false')}"
            )
        [(longer,)] = self._database.run(f"SELECT count(c{width}) FROM {self._relation}")
        return not longer and self._database.starts_with(self._relation, first)

    def _cell(self, column: int, row: int) -> str:
        return f"{tables.column_letters(self._left + column)}{self._first + row + 1}"

    def _read(self, body: Body, names: dict[int, str], is_records: bool, stored: dict[int, Column]) -> None:
        found = self._sorted = body.sort(is_records, splits=not (is_records or self._area))
        kept = f"FROM {self._relation} WHERE rowid < {found.headers[0][0] if found.headers else 1 << 60}"
        kept += f" AND NOT ({among(found.notes | {*found.blank})})"
        is_empty = {
            at: not name and not self._database.run(f"{kept} AND trim(c{at}) <> '' LIMIT 1")
            for at, name in names.items()
        }
        self._body, self._names = body, _layout.unique({at: name for at, name in names.items() if not is_empty[at]})
        first_range, ends = self.range, [top for top, _, _ in found.headers]
        self._within = f"rowid < {ends[0]}" if ends else "true"
        self.range += str(self._first + ends[0]) if ends else ""
        last = first_range.partition(":")[2]
        self.further = [
            f"{self._cell(0, header)}:{last}{self._first + end if end else ''}"
            for (_, header, _), end in zip(found.headers, [*ends[1:], 0], strict=False)
        ]
        if found.headers:
            titled = body.text(row for top, header, _ in found.headers[:10] for row in range(top, header + 1))
            starts = "; ".join(
                f"row {self._first + row + 1}: {quote(each)}" for row, each in titled.items() if filled(each)
            )
            listed = ", ".join(map(identifier, self.further[:10]))
            self.notes.append(f'This table is "{self.range}". Below it are {listed}, with {starts}.')
        self.further += [first_range] * any(may_be_data for _, _, may_be_data in found.headers)
        self._out = set(found.blank) | self._not_asked_for((found.totals | found.notes) if self._sorts else set())
        left_out = {"totals": found.totals & self._out, "text": found.notes & self._out}
        self.left_out = [
            f"Left out {len(rows)} row(s) of {what}: {self._listed(rows)}." for what, rows in left_out.items() if rows
        ]
        doubtful = {row for row in found.doubtful if self._sorts and (not ends or row < ends[0])}
        self._doubtful = self._not_asked_for(doubtful)
        self.row_doubt = f"These rows may be data, or totals or notes: {self._listed(doubtful)}." if doubtful else ""
        self.columns = {}
        data = f"(FROM {self._relation} WHERE {self._within} AND NOT ({among(self._out)}))"
        sample = [row for n, row in enumerate(body.sample[: ends[0] if ends else None]) if n not in self._out]
        for at, name in self._names.items():
            if at in stored:
                self.columns[name] = stored[at]
            elif (uses := self._database.uses).of(name):
                cells = {row[at] for row in sample}
                cells |= self._later_shapes(data, at, cells) if len(body.sample) > _SAMPLE_ROWS - 200 else set()
                reader = _columns.Reader(
                    self._database.run, data, f"c{at}", name, uses, body.mark, self._database.enums
                )
                self.columns[name] = reader.read(list(cells))
            else:
                self.columns[name] = Column({"": f"c{at}"}, plain="VARCHAR")
        self.notes += [each.note for each in self.columns.values() if each.note]

    def _later_shapes(self, rows: str, at: int, cells: set[str]) -> set[str]:
        """An example of each shape of value that the first rows may not have shown."""
        if at not in self._body.typed and any(map(kind, cells)):
            return set()
        fitting = (each for each in _columns.PLAIN.values() if all(re.fullmatch(each, cell) for cell in cells if cell))
        usual = next(fitting, "") if any(cells) else ""
        shape = f"regexp_replace(regexp_replace(c{at}, '^0', 'o'), '\\d', '9', 'g')"
        others = f"FROM {rows} WHERE NOT regexp_full_match(c{at}, '{usual}') GROUP BY {shape} LIMIT 20000"
        return {cell for row in self._database.run(f"SELECT min(c{at}), max(c{at}) {others}") for cell in row}

    def _not_asked_for(self, rows: set[int]) -> set[int]:
        """Of these rows, those that the query does not pick by a label that no other row has."""
        texts, uses, asked = self._database.uses.texts, self._database.uses, set[int]()
        for at in (at for at, name in self._names.items() if rows and "matched" in uses.of(name)):
            for text in texts:
                is_named = f"_text(c{at}) {'ILIKE' if '%' in text else '='} {literal(text)}"
                hits = self._database.run(f"SELECT rowid FROM {self._relation} WHERE {is_named} LIMIT {len(rows) + 1}")
                asked |= found if (found := {row for (row,) in hits}) <= rows else set()
        return rows - asked

    def _listed(self, rows: set[int]) -> str:
        shown = self._body.text([*sorted(rows)[:5], max(rows)])
        return ", ".join(quote(each, 120) for each in shown.values()) + " and others" * (len(rows) > len(shown))

    def _check_lengths(self, rows: list[Row], header: int, body: Body) -> None:
        """A separator inside an unquoted cell moves the cells after it. A remark at the end of a row does no harm."""
        usual = max(header, Counter(map(len, filter(None, rows))).most_common(1)[0][0] if any(rows) else 0)
        for number, row in enumerate(rows):
            if len(row) > header and (len(row) > usual or filled(row[header:])) and number not in self._out:
                is_split = any(
                    re.fullmatch(r"\d{2,3}(\.\d+)?", b) and a.lstrip("-").isdigit() for a, b in pairwise(row)
                )
                is_moved = _layout.values(row[header:]) or any(
                    kind(row[at]) == "word" for at in body.typed if at < header
                )
                if (is_moved or is_split) and number < min([len(rows), *(top for top, _, _ in self._sorted.headers)]):
                    raise ToolError(
                        f"Row {self._first + number + 1} has more cells than the header: {quote(row)}. "
                        "Put quotes around a cell that holds the separator, or give the column a name."
                    )

    def _read_in_place(self, path: Path) -> bool:
        found = self._sorted
        if not (found.doubtful or found.headers):
            file = LargeFile(self._database, path, self._separator, self._start, self._body, found.totals | found.notes)
            if self._sorts or file.is_clean:
                self.quick_sql = file.select(self._names, self.columns, self.trust == Trust.LABELS)
            self.left_out = file.left_out
        return bool(self.quick_sql)

    def readings(self, name: str, rows: str, lenient: bool) -> Iterator[tuple[str, str, str]]:
        """The cause of a doubt, how to choose, and SQL. The first is the plainest; each other differs in one way.

        `rows` is "with" or "without" those in doubt, or "" for both readings. `lenient` tries other types.
        """
        if self.quick_sql:
            yield "", "", self.quick_sql
            return

        def select(out: set[int], chosen: dict[str, str] | None = None) -> str:
            fields = {
                n: (lenient and each.other) or next(iter(each.readings.values())) for n, each in self.columns.items()
            }
            listed = ", ".join(f"{sql} AS {identifier(n)}" for n, sql in (fields | (chosen or {})).items())
            return f"SELECT {listed} FROM {self._relation} WHERE {self._within} AND NOT ({among(out)})"

        out = self._out | self._doubtful if rows == "without" else self._out
        yield "", "", select(out)
        for option, left_out in (
            (("with", out), ("without", out | self._doubtful)) if self._doubtful and not rows else ()
        ):
            yield self.row_doubt, f"{option.title()} them, FROM {identifier(f'{name}_{option}')}", select(left_out)
        for column, each in self.columns.items():
            for how, sql in each.readings.items() if len(each.readings) > 1 else ():
                yield each.note, f"With {how}", select(out, {column: sql})
