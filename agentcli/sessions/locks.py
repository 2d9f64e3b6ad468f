"""One turn at a time in a session, across processes.

The lock is an open transaction on an empty SQLite file. The system drops it when its process dies, and, unlike
with flock, a forked child that lives on does not keep it.
"""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from agentcli.database import create_private, is_busy
from agentcli.errors import AgentError


@contextmanager
def locked(store_file: Path | None, name: str) -> Iterator[None]:
    with ExitStack() as stack:
        if store_file:
            path = store_file.with_suffix(".locks") / hashlib.sha256(name.encode()).hexdigest()[:32]
            create_private(path)
            try:
                lock = stack.enter_context(closing(sqlite3.connect(path, timeout=0.05, check_same_thread=False)))
                lock.executescript("PRAGMA journal_mode = OFF; BEGIN IMMEDIATE")
            except sqlite3.Error as error:
                raise in_use(name) if is_busy(error) else AgentError(f"Cannot lock {path}: {error}.") from None
        yield


def in_use(name: str) -> AgentError:
    return AgentError(
        f"Session '{name}' is in the middle of another turn. Wait for that to end, or use another session."
    )
