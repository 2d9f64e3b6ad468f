"""The stored index: one SQLite file for all indexed folders, which are its roots.

A file that lies in two roots is stored once. A vector belongs to a passage's content and not to the passage, so
editing one section of a long file embeds only that section again.
"""

import hashlib
import os
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agentcli.config import paths
from agentcli.database import Database, Format
from agentcli.errors import AgentError
from agentcli.knowledge import keywords
from agentcli.knowledge.passages import Passage

_SCHEMA = """
CREATE TABLE roots (id INTEGER PRIMARY KEY, path BLOB NOT NULL UNIQUE, model TEXT NOT NULL);
CREATE TABLE uses (root INTEGER NOT NULL, folder BLOB NOT NULL, PRIMARY KEY (root, folder)) WITHOUT ROWID;
CREATE TABLE files (id INTEGER PRIMARY KEY, path BLOB NOT NULL UNIQUE, stamp TEXT NOT NULL, digest BLOB NOT NULL);
CREATE TABLE members (root INTEGER NOT NULL, file INTEGER NOT NULL, PRIMARY KEY (root, file)) WITHOUT ROWID;
CREATE TABLE passages (
    id INTEGER PRIMARY KEY, file INTEGER NOT NULL, digest BLOB NOT NULL, place TEXT NOT NULL, title TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX passages_by_file ON passages (file, digest);
CREATE VIRTUAL TABLE words USING fts5(terms, tokenize = 'porter unicode61 remove_diacritics 2');
CREATE TABLE vectors (model TEXT NOT NULL, digest BLOB NOT NULL, vector BLOB NOT NULL, UNIQUE (model, digest));
"""
# Made when first needed, so that the file stays in format 1. The digest is that of a file.
_NOTES = "CREATE TABLE IF NOT EXISTS notes (digest BLOB NOT NULL, text TEXT NOT NULL, UNIQUE (digest, text))"
_HAS_NOTES = "SELECT 1 FROM sqlite_master WHERE name = 'notes'"
_FORMAT = Format(int.from_bytes(b"agck"), 1, _SCHEMA, "Delete it, and run `agentcli index` on each folder again.")


class Root(NamedTuple):
    id: int
    path: Path
    model: str  # of its embeddings, or ""
    folders: list[Path]  # where `agentcli index` was run for it

    def serves(self, folder: Path) -> bool:
        """One project's documents must not reach the model of another."""
        return self.path.is_relative_to(folder) or any(map(folder.is_relative_to, [self.path, *self.folders]))


class File(NamedTuple):
    id: int
    stamp: str
    digest: bytes


def scope(roots: Iterable[Root], columns: str = "id") -> str:
    """A query for the passages of these roots."""
    ids = ", ".join(str(root.id) for root in roots)
    return f"SELECT {columns} FROM passages WHERE file IN (SELECT file FROM members WHERE root IN ({ids}))"


class Index:
    def __init__(self, path: Path | None) -> None:
        """With no path, it lives in memory."""
        self.database = Database(path, _FORMAT)

    @classmethod
    def default(cls) -> "Index":
        return cls(paths.data_folder() / "knowledge.db")

    def roots(self) -> list[Root]:
        uses = self.database.rows("SELECT root, folder FROM uses")
        return [
            Root(root, _path(path), model, [_path(folder) for used, folder in uses if used == root])
            for root, path, model in self.database.rows("SELECT id, path, model FROM roots ORDER BY path")
        ]

    def add_root(self, path: Path, model: str, folder: Path) -> Root:
        with self.database.transaction() as connection:
            name = os.fsencode(path)
            upsert = "INSERT INTO roots VALUES (NULL, ?, ?) ON CONFLICT (path) DO UPDATE SET model = excluded.model"
            connection.execute(upsert, [name, model])
            use = "INSERT OR IGNORE INTO uses SELECT id, ? FROM roots WHERE path = ?"
            connection.execute(use, [os.fsencode(folder), name])
        return next(root for root in self.roots() if root.path == path)

    def forget(self, root: Root) -> None:
        """Also wipes its text from the file."""
        with self.database.transaction() as connection:
            connection.execute("DELETE FROM roots WHERE id = ?", [root.id])
            connection.execute("DELETE FROM uses WHERE root = ?", [root.id])
        self.keep_only(root, [])
        self.database.rows("INSERT INTO words (words) VALUES ('optimize')")  # FTS5 keeps deleted terms until it merges
        with suppress(AgentError):  # it needs room, which a full disk has not
            self.database.rows("VACUUM")
        self.database.rows("PRAGMA wal_checkpoint(TRUNCATE)")

    def size(self, root: Root) -> tuple[int, int]:
        """Its files and passages."""
        [(files,)] = self.database.rows("SELECT count(*) FROM members WHERE root = ?", [root.id])
        [(passages,)] = self.database.rows(scope([root], "count(*)"))
        return files, passages

    def file(self, path: Path) -> File | None:
        rows = self.database.rows("SELECT id, stamp, digest FROM files WHERE path = ?", [os.fsencode(path)])
        return File(*rows[0]) if rows else None

    def files(self, root: Root) -> dict[str, File]:
        """By path."""
        query = "SELECT path, id, stamp, digest FROM files JOIN members ON file = id WHERE root = ?"
        return {os.fsdecode(name): File(*rest) for name, *rest in self.database.rows(query, [root.id])}

    def notes(self) -> dict[Path, list[str]]:
        """What the reader said of each file."""
        found: dict[Path, list[str]] = {}
        if self.database.rows(_HAS_NOTES):
            for name, text in self.database.rows("SELECT path, text FROM files JOIN notes USING (digest)"):
                found.setdefault(_path(name), []).append(text)
        return found

    def put_notes(self, digest: bytes, notes: Sequence[str]) -> None:
        if notes or self.database.rows(_HAS_NOTES):
            with self.database.transaction() as connection:
                connection.execute(_NOTES)
                connection.execute("DELETE FROM notes WHERE digest = ?", [digest])
                connection.executemany("INSERT INTO notes VALUES (?, ?)", [(digest, note) for note in notes])

    def put(self, path: Path, stamp: str, digest: bytes, passages: list[Passage] | None, root: Root | None) -> int:
        """Stores a file, whole or not at all. With `passages` None, it keeps those that it has."""
        terms = [keywords.indexed(passage.content) for passage in passages or ()]
        with self.database.transaction() as connection:
            name = os.fsencode(path)
            connection.execute("INSERT OR IGNORE INTO files VALUES (NULL, ?, '', '')", [name])
            connection.execute("UPDATE files SET stamp = ?, digest = ? WHERE path = ?", [stamp, digest, name])
            file: int = connection.execute("SELECT id FROM files WHERE path = ?", [name]).fetchone()[0]
            if root:
                connection.execute("INSERT OR IGNORE INTO members VALUES (?, ?)", [root.id, file])
            if passages is not None:
                _clear(connection, file)
            for passage, words in zip(passages or (), terms, strict=True):
                values = file, hashlib.sha256(passage.content.encode()).digest()[:16], *passage
                row = connection.execute("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?)", values).lastrowid
                connection.execute("INSERT INTO words (rowid, terms) VALUES (?, ?)", [row, words])
        return file

    def keep_only(self, root: Root, files: Iterable[int]) -> int:
        """Makes these the root's files, and drops whatever nothing needs any more. Gives how many left the root."""
        with self.database.transaction() as connection:
            before = {file for (file,) in connection.execute("SELECT file FROM members WHERE root = ?", [root.id])}
            now = set(files)
            connection.executemany(
                "DELETE FROM members WHERE root = ? AND file = ?", [(root.id, n) for n in before - now]
            )
            connection.executemany("INSERT INTO members VALUES (?, ?)", [(root.id, n) for n in now - before])
            unused = "SELECT id FROM files WHERE id NOT IN (SELECT file FROM members)"
            for (file,) in connection.execute(unused).fetchall():
                _clear(connection, file)
                connection.execute("DELETE FROM files WHERE id = ?", [file])
            connection.execute("DELETE FROM vectors WHERE digest NOT IN (SELECT digest FROM passages)")
            if connection.execute(_HAS_NOTES).fetchone():
                connection.execute("DELETE FROM notes WHERE digest NOT IN (SELECT digest FROM files)")
        return len(before - now)

    def close(self) -> None:
        self.database.close()


def _clear(connection: sqlite3.Connection, file: int) -> None:
    connection.execute("DELETE FROM words WHERE rowid IN (SELECT id FROM passages WHERE file = ?)", [file])
    connection.execute("DELETE FROM passages WHERE file = ?", [file])


def _path(name: bytes) -> Path:
    return Path(os.fsdecode(name))
