"""Keeps what was learnt of files and plugins, within a run and between runs. Losing it costs only time.

An entry is found by a digest of all that it was made from, so a stale one is never found. The whole cache is invalid
once a package is installed or removed, or agentcli's own code changes.
"""

from __future__ import annotations

import functools
import glob
import hashlib
import json
import os
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from agentcli.config import paths
from agentcli.saving import make_private

LARGEST_FILE = 20_000_000
# A file system's clock is coarse, so a file saved this recently can change again and keep its times.
_SETTLING_NS = 2_000_000_000


class Content(NamedTuple):
    data: bytes
    digest: str
    error: str = ""


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def stamp_of(status: os.stat_result) -> tuple[int, ...] | None:
    """What stays the same for as long as the file does, or None if it is too fresh to tell."""
    is_settled = time.time_ns() - max(status.st_ctime_ns, status.st_mtime_ns) > _SETTLING_NS
    return (status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino) if is_settled else None


class Contents:
    def __init__(self) -> None:
        self._known: dict[str, tuple[object, Content]] = {}

    def digests(self, paths: Iterable[str]) -> dict[str, str]:
        return {path: self.read(path).digest for path in paths}

    def read(self, path: str) -> Content:
        """For a folder, which is an interpreter's packages, only its time counts."""
        try:
            status = os.stat(path)
            stamp = stamp_of(status)
            if stamp and path in self._known and self._known[path][0] == stamp:
                return self._known[path][1]
            if not os.path.isfile(path):
                return Content(b"", digest(status.st_mtime_ns), "it is not a file")
            if status.st_size > LARGEST_FILE:
                return Content(
                    b"", digest(status.st_mtime_ns), f"it is over {LARGEST_FILE // 10**6} MB; keep data in another file"
                )
            with open(path, "rb") as file:
                data = file.read()
        except OSError as error:
            return Content(b"", "unreadable", f"cannot read it: {error.strerror}")
        content = Content(data, hashlib.sha256(data).hexdigest()[:24])
        self._known[path] = stamp, content
        return content


def installed(search_path: Iterable[str]) -> str:
    """Changes when a package is installed, upgraded or removed."""
    found = []
    for folder in search_path:
        with suppress(OSError):
            found.append(_packages_in(folder or ".", stamp_of(os.stat(folder or ".")) or object()))
    return digest(*filter(None, found))


@functools.lru_cache(64)
def _packages_in(folder: str, stamp: object) -> str:
    with os.scandir(folder) as entries:
        found = [(each.name, each.inode()) for each in entries if each.name.endswith(("-info", ".pth", ".egg"))]
    return digest(sorted(found)) if found else ""


@functools.cache
def _own_code() -> str:
    package = os.path.dirname(os.path.dirname(__file__))
    patterns = ("plugin.py", "schemas.py", "plugins/*.py", "plugins/worker/*.py")
    files = sorted(file for pattern in patterns for file in glob.glob(pattern, root_dir=package))
    stats = (os.stat(os.path.join(package, file)) for file in files)  # on Windows, ctime is when a file was made
    return digest(sys.version, [max(each.st_ctime_ns, each.st_mtime_ns) for each in stats])


class Cache:
    def __init__(self, source: str, packages: str) -> None:
        self._path = paths.cache_folder() / "tools" / f"{digest(source, sys.prefix)}.json"
        self._key = digest(packages, _own_code())
        self._entries: dict[str, list[Any]] = {}  # name -> [version, value]
        self._changed = False
        with suppress(OSError, ValueError, KeyError, TypeError):
            self._entries = dict(json.loads(self._path.read_bytes())[self._key])

    def get(self, name: str, version: str) -> Any:
        entry = self._entries.get(name)
        return entry[1] if entry and entry[0] == version else None

    def put(self, name: str, version: str, value: Any) -> None:
        self._changed = self._changed or self._entries.get(name) != [version, value]
        self._entries[name] = [version, value]

    def save(self) -> None:
        if not self._changed:
            return
        self._changed = False
        draft = self._path.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
        with suppress(OSError):
            if paths.data_folder() in self._path.parents:
                make_private(paths.data_folder())
            make_private(self._path.parent)
            draft.write_text(json.dumps({self._key: dict(self._entries)}), encoding="ascii")
            draft.replace(self._path)
