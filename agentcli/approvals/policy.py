"""Judges one call: it runs, is asked about, or is denied. Deny beats ask, and ask beats allow."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agentcli.approvals import saved
from agentcli.approvals.places import Place, Places
from agentcli.approvals.prefixes import prefix_of
from agentcli.approvals.rules import Rule, literally, matches, read_rules
from agentcli.config.settings import Settings
from agentcli.events import Json
from agentcli.plugin import Refused, ToolError, Traits

if TYPE_CHECKING:
    from agentcli.approvals.reach import Reach

_ON_WINDOWS = os.name == "nt"
_EDITORS = ("edit_file", "write_file")  # whose rules speak of changes to a file, by whichever of the two


@dataclass(frozen=True)
class PolicyDecision:
    reason: str = ""  # why it must be asked about; "" lets it run
    always: tuple[Rule, ...] = ()  # the rules that "always" adds, which allow this call; none if no rule can
    scope: str = ""  # those rules in words, where they would be hard to read


@dataclass
class ParsedCall:
    """A call's arguments, as rules see them."""

    name: str
    traits: Traits
    args: Json
    paths: dict[str, list[Place]] = field(default_factory=dict)  # by parameter
    reach: Reach | None = None
    risk: str = ""  # why its command is not known to only read

    def places(self, parameters: Sequence[str]) -> list[Place]:
        return [place for parameter in parameters for place in self.paths[parameter]]


class Policy:
    def __init__(self, settings: Settings, plugin_folders: Sequence[Path]) -> None:
        self.places = Places(settings, plugin_folders)
        self.allow, self.ask, self.deny = (read_rules(settings, kind) for kind in ("allow", "ask", "deny"))
        self.allow += saved.read(settings.root)
        self._trusted = settings.trusted

    def call(self, name: str, traits: Traits, args: Json) -> ParsedCall:
        call = ParsedCall(name, traits, args)
        for parameter in (*traits.reads, *traits.writes):
            names = _names_in(args.get(parameter) or ".")
            call.paths[parameter] = [Place.of(self.places.folder, _text(parameter, each)) for each in names]
        if traits.command:
            from agentcli.approvals.reach import Reach
            from agentcli.approvals.script import parse
            from agentcli.approvals.windows import WindowsReach

            text = _text(traits.command, args.get(traits.command))
            call.reach = WindowsReach.read(text) if _ON_WINDOWS else Reach.of(text, parse(text))
            call.risk = self._check_command(text, ())
        return call

    def judge(self, call: ParsedCall) -> PolicyDecision:
        """Raises `Refused` for a call that a rule denies."""
        named = call.reach.places(self.places.folder) if call.reach else []
        read = call.places(call.traits.reads) + named
        written = call.places(call.traits.writes) + (named if call.risk else [])
        for rule in self.deny:
            if _restricts(rule, call, read, written):
                unclear = call.reach and not all(word.literal for words in call.reach.commands for word in words)
                remedy = " It also denies a command that might match once expanded." if unclear else ""
                raise Refused(f"The user's rule denies this call: {rule}.{remedy} Do not look for a way around it.")
        if call.reach and call.risk and self.deny and (closed := self._first_read(call.reach.text, self._denied)):
            raise Refused(f"The user's rule denies this call: {closed}. Search a narrower folder, or use search_files.")
        if place := self.places.first_protected(written):
            return PolicyDecision(f"it may change {self.places.shown(place)}, which agentcli or git will run or obey")
        if asking := next((rule for rule in self.ask if _restricts(rule, call, read, written)), None):
            return PolicyDecision(f"it falls under the rule {asking}")
        allow = [rule for rule in self.allow if matches(rule.tool, call.name)]
        return self._judge_command(call, allow, named) if call.reach else self._judge_paths(call, allow)

    def unreadable(self, place: Place, outside_too: bool = False) -> str:
        """Why a path may not be read unasked, or ""."""
        if self.places.is_secret(place):
            return f"{self.places.shown(place)} may hold secrets"
        if not (outside_too or self.places.is_inside(place)):
            return f"{self.places.shown(place)} is outside the working folder"
        return self._closed(place, (*self.deny, *self.ask))

    def _closed(self, place: Place, rules: Sequence[Rule]) -> str:
        rule = next((r for r in rules if _is_path_rule(r, "read_file") and r.restricts_path(place)), None)
        return f"{self.places.shown(place)} falls under the rule {rule}" if rule else ""

    def _denied(self, place: Place) -> str:
        return self._closed(place, self.deny)

    def _guarded(self, place: Place) -> str:
        """What no wildcard in an allow rule opens."""
        return self.unreadable(place, outside_too=True)

    def _first_read(self, text: str, objection: Callable[[Place], str]) -> str:
        """The first objection to a file that the line reads without naming it, as `grep -r` does."""
        from agentcli.approvals.script import parse
        from agentcli.approvals.shell import searched

        return next(filter(None, map(objection, searched(parse(text), self.places.folder))), "")

    def _check_command(self, text: str, allow: Sequence[Rule]) -> str:
        from agentcli.approvals import windows
        from agentcli.approvals.script import parse
        from agentcli.approvals.shell import ShellJudge

        if _ON_WINDOWS:
            return windows.reason_to_ask(text, allow, self.places.folder, self.unreadable)
        return ShellJudge(self.places, self._trusted, self.unreadable).reason_to_ask(parse(text), allow)

    def _judge_command(self, call: ParsedCall, allow: list[Rule], named: list[Place]) -> PolicyDecision:
        text = call.args[call.traits.command].strip(" \t\n")
        patterns = [rule for rule in allow if rule.pattern and rule.parameter in ("", call.traits.command)]
        reason, any_line = call.risk, ("",) if _ON_WINDOWS else ("", "*")
        if any(rule.is_exact and matches(rule.pattern, text) for rule in patterns):
            reason = ""
        elif reason and any(rule.pattern in any_line and not rule.parameter for rule in allow):
            reason = next(filter(None, map(self._guarded, named)), "") or self._first_read(text, self._guarded)
        elif reason and patterns:
            reason = self._check_command(text, patterns) or self._first_read(text, self._guarded)
        if reason:
            exact = Rule(self.places.root, literally(call.name), pattern=literally(text))
            return PolicyDecision(reason, self._by_prefix(call.name, text, patterns) or (exact,))
        return (
            self._judge_paths(call, allow)
            if call.paths or (call.traits.approval and not call.risk)
            else PolicyDecision()
        )

    def _by_prefix(self, name: str, text: str, allowed: list[Rule]) -> tuple[Rule, ...]:
        """Rules like `pytest *`, if they would let this very line run."""
        from agentcli.approvals.script import parse

        prefixes = filter(None, (prefix_of([word.text for word in words]) for words in parse(text).commands))
        patterns = dict.fromkeys(f"{' '.join(words)} *" for words in prefixes)
        rules = tuple(Rule(self.places.root, literally(name), pattern=pattern) for pattern in patterns)
        is_enough = rules and not (
            self._check_command(text, [*allowed, *rules]) or self._first_read(text, self._guarded)
        )
        return rules if is_enough else ()

    def _judge_paths(self, call: ParsedCall, allow: list[Rule]) -> PolicyDecision:
        by_value = any(_permits_values(rule, call) for rule in allow)
        reasons, always = [], []
        for parameter, places in call.paths.items():
            for place in places:
                rules = [r for r in allow if r.pattern and r.parameter in ("", parameter) and r.permits_path(place)]
                reason = self.unreadable(place)
                if self.places.is_secret(place):
                    allowed = any(rule.is_exact for rule in rules)
                elif self.places.is_home_setting(place):
                    allowed = by_value or any(rule.pattern != self._whole_folder for rule in rules)
                else:
                    allowed = by_value or bool(rules)
                if not reason and (parameter in call.traits.writes or call.traits.approval):
                    reason = f"it {'writes' if parameter in call.traits.writes else 'uses'} {self.places.shown(place)}"
                if reason and not allowed:
                    reasons.append(reason)
                    always.append(Rule(self.places.root, literally(call.name), pattern=self._pattern_for(place.real)))
        if call.traits.approval and not call.paths and not by_value:
            return PolicyDecision("this tool asks before it runs", (Rule(self.places.root, literally(call.name)),))
        places = call.places(list(call.paths))
        is_edit = reasons and call.name in _EDITORS and call.traits.writes
        if is_edit and not any(self.unreadable(place) or self.places.is_home_setting(place) for place in places):
            edits = tuple(Rule(self.places.root, name, pattern=self._whole_folder) for name in _EDITORS)
            return PolicyDecision(", and ".join(reasons), edits, "edits in this folder")
        return PolicyDecision(", and ".join(reasons), tuple(always))

    @property
    def _whole_folder(self) -> str:
        return "**" if self.places.folder == self.places.root else f"{self._pattern_for(self.places.folder)}/**"

    def _pattern_for(self, path: Path) -> str:
        """From the project's root, so that a saved rule means the same in each of its folders."""
        root = self.places.root
        text = literally((path.relative_to(root) if path.is_relative_to(root) else path).as_posix())
        return f"./{text}" if text.startswith("~") else text


def _names_in(value: Any) -> list[Any]:
    """A list that the model sent as JSON text reaches the tool as a list, so it is judged both ways."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            return [value, *texts_in(json.loads(value.strip()))]
    return value if isinstance(value, list) else [value]


def _text(parameter: str, value: Any) -> str:
    try:
        if isinstance(value, str) and b"\0" not in os.fsencode(value):
            return value
    except UnicodeError:
        pass
    raise ToolError(f"'{parameter}' must be given, as text with no null character.")


def texts_in(value: Any) -> Iterator[str]:
    """Each single value in some JSON, as text."""
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from texts_in(inner)
    else:
        yield value if isinstance(value, str) else json.dumps(value)


def _values(rule: Rule, call: ParsedCall) -> list[str]:
    """The arguments that a rule speaks of, other than paths and commands."""
    if rule.parameter in call.paths or (rule.parameter and rule.parameter == call.traits.command):
        return []
    if rule.parameter:
        return list(texts_in(call.args.get(rule.parameter, [])))
    return [] if call.paths or call.reach else list(texts_in(call.args))


def _permits_values(rule: Rule, call: ParsedCall) -> bool:
    values = _values(rule, call)
    return not rule.pattern or (bool(values) and all(matches(rule.pattern, value) for value in values))


def _is_path_rule(rule: Rule, tool: str) -> bool:
    return bool(rule.pattern) and rule.parameter in ("", "path") and matches(rule.tool, tool)


def _restricts(rule: Rule, call: ParsedCall, read: list[Place], written: list[Place]) -> bool:
    # A path that is closed to one file tool is closed to every tool.
    places = read + written if _is_path_rule(rule, "read_file") else []
    if _is_path_rule(rule, "write_file") or _is_path_rule(rule, "edit_file"):
        places = places + written
    if rule.restricts_tool(call.name):
        if not rule.pattern or any(matches(rule.pattern.casefold(), v.strip().casefold()) for v in _values(rule, call)):
            return True
        if call.reach and rule.parameter in ("", call.traits.command) and call.reach.may_run(rule.pattern):
            return True
        places = places + call.places([name for name in call.paths if rule.parameter in ("", name)])
    return any(rule.restricts_path(place) for place in places)
