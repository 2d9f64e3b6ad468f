"""Walks a folder as git would see it, without what the gate keeps back, and for a limited time."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from agentcli.plugin import Context, Result, ToolError

from .content import load, text_of
from .globs import Glob

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

    Ignores = list[tuple[int, GitIgnoreSpec]]  # outermost first, each with the length of its folder's path

_NEVER = {".git", ".hg", ".svn", "__pycache__", "node_modules", ".venv"}
_WITHHELD = "Skipped {} that may hold secrets, lead outside or fall under a rule."
_NO_FIT = (
    "No file's name fits the glob {} under {}. A glob is like *.py, *.{{c,h}} or src/**/test_*. "
    "To look in a folder that git ignores, give it as `path`."
)
_MOST_WILDCARDS = 4  # in one ignore pattern; matching takes time exponential in their number


class Walk:
    def __init__(self, path: str, glob: str, ctx: Context) -> None:
        self.root, self.glob, self.ctx = ctx.path(path), glob, ctx
        self._glob, self._has_fitted = Glob(glob) if glob else None, False
        self._starts = [_start_of(self.root), _start_of(ctx.folder)]
        self._is_absolute = bool(re.match(r"""["'!]*(/|\w:)""", glob))
        self.withheld = 0
        self.notes: list[str] = []
        self._deadline = time.monotonic() + ctx.config["search_seconds"]
        if not os.path.exists(self.root):
            remedy = " Give the folder as `path`, and the pattern as `glob`." * any(sign in path for sign in "*{")
            raise ToolError(f"There is no file or folder {self.root}.{remedy}")

    @property
    def seconds_left(self) -> float:
        return 0.0 if self.ctx.cancelled.is_set() else max(self._deadline - time.monotonic(), 0.0)

    def name(self, path: Path) -> str:
        shown = path.relative_to(self.ctx.folder) if path.is_relative_to(self.ctx.folder) else path
        return os.fsencode(shown.as_posix()).decode("utf-8", "replace")

    def paths(self) -> Iterator[Path]:
        """Files and folders, the shallower first, so that a cut listing still shows the whole top."""
        if not self.root.is_dir():
            self._has_fitted = True
            yield self.root
            return
        waiting = [(self.root, self._inherited())]
        for folder, outer in waiting:
            entries, start = self._entries(folder), _start_of(folder)
            ignores = outer + (self._ignores_of(folder) if any(e.name.startswith(".git") for e in entries) else [])
            for entry in entries:
                if not self.seconds_left:
                    self.notes.append("Stopped at the time limit. Give a narrower path.")
                    return
                # As text, since a `Path` for each entry would take most of the time.
                whole, is_folder = start + entry.name, entry.is_dir(follow_symlinks=False)
                wanted = self._is_wanted(entry.name, whole)
                if not (wanted or is_folder) or entry.name in _NEVER or _is_ignored(whole + "/" * is_folder, ignores):
                    continue
                self._has_fitted |= wanted and not is_folder
                if not self.ctx.may_read(path := folder / entry.name):
                    self.withheld += 1
                    continue
                if is_folder:
                    waiting.append((path, ignores))
                if wanted:
                    yield path

    def report(self, lines: Iterator[str], nothing: str) -> Result:
        if not self.ctx.for_model:
            return Result(self._whole(lines))
        kept, room = [], self.ctx.config["page_characters"]
        for line in lines:
            if (room := room - len(line) - 1) < 0:
                self.notes.append("There is more. Give a narrower path or glob.")
                break
            kept.append(line)
        if self.withheld:
            self.notes.append(_WITHHELD.format(self.withheld))
        if self.glob and not (kept or self._has_fitted):  # which must not read as a search that found nothing
            raise ToolError("\n".join([_NO_FIT.format(self.glob, self.name(self.root)), *self.notes[:20]]))
        summary = " ".join([f"Found {len(kept):,}.", *self.notes[:1]]) if len(kept) > 3 else ""
        return Result("\n".join([*(kept or [nothing]), *(f"[{note}]" for note in self.notes[:20])]), summary=summary)

    def _whole(self, lines: Iterator[str]) -> str:
        text = "\n".join(lines)
        if self.notes:
            raise ToolError("\n".join(["The result would not be whole.", *self.notes[:20]]))
        if self.withheld:
            self.ctx.write(_WITHHELD.format(self.withheld))
        return text

    def _is_wanted(self, name: str, whole: str) -> bool:
        if not self._glob:
            return True
        paths = [whole.removeprefix(start) for start in self._starts]
        return self._glob.fits(name, paths + ([whole, f"/{paths[0]}"] if self._is_absolute else []))

    def _entries(self, folder: Path) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(folder) as entries:
                return sorted(entries, key=lambda entry: entry.name)
        except OSError as error:
            self.notes.append(f"Cannot open {self.name(folder)}: {error.strerror}.")
            return []

    def _inherited(self) -> Ignores:
        """The rules of the folders above, unless they ignore the very folder that was asked for."""
        above = list(self.root.parents)
        top = next((folder for folder in (self.root, *above) if os.path.lexists(folder / ".git")), self.ctx.folder)
        ignores = [
            each for folder in reversed(above) if folder.is_relative_to(top) for each in self._ignores_of(folder)
        ]
        return [] if _is_ignored(_start_of(self.root), ignores) else ignores

    def _ignores_of(self, folder: Path) -> Ignores:
        from pathspec import GitIgnoreSpec

        lines = []
        for file in (folder / ".git" / "info" / "exclude", folder / ".gitignore"):
            try:
                lines += text_of(file, load(file, self.ctx)).splitlines()
            except ToolError:
                continue
        lines = [line for line in lines if _is_usable(line)]
        return [(len(_start_of(folder)), GitIgnoreSpec.from_lines(lines))] if lines else []


def _is_usable(line: str) -> bool:
    from pathspec import GitIgnoreSpec

    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):  # git skips a bad pattern too
        return False
    return len(re.findall(r"\*+", line)) <= _MOST_WILDCARDS


def _start_of(folder: Path) -> str:
    return folder.as_posix().rstrip("/") + "/"


def _is_ignored(path: str, ignores: Ignores) -> bool:
    """A folder's path ends in a slash."""
    for length, spec in reversed(ignores):
        verdict = spec.check_file(path[length:]).include
        if verdict is not None:
            return verdict
    return False
