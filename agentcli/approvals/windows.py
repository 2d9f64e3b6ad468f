"""Judges a command line on Windows, where it may be for PowerShell, cmd or bash. None of them is parsed.

So no line is known to only read, a wildcard allows only one simple command, and a restriction looks at every word.
"""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from agentcli.approvals.places import Place
from agentcli.approvals.prefixes import risky_options
from agentcli.approvals.reach import Reach, expand
from agentcli.approvals.rules import Rule, matches
from agentcli.approvals.script import UNKNOWN, Word

_SIMPLE_WORD = r'(?:[\w./\\:=+-]+|"[\w./\\:=+ -]*[\w./:=+-]")'
_SIMPLE = re.compile(rf"\w[\w./\\-]*(?: +{_SIMPLE_WORD})*|\.[\w./\\-]+(?: +{_SIMPLE_WORD})*")
_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
_EXPANDS = re.compile("[$%`^\u2018-\u201e]")  # the last are quotes to PowerShell
_EXPANDS_UNQUOTED = re.compile(r"[(\[{@#]")
_RUNNERS = "cmd|powershell|pwsh|wsl|bash|sh|iex|invoke-expression|eval|xargs"
_RUNS_TEXT = re.compile(rf"(?:^|[\s;&|])(?:{_RUNNERS})(?![\w.\\-])|\b(?:{_RUNNERS})\.exe", re.I)
_MOST_WORDS = 1000
_MOST_FOLDERS = 16
# The built-in names of the commands that read or change files, start or end programs, or use the network.
_ALIASES = [
    set(names.split())
    for names in (
        "remove-item ri rm rmdir rd del erase",
        "move-item mi mv move",
        "copy-item cpi cp copy",
        "rename-item rni ren rename",
        "new-item ni",
        "mkdir md",
        "set-item si",
        "clear-item cli",
        "invoke-item ii",
        "get-childitem gci ls dir",
        "get-content gc cat type",
        "set-content sc",
        "add-content ac",
        "clear-content clc",
        "tee-object tee",
        "select-string sls",
        "set-itemproperty sp",
        "remove-itemproperty rp",
        "start-process saps start",
        "stop-process spps kill",
        "start-service sasv",
        "stop-service spsv",
        "invoke-command icm",
        "invoke-webrequest iwr curl wget",
        "invoke-restmethod irm",
    )
]


class WindowsReach(Reach):
    @classmethod
    def read(cls, text: str) -> WindowsReach:
        # Each shell splits, quotes and escapes in its own way, so the words of every such reading count.
        bare = re.sub("[\"'`^]", "", text)
        names = [quoted[1:-1] for quoted in _QUOTED.findall(text)]
        for reading in (bare, bare.replace("\\", "")):
            names += re.split(r"[\s;&|<>(){}]+", reading) + re.split(r"[\s;&|<>(){},=]+", reading)
        names += [name.partition(":")[2] for name in names if name.startswith(("-", "/"))]  # as in -Path:C:\notes
        names += [re.sub(r"^/(\w)/", r"\1:/", name) for name in names]  # a drive, to Git's bash
        names = list(dict.fromkeys(name.replace("\\", "/") for name in names if name))
        is_unclear = _EXPANDS.search(text) or _EXPANDS_UNQUOTED.search(_QUOTED.sub("", text)) or _RUNS_TEXT.search(bare)
        words = [Word(name, not re.search("[*?]", name)) for name in names[:_MOST_WORDS]]
        return cls(text, [[UNKNOWN]] if is_unclear or names[_MOST_WORDS:] else [], words)

    def may_run(self, pattern: str) -> bool:
        """Whether the line has all the pattern's words, in any place and any case, or may have them once expanded."""
        if self.commands or matches(pattern.casefold(), self.text.strip().casefold()):
            return True
        wanted = [word.strip("'\"").replace("\\", "/").casefold() for word in pattern.split() if word != "*"]
        found = {word.text.casefold() for word in self.words}
        found |= {piece for word in found for piece in re.split("(?=/)", word)}  # to cmd, del/s is two words
        programs = _with_aliases(set(map(_program, found)))
        has_program = all(any(matches(_program(each), name) for name in programs) for each in wanted[:1])
        return has_program and all(any(matches(each, word) for word in found) for each in wanted[1:])

    def places(self, folder: Path) -> list[Place]:
        """Each word taken as a path, also from each folder that is named, since the line may change to it."""
        # A look at another machine's files would send it the user's sign-in, before anyone was asked.
        words = [Word(word.text) if word.text.startswith("//") else word for word in self.words]
        words = [word for word in words if not re.match("https?://", word.text)]
        local = [word for word in words if not word.text.startswith("//")]
        folders = [folder]
        for name in (name for word in local for name in expand(word, folder) or []):
            if len(folders) < _MOST_FOLDERS:
                inner = (Place.of(start, name).real for start in folders)
                folders += [path for path in inner if path not in folders and os.path.isdir(path)]
        named = Reach(self.text, words=words)
        return [place for start in folders for place in named.places(start)]


def reason_to_ask(text: str, allow: Sequence[Rule], folder: Path, unreadable: Callable[[Place], str]) -> str:
    """Why the line must be asked about, or "" if it is one simple command that a rule allows."""
    rules = [rule for rule in allow if matches(rule.pattern, text) or matches(rule.pattern, text + " ")]
    if not rules:
        return "on Windows, no command is known to only read"
    if not _SIMPLE.fullmatch(text):
        return "on Windows, a rule with * allows only one command, made of plain words"
    words = [word.strip('"') for word in re.findall(_SIMPLE_WORD, text)]
    # cmd looks for a program in the working folder first.
    endings = os.environ.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").upper().split(";")
    own = [name for name in glob.glob(f"{words[0]}*", root_dir=folder) if not os.path.dirname(name)]
    if any(name.upper() in (words[0].upper() + ending for ending in ("", *endings)) for name in own if "." in name):
        return f"{words[0]} may be a program in the working folder"
    shown = {word for rule in rules for word in rule.pattern.split() if "*" not in word}
    for reading in ([word.replace("\\", "/") for word in words], [word.replace("\\", "") for word in words]):
        if option := next((word for word in risky_options(reading) if word not in shown), ""):
            return f"with {option}, it may do more than its rule is meant to allow"
    rest = WindowsReach.read(" ".join(f'"{word}"' for word in words[1:] if word not in shown))
    # Text such as /api/users, or the option /q, looks like a path but leads nowhere.
    places = (p for p in rest.places(folder) if p.real.drive[1:] != ":" or os.path.exists(Path(*p.real.parts[:2])))
    return next(filter(None, map(unreadable, places)), "")


def _program(word: str) -> str:
    return re.sub(r"\.(?:exe|com|bat|cmd|ps1)\.*$", "", word.rpartition("/")[2])


def _with_aliases(names: set[str]) -> set[str]:
    """These names, and all others that PowerShell and cmd have for the same commands."""
    return names.union(*(aliases for aliases in _ALIASES if aliases & names))
