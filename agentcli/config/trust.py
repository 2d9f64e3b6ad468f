"""The folders whose own code and settings the user has agreed to apply. Trust is for that very folder alone."""

import os
from pathlib import Path

from agentcli.config import paths
from agentcli.saving import make_private


def is_trusted(folder: Path) -> bool:
    return folder.resolve() in (paths.SHIPPED, paths.config_folder()) or _mark(folder).exists()


def trust(folder: Path) -> None:
    make_private(paths.data_folder())
    make_private(_mark(folder).parent)
    _mark(folder).write_bytes(os.fsencode(folder.resolve()))


def distrust(folder: Path) -> None:
    _mark(folder).unlink(missing_ok=True)


def _mark(folder: Path) -> Path:
    """One file a folder, so that two processes never overwrite each other's decision."""
    import hashlib

    return paths.data_folder() / "trusted" / hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:32]
