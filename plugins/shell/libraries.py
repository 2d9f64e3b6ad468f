"""The libraries that run_python has, and environments with further ones."""

import hashlib
import os
import shutil
import site
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from agentcli.plugin import Context, ToolError, end_tree, uv_settings

_OF_INTEREST = ("numpy", "pandas", "scipy", "matplotlib", "duckdb", "openpyxl", "xlsxwriter")


def at_hand() -> str:
    return ", ".join(filter(find_spec, _OF_INTEREST)) or "only the standard library"


def checked(libraries: list[str]) -> list[str]:
    """Names and versions only: an address, a path or an option would fetch from somewhere that the user did not set."""
    from packaging.requirements import InvalidRequirement, Requirement

    with suppress(InvalidRequirement):
        wanted = [Requirement(each) for each in libraries]
        if not any(each.url or each.name.lower().endswith((".whl", ".zip", ".gz")) for each in wanted):
            return sorted(set(map(str, wanted)))
    raise ToolError('Give libraries by name, such as ["pandas", "scipy>=1.14"].')


def python_with(libraries: list[str], ctx: Context) -> str:
    """A Python that has these besides agentcli's own. The user is asked before each new set is installed."""
    if not (wanted := checked(libraries)):
        return sys.executable
    from filelock import FileLock

    home = ctx.data_folder / "libraries"
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = home / hashlib.sha256(repr([sys.executable, sys.version, wanted]).encode()).hexdigest()[:16]
    python = str(folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python"))
    with FileLock(f"{folder}.lock"):
        if not (folder / "built").exists():
            ctx.approve(f"it installs {', '.join(wanted)}", pattern=f"install {' '.join(wanted)}")
            shutil.rmtree(folder, ignore_errors=True)
            _uv(["venv", "--python", sys.executable, str(folder)], home, ctx)
            _uv(
                ["pip", "install", "--python", python, "--only-binary", ":all:", *wanted], home, ctx
            )  # runs no setup.py
            # In ASCII, since Python may read it in the system's code page.
            line = f"import sys; sys.path += {site.getsitepackages()!a}"
            (next(folder.rglob("site-packages")) / "agentcli.pth").write_text(line, "ascii")
            (folder / "built").touch()
    return python


def _uv(arguments: list[str], folder: Path, ctx: Context) -> None:
    from uv import find_uv_bin

    variables, options = uv_settings(folder)  # not the working folder's, which may name an index of its own
    with subprocess.Popen(
        [find_uv_bin(), *arguments, *options], cwd=folder, env=os.environ | variables | {"NO_COLOR": "1"},
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", errors="replace",
    ) as process:  # fmt: skip
        while not ctx.cancelled.is_set():
            with suppress(subprocess.TimeoutExpired):
                said = process.communicate(timeout=0.1)[0]
                if process.returncode:
                    raise ToolError(f"The libraries were not installed: {said.strip()[-1500:]}")
                return
        end_tree(process.pid)
    raise ToolError("Cancelled.")
