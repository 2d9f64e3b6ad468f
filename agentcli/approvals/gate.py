"""The gate that every call passes, whatever the tool's source and whichever agent calls it."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from pathlib import Path

from agentcli.approvals import saved
from agentcli.approvals.places import Place
from agentcli.approvals.policy import ParsedCall, Policy, PolicyDecision, texts_in
from agentcli.approvals.rules import Rule, literally, matches
from agentcli.config.settings import Settings
from agentcli.events import Approval, Code, Decision, Diff, Display, Emit, Json, Notice
from agentcli.loops import Lock
from agentcli.plugin import Refused, ToolError, Traits
from agentcli.secrets import mask, mask_of

Preview = Callable[[Json], Awaitable[Display | None]]


class Gate:
    def __init__(self, settings: Settings, yes: bool, interactive: bool, plugin_folders: Sequence[Path] = ()) -> None:
        self._policy = Policy(settings, plugin_folders)
        self._folder, self._root, self._secrets = settings.folder, settings.root, settings.secrets
        self._yes, self._interactive = yes, interactive
        self._sandbox: bool = settings["agentcli.sandbox"]
        self._one_question = Lock()
        self._opened: frozenset[Path] = frozenset()  # folders outside the working one that a call was allowed to read
        self._granted: set[tuple[str, str]] = set()  # each tool and pattern that `approve` was told "always" for

    async def check(
        self,
        name: str,
        traits: Traits,
        args: Json,
        emit: Emit,
        preview: Preview | None = None,
        extra_reason: str = "",
        insist: bool = False,
    ) -> Json:
        """The arguments to run with, which the user may have edited. Raises `Refused`, or the preview's error.

        An `extra_reason` makes it ask, though the tool itself would not. With `insist`, --yes does not answer.
        """
        traits = replace(traits, approval=True) if extra_reason else traits
        call, decision = await self._judge(name, traits, args)
        if decision.reason and self._yes and self._sandbox:
            self._keep_inside(call.places(traits.writes))
        if decision.reason and (insist or not self._yes):
            self._need_terminal(name, extra_reason or decision.reason, emit)
            async with self._one_question.held():
                call = await self._settle(name, traits, args, emit, preview, extra_reason)
        self._opened |= {place.real for place in call.places(traits.reads) if not self._policy.places.is_inside(place)}
        return call.args

    async def approve(
        self, name: str, traits: Traits, args: Json, reason: str, preview: Display | None, pattern: str, emit: Emit
    ) -> None:
        """A question that a running tool raises itself."""
        rules = (self._policy.deny, self._policy.ask)
        denying, asking = ([r for r in kind if pattern and _names(r, name, pattern.casefold())] for kind in rules)
        if denying:
            raise Refused(f"The user's rule denies this call: {denying[0]}.")
        if self._yes or (not asking and self._is_granted(name, traits, pattern)):
            return
        self._need_terminal(name, reason, emit)
        async with self._one_question.held():
            if not asking and self._is_granted(name, traits, pattern):
                return
            always = (Rule(self._root, literally(name), pattern=literally(pattern)),) if pattern else ()
            decision = PolicyDecision(reason, () if asking else always)
            if (await self._ask(name, args, decision, preview, False, emit)).lasts and decision.always:
                self._granted.add((name, pattern))

    async def review(self, name: str, args: Json, reason: str, editable: bool, emit: Emit) -> Json:
        """A question from a user's middleware, which no rule answers. Gives the arguments, or raises `Refused`."""
        if self._yes:
            return args
        self._need_terminal(name, reason, emit)
        async with self._one_question.held():
            edited = (await self._ask(name, args, PolicyDecision(reason), None, editable, emit)).args
        return args if edited is None else edited

    async def check_attachment(self, name: str, emit: Emit) -> str | None:
        """The path to attach for an @path, or None. It is judged as `read_file` is, but may lie outside the folder."""
        place, call = Place.of(self._folder, name), ("read_file", Traits(reads=("path",)), {"path": name})
        reason = self._policy.unreadable(place, outside_too=not place.written.is_relative_to(self._folder))
        try:
            await self._judge(*call)
            name = (await self.check(*call, emit))["path"] if reason else name
        except Refused:
            emit(Notice(f"Not attached: {reason or f'a deny rule covers {name}'}.", warning=True))
            return None
        return name

    def may_read(self, path: Path, outside_too: bool = False) -> bool:
        """Whether a tool may read a file that it came upon, in the working folder or in one that was approved."""
        place = Place.of(self._folder, os.fspath(path))
        # A link in the working folder was never approved, even if the folder that it leads to once was.
        opened = any(all(each.is_relative_to(root) for each in place) for root in self._opened)
        opened = opened and not place.written.is_relative_to(self._folder)
        return not self._policy.unreadable(place, outside_too=outside_too or opened)

    def protected(self) -> list[Path]:
        """What agentcli or git will later run or obey, whether it exists yet or not."""
        return self._policy.places.protected()

    async def _judge(self, name: str, traits: Traits, args: Json) -> tuple[ParsedCall, PolicyDecision]:
        if traits.writes or traits.command or traits.changes or traits.approval:
            texts = list(texts_in(args))
            if found := next((m for m in map(mask_of, self._secrets) if any(m in text for text in texts)), ""):
                raise Refused(
                    f"{found} only stands for a key that is hidden from you, and writing it would lose the real "
                    "value. Leave that part as it is: edit the text around it."
                )

        def judge() -> tuple[ParsedCall, PolicyDecision]:
            call = self._policy.call(name, traits, args)
            return call, self._policy.judge(call)

        # Judging a command can mean looking through a tree of files.
        return await asyncio.to_thread(judge) if traits.command else judge()

    async def _settle(
        self, name: str, traits: Traits, args: Json, emit: Emit, preview: Preview | None, extra_reason: str
    ) -> ParsedCall:
        """Asks until there is a yes or a no. Edited arguments are judged, and shown, like any others."""
        while True:
            call, decision = await self._judge(name, traits, args)  # an "always" may have settled it meanwhile
            if not decision.reason:
                return call
            decision = replace(decision, reason=extra_reason or decision.reason)
            shown = await self._preview(call, preview) if preview else None
            if isinstance(shown, Code) and not all(rule.pattern for rule in decision.always):
                decision = PolicyDecision(decision.reason)  # "any code at all" is no narrow pattern
            if shown is None and traits.command:
                shown = Code(args[traits.command], "bash")
            answer = await self._ask(name, args, decision, shown, True, emit)
            if answer.choice == "edit":
                args = args if answer.args is None else answer.args
                continue
            if (await self._judge(name, traits, args))[0].paths != call.paths:
                raise Refused("The path led somewhere else by the time it was approved. Nothing was done.")
            if answer.lasts:
                self._policy.allow += decision.always
            return call

    async def _preview(self, call: ParsedCall, preview: Preview) -> Display | None:
        try:
            return await preview(call.args)
        except ToolError:
            # Whether an edit would fit tells the model what the file holds, so that waits for approval too.
            if any(map(self._policy.unreadable, call.places(list(call.paths)))):
                return None
            raise

    async def _ask(
        self, name: str, args: Json, decision: PolicyDecision, shown: Display | None, editable: bool, emit: Emit
    ) -> Decision:
        if isinstance(shown, Diff):
            # Only keys that come from the file are masked: nothing that the model wrote may be hidden from the user.
            written = "\n".join(texts_in(args))
            shown = Diff(mask(shown.text, {key: value for key, value in self._secrets.items() if value not in written}))
        future: asyncio.Future[Decision] = asyncio.get_running_loop().create_future()

        def respond(answer: Decision) -> None:
            future.get_loop().call_soon_threadsafe(lambda: None if future.done() else future.set_result(answer))

        scope = decision.scope or ", ".join(map(str, decision.always))
        emit(Approval(name, args, decision.reason, shown, scope, editable, respond))
        answer = await future
        if answer.choice == "no":
            raise Refused(f"The user refused this call{f': {answer.reason}' if answer.reason else '.'}")
        if answer.choice == "project" and decision.always:
            try:
                saved.add(self._root, decision.always)
                emit(Notice("Saved for this project. `agentcli config` shows what is allowed, and the file to edit."))
            except OSError as error:
                emit(Notice(f"Allowed until agentcli exits, but not saved: {error.strerror}.", warning=True))
        return answer

    def _keep_inside(self, written: list[Place]) -> None:
        """File tools run outside the sandbox, so with nobody asked, one new plugin would be a way out of it."""
        places = self._policy.places
        if place := places.first_protected(written) or next((p for p in written if not places.is_inside(p)), None):
            raise Refused(f"{places.shown(place)} is read-only under --sandbox --yes. Nothing was written.")

    def _is_granted(self, name: str, traits: Traits, pattern: str) -> bool:
        """If the tool also asks before it runs, a wide rule was written for that question, and not for this one."""
        rules = (rule for rule in self._policy.allow if rule.is_exact or not (traits.approval and pattern))
        allowed = any(matches(r.tool, name) and (not r.pattern or _permits(r, pattern)) for r in rules)
        return allowed or (name, pattern) in self._granted

    def _need_terminal(self, name: str, reason: str, emit: Emit) -> None:
        if not self._interactive:
            remedy = "" if self._yes else " Pass --yes to approve."
            emit(Notice(f"Refused {name}, with no terminal to ask on ({reason}).{remedy}", warning=True))
            raise Refused(f"Not run: this call needs the user's approval ({reason}), and they cannot be asked now.")


def _names(rule: Rule, name: str, pattern: str) -> bool:
    return rule.restricts_tool(name) and matches(rule.pattern.casefold(), pattern)


def _permits(rule: Rule, pattern: str) -> bool:
    return bool(pattern) and not rule.parameter and matches(rule.pattern, pattern)
