"""Queries a large CSV file where it lies, as loading it would take several times as long.

Its first rows have been read with full care. The SQL here fails on a row that is unlike them, and the file is then
loaded and read like any other. So a total cannot pass, unless it has the size and the labels of a row of data.
"""

from __future__ import annotations

import csv
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from unicodedata import normalize

from ._columns import PLAIN, Column, number
from ._database import Database, read_csv
from ._layout import Row, filled, kind, quote, values
from ._rows import Body, among, has_prefix
from ._spellings import SPACES
from ._sql import identifier, literal

_FAIL = "error('not like the first rows')"
# Tests under which DuckDB's cast either fails or loses nothing. They cost far less than a pattern.
_CASTABLE = {
    "BIGINT": "{0} >= '1' AND NOT contains({0}, '.') AND NOT contains({0}, '-')",
    "DECIMAL(18,2)": "{0} NOT LIKE '%.___%' AND NOT contains({0}, '-')",
    "DATE": "{0} LIKE '____-__-__'",
}


class LargeFile:
    """`body` holds its first rows, of which those `out` are totals or notes. `start` lines come before them."""

    def __init__(self, database: Database, path: Path, separator: str, start: int, body: Body, out: set[int]) -> None:
        self._database, self._path, self._separator, self._start, self._body = database, path, separator, start, body
        data = [row for n, row in enumerate(body.sample) if n not in out and filled(row)]
        self._cells = [[row[at] for row in data] for at in range(len(body.header))]
        with path.open("rb") as file:
            file.seek(-min(4096, path.stat().st_size), 2)
            lines = file.read().decode("utf-8", "replace").rstrip("\r\n").splitlines()
        self._last: Row = next(csv.reader(lines[-1:], delimiter=separator), [])
        self._limits = self._size_limits()
        self._out, self.is_clean = out, not out and self._ends_with_data()
        self._first = next(filter(any, body.sample), [])
        self.left_out: list[str] = []  # notes

    def select(self, names: dict[int, str], columns: dict[str, Column], knows_labels: bool) -> str:
        """SQL for the table, or nothing if the file must be loaded. With `knows_labels`, it fails on a new one."""
        uses, width = self._database.uses, len(self._cells)
        used = {at: name for at, name in names.items() if uses.of(name)}
        if not all(columns[name].plain for name in used.values()) or not (usual := self._usual_labels(used)):
            return ""
        types = {
            at: type_
            for at in used
            if (type_ := self._parsed_type(at, used[at], knows_labels and columns[used[at]].plain == "VARCHAR"))
        }
        is_open = not all(self._cells[-1])  # DuckDB lets one empty cell too many pass, unless it has a column
        options = f"skip = {self._start}, null_padding = {is_open or not self.is_clean}"
        as_text = read_csv(self._path, width + is_open, self._separator, options)
        has_one_line_above = self._start == 1 and not re.search("[\r\n]", "".join(self._body.header))
        if not (has_one_line_above or self._database.starts_with(as_text, self._first)):
            return ""
        is_usual = " AND ".join(test for at, test in usual.items() if at not in types) or "true"
        if not self.is_clean and not self._others_are_totals(as_text, is_usual, [*usual], used):
            return ""
        read = {at: self._value(at, columns[name], types.get(at, "")) for at, name in used.items()}
        fields = [f"{read.get(at, 'NULL::VARCHAR')} AS {identifier(name)}" for at, name in names.items()]
        limited = {identifier(used[at]): int(limit) + 1 for at, limit in self._limits.items() if at in used}
        sizes = [
            f"if({name} > {most} OR {name} < -{most}, {_FAIL}, {name}) AS {name}" for name, most in limited.items()
        ]
        checks = [f"c{width} IS NULL AND c{width - 1} IS NOT NULL"] * is_open
        if self._limits and not limited:
            at = max(self._limits)
            is_small = f"abs(try_cast(c{at} AS DOUBLE)) <= {self._limits[at]}"
            checks.append(f"if(c{at} = '', {not all(self._cells[at])}, {is_small})")
        is_kept = f"CASE WHEN {is_usual} THEN if({' AND '.join(checks or ['true'])}, true, {_FAIL}) "
        is_kept += f"ELSE {_FAIL if self.is_clean else 'false'} END"
        reader = read_csv(self._path, width + is_open, self._separator, options, types)
        replaced = f"REPLACE ({', '.join(sizes)})" * bool(sizes)
        return f"SELECT * {replaced} FROM (SELECT {', '.join(fields)} FROM {reader} WHERE {is_kept})"

    def _parsed_type(self, at: int, name: str, knows_labels: bool) -> str:
        """The reader's own parsing is the fastest of all. It serves where the query cannot tell the difference."""
        roles, cells = self._database.uses.of(name), self._cells[at]
        if roles == {"summed"} and self._limits.get(at, 1e12) < 1e12 and self._separator == "," and all(cells):
            return "DOUBLE"  # which drops the zeros of an id
        is_listed = roles <= {"shown", "ordered"} and not self._database.uses.bounds[name.casefold()]
        if knows_labels and is_listed and self.is_clean and _is_mixed(cells) and all(map(_is_tidy, {*cells})):
            return f"ENUM({', '.join(map(literal, sorted({*cells})))})"
        return ""

    def _size_limits(self) -> dict[int, float]:
        """A total of more rows than the first ones is far larger than any of them."""
        limits = {}
        for at in self._body.measures:
            with suppress(ValueError):
                sizes = [abs(float(cell)) for cell in self._cells[at] if cell]
                if sizes != sorted(sizes) or len({*sizes}) < 9:  # a column that only rises has no limit
                    limits[at] = max(2 * max(sizes), sum(sizes) / 10)
        return limits

    def _ends_with_data(self) -> bool:
        with suppress(ValueError):
            is_alike = all(kind(cell) in map(kind, cells) for cell, cells in zip(self._last, self._cells, strict=True))
            return is_alike and all(abs(float(self._last[at] or 0)) <= most for at, most in self._limits.items())
        return False

    def _usual_labels(self, used: dict[int, str]) -> dict[int, str]:
        """By column, SQL that is true of a label like the first ones. Nothing if a total's label could pass it all."""
        labels = {at: cells for at, cells in enumerate(self._cells) if at not in self._body.measures and all(cells)}
        forms = {at: form for at, cells in labels.items() if (form := self._form(at, cells))}
        if not forms:
            return {}
        # Each column takes time to read. A total has no id of its own, so where rows have one, that is enough.
        if ids := [at for at in forms if len({*labels[at]}) == len(labels[at])]:
            return {ids[0]: forms[ids[0]]} | {at: f"c{at} <> ''" for at in labels if at in used and at != ids[0]}
        return {at: forms.get(at, f"c{at} <> ''") for at in labels}

    def _form(self, at: int, cells: list[str]) -> str:
        counts, prefix = Counter(cells), self._body.prefixes.get(at)
        if all("-" <= cell < ":" for cell in counts):
            return f"ord(c{at}) BETWEEN 45 AND 57"  # a digit, point or minus sign
        if prefix and all(prefix + "0" <= cell < prefix + ":" for cell in counts):
            return has_prefix(f"c{at}", prefix)
        if len(counts) == len(cells) and len(lengths := {len(cell.encode()) for cell in cells}) == 1:
            return f"strlen(c{at}) = {min(lengths)}"
        if _is_mixed(cells):
            return f"c{at} IN ({', '.join(map(literal, counts))})"
        # Any text will do, but for the labels of the totals seen so far. The sum of them all shows if one was missed.
        odd = [self._body.sample[row] for row in self._out] + [self._last] * (not self._ends_with_data())
        labels = {row[at] for row in odd if at < len(row) and values(row)} - {*counts}
        return f"c{at} NOT IN ({', '.join(map(literal, {'', *labels}))})" * bool(labels)

    def _others_are_totals(self, rows: str, is_usual: str, labels: list[int], used: dict[int, str]) -> bool:
        """Whether the unusual rows are lines of text, or together add up to all the others once or several times."""
        look_usual = f"FROM {self._body.relation} WHERE {among(self._out)} AND {is_usual}"
        if not self._limits or len(self._cells) < 2 or self._database.run(look_usual):
            return False
        at = max(self._limits, key=lambda at: (kind("".join(self._last[at : at + 1])) == "number", at))
        cells = [f"c{n}" for n in sorted({0, 1, at, *labels, *used})]
        texts = {text for text in self._database.uses.texts if not any(text in each for each in self._cells)}
        is_named = " OR ".join([f"_text(c{n}) ILIKE {literal(text)}" for n in used for text in texts] or ["false"])
        amount = number(f"c{at}", "point")
        rows = f"""
            SELECT CASE WHEN {is_usual} THEN 'data' WHEN {is_named} THEN 'other'
                    WHEN c1 IS NULL AND {len(self._cells) > 2} THEN 'text'
                    WHEN {amount} <> 0 THEN 'totals' ELSE 'other' END AS sort,
                if({is_usual}, try_cast(c{at} AS DOUBLE), {amount}) AS amount,
                if({is_usual}, NULL, concat_ws(chr(3), {", ".join(cells)})) AS line
            FROM {rows}
        """
        found = self._database.run(f"SELECT sort, sum(amount), count(*), min(line, 3) FROM ({rows}) GROUP BY sort")
        sums = {sort: total for sort, total, *_ in found}
        times = sums.get("totals", 0) / sums["data"] if sums.get("data") else 0.5
        if "other" in sums or abs(times - round(times)) > 1e-10 or ("totals" in sums and not 0.5 < times < 9):
            return False
        for sort, _, count, lines in sorted(row for row in found if row[0] != "data"):
            listed = ", ".join(quote(line.split("\3"), 120) for line in lines) + " and others" * (count > len(lines))
            self.left_out.append(f"Left out {count} row(s) of {sort}: {listed}.")
        return True

    def _value(self, at: int, column: Column, parsed: str) -> str:
        cell, type_, cells = f"c{at}", column.plain, self._cells[at]
        if parsed.startswith("ENUM"):
            return cell
        if parsed:
            return f"if({cell}::{type_}::DOUBLE = {cell}, {cell}::{type_}, {_FAIL})"
        if type_ != "VARCHAR":
            cases = [_CASTABLE.get(type_, "false").format(cell), f"regexp_full_match({cell}, '{PLAIN[type_]}')"]
            value = "".join(f"WHEN {case} THEN {cell}::{type_} " for case in cases)
            return f"CASE {value} WHEN {cell} = '' AND {not all(cells)} THEN NULL ELSE {_FAIL} END"
        if len(known := {*cells}) * 3 > len(cells):
            return column.readings[""]
        labels = [literal(each) for each in known if _is_tidy(each)]
        return (
            f"if({cell} IN ({', '.join(labels or ['NULL'])}), {cell}, {column.readings['']})"  # cheaper than a pattern
        )


def _is_mixed(cells: list[str]) -> bool:
    """Whether these are a few labels that come again and again, so that the file seldom has more."""
    counts = Counter(cells)
    return len(counts) > 1 and min(counts.values()) >= 10 and {*cells[: len(cells) // 2]} == {*counts}


def _is_tidy(label: str) -> bool:
    return bool(label) and label == normalize("NFC", label.strip(SPACES))
