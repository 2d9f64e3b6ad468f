"""Notes the data files that a plugin reads while it is imported, since its tools' descriptions may come from them."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from agentcli.plugins.run.call import Call, current
from agentcli.plugins.run.failures import is_editable

_NO_DATA = ("/proc/", "/sys/", "/dev/")
_watched: dict[Call | None, set[str]] = {}


@contextmanager
def files_read(call: Call) -> Iterator[list[str]]:
    """The list is filled on leaving."""
    _listen()
    found: list[str] = []
    opened = _watched[call] = set()
    try:
        yield found
    finally:
        del _watched[call]
        paths = (os.path.abspath(each) for each in opened if not each.endswith(".pyc"))
        found += sorted(path for path in paths if is_editable(path) and not path.startswith(_NO_DATA))


@functools.cache
def _listen() -> None:
    def hear(event: str, args: tuple[Any, ...]) -> None:
        if _watched and event == "open" and (opened := _watched.get(current())) is not None:
            path, _, flags = args
            if not isinstance(path, int) and not flags & (os.O_WRONLY | os.O_RDWR):
                opened.add(os.fsdecode(path))

    sys.addaudithook(hear)
