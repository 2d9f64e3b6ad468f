"""All of a user's sessions: finds, makes and deletes them."""

import json
import os
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from agentcli import media
from agentcli.config import paths
from agentcli.database import Database
from agentcli.errors import AgentError, UsageError, suggestion
from agentcli.sessions import locks
from agentcli.sessions.format import FORMAT, HEAD
from agentcli.sessions.session import Session

# Entries of deleted sessions that no remaining history passes through.
_DELETE_UNUSED = f"""
WITH RECURSIVE used(link) AS (SELECT {HEAD} FROM sessions UNION SELECT parent FROM entries JOIN used ON id = link)
DELETE FROM entries
WHERE session NOT IN (SELECT id FROM sessions) AND id NOT IN (SELECT link FROM used WHERE link IS NOT NULL)
"""


class Store:
    def __init__(self, path: Path | None, is_locked: bool = False) -> None:
        """With no path, sessions live in memory. `is_locked` says that the caller keeps other processes out itself."""
        self.database, self._is_locked = Database(path, FORMAT), is_locked

    @classmethod
    def default(cls) -> "Store":
        return cls(paths.data_folder() / "sessions.db")

    def open(self, name: str | None, folder: Path) -> Session:
        """Resumes the session of that name, or starts one. Nothing is stored until its first message."""
        return Session(self.database, _checked(name), folder, self._is_locked)

    def existing(self, name: str, folder: Path) -> Session:
        return self.open(self._known(name), folder)

    def latest(self, folder: Path, other_than: str = "") -> Session | None:
        """Of the sessions that were used in this folder, the one that changed last."""
        query = f"""
            SELECT name FROM sessions JOIN folders ON session = sessions.id WHERE path = ? AND name != ?
            ORDER BY {HEAD} DESC LIMIT 1
        """
        rows = self.database.rows(query, [os.fsencode(folder), other_than])
        return self.open(rows[0][0], folder) if rows else None

    def fork(self, session: Session, name: str | None) -> Session:
        return session.fork(_checked(name))

    def names(self) -> list[str]:
        """Newest first."""
        return [name for (name,) in self.database.rows(f"SELECT name FROM sessions ORDER BY {HEAD} DESC")]

    def questions(self, name: str) -> list[str]:
        """All that the user has said in that session, also in turns that were taken back."""
        query = "SELECT text FROM entries JOIN sessions ON session = sessions.id WHERE name = ? AND role = 'user'"
        return [json.loads(text) for (text,) in self.database.rows(query, [name])]

    def delete(self, *names: str) -> None:
        """Deletes all of them or none, and wipes their text from the file. What a fork shares stays with the fork."""
        with ExitStack() as held:
            for name in dict.fromkeys(map(self._known, names)):
                held.enter_context(locks.locked(self.database.path, name))
            with self.database.transaction() as connection:
                connection.executemany("DELETE FROM sessions WHERE name = ?", [[_checked(name)] for name in names])
                connection.execute("DELETE FROM folders WHERE session NOT IN (SELECT id FROM sessions)")
                connection.execute(_DELETE_UNUSED)
                connection.execute("DELETE FROM files WHERE question NOT IN (SELECT id FROM entries)")
        shared = self.database.rows("SELECT text, rest FROM entries WHERE session NOT IN (SELECT id FROM sessions)")
        for name in names:
            media.remove_files(self.file_owner(name), unless_named_in=str(shared))
        # Deleting has zeroed the rows. This also gives the space back, but needs room, which a full disk has not.
        with suppress(AgentError):
            self.database.rows("VACUUM")
        if self.database.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            raise AgentError(
                f"Deleted, but the text stays on disk until the program reading {self.database.path} ends."
            )

    def file_owner(self, name: str) -> str:
        """For `media.OWNER`."""
        return f"{self.database.path}/{_checked(name)}"

    def close(self) -> None:
        self.database.close()

    def _known(self, name: str) -> str:
        name = _checked(name)
        if not self.database.rows("SELECT 1 FROM sessions WHERE name = ?", [name]):
            raise UsageError(f"There is no session '{name}'.{suggestion(name, self.names()[:1000])}")
        return name


def _checked(name: str | None) -> str:
    if name is None:
        return f"{time.strftime('%Y%m%d')}-{os.urandom(5).hex()}"
    name = " ".join(name.split())
    if not (0 < len(name) <= 200 and name.isprintable()):
        raise UsageError("A session's name must be 1 to 200 printable characters.")
    return name
