"""A stored conversation. It changes in memory only after the store has, so it never holds what a crash would lose."""

from __future__ import annotations

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from agentcli.database import Database
from agentcli.errors import AgentError, UsageError
from agentcli.events import Json
from agentcli.messages import starts_turn
from agentcli.sessions import locks
from agentcli.sessions.conversation import Conversation
from agentcli.sessions.format import CHAIN, CHANGE, HEAD, from_columns, to_columns
from agentcli.sessions.undo import FileHistory, Restored

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage


class Session(Conversation):
    def __init__(self, database: Database, name: str, folder: Path, is_locked: bool = False) -> None:
        super().__init__()
        self.name, self.folder = name, folder
        self._database, self._lock_beside = database, None if is_locked else database.path
        self._entries: list[int] = []  # the row of each record of the log
        self._id: int | None = None  # None until something is stored
        self._head: int | None = None
        self._noted: int | None = None  # the session for which this folder has been stored
        self._in_turn = False
        self._writing = threading.Lock()  # tools write to the store from their own threads
        self._files = FileHistory(database)
        self._catch_up()

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Keeps every other writer out, and picks up what they stored before."""
        if self._in_turn:
            raise locks.in_use(self.name)
        with locks.locked(self._lock_beside, self.name):
            self._catch_up()
            self._in_turn = True
            try:
                yield
            finally:
                self._in_turn = False

    def put(self, message: BaseMessage) -> bool:
        with self._held():
            return super().put(message)

    def rewind(self, count: int) -> None:
        """What is left out stays in the file, outside the history."""
        with self._held():
            super().rewind(count)

    def fork(self, name: str) -> Session:
        """A new session with the same history, which shares its rows."""
        fork = Session(self._database, name, self.folder)
        with self._held(), nullcontext() if name == self.name else fork.turn():
            if not self.messages:
                raise AgentError("There is nothing to fork yet.")
            if fork._id is not None:
                raise UsageError(f"There is already a session '{name}'. Choose another name.")
            fork._continue_from(self, len(self._log))
        return fork

    def stored_at(self, index: int) -> float:
        return float(self._database.rows("SELECT time FROM entries WHERE id = ?", [self._entry_of(index)])[0][0])

    def record_undo(self, path: Path) -> None:
        """A call outside a turn is not part of the conversation, so nothing is recorded for it."""
        if self._in_turn and (start := self.last_question()) is not None:
            self._files.before_change(self._entry_of(start), path)

    def begin_change(self, tool: str) -> None:
        """Before a call that may change things, so that an undo can name it if it leaves no record."""
        if self._in_turn and (start := self.last_question()) is not None:
            self._files.before_call(self._entry_of(start), tool)

    def settle_undo(self, changed_nothing: bool = False) -> None:
        self._files.after_change(changed_nothing)

    def originals(self) -> dict[Path, bytes | None]:
        """The files that this session's tools have changed, as they were before."""
        found: dict[Path, bytes | None] = {}
        for index, message in enumerate(self.messages):
            if starts_turn(message):
                found = self._files.originals(self._entry_of(index)) | found
        return found

    def undo(self) -> tuple[BaseMessage, list[Restored], list[str]]:
        """Takes back the last turn. Gives its question, what became of each file, and the tools not undone."""
        with self.turn():
            if (start := self.last_question()) is None:
                raise AgentError("There is nothing to undo.")
            # Files first: if this is cut short, the turn is still there to undo again.
            question = self._entry_of(start)
            undone = self.messages[start], self._files.restore(question), self._files.unrecorded(question)
            self.rewind(start)
        return undone

    @contextmanager
    def _held(self) -> Iterator[None]:
        with nullcontext() if self._in_turn else self.turn():
            yield

    def _entry_of(self, index: int) -> int:
        return self._entries[self._starts[index]]

    def _append(self, record: Json, message: BaseMessage | None = None) -> None:
        with self._writing, self._held():
            self._entries.append(self._insert(self._head, len(self.messages) + (record["role"] != CHANGE), record))
            self._apply(record, message)

    def _cut(self, length: int) -> None:
        with self._held():
            self._continue_from(self, length)

    def _continue_from(self, source: Session, length: int) -> None:
        entries, log = source._entries[:length], source._log[:length]
        self._insert(entries[-1] if entries else None, sum(record["role"] != CHANGE for record in log), None)
        self._entries = entries
        self._replay(log)

    def _insert(self, parent: int | None, length: int, record: Json | None) -> int:
        columns = to_columns(record) if record else (None,) * 4
        with self._database.transaction() as connection:
            session = self._id or _insert(connection, "INTO sessions (name) VALUES (?)", self.name)
            if session != self._noted:
                _insert(connection, "OR IGNORE INTO folders VALUES (NULL, ?, ?)", session, os.fsencode(self.folder))
            values = session, parent, length, time.time(), *columns
            entry = _insert(connection, "INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", *values)
        self._id, self._noted, self._head = session, session, entry
        return entry

    def _catch_up(self) -> None:
        query = (
            f"SELECT sessions.id, entries.id, length FROM sessions JOIN entries ON entries.id = {HEAD} WHERE name = ?"
        )
        session, head, length = next(iter(self._database.rows(query, [self.name])), (None, None, 0))
        if (session, head) == (self._id, self._head):
            return
        rows = self._database.rows(CHAIN.format("id, role, text, calls, rest"), [head])[::-1]
        try:
            self._replay([from_columns(*row) for row in rows])
            if len(self.messages) != length:
                raise ValueError("messages are missing")
        except (ValueError, TypeError, AttributeError, LookupError) as error:
            raise self._database.damaged(f"session '{self.name}': {error}") from None
        self._id, self._head, self._entries = session, head, [row[0] for row in rows]


def _insert(connection: sqlite3.Connection, statement: str, *values: object) -> int:
    return connection.execute(f"INSERT {statement}", values).lastrowid or 0
