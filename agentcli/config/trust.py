"""The folders whose own code and settings the user has agreed to apply.

Trust is for that very folder alone: not for a project inside it, and not for another that later takes its path.
"""

import os
import struct
import sys
from contextlib import suppress
from pathlib import Path

from agentcli.config import paths
from agentcli.saving import make_private, save

_AT_FDCWD, _STATX_BTIME = -100, 0x800


def is_trusted(folder: Path) -> bool:
    if folder.resolve() in (paths.SHIPPED, paths.config_folder()):
        return True
    mark = _mark(folder)
    try:
        if b"\0" in (recorded := mark.read_bytes()):
            return recorded == _identity(folder)
        # A mark of version 0.1 holds only the path. A folder that is younger than the mark is not the one it meant.
        if _created(folder) > mark.stat().st_ctime:
            return False
    except OSError:
        return False
    with suppress(OSError):
        trust(folder)
    return True


def trust(folder: Path) -> None:
    make_private(paths.data_folder())
    make_private(_mark(folder).parent)
    save(_mark(folder), _identity(folder))


def distrust(folder: Path) -> None:
    _mark(folder).unlink(missing_ok=True)


def fingerprint(folder: Path) -> str:
    """A name for this very folder."""
    import hashlib

    return hashlib.sha256(_identity(folder)).hexdigest()[:32]


def _mark(folder: Path) -> Path:
    """One file a folder, so that two processes never overwrite each other's decision."""
    import hashlib

    return paths.data_folder() / "trusted" / hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:32]


def _identity(folder: Path) -> bytes:
    """The inode alone will not do, since a new folder often gets that of the one just deleted."""
    return os.fsencode(f"{folder.resolve()}\0{folder.stat().st_ino} {_created(folder):.6f}")


def _created(folder: Path) -> float:
    """When the folder was made, or 0 if the file system does not say."""
    if sys.platform != "linux":
        status = folder.stat()
        return float(getattr(status, "st_birthtime", status.st_ctime if os.name == "nt" else 0))
    import ctypes

    # On Linux only statx tells, and Python has no call for it.
    statx, result = getattr(ctypes.CDLL(None), "statx", None), ctypes.create_string_buffer(256)
    if not statx or statx(_AT_FDCWD, os.fsencode(folder), 0, _STATX_BTIME, result):
        return 0.0
    filled, seconds, nanoseconds = struct.unpack_from("=I76xqI", result)
    return float(seconds + nanoseconds / 1e9) if filled & _STATX_BTIME else 0.0
