"""The rules of [approvals]: `tool`, `tool(pattern)` or `tool(parameter: pattern)`.

A permission is read narrowly and a restriction widely, so that an uncertain match never lets a call through.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from agentcli.approvals.places import Parts, Place, folded
from agentcli.config.settings import Layer, Settings
from agentcli.errors import UsageError, suggestion

_RULE = re.compile(r"(?P<tool>[^\s()]+)(?:\((?:(?P<parameter>\w+): +)?(?P<pattern>.*\S.*)\))?", re.DOTALL)
_STAR = "[*]"  # a star that is no wildcard


def matches(pattern: str, text: str) -> bool:
    """`*` is the only wildcard, since brackets and question marks are common in paths and addresses."""
    pieces = [re.sub(r"[\[?]", r"[\g<0>]", piece) for piece in pattern.split(_STAR)]
    return fnmatchcase(text, _STAR.join(pieces))


def literally(text: str) -> str:
    return text.replace("*", _STAR)


@dataclass(frozen=True)
class Rule:
    folder: Path  # what relative paths start from
    tool: str
    parameter: str = ""
    pattern: str = ""

    def __str__(self) -> str:
        parameter = f"{self.parameter}: " if self.parameter else ""
        return f"{self.tool}({parameter}{self.pattern})" if self.pattern else self.tool

    @property
    def is_exact(self) -> bool:
        return bool(self.pattern) and "*" not in self.pattern.replace(_STAR, "")

    def restricts_tool(self, name: str) -> bool:
        """An MCP tool whose name is taken becomes SERVER__NAME, which must not lift a restriction."""
        return any(matches(self.tool.casefold(), each.casefold()) for each in (name, name.partition("__")[2] or name))

    def permits_path(self, place: Place) -> bool:
        return _parts_match(self._permitted, place.real.parts)

    def restricts_path(self, place: Place) -> bool:
        spellings = {folded(path) for path in place}
        return any(_parts_match(pattern, parts) for pattern in self._restricted for parts in spellings)

    @cached_property
    def _permitted(self) -> Parts:
        # A link in the working folder may be a stranger's, so only an absolute pattern has its links followed.
        return self._absolute(follow=os.path.isabs(os.path.expanduser(self.pattern))).parts

    @cached_property
    def _restricted(self) -> set[Parts]:
        """A folder stands for all that is in it, and a bare name for that name at any depth."""
        patterns = {folded(self._absolute(follow)) for follow in (False, True)}
        if "/" not in self.pattern.rstrip("/") and self.pattern.rstrip("/") not in (".", "..", "~"):
            patterns.add(("**", *folded(self.pattern)))
        return {(*pattern, "**") for pattern in patterns}

    def _absolute(self, follow: bool) -> Path:
        parts = Path(os.path.expanduser(self.pattern)).parts
        fixed = next((index for index, part in enumerate(parts) if "*" in part), len(parts))
        start = Place.of(self.folder, os.path.join(".", *parts[:fixed]))
        return Path(literally(str(start.real if follow else start.written)), *parts[fixed:])


def _parts_match(pattern: Parts, parts: Parts) -> bool:
    reached = {0}  # how many of the path's parts the pattern so far can account for
    for piece in pattern:
        if piece == "**":
            reached = set(range(min(reached), len(parts) + 1))
        elif not (reached := {at + 1 for at in reached if at < len(parts) and matches(piece, parts[at])}):
            return False
    return len(parts) in reached


def read_rules(settings: Settings, kind: str) -> list[Rule]:
    """A project's paths start from its root. A restriction's start from the working folder too, whoever wrote it."""
    rules = []
    is_project = settings.values["approvals", kind].layer == Layer.PROJECT
    folders = (
        {settings.root if is_project else settings.folder} if kind == "allow" else {settings.root, settings.folder}
    )
    for text in settings[f"approvals.{kind}"]:
        found = _RULE.fullmatch(text.strip()) if isinstance(text, str) and "\0" not in text else None
        if not found or re.search(r"[,:=\"'（），]", found["tool"]):
            raise UsageError(
                f"approvals.{kind} has a bad rule, {text!r}. Write each as TOOL, TOOL(PATTERN) or "
                'TOOL(PARAMETER: PATTERN), like "shell(git push *)".'
            )
        rule = Rule(settings.folder, found["tool"], found["parameter"] or "", (found["pattern"] or "").strip())
        if kind == "allow" and rule.tool == "shell" and not rule.is_exact and re.search("[;&|]", rule.pattern):
            raise UsageError(f"approvals.allow has a bad rule, {text!r}. Give each command a rule of its own.")
        if rule.tool == "shell" and re.fullmatch(r"[\w -]+:\*", rule.pattern) and kind != "allow":
            raise UsageError(f"approvals.{kind} has a bad rule, {text!r}. Put a space before the *, not a colon.")
        rules += [replace(rule, folder=folder) for folder in folders]
    return rules


def typos(settings: Settings, parameters: Mapping[str, Collection[str]]) -> Iterator[str]:
    """Warns of ask and deny rules whose tool is unknown, as it may be another project's. A wrong parameter raises."""
    for kind in ("ask", "deny"):
        for rule in {str(rule): rule for rule in read_rules(settings, kind)}.values():
            where = f"approvals.{kind} has the rule {rule}, but"
            if not (tools := [name for name in parameters if rule.restricts_tool(name)]):
                from difflib import get_close_matches

                for near in get_close_matches(rule.tool, parameters, n=1, cutoff=0.8):
                    yield f"{where} there is no tool '{rule.tool}'. Did you mean '{near}'?"
            elif rule.parameter and "*" not in rule.tool:
                known = {parameter for name in tools for parameter in parameters[name]}
                if known and rule.parameter not in known:
                    hint = suggestion(rule.parameter, known)
                    raise UsageError(f"{where} {rule.tool} has no parameter '{rule.parameter}'.{hint}")
