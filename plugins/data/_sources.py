"""Opens a file by what it holds, and gives each of its tables as rows of text."""

import ast
import operator
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from agentcli.plugin import ToolError, tables

from ._layout import Row, kind
from ._spellings import CODE, NATIVE
from ._sql import identifier

_ARITHMETIC: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
}  # fmt: skip
Source = Callable[[], tables.Sheet] | Path  # a Path is a Parquet file


def sources(path: Path, warn: Callable[[str], object]) -> dict[str, Source]:
    """The file's tables by name, none of them read yet."""
    with path.open("rb") as file:
        start = file.read(16)
    if start.startswith(b"PAR1"):
        return {"data": path}
    if start != b"SQLite format 3\0":
        return dict(tables.read_sheets(path, warn))
    listed = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
    _, *names = _sqlite_rows(path, listed + " ORDER BY type, rowid")

    def sheet(name: str) -> tables.Sheet:
        return tables.Sheet(list(_sqlite_rows(path, f"SELECT * FROM {identifier(name)}")), has_names=True)

    return {name: partial(sheet, name) for (name,) in names}


def _sqlite_rows(path: Path, sql: str) -> Iterator[list[Any]]:
    import sqlite3

    try:
        address = re.sub("^file://(?!/)", "file:////", path.as_uri())  # how SQLite takes a Windows share
        with closing(sqlite3.connect(f"{address}?mode=ro", uri=True)) as database:
            cursor = database.execute(sql)
            yield [column[0] for column in cursor.description]
            yield from map(list, cursor)
    except sqlite3.Error as error:
        raise ToolError(f"Cannot read {path.name} as SQLite: {error}.") from None


def as_text(sheet: tables.Sheet) -> list[Row]:
    """Indents become spaces, as in CSV. Where formats give one column several units, each cell gets its own."""

    def text(value: Any) -> str:
        written = tables.cell_text(value)
        return NATIVE + written if type(value) is float and "." in written else written

    rows = [list(map(text, row)) for row in (_calculated(sheet) if sheet.formulas else sheet.rows)]
    units = defaultdict(set)
    for (_, column), unit in sheet.units.items():
        units[column].add(unit)
    for (row, column), unit in sheet.units.items():
        rows[row][column] += f" {unit}" * (len(units[column]) > 1)
    for (row, column), depth in sheet.indents.items():
        rows[row][column] = "  " * depth * (kind(rows[row][column]) == "word") + rows[row][column]
    return rows


def _calculated(sheet: tables.Sheet) -> list[list[Any]]:
    """Works out the formulas with no saved value that are mere arithmetic on numbers. Others stay as they are."""
    rows = list(sheet.rows)

    def value(node: ast.expr) -> float:
        match node:
            case ast.Constant(int() | float() as number):
                return float(number)
            case ast.Name(name) if found := re.fullmatch(r"([A-Z]+)([1-9]\d*)", name):
                if type(cell := rows[int(found[2]) - 1][tables.column_index(found[1])]) in (int, float):
                    return float(cell)
            case ast.BinOp(left, sign, right):
                return _ARITHMETIC[type(sign)](value(left), value(right))
        raise ValueError

    for (row, column), formula in sheet.formulas.items():
        if rows[row][column] == formula and re.fullmatch(r"=[-+*/()$.A-Z\d ]{1,200}", formula):
            with suppress(ValueError, SyntaxError, LookupError, ArithmeticError):
                rows[row][column] = float(f"{value(ast.parse(formula[1:].replace('$', ''), mode='eval').body):.15g}")
    return rows


def is_amount(cell: str) -> bool:
    return kind(cell) == "number" and not re.fullmatch(CODE, cell.strip())


def summing_rows(sheet: tables.Sheet) -> set[int]:
    """The rows with a formula that only gathers several other rows of its own column."""
    found = defaultdict(set)
    for (row, column), formula in sheet.formulas.items():
        cells = re.findall(r"\b([A-Z]{1,3})(\d+)\b(?!\()", formula.replace("$", ""))
        is_own = {letters for letters, _ in cells} == {tables.column_letters(column)}
        if is_own and len(cells) > 1 and not re.search(r"[-*/!]", formula):
            found[column].add(row)
    # Where most rows have one, they are a series, and no totals.
    return {row for rows in found.values() if len(rows) * 2 <= len(list(sheet.rows)) for row in rows}
