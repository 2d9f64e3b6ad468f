"""What a batch has done, kept on disk so that the same command goes on, and so that memory does not grow with the rows.

A batch is known by its output file. A row is known by the cells that its question uses, so adding or moving rows,
or changing other columns, repeats no work.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from agentcli.config import paths
from agentcli.database import Database, Format
from agentcli.errors import AgentError
from agentcli.events import Done, Json
from agentcli.sessions import locks
from agentcli.sessions.format import dump
from agentcli.sessions.store import Store
from agentcli.tables import cell_text

_SCHEMA = """
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE rows (number INTEGER PRIMARY KEY, key TEXT NOT NULL, data TEXT NOT NULL);
CREATE TABLE results (key TEXT PRIMARY KEY, answer TEXT, error TEXT, tokens INTEGER NOT NULL, cost REAL) WITHOUT ROWID;
"""
_FORMAT = Format(int.from_bytes(b"agcb"), 1, _SCHEMA, "Delete its folder to ask every row again.")
_PAGE = 500


class Row(NamedTuple):
    number: int  # from 1
    key: str  # also the name of its session
    data: Json
    answer: str | None
    error: str | None


class Totals(NamedTuple):
    rows: int
    answered: int
    failed: int
    tokens: int
    cost: float | None


class Ledger:
    def __init__(self, output: Path) -> None:
        self._output = output
        self._folder = paths.data_folder() / "batches" / hashlib.sha256(os.fsencode(output)).hexdigest()[:32]
        self._database = Database(self._folder / "ledger.db", _FORMAT)
        self._held = ExitStack()
        self.sessions = Store(self._folder / "sessions.db", is_locked=True)

    def hold(self) -> None:
        """Keeps other runs out until `close`."""
        try:
            self._held.enter_context(locks.locked(self._folder.parent / "running", self._folder.name))
        except AgentError as error:
            if self._folder.name not in str(error):
                raise
            raise AgentError(f"Another batch is writing {self._output}. Wait for it, or name another file.") from None

    def close(self) -> None:
        self._database.close()
        self.sessions.close()
        self._held.close()

    def fact(self, name: str) -> Any:
        found = self._database.rows("SELECT value FROM facts WHERE name = ?", [name])
        return json.loads(found[0][0]) if found else None

    def set_fact(self, name: str, value: Any) -> None:
        with self._database.transaction() as connection:
            connection.execute("REPLACE INTO facts VALUES (?, ?)", [name, dump(value)])

    def load(self, rows: Iterable[Json], named: Sequence[str], restart: bool, recipe: Json) -> int:
        """Takes these in place of the last run's. Gives how many that were answered then have changed or gone."""
        texts = ((dump([cell_text(row.get(name)) for name in named]), dump(row)) for row in rows)
        with self._database.transaction() as connection:
            answered = "SELECT count(*) FROM rows JOIN results USING (key) WHERE answer IS NOT NULL"
            before = connection.execute(answered).fetchone()[0]
            connection.execute("DELETE FROM rows")
            connection.executemany(
                "INSERT INTO rows (key, data) VALUES (?, ?)",
                ((hashlib.sha256(used.encode()).hexdigest()[:24], text) for used, text in texts),
            )
            # Rows that are alike are still each asked.
            connection.execute("""
                UPDATE rows SET key = key || '-' || alike.place
                FROM (SELECT number, row_number() OVER (PARTITION BY key ORDER BY number) AS place FROM rows) AS alike
                WHERE alike.number = rows.number
            """)
            connection.execute("REPLACE INTO facts VALUES ('recipe', ?)", [dump(recipe)])
            if not restart:
                return max(0, int(before - connection.execute(answered).fetchone()[0]))
            # The sessions go first, since one that outlived its result would be taken for this run's.
            self.sessions.close()
            for file in self._folder.glob("sessions.db*"):
                file.unlink()
            connection.execute("DELETE FROM results")
        return 0

    def rows(self, first: int = 1, last: int | None = None) -> Iterator[Row]:
        query = f"""
            SELECT number, key, data, answer, error FROM rows LEFT JOIN results USING (key)
            WHERE number BETWEEN ? AND ? ORDER BY number LIMIT {_PAGE}
        """
        while page := self._database.rows(query, [first, last or 2**62]):
            for number, key, *texts in page:
                yield Row(number, key, *(text and json.loads(text) for text in texts))
            first = page[-1][0] + 1

    def record(self, row: Row, answer: str | None, error: str | None, done: Done) -> None:
        """With neither an answer nor an error, it only counts what an unfinished row has used."""
        texts = [None if text is None else dump(text) for text in (answer, error)]
        with self._database.transaction() as connection:
            connection.execute(
                """INSERT INTO results VALUES (?1, ?2, ?3, ?4, NULL) ON CONFLICT DO UPDATE
                SET answer = ?2, error = ?3, tokens = tokens + ?4""",
                [row.key, *texts, done.input_tokens + done.output_tokens],
            )

    def add_cost(self, key: str, cost: float) -> None:
        """At each reply, so that a row that is killed still counts towards the cap."""
        with self._database.transaction() as connection:
            connection.execute(
                """INSERT INTO results VALUES (?1, NULL, NULL, 0, ?2) ON CONFLICT DO UPDATE
                SET cost = coalesce(cost, 0) + ?2""",
                [key, cost],
            )

    def has_work(self) -> bool:
        """Whether a row has an answer or has called a tool, either of which starting afresh would repeat."""
        answers = self._database.rows("SELECT 1 FROM results WHERE answer IS NOT NULL LIMIT 1")
        return bool(answers or self.sessions.database.rows("SELECT 1 FROM entries WHERE calls IS NOT NULL LIMIT 1"))

    def totals(self, last: int | None) -> Totals:
        """The counts are of the rows up to `last`. Tokens and cost are all that was spent."""
        counts = (
            "SELECT count(*), count(answer), count(error) FROM rows LEFT JOIN results USING (key) WHERE number <= ?"
        )
        spent = "SELECT coalesce(sum(tokens), 0), sum(cost) FROM results"
        return Totals(*self._database.rows(counts, [last or 2**62])[0], *self._database.rows(spent)[0])
