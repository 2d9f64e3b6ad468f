"""Decides whether a command line may run unasked. What is not certain is asked about."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from agentcli.approvals.places import Place, Places
from agentcli.approvals.prefixes import risky_options
from agentcli.approvals.programs import reading_of
from agentcli.approvals.reach import Reach, expand
from agentcli.approvals.rules import Rule, matches
from agentcli.approvals.script import Script, Word

_MOST_FILES = 5000  # looked at to clear a recursive search
_MOST_FOLDERS = 8
_UNKNOWN = "it runs a command that is not known to only read"


@dataclass(frozen=True)
class ShellJudge:
    places: Places
    trusted: bool
    unreadable: Callable[[Place], str]  # why reading a path must be asked about, or ""

    def reason_to_ask(self, script: Script, allow: Sequence[Rule] = ()) -> str:
        """Why the line must be asked about, or "" if each command in it only reads or is allowed by a rule."""
        if not script.plain:
            return "it runs a command with expansions, redirections or other syntax that may do anything"
        folders = [self.places.folder]
        for words in script.commands:
            # A cd may fail, or last only for its pipeline, so each later command is judged in both folders.
            for folder in list(folders):
                if (arguments := _expanded(words, folder)) is None:
                    return "it has a wildcard whose matches are not certain"
                if arguments[0] == "cd" and (target := self._cd_target(arguments, folder)):
                    folders += [target] * (target not in folders)
                elif (reason := self._check_reading(words, arguments, folder)) and (
                    reason := self._check_rules(words, arguments, folder, allow, reason)
                ):
                    return reason
            if len(folders) > _MOST_FOLDERS:
                return "it changes folder too often to follow"
        return ""

    def _cd_target(self, arguments: list[str], folder: Path) -> Path | None:
        # After a link, `cd ..` goes somewhere other than the parent.
        if len(arguments) != 2 or arguments[1].startswith(("-", "~")) or ".." in arguments[1]:
            return None
        place = Place.of(folder, arguments[1])
        return None if self.unreadable(place) else place.real

    def _check_reading(self, words: list[Word], arguments: list[str], folder: Path) -> str:
        if (reading := reading_of(arguments)) is None or not self._is_system_program(arguments[0]):
            return _UNKNOWN
        if arguments[0] == "git":
            if not self.trusted:
                return "git's config can run programs, and this folder is not trusted"
            if folder != self.places.folder or not self.places.is_in_own_repository() or ":" in "".join(reading.paths):
                return "it runs git on what may not be this folder's own repository"
        # Bash may sort a wildcard's matches otherwise, so any of them may end up as a file to read.
        globbed = [name for word in words if not word.literal for name in expand(word, folder) or []]
        for name in dict.fromkeys(reading.paths + globbed):
            place = Place.of(folder, os.path.join(".", name))  # a quoted ~ is no home folder
            if reason := self.unreadable(place):
                return reason
            if reading.kind in ("files", "trees") and os.path.exists(place.real) and not os.path.isfile(place.real):
                if not os.path.isdir(place.real):
                    return f"{name} is no ordinary file"
                if reason := self._check_tree(place.real):
                    return reason
        return ""

    def _is_system_program(self, name: str) -> bool:
        """A program in the working folder, or one found through a relative PATH, may be anybody's."""
        if not all(map(os.path.isabs, os.get_exec_path())):
            return False
        found = shutil.which(name)
        return found is not None and not any(p.is_relative_to(self.places.folder) for p in Place.of(Path(), found))

    def _check_tree(self, root: Path) -> str:
        for count, place in enumerate(_tree(root)):
            if count == _MOST_FILES:
                return "it reads too many files to check for secrets"
            if reason := self.unreadable(place):
                return reason
        return ""

    def _check_rules(
        self, words: list[Word], arguments: list[str], folder: Path, allow: Sequence[Rule], otherwise: str
    ) -> str:
        """A rule's wildcard stands for arguments, but not for secrets or for paths outside the folder."""
        line = shlex.join(arguments)
        rules = [rule for rule in allow if matches(rule.pattern, line) or matches(rule.pattern, line + " ")]
        if not rules or arguments[0] in ("cd", "pushd"):
            return otherwise
        shown = {word for rule in rules for word in rule.pattern.split() if "*" not in word}
        if any(rule.is_exact for rule in rules):
            return ""
        if option := next((word for word in risky_options(arguments) if word not in shown), ""):
            return f"with {option}, it may do more than its rule is meant to allow"
        for place in Reach(line, words=[word for word in words[1:] if word.text not in shown]).places(folder):
            # Text such as /api/users looks like a path, but leads nowhere.
            if os.path.exists(Path(*place.real.parts[:2])) and (reason := self.unreadable(place)):
                return reason
        return ""


def searched(script: Script, folder: Path) -> Iterator[Place]:
    """The first files under each folder that a recursive grep, or rg, in the line is given."""
    for words in script.commands:
        options = [word.text for word in words[1:] if word.text.startswith("-")]
        operands = [word for word in words[1:] if not word.text.startswith("-")]
        recursive = any(re.fullmatch(r"-\w*[rR]\w*|--.*recursive", option) for option in options)
        if (program := os.path.basename(words[0].text)) == "rg" or (program.endswith("grep") and recursive):
            named = [Place.of(folder, name).real for word in operands[1:] for name in expand(word, folder) or []]
            for root in [path for path in named if os.path.exists(path)] or [folder]:
                yield from islice(_tree(root), _MOST_FILES)


def _tree(root: Path) -> Iterator[Place]:
    for parent, folders, files in os.walk(root):
        yield from (Place.of(Path(parent), os.path.join(".", name)) for name in folders + files)


def _expanded(words: list[Word], folder: Path) -> list[str] | None:
    arguments = []
    for word in words:
        names = expand(word, folder)
        if names is None:
            return None
        # `.*` can match `..`, and a match that starts with a dash is taken for an option.
        dotted = any(part.startswith(".") and "*" in part for part in word.text.split("/"))
        if not word.literal and (dotted or any(name[:1] in "-~" and name != word.text for name in names)):
            return None
        arguments += names
    return arguments
