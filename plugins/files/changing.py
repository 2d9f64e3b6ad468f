"""Writes and edits files. A change is worked out afresh for the preview and for the write, by the same code."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from agentcli.plugin import Context, Diff, Result, ToolError, encode_like, tool

from .content import load, locked, note_seen, require_unchanged, text_of, with_plain_ends
from .diffs import diff
from .mismatch import nearest, several


class _Change(NamedTuple):
    file: Path
    data: bytes
    diff: Diff


def _planned(path: str, ctx: Context, rewrite: Callable[[str], str], creates: bool) -> _Change:
    file = ctx.path(path)
    name = (file.relative_to(ctx.folder) if file.is_relative_to(ctx.folder) else file).as_posix()
    if path.endswith(("/", os.sep)):
        raise ToolError(f"{path} names a folder. Give the path of a file.")
    if creates and not os.path.lexists(file):
        note_seen(file, b"", ctx)  # so that a file made while the user decides is not overwritten
        after = rewrite("")
        like = "\ufeff".encode() if after.startswith("\ufeff") else b""
        return _Change(file, encode_like(after, like), diff(name, None, after))
    original = load(file, ctx)
    require_unchanged(file, original, ctx)
    if not os.access(file, os.W_OK):
        raise ToolError(f"{file} is read-only.")
    before = text_of(file, original)
    if encode_like(before, original) != original:
        raise ToolError(f"{file} would not survive being saved in its encoding. Convert it to UTF-8 first.")
    after = rewrite(before)
    return _Change(file, encode_like(after, original), diff(name, before, after))


def _apply(change: _Change, ctx: Context, text: str) -> Result:
    if ctx.cancelled.is_set():
        raise ToolError("Cancelled before anything was written.")
    ctx.save(change.file, change.data)
    note_seen(change.file, change.data, ctx)
    return Result(text, Diff(ctx.mask(change.diff.text)), summary=text)


def _with_ends_of(before: str, text: str) -> str:
    """`text` with the line end that most lines of `before` have."""
    both = before.count("\r\n")
    counts = {"\n": before.count("\n") - both, "\r\n": both, "\r": 0 if "\n" in before else before.count("\r")}
    if not any(counts.values()):
        return text
    return text.replace("\r\n", "\n").replace("\n", max(counts, key=lambda end: counts[end]))


def _written(ctx: Context, path: str, content: str) -> _Change:
    return _planned(path, ctx, lambda before: _with_ends_of(before, content), creates=True)


def _edited(ctx: Context, path: str, old: str, new: str, every: bool) -> _Change:
    def rewrite(before: str) -> str:
        # Only the matched stretch is touched, so a file with mixed line ends keeps the others.
        line_end = r"(?:\r\n|(?<!\r)\n)" if "\n" in before else r"\r"
        pattern = line_end.join(map(re.escape, with_plain_ends(old).split("\n")))
        replacement = _with_ends_of(before, new)
        after, found = re.subn(pattern, lambda _: replacement, before)
        if not found:
            near = nearest(shown(before), shown(old)) or "Nothing in it is close. Read the file, and copy the text."
            raise ToolError(f"`old` is not in {path}. {near}")
        if not every and (found > 1 or len(re.findall(f"(?={pattern})", before)) > 1):
            remedy = "Include more of the text around it, or set `every`."
            raise ToolError(f"`old` is in {path} more than once. {remedy}\n{several(shown(before), shown(old))}")
        return after

    def shown(text: str) -> str:
        return ctx.mask(with_plain_ends(text))

    if not old or old == new:
        raise ToolError("`old` must hold some text, and differ from `new`.")
    return _planned(path, ctx, rewrite, creates=False)


def _preview_write(ctx: Context, path: str, content: str) -> Diff:
    return _written(ctx, path, content).diff


def _preview_edit(ctx: Context, path: str, old: str, new: str, every: bool = False) -> Diff:
    return _edited(ctx, path, old, new, every).diff


@tool(changes=True, writes=("path",), preview=_preview_write)
def write_file(ctx: Context, path: str, content: str) -> Result:
    """Create a text file, or replace all of its content."""
    with locked(ctx.path(path), ctx):
        change = _written(ctx, path, content)
        return _apply(change, ctx, f"Wrote {path} ({len(change.data):,} B).")


@tool(changes=True, writes=("path",), preview=_preview_edit)
def edit_file(ctx: Context, path: str, old: str, new: str, every: bool = False) -> Result:
    """Replace the exact text `old` with `new` in a file. `old` must occur once, unless `every` is set."""
    with locked(ctx.path(path), ctx):
        return _apply(_edited(ctx, path, old, new, every), ctx, f"Edited {path}.")
