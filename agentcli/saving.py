"""Writes a file whole or not at all."""

import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def save(path: Path, data: bytes | Iterable[bytes], mode: int | None = None) -> None:
    """An existing file keeps its owner and, unless `mode` is given, its permissions. Missing folders are made.

    A file with other hard links is written in place, so that they get the new content too.
    """
    pieces = [data] if isinstance(data, bytes) else data
    path.parent.mkdir(parents=True, exist_ok=True)
    before = path.stat() if path.exists() else None
    if mode is None and before:
        mode = stat.S_IMODE(before.st_mode)
    if before and before.st_nlink > 1 and stat.S_ISREG(before.st_mode):
        _overwrite(path, b"".join(pieces))
        if mode is not None and mode != stat.S_IMODE(before.st_mode):
            os.chmod(path, mode)
        return
    draft = path.with_name(f".agentcli-{os.urandom(6).hex()}.tmp")
    try:
        # The draft of a private file is private from the start. A new file gets what the umask leaves.
        with open(
            draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o666 if mode is None else 0o600)
        ) as out:
            out.writelines(pieces)
            out.flush()
            os.fsync(out.fileno())
        if before and sys.platform != "win32":
            with suppress(OSError):  # only root may give a file away
                os.chown(draft, before.st_uid, before.st_gid)
        if mode is not None:
            os.chmod(draft, mode)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _overwrite(path: Path, data: bytes) -> None:
    """It grows first, so that a full disk is met before any old byte has changed."""
    size = path.stat().st_size
    try:
        with open(path, "ab") as out:
            out.write(data[size:])
            out.flush()
            os.fsync(out.fileno())
    except OSError:
        os.truncate(path, size)
        raise
    with open(path, "r+b") as out:
        out.write(data[:size])
        out.truncate(len(data))
        os.fsync(out.fileno())


def make_private(folder: Path) -> Path:
    """Creates a folder that only its owner can enter, if it is not there."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
