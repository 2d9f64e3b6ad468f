"""Keeps what was learnt of one source's plugins between runs. Losing it costs only time.

An entry is found by a digest of all that it was made from, so a stale one is never found. The whole file is void
once a package is installed or removed, or agentcli's own code changes.
"""

from __future__ import annotations

import functools
import glob
import json
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from agentcli.config import paths
from agentcli.plugins.load.contents import digest, stamp_of
from agentcli.saving import make_private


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
    package = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    patterns = ("plugin.py", "plugins/describe/*.py", "plugins/load/*.py", "plugins/worker/*.py")
    files = sorted(file for pattern in patterns for file in glob.glob(pattern, root_dir=package))
    return digest(sys.version, [os.stat(os.path.join(package, file)).st_ctime_ns for file in files])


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
        draft = self._path.with_suffix(f".{os.getpid()}")
        with suppress(OSError):
            if paths.data_folder() in self._path.parents:
                make_private(paths.data_folder())
            make_private(self._path.parent)
            draft.write_text(json.dumps({self._key: dict(self._entries)}), encoding="ascii")
            draft.replace(self._path)
