"""One file as a DuckDB database that can reach nothing else, and that stops on Ctrl-C or when its time is up."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from agentcli.plugin import Context, ToolError

from . import _formats, _grouping, _sql
from ._spellings import MACROS
from ._sql import Uses, identifier
from ._table import Table, exact_path

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".json", ".jsonl", ".parquet", ".db", ".sqlite", ".sqlite3")


class Rows(NamedTuple):
    columns: list[str]
    rows: list[tuple[Any, ...]]
    total: int  # before the cut


@contextmanager
def open_dataset(ctx: Context, name: str, sql: str | None = None) -> Iterator[Dataset]:
    """Loads the tables that `sql` uses, or all of them."""
    import tempfile

    import duckdb

    path = ctx.path(name)
    if not path.is_file():
        near = path if path.is_dir() else path.parent
        files = sorted(each.name for each in near.glob("*") if each.suffix.lower() in _SUFFIXES and ctx.may_read(each))
        raise ToolError(f"{name} is not a file." + (f" Data files there: {', '.join(files[:20])}" if files else ""))
    with tempfile.TemporaryDirectory(prefix="agentcli-", ignore_cleanup_errors=True) as folder:
        scratch = Path(folder).resolve()
        with _connect(path, scratch, ctx.config["memory_megabytes"]) as connection:
            dataset = Dataset(connection, ctx)
            try:
                with dataset.watched():
                    dataset.load(path, scratch, [name, path.name, path.stem], sql)
                    yield dataset
            except duckdb.Error as error:
                dataset.check_time()
                raise ToolError(dataset.explain(error)) from None
            except OSError as error:
                raise ToolError(f"Cannot read {name}: {error.strerror}.") from None


def _connect(path: Path, scratch: Path, megabytes: int) -> DuckDBPyConnection:
    import duckdb

    off = ("autoinstall_known_extensions", "autoload_known_extensions", "python_enable_replacements")
    limits = {"memory_limit": f"{megabytes}MB", "temp_directory": str(scratch / "spill")}
    connection = duckdb.connect(config={**dict.fromkeys(off, False), **limits})
    connection.execute("SET allowed_paths = ?", [[str(path), exact_path(path)]])
    connection.execute("SET allowed_directories = ?", [[str(scratch), exact_path(scratch)]])
    connection.execute("SET enable_progress_bar = false; SET enable_external_access = false")
    connection.execute(f"SET lock_configuration = true; {MACROS}")
    return connection


class Dataset:
    def __init__(self, connection: DuckDBPyConnection, ctx: Context) -> None:
        self._connection, self._cancelled, self._seconds = connection, ctx.cancelled, ctx.config["seconds"]
        self._deadline = time.monotonic() + (self._seconds or float("inf"))
        self._all: dict[str, Table] = {}
        self._warnings: list[str] = []  # about the file as a whole
        self.tables: dict[str, Table] = {}  # those that are loaded
        self.main = ""  # the one that is also named data

    @property
    def notes(self) -> list[str]:
        if len(self._all) == 1:
            return self._warnings + [note for table in self.tables.values() for note in table.notes]
        notes = [f"{name}: {note}" for name, table in self.tables.items() for note in table.notes]
        listed = f"The file's tables: {', '.join(map(identifier, self._all))}. data is {identifier(self.main)}."
        return self._warnings + notes + [listed] * bool(self.main)

    def load(self, path: Path, scratch: Path, aliases: list[str], sql: str | None) -> None:
        sources = _formats.sources(path, scratch, self._warnings.append)
        uses, refusal = Uses(), None
        try:
            if sql is not None:
                uses = _sql.check(self._connection, sql, [*sources, *aliases])
                uses = replace(uses, keys=frozenset(_grouping.keys(self._connection, sql)))
        except ToolError as error:
            uses, refusal = Uses(frozenset(["data"]), frozenset()), error  # loaded only to list its columns
        for number, (name, source) in enumerate(sources.items()):
            self._all[name] = Table(self._connection, source, scratch / f"{number}.csv", uses, self.check_time)
        own = {name.casefold() for name in sources}
        aliases = [name for name in {each.casefold() for each in ["data", *aliases]} if name not in own]
        for name in filter(uses.table, sources):
            self._load(name)
        if uses.table("data") or any(map(uses.table, aliases)) or not self.tables:
            filled = filter(self._load, sorted(sources, key=lambda name: name.casefold() != "data"))
            tabular = (name for name in filled if name.casefold() == "data" or not self.tables[name].is_prose)
            self.main = next(tabular, "") or next(iter(self.tables), "")
            if not self.main:
                raise ToolError(f"{path.name} has no data in it.")
            for alias in filter(uses.table, aliases):  # small models often write the file's name for the table's
                self._connection.execute(f"CREATE VIEW {identifier(alias)} AS FROM {identifier(self.main)}")
        if refusal:
            raise ToolError(f"{refusal}\n{self._outline()}")

    def _load(self, name: str) -> bool:
        if name not in self.tables:
            (table := self._all[name]).load()
            if table.is_empty:
                return False
            self.tables[name] = table
            self._define(name)
        return True

    def _define(self, name: str) -> None:
        self._connection.execute(f"CREATE OR REPLACE VIEW {identifier(name)} AS {self.tables[name].sql}")

    def select(self, sql: str, limit: int) -> Rows:
        import duckdb

        while True:
            try:
                labels = [label for table in self.tables.values() for label in table.raw_labels]
                query = _grouping.checked(self._connection, sql, labels) if labels else sql
                cursor = self._connection.execute(query)
                columns = [column[0] for column in cursor.description]
                rows = cursor.fetchmany(limit + 1)
                if len(rows) <= limit:
                    cursor.fetchall()  # DuckDB takes no other query until this one is read to its end
                    return Rows(columns, rows, len(rows))
                cursor.abort()
                return Rows(columns, rows[:limit], self._connection.sql(query).count("*").fetchall()[0][0])
            except duckdb.Error as error:
                self.check_time()
                if not (mended := [name for name, table in self.tables.items() if table.mend(str(error))]):
                    raise
                for name in mended:
                    self._define(name)

    def columns(self, table: str) -> list[tuple[str, str]]:
        """Names and types."""
        return [row[:2] for row in self._connection.execute(f"DESCRIBE {identifier(table)}").fetchall()]

    def explain(self, error: Exception) -> str:
        """DuckDB's message, cut to its point, and what a second try needs to know."""
        message = re.split(r"\n\s*(?:LINE \d|Candidate|Did you mean)", str(error))[0].strip()[:600]
        if "Out of Memory" in message:
            return "The query needs too much memory. Narrow it, or raise memory_megabytes in [tools.data]."
        hints = [hint for table in self.tables.values() for hint in table.hints] * ("VARCHAR" in message)
        return "\n".join([message, self._outline(), *hints]).strip()

    def _outline(self) -> str:
        import duckdb

        lines = []
        for name in self.tables:
            with suppress(duckdb.Error):  # the table itself may be what failed
                columns = ", ".join(f"{identifier(column)} {kind}" for column, kind in self.columns(name))
                lines.append(f"Columns of {'data' if name == self.main else identifier(name)}: {columns}")
        return "\n".join(lines + self.notes)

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
