"""What tools did to files in each turn, and how to take it back without losing what anyone else wrote.

Each change has a row from before it and, unless the process died, one from after. Only a turn's first row for a
file holds the content. The others hold a digest, which shows whether someone else wrote in between.
A call that may change things starts with a "call" row, which has the tool's name in place of a path.
"""

import hashlib
import os
import stat
import threading
import time
import zlib
from contextlib import suppress
from itertools import count, pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

from agentcli.database import Database
from agentcli.saving import save

_LARGEST_BYTES = 100_000_000
_WRITE_SECONDS = 60  # a tool writes right after it asks for a record, so a later change is someone else's
_NOT_A_FILE = "other"


class Restored(NamedTuple):
    path: Path
    outcome: str  # in words


class _Row(NamedTuple):
    id: int
    moment: str
    time: float
    digest: str | None  # None: there was no file
    mode: int
    new_folders: int


class FileHistory:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._changing: dict[Path, int] = {}  # the entry of the question, by file
        self._guard = threading.Lock()
        self._call: int | None = None  # the row of the call under way

    def before_call(self, question: int, tool: str) -> None:
        self._call = self._add(question, "call", Path(tool), None, None, None, None)

    def unrecorded(self, question: int) -> list[str]:
        """The tools with a call that recorded no file."""
        rows = self._database.rows("SELECT moment, path FROM files WHERE question = ? ORDER BY id", [question])
        pairs = pairwise([*rows, ("end", b"")])
        return list(dict.fromkeys(os.fsdecode(a[1]) for a, b in pairs if a[0] == "call" and b[0] != "before"))

    def before_change(self, question: int, path: Path) -> None:
        path = Path(os.path.realpath(path))
        with self._guard:
            if self._changing.get(path) == question:
                return
            query = "SELECT 1 FROM files WHERE question = ? AND path = ? LIMIT 1"
            is_first = not self._database.rows(query, [question, os.fsencode(path)])
            digest, mode, content = _digest(path), None, None
            if is_first and digest not in (None, _NOT_A_FILE) and (status := path.stat()).st_size <= _LARGEST_BYTES:
                mode, content = stat.S_IMODE(status.st_mode), zlib.compress(path.read_bytes(), 1)
            new_folders = len(list(takewhile(lambda folder: not folder.exists(), path.parents)))
            self._add(question, "before", path, digest, mode, new_folders, content)
            self._changing[path] = question

    def after_change(self, changed_nothing: bool = False) -> None:
        with self._guard:
            call, self._call = self._call, None
            if changed_nothing and call is not None:
                with self._database.transaction() as connection:
                    connection.execute("DELETE FROM files WHERE id = ?", [call])
            changed, self._changing = self._changing, {}
            for path, question in changed.items():
                with suppress(OSError):
                    self._add(question, "after", path, _digest(path), None, None, None)

    def originals(self, question: int) -> dict[Path, bytes | None]:
        """What each file held before that turn changed it, or None if it was new. Those not kept are left out."""
        query = "SELECT path, digest, content FROM files WHERE question = ? AND moment = 'before' ORDER BY id DESC"
        first = {name: rest for name, *rest in self._database.rows(query, [question])}
        return {
            Path(os.fsdecode(name)): packed and zlib.decompress(packed)
            for name, (digest, packed) in first.items()
            if packed or not digest
        }

    def restore(self, question: int) -> list[Restored]:
        by_file: dict[Path, list[_Row]] = {}
        query = f"SELECT path, {', '.join(_Row._fields)} FROM files WHERE question = ? AND moment != 'call' ORDER BY id"
        for name, *row in self._database.rows(query, [question]):
            by_file.setdefault(Path(os.fsdecode(name)), []).append(_Row(*row))
        results = []
        for path, rows in reversed(by_file.items()):  # so that a new folder is empty when its first file goes
            try:
                results.append(self._restore(path, rows))
            except (OSError, zlib.error) as error:
                results.append(Restored(path, f"not restored: {getattr(error, 'strerror', error)}"))
        return [result for result in reversed(results) if result]

    def _restore(self, path: Path, rows: list[_Row]) -> Restored | None:
        first, last, now = rows[0], rows[-1], _digest(path)
        if now == first.digest or (last.moment == "after" and last.digest == first.digest):
            return None
        # The process died during the call, so what the tool wrote is not known.
        is_unsure = last.moment == "before" and now != last.digest
        is_recent = now is None or path.lstat().st_mtime < last.time + _WRITE_SECONDS
        is_ours = now == last.digest or (is_unsure and is_recent)
        if not is_ours or any(b.moment == "before" and a.digest != b.digest for a, b in pairwise(rows)):
            return Restored(path, "left alone, as it has been changed since")
        [(packed,)] = self._database.rows("SELECT content FROM files WHERE id = ?", [first.id])
        if now == _NOT_A_FILE or (first.digest and packed is None):
            return Restored(path, "not restored: only regular files of up to 100 MB are kept")
        content, note = zlib.decompress(packed) if packed else None, ""
        if is_unsure and now:
            copy = next(each for n in count(1) if not os.path.lexists(each := Path(f"{path}.undone-{n}")))
            path.rename(copy)
            note = f"; its tool was interrupted, so what it held is kept as {copy.name}"
        if content is not None:
            save(path, content, first.mode)
            return Restored(path, "restored" + note)
        path.unlink(missing_ok=True)
        with suppress(OSError):
            for folder in path.parents[: first.new_folders]:
                folder.rmdir()
        return Restored(path, "removed" + note)

    def _add(self, question: int, moment: str, path: Path, *state: object) -> int | None:
        with self._database.transaction() as connection:
            values = question, moment, time.time(), os.fsencode(path), *state
            return connection.execute("INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", values).lastrowid


def _digest(path: Path) -> str | None:
    if not os.path.lexists(path):
        return None
    if not stat.S_ISREG(path.lstat().st_mode):
        return _NOT_A_FILE
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
