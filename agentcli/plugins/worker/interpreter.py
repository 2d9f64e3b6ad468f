"""The Python that a plugin folder names in its plugins.toml, so that its tools can import the user's own project."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from agentcli.config import files
from agentcli.errors import UsageError
from agentcli.plugins.failures import Unloadable
from agentcli.plugins.worker.environment import python_in
from agentcli.processes import find_program


class Interpreter(NamedTuple):
    python: str
    paths: tuple[str, ...]  # more folders to import from


def named_in(file: Path) -> Interpreter:
    """Its paths are relative to the file. A link is not followed, as that would lead out of a virtual environment."""
    try:
        values = files.checked(files.parse(file), {"python": "", "paths": []}, str(file))
        table = {key[0]: value for key, value in values}
    except UsageError as error:
        raise Unloadable(str(error)) from None
    if not (name := table.get("python")):
        raise Unloadable(f'{file} names no Python. Add a line such as: python = "../.venv"')

    def absolute(path: object) -> str:
        return os.path.abspath(file.parent / os.path.expanduser(str(path)))

    python = str(python_in(Path(absolute(name)))) if os.path.isdir(absolute(name)) else absolute(name)
    if not (found := find_program(python) or (os.path.basename(name) == name and find_program(name))):
        raise Unloadable(f"{file}: there is no Python at {python}. Paths start from this file's folder.", [python])
    return Interpreter(found, tuple(map(absolute, table.get("paths", ()))))
