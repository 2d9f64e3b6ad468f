"""DuckDB as a store for rows of text."""

from __future__ import annotations

import csv
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._layout import Row
from ._spellings import MACROS
from ._sql import Uses, literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_NONE = "\x02"  # stands for NULL, so that an empty cell differs from one beyond the end of its row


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
        return self.store(f"FROM {read_csv(path, width + 1, ',', options)}")

    def starts_with(self, relation: str, first: Row) -> bool:
        """Whether DuckDB has skipped the same lines as Python."""
        return [list(row[: len(first)]) for row in self.run(f"FROM {relation} LIMIT 1")] == [first]


def exact_path(path: Path) -> str:
    """DuckDB takes a path for a pattern."""
    return re.sub(r"[*?\[]", r"[\g<0>]", str(path))


def read_csv(path: Path, width: int, separator: str, options: str, types: dict[int, str] | None = None) -> str:
    columns = {f"c{at}": (types or {}).get(at, "VARCHAR") for at in range(width)}
    listed = ", ".join(f"{name}: {literal(type_)}" for name, type_ in columns.items())
    dialect = f"""delim = {literal(separator)}, quote = '"', escape = '"', nullstr = '{_NONE}', header = false"""
    return f"read_csv({literal(exact_path(path))}, auto_detect = false, columns = {{{listed}}}, {dialect}, {options})"
