"""Reads a glob in the spellings of shells, ripgrep, git and editors. In doubt, it takes a file rather than miss one."""

import fnmatch
import re
from collections.abc import Iterator
from glob import escape

from agentcli.plugin import ToolError

_CHOICE = re.compile(r"\{([^{}]*)\}|@?\(([^()]*\|[^()]*)\)")  # an innermost {a,b}, (a|b) or @(a|b)
_BETWEEN = re.compile(r"[,;|]|\s+(?=!|\S*\*)")  # what parts a list of globs
_MOST_SPELLINGS = 1000


class Glob:
    """One glob or a list of them, where a leading ! leaves files out."""

    def __init__(self, text: str) -> None:
        text = text.strip()
        listed = text[1:-1] if re.fullmatch(r"""\[\s*["'].*["']\s*\]""", text) else text
        parts = [part.strip(" \"'") for part in _parts(listed)]
        wanted = [each for part in parts if part and part[0] != "!" for each in _spellings(part)]
        unwanted = [each for part in parts if part[:1] == "!" for each in _spellings(part[1:])]
        # A file's own name may hold any of the signs that were just read as syntax.
        self._wanted = _compiled([*wanted, escape(text)] if wanted else ["*"])
        self._unwanted = _compiled(unwanted)

    def fits(self, name: str, paths: list[str]) -> bool:
        """`paths` lead to the file from each folder that the glob may start at."""
        is_wanted, is_unwanted = (
            bool(by_name.match(name)) or any(map(by_path.match, paths))
            for by_name, by_path in (self._wanted, self._unwanted)
        )
        return is_wanted and not is_unwanted


def _parts(text: str) -> Iterator[str]:
    start = 0
    for found in _BETWEEN.finditer(text):
        before = text[: found.start()]
        if sum(map(before.count, "{([")) <= sum(map(before.count, "})]")):
            yield text[start : found.start()]
            start = found.end()
    yield text[start:]


def _spellings(glob: str) -> Iterator[str]:
    """As patterns of fnmatch, whose * also crosses folders."""
    glob = re.sub(r"\\([\[\]])", r"\1", glob).replace("\\", "/").replace("[^", "[!")
    for each in _expanded(re.sub(r"\*\*+/", "{,*/}", glob.removeprefix("./"))):
        for pattern in {each, each.replace("[", "[[]")}:  # as in app/[id]/page.tsx
            yield pattern.rstrip("/") or "*"
            if re.fullmatch(r"\.?\w+", pattern):  # a bare ending, such as .py
                yield f"*.{pattern.lstrip('.')}"
            if pattern.endswith("/") or "*" not in pattern.rpartition("/")[2]:  # a folder stands for all in it
                yield from (f"{start}{pattern.rstrip('/')}/*" for start in ("", "*/"))


def _expanded(glob: str) -> list[str]:
    done, waiting = [], [glob]
    while waiting:
        if found := _CHOICE.search(text := waiting.pop()):
            choices = re.split("[,|]", found[1] or found[2] or "")
            if ends := re.fullmatch(r"(\d{1,4})\.\.(\d{1,4})", choices[0]):
                choices = [str(number).zfill(len(ends[1])) for number in range(int(ends[1]), int(ends[2]) + 1)]
            waiting += [text[: found.start()] + choice.strip() + text[found.end() :] for choice in choices]
        else:
            done.append(text)
        if len(done) + len(waiting) > _MOST_SPELLINGS:
            raise ToolError("The glob has too many alternatives. Use * in place of some.")
    return done


def _compiled(patterns: list[str]) -> list[re.Pattern[str]]:
    """One expression for those that speak of a name, and one for those that speak of a path."""
    kinds = ([fnmatch.translate(each) for each in set(patterns) if ("/" in each) == is_path] for is_path in (0, 1))
    return [re.compile("|".join(kind) or "(?!)", re.IGNORECASE) for kind in kinds]
