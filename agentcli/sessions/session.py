"""One conversation. `messages` changes only after the store has, so it never holds what a crash would lose."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from agentcli.database import Database
from agentcli.errors import AgentError, UsageError
from agentcli.messages import Message
from agentcli.sessions import locks
from agentcli.sessions.format import CHAIN, HEAD, from_columns, to_columns
from agentcli.sessions.undo import FileHistory, Restored


class Session:
    def __init__(self, database: Database, name: str, folder: Path) -> None:
        self.name, self.folder = name, folder
        self.messages: list[Message] = []
        self._database = database
        self._entries: list[int] = []  # the entry of each message
        self._id: int | None = None  # None until something is stored
        self._head: int | None = None
        self._in_turn = False
        self._files = FileHistory(database)
        self._catch_up()

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Keeps every other writer out, and picks up what they stored before."""
        if self._in_turn:
            raise locks.in_use(self.name)
        with locks.locked(self._database.path, self.name):
            self._catch_up()
            self._in_turn = True
            try:
                yield
            finally:
                self._in_turn = False

    def append(self, message: Message) -> None:
        with self._held():
            entry = self._add(self._head, len(self.messages) + 1, message)
            self._entries.append(entry)
            self.messages.append(message)

    def rewind(self, count: int) -> None:
        """Keeps the first `count` messages. The others stay in the file, outside the history."""
        with self._held():
            if count < len(self.messages):
                self._continue_from(self, count)

    def fork(self, name: str) -> "Session":
        """A new session with the same history, which shares its rows."""
        fork = Session(self._database, name, self.folder)
        with self._held(), nullcontext() if name == self.name else fork.turn():
            if not self.messages:
                raise AgentError("There is nothing to fork yet.")
            if fork._id is not None:
                raise UsageError(f"There is already a session '{name}'. Choose another name.")
            fork._continue_from(self, len(self.messages))
        return fork

    def last_question(self) -> int | None:
        """Where the last turn starts."""
        return next((n for n in reversed(range(len(self.messages))) if self.messages[n].role == "user"), None)

    def stored_at(self, index: int) -> float:
        """When that message was stored, in seconds since the epoch."""
        return float(self._database.rows("SELECT time FROM entries WHERE id = ?", [self._entries[index]])[0][0])

    def record_undo(self, path: Path) -> None:
        """A call outside a turn is not part of the conversation, so nothing is recorded for it."""
        if self._in_turn and (start := self.last_question()) is not None:
            self._files.before_change(self._entries[start], path)

    def begin_change(self, tool: str) -> None:
        """Before a call that may change things, so that an undo can name it if it leaves no record."""
        if self._in_turn and (start := self.last_question()) is not None:
            self._files.before_call(self._entries[start], tool)

    def settle_undo(self, changed_nothing: bool = False) -> None:
        self._files.after_change(changed_nothing)

    def undo(self) -> tuple[Message, list[Restored], list[str]]:
        """Takes back the last turn. Gives its question, what became of each file, and the tools not undone."""
        with self.turn():
            if (start := self.last_question()) is None:
                raise AgentError("There is nothing to undo.")
            # Files first: if this is cut short, the turn is still there to undo again.
            question = self._entries[start]
            undone = self.messages[start], self._files.restore(question), self._files.unrecorded(question)
            self.rewind(start)
        return undone

    @contextmanager
    def _held(self) -> Iterator[None]:
        with nullcontext() if self._in_turn else self.turn():
            yield

    def _continue_from(self, source: "Session", count: int) -> None:
        entries = source._entries[:count]
        self._add(entries[-1] if entries else None, len(entries), None)
        self._entries, self.messages = entries, source.messages[:count]

    def _add(self, parent: int | None, length: int, message: Message | None) -> int:
        columns = to_columns(message) if message else (None,) * 4
        with self._database.transaction() as connection:
            session = self._id or _insert(connection, "INTO sessions (name) VALUES (?)", self.name)
            _insert(connection, "OR IGNORE INTO folders VALUES (NULL, ?, ?)", session, os.fsencode(self.folder))
            values = session, parent, length, time.time(), *columns
            entry = _insert(connection, "INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", *values)
        self._id, self._head = session, entry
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
            if len(rows) != length:
                raise ValueError("messages are missing")
            messages = [from_columns(*row[1:]) for row in rows]
        except (ValueError, TypeError, AttributeError) as error:
            raise self._database.damaged(f"session '{self.name}': {error}") from None
        self._id, self._head, self._entries, self.messages = session, head, [row[0] for row in rows], messages


def _insert(connection: sqlite3.Connection, statement: str, *values: object) -> int:
    return connection.execute(f"INSERT {statement}", values).lastrowid or 0
