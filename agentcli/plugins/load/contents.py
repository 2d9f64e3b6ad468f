"""Files' contents, read again only when they may have changed."""

from __future__ import annotations

import hashlib
import os
import time
from collections.abc import Iterable
from typing import NamedTuple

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
