"""The SQLite files that agentcli keeps: owner-only, in WAL mode, marked with a format, and shared between processes."""

import os
import re
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from agentcli.errors import AgentError
from agentcli.saving import make_private

_WAIT_SECONDS = 60.0


class Format(NamedTuple):
    application_id: int
    version: int
    schema: str  # statements, each ending in a semicolon
    if_damaged: str  # the remedy, as a sentence


class DiskFull(AgentError):
    """A write failed, and what was stored before is safe."""


class Database:
    """Opens on first use, and is created by the first write. Any thread may use it. A path of None is memory."""

    def __init__(self, path: Path | None, format: Format) -> None:
        self.path, self._format = path, format
        self._connection: sqlite3.Connection | None = None
        self._guard, self._is_upgraded = threading.RLock(), False

    def rows(self, query: str, values: Sequence[Any] = ()) -> list[Any]:
        if self._connection is None and self.path and not self.path.exists():
            return []
        with self.using() as connection:
            return connection.execute(query, values).fetchall()

    @contextmanager
    def transaction(self, write: bool = True) -> Iterator[sqlite3.Connection]:
        """Commits on leaving, or changes nothing."""
        with self.using() as connection, connection:
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            # Only a write upgrades a file, so an older agentcli can go on reading one that was just looked at.
            if write and not self._is_upgraded:
                self._is_upgraded = connection.execute("PRAGMA user_version").fetchone()[0] >= self._format.version
                if not self._is_upgraded:
                    connection.execute(f"PRAGMA user_version = {self._format.version}")
            yield connection

    @contextmanager
    def using(self) -> Iterator[sqlite3.Connection]:
        with self._guard:
            is_temporary = False
            try:
                if self._connection is None:
                    try:
                        self._connection = self._connect()
                    except sqlite3.OperationalError as error:
                        if is_busy(error) or not self.path:
                            raise
                        self._connection, is_temporary = self._connect_without_side_files(self.path), True
                yield self._connection
            except sqlite3.DatabaseError as error:
                raise self._explained(error) from None
            finally:
                if is_temporary:  # it keeps other processes out, or does not see their changes
                    self.close()

    @contextmanager
    def in_place(self) -> Iterator[None]:
        """For deleting on a full disk. The journal is in memory, so a crash during a commit could damage the file."""
        with self.using() as connection:
            connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # stops VACUUM, which would put every page at risk
            connection.executescript("PRAGMA cache_spill = OFF; PRAGMA journal_mode = MEMORY")
            try:
                yield
            finally:
                connection.execute("PRAGMA journal_mode = WAL")
                self.close()

    def damaged(self, cause: object) -> AgentError:
        return AgentError(f"{self.path} is damaged ({cause}). {self._format.if_damaged}")

    def close(self) -> None:
        with self._guard:
            if self._connection:
                self._connection.close()
                self._connection, self._is_upgraded = None, False

    def _connect_without_side_files(self, path: Path) -> sqlite3.Connection:
        """Even reading a WAL file makes two files beside it, which a full disk or a read-only folder does not allow."""
        if os.access(path, os.W_OK) and os.access(path.parent, os.W_OK):
            with suppress(sqlite3.OperationalError):
                return self._connect(exclusive=True)
        if Path(f"{path}-wal").exists():  # left by a crash, and holding the newest rows
            return self._connect(f"mode=ro&vfs={'win32' if os.name == 'nt' else 'unix'}-none", exclusive=True)
        return self._connect("immutable=1")

    def _connect(self, options: str = "", exclusive: bool = False) -> sqlite3.Connection:
        if self.path:
            create_private(self.path)  # SQLite gives the side files the same mode
        address = f"{self.path.absolute().as_uri()}?{options}" if self.path else ":memory:"
        address = re.sub("^file://(?!/)", "file:////", address)  # how SQLite takes a Windows share
        connection = sqlite3.connect(
            address, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
        )
        try:
            if exclusive:  # the WAL's index is then kept in memory
                connection.execute("PRAGMA locking_mode = EXCLUSIVE")
            if self._is_blank(connection):
                self._create(connection)
            connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON")
        except BaseException:
            connection.close()
            raise
        return connection

    def _is_blank(self, connection: sqlite3.Connection) -> bool:
        """Refuses any file that is neither blank nor in our format, before anything is written to it."""
        mark, version, tables = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if tables and mark != self._format.application_id:
            raise self.damaged("another program made it")
        if version > self._format.version:
            raise AgentError(
                f"{self.path} is in format {version}, and this agentcli reads up to {self._format.version}. "
                "Upgrade agentcli. The file was not changed."
            )
        return not tables

    def _create(self, connection: sqlite3.Connection) -> None:
        deadline = time.monotonic() + _WAIT_SECONDS
        while True:  # SQLite does not wait for others when it changes the journal mode
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                if not is_busy(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.005)
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            if self._is_blank(connection):
                for statement in self._format.schema.split(";"):
                    connection.execute(statement)
                connection.execute(f"PRAGMA application_id = {self._format.application_id}")
                connection.execute(f"PRAGMA user_version = {self._format.version}")

    def _explained(self, error: sqlite3.DatabaseError) -> AgentError:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF  # text that is not UTF-8 has no code
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return self.damaged(error)
        if is_busy(error):
            return AgentError(f"Another program has kept {self.path} locked for a minute. Close it and try again.")
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return DiskFull(
                f"Cannot write {self.path} ({error}). The disk may be full: free some space and try again. "
                "What was stored before is safe."
            )
        return AgentError(f"Cannot use {self.path} ({error}). Check that you may write to it and to its folder.")


def is_busy(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


def create_private(path: Path) -> None:
    """Never opens a file that exists, since closing it would drop this process's SQLite locks on it."""
    try:
        make_private(path.parent.parent)
        make_private(path.parent)
        with suppress(FileExistsError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    except OSError as error:
        raise AgentError(f"Cannot create {path}: {error.strerror}.") from None
