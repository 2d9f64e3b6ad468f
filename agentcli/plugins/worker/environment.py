"""The Python that a worker runs on: the one that a PEP 723 header asks for, or that plugins.toml names."""

from __future__ import annotations

import os
import subprocess
import sys
import tomllib
from pathlib import Path

from agentcli.config import files, paths
from agentcli.errors import UsageError
from agentcli.events import Code
from agentcli.plugin import Context, ToolError
from agentcli.plugins.cache import digest
from agentcli.plugins.failures import Unloadable
from agentcli.plugins.threads import Call
from agentcli.processes import end_tree_soon, find_program
from agentcli.saving import make_private

_KEYS = ("dependencies", "requires-python", "tool")


def python_in(folder: Path) -> Path:
    return folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


class Environment:
    """A header's. It depends on the header alone, so it outlasts an upgrade."""

    def __init__(self, file: str, line: int, header: str) -> None:
        """Raises `ToolError` for a header that is not valid."""
        self._file, self._header, self._place = Path(file), header, f"{file}:{line}"
        try:
            table = tomllib.loads(header)
        except tomllib.TOMLDecodeError as error:
            raise ToolError(f"{self._place}: this header is not valid TOML: {error}") from None
        if unknown := next((key for key in table if key not in _KEYS), None):
            raise ToolError(f"{self._place}: a header has `dependencies` and `requires-python`, but no `{unknown}`")
        self._wanted, self._versions = table.get("dependencies", []), str(table.get("requires-python", ""))
        if not isinstance(self._wanted, list) or not all(isinstance(each, str) for each in self._wanted):
            raise ToolError(f'{self._place}: write the dependencies as a list, such as ["requests", "pandas>=2"]')
        options = table.get("tool") and (table["tool"], str(self._file.parent))  # which may hold relative paths
        self._folder = paths.cache_folder() / "environments" / digest(sorted(self._wanted), self._versions, options)
        self.python = str(python_in(self._folder))

    @property
    def is_built(self) -> bool:
        return (self._folder / "built").exists() and os.path.exists(self.python)

    def build(self, call: Call, context: Context | None) -> None:
        """With a context, the user is asked first."""
        from filelock import FileLock

        if paths.data_folder() in self._folder.parents:
            make_private(paths.data_folder())
        with FileLock(make_private(self._folder.parent) / f"{self._folder.name}.lock"):
            if self.is_built:  # by a call that came first
                return
            if context:
                reason = f"{self._file.name} needs an environment with {', '.join(self._wanted) or 'no packages'}"
                context.approve(reason, Code(self._header, "toml"))
            try:
                self._sync(call)
            except (OSError, UsageError) as error:
                raise ToolError(f"{self._place}: cannot build its environment: {error}") from None
            (self._folder / "built").touch()

    def _sync(self, call: Call) -> None:
        import shutil
        import tempfile

        from uv import find_uv_bin

        from agentcli.mirror import mirror_settings

        shutil.rmtree(self._folder, ignore_errors=True)  # what a failed build, or a Python since removed, has left
        # uv gets just the header that was approved. Beside the plugin, its paths and the project's settings apply.
        beside = self._file.parent if os.access(self._file.parent, os.W_OK) else self._folder.parent
        variables, options = mirror_settings(beside)
        variables |= {"VIRTUAL_ENV": str(self._folder), "NO_COLOR": "1"}
        fd, script = tempfile.mkstemp(".py", ".agentcli-", beside)
        try:
            with open(fd, "w", encoding="utf-8") as file:
                file.writelines(f"# {line}\n" for line in ("/// script", *self._header.splitlines(), "///"))
            command = [find_uv_bin(), "sync", "--active", "--script", script, "--python", self._base(), *options]
            with subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, cwd=beside,
                env=os.environ | variables, encoding="utf-8", errors="replace", start_new_session=True,
            ) as uv:  # fmt: skip
                call.when_abandoned(lambda: end_tree_soon(uv.pid) if uv.returncode is None else None)
                said = ""
                for line in uv.stdout or ():
                    call.write(line)
                    said += line
        finally:
            os.unlink(script)
        if uv.returncode:
            raise OSError(said[max(said.find("error:"), 0) :].strip()[-1500:].replace(script, str(self._file)))

    def _base(self) -> str:
        """Our own Python if it will do, which spares a download. Otherwise uv finds one."""
        from packaging.specifiers import InvalidSpecifier, SpecifierSet

        try:
            fits = ".".join(map(str, sys.version_info[:3])) in SpecifierSet(self._versions)
        except InvalidSpecifier:
            raise UsageError('write requires-python as a range, such as ">=3.11"') from None
        return sys.executable if fits else f"{self._versions},>=3.10"


def named_in(file: Path) -> tuple[str, tuple[str, ...]]:
    """The Python, and more folders to import from. A link is not followed, as it would lead out of a venv."""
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
    return found, tuple(map(absolute, table.get("paths", ())))
