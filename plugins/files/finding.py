"""Lists files, and searches their text."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from agentcli.plugin import Context, Result, ToolError, tool

from .content import load, may_be_text, text_to_show, with_plain_ends
from .walking import Walk

if TYPE_CHECKING:
    import regex

_LINE_CHARACTERS = 300
_MOST_REPEATS = 200_000  # counted repeats are unrolled in memory, and nested ones multiply
_SECONDS_A_FILE = 3.0


@tool(changes=False, reads=("path",))
def list_files(ctx: Context, path: str = ".", glob: str = "") -> Result:
    """List the files under a folder, without those that git ignores. `glob` is like *.py."""
    walk = Walk(path, glob, ctx)
    return walk.report((walk.name(each) + "/" * os.path.isdir(each) for each in walk.paths()), "No files.")


@tool(changes=False, reads=("path",))
def search_files(ctx: Context, pattern: str, path: str = ".", glob: str = "") -> Result:
    """Find the lines that match a regular expression, in the files under a folder. (?i) ignores case."""
    import regex  # unlike re, it can be given a time limit

    counts = re.findall(r"\{\s*(\d{1,9})", pattern)
    if len(pattern) > 2000 or math.prod(max(int(count), 1) for count in counts) > _MOST_REPEATS:
        raise ToolError("The pattern is too large. Use + or * in place of large counts.")
    try:
        compiled = regex.compile(pattern, regex.MULTILINE)
    except (regex.error, RecursionError) as error:
        raise ToolError(f"The pattern is no regular expression: {error}. Put \\ before a literal ( [ or *.") from None
    walk = Walk(path, glob, ctx)
    return walk.report(_search(compiled, walk), "No matches.")


def _search(pattern: regex.Pattern[str], walk: Walk) -> Iterator[str]:
    for file in filter(may_be_text, walk.paths()):
        try:
            data = load(file, walk.ctx)
        except ToolError as error:
            walk.notes.append(str(error))
            continue
        try:
            text = text_to_show(file, data)
        except ToolError:
            continue
        try:
            # Masked first, or matching would give a key away a letter at a time.
            for number, line in _matching_lines(pattern, walk.ctx.mask(with_plain_ends(text)), walk):
                yield f"{walk.name(file)}:{number}: {line}"
        except (TimeoutError, MemoryError):
            walk.notes.append(f"Stopped in {walk.name(file)}: the search took too long. Simplify the pattern.")
            return


def _matching_lines(pattern: regex.Pattern[str], text: str, walk: Walk) -> Iterator[tuple[int, str]]:
    at, number = 0, 1
    while at < len(text):
        found = pattern.search(text, at, timeout=min(walk.seconds_left, _SECONDS_A_FILE), concurrent=True)
        if not found or (start := text.rfind("\n", 0, found.start()) + 1) == len(text):
            return
        number += text.count("\n", at, start)
        end = len(text) if (newline := text.find("\n", found.start())) < 0 else newline
        width = _LINE_CHARACTERS if walk.ctx.for_model else end - start
        left = max(start, min(found.start() - width // 3, end - width))
        right = min(end, left + width)
        yield number, "…" * (left > start) + text[left:right] + "…" * (right < end)
        at, number = end + 1, number + 1
