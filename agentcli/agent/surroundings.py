"""Tells the model where it is. It goes last in the prompt, and holds nothing that changes as the work goes on."""

import functools
import os
import platform
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from pathlib import Path

from langchain_core.tools import BaseTool

from agentcli.config.root import is_repository
from agentcli.config.settings import Settings
from agentcli.processes import find_shell
from agentcli.secrets import mask
from agentcli.tools import traits_of

_ON_EDITING = "Read a file before you edit it, and change only what the task needs."
_ON_COMMANDS = "Each command starts in the working folder. After you change code, run its tests."


class Surroundings:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def describe(self, tools: Iterable[BaseTool], has_own_prompt: bool) -> str:
        """Only what these tools can use. A prompt of the user's own stays as it is, if they can use none of it."""
        traits = [traits_of(tool) for tool in tools]
        writes, runs = any(each.writes for each in traits), any(each.command for each in traits)
        today = f"Today is {date.today():%A, %Y-%m-%d}."
        if not (writes or runs or any(each.reads for each in traits)):
            return "" if has_own_prompt else today
        folder, root = self._settings.folder, self._settings.root
        lines = [_ON_EDITING] * writes + [_ON_COMMANDS] * (writes and runs)
        lines += [f"Working folder: {folder}"] + [f"Project root: {root}"] * (root != folder)
        if runs:
            system = platform.system().replace("Darwin", "macOS")
            shell = find_shell()[0] if os.name == "nt" else "bash"
            lines += [f"System: {system}. Shell: {shell}. Git: {self._git}."]
        text = "\n".join([*lines, today]).encode("utf-8", "replace").decode()
        return mask(text, self._settings.secrets)

    @functools.cached_property
    def _git(self) -> str:
        """As it was at first. It is read from the files, since a stranger's git config can run programs."""
        folder = self._settings.folder
        if (top := next(filter(is_repository, (folder, *folder.parents)), None)) is None:
            return "no repository"
        store = top / ".git"
        if link := _start_of(store):  # a worktree's or a submodule's
            store = top / link.removeprefix("gitdir:").strip()
        head = _start_of(store / "HEAD").strip()
        if branch := re.fullmatch(r"ref: refs/heads/(?!\.invalid)(\S{1,100})", head):
            return f"branch {branch[1]}"
        return "detached HEAD" if re.fullmatch("[0-9a-f]{40,64}", head) else "a repository"


def _start_of(path: Path) -> str:
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, encoding="utf-8", errors="replace") as file:
                return file.read(4096)
    return ""
