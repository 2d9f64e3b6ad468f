"""One table of a file in DuckDB: every row as text, and each way in which it can be read as SQL."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unicodedata import normalize

from agentcli.plugin import ToolError, tables

from . import _columns, _layout
from ._columns import Column
from ._layout import Row, filled, kind, quote
from ._rows import Body, among
from ._sources import Source, as_text, is_amount, summing_rows
from ._spellings import MACROS, SPACES, YEAR
from ._sql import Uses, identifier, literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

TITLES = "Above the table:"
_LARGE_BYTES = 4 << 20  # from here DuckDB splits a CSV file's lines, which Python does for smaller or irregular ones
_SAMPLE_ROWS = 1000
_NONE = "\x02"  # stands for NULL, so that an empty cell differs from one beyond the end of its row
# Tests under which DuckDB's cast either fails or loses nothing. They cost far less than a pattern.
_CASTABLE = {
    "BIGINT": "{0} >= '1' AND NOT contains({0}, '.') AND NOT contains({0}, '-')",
    "DECIMAL(18,2)": "{0} NOT LIKE '%.___%' AND NOT contains({0}, '-')",
    "DATE": "{0} LIKE '____-__-__'",
}


@dataclass
class Database:
    connection: DuckDBPyConnection
    scratch: Path
    uses: Uses
    enums: list[str] = field(default_factory=list)
    relations: int = 0

    macros: dict[str, str] = field(default_factory=MACROS.copy)  # those not made yet

    def execute(self, sql: str) -> DuckDBPyConnection:
        for key in [key for key in self.macros if re.search(key, sql, re.I)]:
            self.connection.execute(self.macros.pop(key))
        return self.connection.execute(sql)

    def run(self, sql: str) -> list[Any]:
        return self.execute(sql).fetchall()

    def store(self, select: str, how: str = "TABLE") -> str:
        self.relations += 1
        self.run(f"CREATE {how} _rows{self.relations} AS {select}")
        return f"_rows{self.relations}"

    def store_rows(self, rows: list[Row], width: int) -> str:
        with (path := self.scratch / "rows.csv").open("w", encoding="utf-8", errors="replace", newline="") as file:
            csv.writer(file).writerows([*row[:width], *[_NONE] * (width + 1 - len(row[:width]))] for row in rows)
        options = rf"new_line = '\r\n', parallel = false, max_line_size = {min(path.stat().st_size + 1000, 20_000_000)}"
        return self.store(f"FROM {_read_csv(path, width + 1, ',', options)}")


def exact_path(path: Path) -> str:
    """DuckDB takes a path for a pattern."""
    return re.sub(r"[*?\[]", r"[\g<0>]", str(path))


def _read_csv(path: Path, width: int, separator: str, options: str, doubles: Container[int] = ()) -> str:
    columns = {f"c{at}": "DOUBLE" if at in doubles else "VARCHAR" for at in range(width)}
    dialect = f"""delim = {literal(separator)}, quote = '"', escape = '"', nullstr = '{_NONE}', header = false"""
    return f"read_csv({literal(exact_path(path))}, auto_detect = false, columns = {columns}, {dialect}, {options})"


def _last_row(path: Path, separator: str) -> Row:
    with path.open("rb") as file:
        file.seek(-min(4096, path.stat().st_size), 2)
        lines = file.read().decode("utf-8", "replace").rstrip("\r\n").splitlines()
    return next(csv.reader(lines[-1:], delimiter=separator), [])


def cells_sql(database: Database, source: Source) -> str:
    """The sheet as it is: a row number, and the columns A, B and so on as text."""
    if isinstance(source, Path):
        return f"FROM read_parquet({literal(exact_path(source))})"
    width = max(map(len, rows := as_text(source())), default=1)
    cells = (f"nullif(ltrim(c{at}, chr(1)), '') AS {identifier(tables.column_letters(at))}" for at in range(width))
    return f"SELECT rowid + 1 AS row, {', '.join(cells)} FROM {database.store_rows(rows, width)}"


class Table:
    """`area` is a range such as A3:C9, whose first row is the header.

    A `quick` table may fail on a row unlike its first ones. One that `sorts` leaves out totals and notes.
    """

    def __init__(
        self, database: Database, source: Source, area: str = "", quick: bool = True, sorts: bool = True
    ) -> None:
        import duckdb

        self._database, self._area, self._sorts = database, area, sorts
        self.notes: list[str] = []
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
                last = _last_row(path, file.separator)
                is_even = quick and [*map(bool, last)] in ([*map(bool, row)] for row in list(head.rows)[-300:])
                if is_even and self._from_sheet(head, is_csv=True) and self._read_in_place(path, file.separator, last):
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
        body = Body(self._database.execute, self._relation, sample, [*types], [], "point", set(), set(), set())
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
        summing = {row - self._first for row in summing_rows(sheet) if row >= self._first}
        header = [layout.names[at] if layout.top < layout.start - 1 else padded[layout.top][at] for at in range(width)]
        header = header if layout.top < layout.start else [""] * width
        keys = {key - left for key in keys}
        body = Body(self._database.execute, self._relation, sample, header, shown, mark, keys, merged, summing)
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
            self._relation = self._database.store(f"FROM {_read_csv(path, width + 1, separator, options)}")
        except duckdb.Error:  # line ends inside quotes need one reader
            self._relation = self._database.store(
                f"FROM {_read_csv(path, width + 1, separator, options + ', parallel = false')}"
            )
        [(longer,)] = self._database.run(f"SELECT count(c{width}) FROM {self._relation}")
        return not longer and self._starts_with(self._relation, first)

    def _starts_with(self, relation: str, first: Row) -> bool:
        return [list(row[: len(first)]) for row in self._database.run(f"FROM {relation} LIMIT 1")] == [first]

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
        for rows, what in ((found.totals & self._out, "totals"), (found.notes & self._out, "text")):
            self.notes += [f"Left out {len(rows)} row(s) of {what}: {self._listed(rows)}."] if rows else []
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

    def _read_in_place(self, path: Path, separator: str, last: Row) -> bool:
        """For a file whose first rows are plain: SQL that reads it in one pass, and fails on any row unlike those."""
        body, found, fields, checks = self._body, self._sorted, [], []
        used = {at: name for at, name in self._names.items() if self._database.uses.of(name)}
        if (
            found.totals
            or found.notes
            or found.doubtful
            or found.headers
            or any(not self.columns[n].plain for n in used.values())
        ):
            return False
        sample, fail = [row for row in body.sample if filled(row)], "error('not like the first rows')"
        if len(last) != len(body.header) or any(
            kind(cell) not in {kind(row[at]) for row in sample[:300]} for at, cell in enumerate(last)
        ):
            return False
        limits: dict[int, float] = {}  # a total of more rows than the sample has is far larger than any of them
        for at in body.measures:
            with suppress(ValueError):
                sizes = [abs(float(row[at])) for row in sample if row[at]]
                limits |= (
                    {at: max(2 * max(sizes), sum(sizes) / 10)} if sizes != sorted(sizes) or len({*sizes}) < 9 else {}
                )
                if at in limits and abs(float(last[at] or 0)) > limits[at]:
                    return False
        # Fastest of all is the reader's own parsing. It drops the zeros of an id, which a sum does not miss.
        doubles = {at for at in limits if at in used and self._database.uses.of(used[at]) == {"summed"}}
        doubles = {at for at in doubles if separator == "," and limits[at] < 1e12 and all(row[at] for row in sample)}
        for at, name in self._names.items():
            cell, type_ = f"c{at}", self.columns[name].plain
            value = self.columns[name].readings[""] if at in used else "NULL::VARCHAR"
            if at in doubles:
                value = f"if({cell}::{type_}::DOUBLE = {cell}, {cell}::{type_}, {fail})"
            elif at in used and type_ == "VARCHAR" and len(known := {row[at] for row in sample}) * 3 < len(sample):
                labels = (literal(each) for each in known if each and each == normalize("NFC", each.strip(SPACES)))
                value = f"if({cell} IN ({', '.join([*labels] or ['NULL'])}), {cell}, {value})"  # cheaper than a pattern
            elif at in used and type_ != "VARCHAR":
                cheap = _CASTABLE.get(type_, "false").format(cell)
                cases = [cheap, f"regexp_full_match({cell}, '{_columns.PLAIN[type_]}')"]
                value = "".join(f"WHEN {case} THEN {cell}::{type_} " for case in cases)
                value += f"WHEN {cell} = '' THEN NULL" * any(not row[at] for row in sample)
                value = f"CASE {value} ELSE {fail} END"
            fields.append(f"{value} AS {identifier(name)}")
        limited = {identifier(used[at]): int(limit) + 1 for at, limit in limits.items() if at in used}
        outer = [f"if({name} > {most} OR {name} < -{most}, {fail}, {name}) AS {name}" for name, most in limited.items()]
        if limits and not outer:
            at = max(limits)
            checks.append(
                f"abs(try_cast(c{at} AS DOUBLE)) <= {limits[at]}"
                + f" OR c{at} = ''" * any(not row[at] for row in sample)
            )
        key = next((at for at in self._names if at not in doubles and all(row[at] for row in sample)), None)
        is_open = any(not row[-1] for row in sample)  # DuckDB lets one empty cell too many pass, unless it has a column
        if key is None:
            return False
        if not outer or any(not row[at] for row in sample for at in limits):
            checks.append(f"c{key} <> '' AND c{key} <> {literal(body.header[key])}")
        # A subtotal is often blank where the other rows have a label, so that also starts the full reading.
        labelled = (at for at in self._names if at not in body.measures)
        checks += [f"c{at} <> ''" for at in labelled if all(row[at] for row in sample)]
        checks += [f"c{len(last)} IS NULL AND c{len(last) - 1} IS NOT NULL"] * is_open
        options = f"skip = {self._start}, null_padding = {is_open}"
        reader = _read_csv(path, len(last) + is_open, separator, options, doubles)
        where = f" WHERE if(({') AND ('.join(checks)}), true, {fail})" * bool(checks)
        replaced = f"REPLACE ({', '.join(outer)})" * bool(outer)
        has_one_line_above = self._start == 1 and not re.search("[\r\n]", "".join(body.header))
        if has_one_line_above or self._starts_with(_read_csv(path, len(last) + is_open, separator, options), sample[0]):
            self.quick_sql = f"SELECT * {replaced} FROM (SELECT {', '.join(fields)} FROM {reader}{where})"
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
