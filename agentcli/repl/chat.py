"""A conversation: takes each message or slash command, and survives whatever goes wrong in one."""

from __future__ import annotations

import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any

from agentcli.agent.roster import DEFAULT
from agentcli.errors import AgentError, suggestion
from agentcli.events import Event, Failure
from agentcli.render import wording
from agentcli.render.text import printable
from agentcli.render.views import View, draw, remarks
from agentcli.repl import commands
from agentcli.repl.driver import drive, view_for
from agentcli.repl.preload import Preload
from agentcli.secrets import mask

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

    from agentcli.agent.agent import Agent
    from agentcli.middleware.turn import Tally

Command = Callable[["Chat", str], Awaitable[None]]

_COMMAND = re.compile(r"[/／]([\w:-]*)(?:\s+(.*))?", re.S)
_SHELL = re.compile(r"[!！](?!\[) *(\S.*)")  # one line, and no Markdown image


class Chat:
    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        # The row of a Markdown file holds the function itself.
        self.commands: dict[str, tuple[str | Command, str, str]] = {}
        self.preload = Preload(agent.preload)
        self.leaving = False
        self.tallies: list[Tally] = []  # of each turn
        self.for_next_message = ""  # the commands that the user has run, with their output
        self.listening: Callable[[View], View] = lambda view: view  # a prompt adds what is typed during a turn
        self.is_typed = False  # someone is at the keyboard
        self._code, self._typed = 0, ""
        self._find_commands()

    @property
    def modes(self) -> list[str]:
        """Words for the status bar."""
        roster = self.agent.roster
        return [f"agent {roster.name}"] * (roster.name != DEFAULT) + ["plan mode"] * roster.planning

    async def handle(self, text: str, typed: str | None = None) -> int:
        """One entry, and its exit code. Files are attached only for the @paths in `typed`, if that is given."""
        self._code, self._typed = 0, text if typed is None else typed
        try:
            self._find_commands()
            await self.preload.drawing()
            line = text.strip() if typed is None or typed.lstrip()[:1] in "/／" else ""
            name = found[1] if (found := _COMMAND.fullmatch(line)) else ""
            if name not in self.commands and await commands.load("mcp:connect_for")(self, name):
                self._find_commands()
            if _SHELL.fullmatch((typed or "").strip()):  # never a piped line, which may be a stranger's
                await commands.load("changes:shell")(self, text.strip()[1:].strip())
            elif command := self._command(line):
                await command[0](self, command[1])
            else:
                await self.send_with_files(text)
            if self.agent.mcp.connections:  # for Tab: servers may have started meanwhile
                self._find_commands()
        except BrokenPipeError:
            raise
        except Exception as error:
            expected = isinstance(error, AgentError | OSError)
            said = str(error) if expected else f"{type(error).__name__}: {error}"
            with closing(view_for(self.agent.settings)) as view:
                view.show(Failure(mask(said, self.agent.settings.secrets)))
            return 1
        return self._code

    async def send(self, text: str, mentions: str = "", images: Sequence[str] = ()) -> int:
        """Attaches the @paths in `mentions`."""
        from agentcli.repl.attachments import with_attachments

        turn, text, self.for_next_message = self.agent.stream, text + self.for_next_message, ""
        code = await self.run(
            with_attachments(self.agent, mentions, lambda files, more: turn(text + files, [*images, *more]))
        )
        if self.agent.roster.planning and not code:
            await commands.load("agents:offer")(self)
        return code

    async def run(self, events: AsyncIterator[Event], **display: Any) -> int:
        """Shows a stream of events to its end, and gives its exit code. At the step limit, it offers to go on."""
        agent = self.agent
        while True:
            earlier = agent.tally
            code = await drive(events, self.listening(view_for(agent.settings, **display)), self.preload.everything)
            if agent.tally is not earlier and agent.tally.steps:
                self.tallies.append(agent.tally)
            if not (code == 1 and agent.tally is not earlier and agent.tally.hit_step_limit and await self._goes_on()):
                self._code = self._code or code
                return code
            events = agent.proceed()

    def is_command(self, typed: str) -> bool:
        try:
            return bool(_SHELL.fullmatch(typed.strip()) or self._command(typed.strip()))
        except AgentError:
            return True

    def say(self, text: str = "") -> None:
        """A remark of the chat's own. It stays out of piped stdout."""
        print(printable(text), file=remarks(), flush=True)

    def replay(self, messages: Sequence[BaseMessage]) -> None:
        from agentcli.sessions.replay import events_of

        settings = self.agent.settings
        show_reasoning = settings["agentcli.reasoning"] == "show"
        events = events_of(messages, self.agent.session.numbers)
        draw(events, show_reasoning=show_reasoning, **settings.table("display"))

    async def send_with_files(self, text: str, also_in: str = "") -> None:
        """Attaches the @paths that were typed in this entry, and those in `also_in`."""
        await self.send(text, f"{self._typed}\n{also_in}")

    async def _goes_on(self) -> bool:
        if not self.is_typed or self.agent.team.stand_in():  # a user's own graph would start again
            return False
        from agentcli.repl.questions import confirm_async

        more = wording.counted(self.agent.settings["agentcli.max_steps"], "more step")
        try:
            return await confirm_async(f"Go on for {more}?", default=True)
        except KeyboardInterrupt:
            return False

    def _find_commands(self) -> None:
        """No file takes the name of a built-in command."""
        own = commands.load("mcp:rows")(self) | commands.load("markdown:rows")(self)
        self.commands = commands.COMMANDS | {name: row for name, row in own.items() if name not in commands.COMMANDS}

    def _command(self, text: str) -> tuple[Command, str] | None:
        """None for a message, which may start with a path."""
        if not (found := _COMMAND.fullmatch(text)):
            return None
        name = {"": "help", "quit": "exit"}.get(found[1], found[1])
        if row := self.commands.get(name) or self.commands.get(name.lower()):
            return commands.load(row[0]) if isinstance(row[0], str) else row[0], found[2] or ""
        folder = re.sub(r"[^\x00-\x7f].*", "", name)  # Chinese follows a path with no space
        if folder and os.path.exists(f"/{folder}"):
            return None
        nearest = suggestion(f"/{name}", (f"/{known}" for known in self.commands))
        raise AgentError(f"There is no command /{name}.{nearest}")
