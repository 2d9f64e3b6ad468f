"""Files as a DuckDB database that can reach nothing else, and that stops on Ctrl-C or when its time is up.

A query runs once for each way in which its tables can be read. It has a result only if they all agree.
"""

from __future__ import annotations

import re
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from agentcli.plugin import Context, ToolError, tables

from . import _sql
from ._cells import as_text, plain
from ._database import Database, exact_path
from ._sources import Source, sources
from ._sql import Uses, identifier, literal
from ._table import Table, Trust, cells_sql

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".json", ".jsonl", ".parquet", ".db", ".sqlite", ".sqlite3")
_NAME = re.compile(r"(?:(.*)!|(?=[a-z]+\d+:))([a-z]+\d+:[a-z]+\d*)|(.*)", re.S)
_MOST_READINGS = 12


class Rows(NamedTuple):
    columns: list[str]
    rows: list[tuple[Any, ...]]
    total: int  # before the cut


class Named(NamedTuple):
    """What a table's name in a query stands for."""

    sheet: str
    area: str
    rows: str  # "with" or "without" those in doubt, "all", "cells" or ""


@contextmanager
def open_dataset(ctx: Context, names: Sequence[str]) -> Iterator[Dataset]:
    import tempfile

    import duckdb

    paths = {name: ctx.path(name) for name in names}
    for name, path in paths.items():
        if not path.is_file():
            near = path if path.is_dir() else path.parent
            files = sorted(f.name for f in near.glob("*") if f.suffix.lower() in _SUFFIXES and ctx.may_read(f))
            raise ToolError(f"{name} is not a file." + (f" Data files there: {', '.join(files[:20])}" if files else ""))
    with tempfile.TemporaryDirectory(prefix="agentcli-", ignore_cleanup_errors=True) as folder:
        scratch = Path(folder).resolve()
        with _connect(list(paths.values()), scratch, ctx.config["memory_megabytes"]) as connection:
            dataset = Dataset(connection, scratch, ctx)
            try:
                with dataset.watched():
                    dataset.add(paths)
                    yield dataset
            except duckdb.Error as error:
                dataset.check_time()
                raise ToolError(_message(error)) from None
            except tables.TableError as error:
                raise ToolError(str(error)) from None
            except OSError as error:
                raise ToolError(f"Cannot read {error.filename or names[0]}: {error.strerror}.") from None


def _connect(paths: list[Path], scratch: Path, megabytes: int) -> DuckDBPyConnection:
    import duckdb

    off = ("autoinstall_known_extensions", "autoload_known_extensions", "python_enable_replacements")
    limits = {"memory_limit": f"{megabytes}MB", "temp_directory": str(scratch / "spill")}
    connection = duckdb.connect(config={**dict.fromkeys(off, False), **limits})
    for setting, allowed in (("allowed_paths", paths), ("allowed_directories", [scratch])):
        listed = (literal(form) for path in allowed for form in (str(path), exact_path(path)))
        connection.execute(f"SET {setting} = [{', '.join(listed)}]")
    connection.execute("SET enable_progress_bar = false; SET enable_external_access = false")
    connection.execute("SET lock_configuration = true")
    return connection


def _message(error: Exception) -> str:
    """DuckDB's message, cut to its point."""
    if "Out of Memory" in str(error):
        return "The query needs too much memory. Narrow it, or raise memory_megabytes in [tools.data]."
    return re.split(r"\n\s*(?:LINE \d|Candidate|Did you mean)", str(error))[0].strip()[:600]


class Dataset:
    def __init__(self, connection: DuckDBPyConnection, scratch: Path, ctx: Context) -> None:
        self._connection, self._cancelled, self._seconds = connection, ctx.cancelled, ctx.config["seconds"]
        self._deadline = time.monotonic() + (self._seconds or float("inf"))
        self._database = Database(connection, scratch, Uses())
        self._warnings: list[str] = []  # about the files as a whole
        self._files: dict[str, list[str]] = {}  # the sheets of each, by every name that stands for the file
        self._clashes: dict[str, str] = {}  # names that could mean two tables, with the message
        self._loaded: dict[tuple[str, str, bool], Table] = {}
        self._used: dict[str, Table] = {}  # by the last query
        self.sheets: dict[str, Source] = {}
        self.main = ""  # the sheet that is named data, once a query has asked

    def add(self, paths: dict[str, Path]) -> None:
        """The first file is data. Each goes by its name too, which small models often write for the table's."""
        joined = {
            Path(name).stem.casefold(): name for name in list(paths)[:0:-1] if Path(name).stem.casefold() != "data"
        }
        for name, path in paths.items():
            found, own, stem = sources(path, self._warnings.append), [], Path(name).stem
            for sheet, source in found.items():
                shown = (stem if len(found) == 1 else f"{stem}_{sheet}") if self._files else sheet
                if other := not self._files and joined.get(sheet.casefold()):
                    shown = f"{stem}_{sheet}"
                    choice = f"Write {identifier(shown)} for the sheet, or {identifier(other)} for the file."
                    self._clashes[sheet.casefold()] = f"{sheet} is both a sheet of {name} and a joined file. {choice}"
                while shown.casefold() in (*map(str.casefold, self.sheets), *self._files, *self._clashes):
                    shown += "_2"
                self.sheets[shown] = source
                own.append(shown)
            # A stem that two files share is the joined one's, or a join of two years would meet one year twice.
            is_shared = not self._files and stem.casefold() in joined
            for alias in ("data", name, Path(name).name, *[stem] * (not is_shared)):
                self._files.setdefault(alias.casefold(), own)

    @property
    def notes(self) -> list[str]:
        used = self._used.items()
        notes = [f"{name}: " * (len(used) > 1) + note for name, table in used for note in table.notes + table.left_out]
        main = f" data is {identifier(self.main)}." * (self.main not in ("", "data"))
        listed = f"The tables: {', '.join(map(identifier, self.sheets))}.{main}"
        return list(dict.fromkeys(self._warnings + notes + [listed] * (len(self.sheets) > 1)))

    def _resolve(self, name: str) -> Named | None:
        sheets = {sheet.casefold(): sheet for sheet in self.sheets}
        stem, _, ending = name.rpartition("_")
        is_variant = ending in ("with", "without", "all", "cells") and name not in (*sheets, *self._files)
        sheet, area, whole = next(_NAME.finditer(stem if is_variant else name)).groups()
        if (base := whole or (sheet or "data").strip("'")) in self._clashes:
            raise ToolError(self._clashes[base])
        if base in sheets:
            return Named(sheets[base], area or "", ending * is_variant)
        return Named(base, area or "", ending * is_variant) if base in self._files else None

    def _table(self, named: Named, trust: Trust) -> tuple[str, Table]:
        """Of a file's sheets, the first that holds more than a column of text."""
        found = []
        for sheet in [named.sheet] if named.sheet in self.sheets else self._files[named.sheet]:
            table = self._loaded.get(key := (sheet, named.area, named.rows != "all"))
            if not table or (table.quick_sql and table.trust > trust):
                table = self._loaded[key] = Table(self._database, self.sheets[sheet], named.area, trust, sorts=key[2])
            self.check_time()
            found += [(sheet, table)] * bool(table.columns)
            if not table.is_prose:
                found.reverse()
                break
        if not found:
            raise ToolError(f"{named.area.upper() or 'The table'} has no data in it.")
        self.main = found[0][0] if named.sheet == "data" else self.main
        return found[0]

    def select(self, sql: str, limit: int) -> Rows:
        import duckdb

        try:
            self._database.uses, self._loaded = _sql.check(self._connection, sql, self._resolve), {}
        except ToolError as error:
            raise ToolError(f"{error}\n{self._outline(['data'])}") from None
        asked = self._database.uses.tables
        names = [name for name in sorted(asked) if self._resolve(name)]
        names += map(str.casefold, self.sheets if "*" in asked else ())
        trust, lenient, cause = Trust.LABELS, False, ""
        while True:
            try:
                return self._agreed(sql, limit, {name: self._readings(name, trust, lenient) for name in names})
            except duckdb.Error as error:
                self.check_time()
                cause = cause if lenient else re.sub(r"^\w+ Error: ", "", _message(error))
                is_misnamed = isinstance(error, duckdb.CatalogException) or "not found" in cause
                if trust and not is_misnamed and any(each.quick_sql for each in self._loaded.values()):
                    trust = Trust(trust - 1 if "ENUM" in str(error) else 0)
                elif not lenient and any(each.has_other_types for each in self._loaded.values()):
                    trust, lenient = Trust.NONE, True
                else:
                    break
        raise ToolError(f"The query failed: {cause}\n{self._outline(names or ['data'])}")

    def _readings(self, name: str, trust: Trust, lenient: bool) -> list[tuple[str, str, str]]:
        named = self._resolve(name)
        assert named
        if named.rows == "cells":
            sheet = named.sheet if named.sheet in self.sheets else self.main or self._files[named.sheet][0]
            return [("", "", cells_sql(self._database, self.sheets[sheet]))]
        sheet, table = self._table(named, trust)
        self._used[name] = table
        found = list(table.readings(name, named.rows, lenient))
        prefix = f"{sheet}!" * (len(self.sheets) > 1)
        if len(table.further) > _MOST_READINGS:
            raise ToolError("\n".join(["The sheet holds many tables. Name a range in FROM.", *table.notes]))
        for area in table.further and [table.range, *table.further]:
            other = table if area == table.range else self._table(Named(sheet, area, ""), Trust.NONE)[1]
            cause, own = "The sheet holds several tables.", list(other.readings(prefix + area, named.rows, lenient))
            found += [(cause, f"FROM {identifier(prefix + area)}", own[0][2]), *own[1:] * (other is not table)]
        return found

    def _agreed(self, sql: str, limit: int, readings: dict[str, list[tuple[str, str, str]]]) -> Rows:
        import duckdb

        plainest = {name: each[0][2] for name, each in readings.items()}
        trials = [
            (cause, how, plainest | {name: view}) for name, each in readings.items() for cause, how, view in each[1:]
        ]
        query = _sql.with_typed_bounds(self._connection, sql) if self._database.enums else sql
        results: dict[tuple[str, ...], Rows] = {}
        labelled, errors = [], []
        for cause, how, views in [("", "", plainest), *trials]:
            try:
                if (key := tuple(views.values())) not in results:
                    for name, view in views.items():
                        self._database.execute(f"CREATE OR REPLACE VIEW {identifier(name)} AS {view}")
                    results[key] = self.fetch(query, limit)
                labelled.append((cause, how, results[key]))
            except duckdb.BinderException as error:  # a reading without the query's columns is not the one it means
                errors.append(error)
        if not labelled:
            raise errors[0]
        first, is_ordered = labelled[0][2], bool(re.search(r"order\s+by", sql, re.I))
        causes = {cause for cause, _, found in labelled if _content(found, is_ordered) != _content(first, is_ordered)}
        if not causes:
            self._warnings += [f"This is read {labelled[0][1]}."] * bool(labelled[0][1])
            return first
        lines = ["This query has more than one result."]
        for cause in sorted(causes):
            lines += [cause, *(f"- {how}: {_brief(found)}" for own, how, found in labelled if own == cause)]
        raise ToolError(
            "\n".join(
                [
                    *lines,
                    "Run it again in the way that fits, or ask the user.",
                    *(n for n in self.notes if n not in causes),
                ]
            )
        )

    def fetch(self, sql: str, limit: int) -> Rows:
        cursor = self._database.execute(sql)
        columns = [column[0] for column in cursor.description]
        rows = cursor.fetchmany(limit + 1)
        if len(rows) <= limit:
            cursor.fetchall()  # DuckDB takes no other query until this one is read to its end
            return Rows(columns, rows, len(rows))
        cursor.abort()
        return Rows(columns, rows[:limit], self._connection.sql(sql).count("*").fetchall()[0][0])

    def describe(self) -> Iterator[tuple[str, list[tuple[str, str]]]]:
        """Makes a view of each sheet's plainest reading, and gives its columns and their types."""
        self._database.uses.roles["*"].add("counted")
        self._table(self._resolve("data") or Named("data", "", ""), Trust.NONE)
        for sheet, source in self.sheets.items():
            table = self._loaded.get((sheet, "", True)) or Table(self._database, source)
            if table.columns:
                self._used[sheet] = table
                table.notes += [table.row_doubt] * bool(table.row_doubt)
                self._database.execute(f"CREATE VIEW {identifier(sheet)} AS {next(table.readings('', '', False))[2]}")
                yield sheet, [row[:2] for row in self._database.run(f"DESCRIBE {identifier(sheet)}")]

    def _outline(self, names: list[str]) -> str:
        """What a second try needs to know."""
        self._database.uses, self._loaded, lines = Uses(), {}, []
        self._database.uses.roles["*"].add("counted")
        for name in names:
            described = self._database.run(f"DESCRIBE {self._readings(name, Trust.FORMS, False)[0][2]}")
            lines.append(f"Columns of {name}: {', '.join(f'{identifier(row[0])} {row[1]}' for row in described)}")
        return "\n".join([*lines, *self.notes, 'data_cells is the sheet as it is. FROM "A3:F20" reads that range.'])

    def check_time(self) -> None:
        if self._cancelled.is_set():
            raise ToolError("The query was cancelled.")
        if time.monotonic() > self._deadline:
            raise ToolError(f"Stopped after {self._seconds:g} s. Simplify the query, or raise seconds in [tools.data].")

    @contextmanager
    def watched(self) -> Iterator[None]:
        over = threading.Event()

        def watch() -> None:
            while not over.wait(0.05):
                if self._cancelled.is_set() or time.monotonic() > self._deadline:
                    self._connection.interrupt()

        (watcher := threading.Thread(target=watch, daemon=True)).start()
        try:
            yield
        finally:
            over.set()
            watcher.join()


def _content(found: Rows, is_ordered: bool) -> object:
    rows = [repr(list(map(plain, row))) for row in found.rows]
    return found.total, rows if is_ordered else Counter(rows) if found.total == len(rows) else None


def _brief(found: Rows) -> str:
    rows = "; ".join(as_text([[plain(value, 40) for value in row] for row in found.rows[:6]]).splitlines())
    return (rows or "no rows") + f" … ({found.total} rows)" * (found.total > 6)
