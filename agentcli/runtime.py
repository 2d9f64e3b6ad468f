"""Wires the parts for one run, and owns its connections and child processes.

LangChain is imported only when a turn starts, so that a chat's prompt can show first.
"""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from agentcli.agent import calls, lead
from agentcli.agent.catalog import Catalog, Filter
from agentcli.agent.context import View
from agentcli.agent.history import History, Scratch, close_open_calls
from agentcli.agent.reporting import Events as Events
from agentcli.agent.reporting import Outlet, Work
from agentcli.agent.roster import DEFAULT
from agentcli.agent.schema import load as load_schema
from agentcli.agent.team import Team
from agentcli.agent.turn import Tally, Turn
from agentcli.approvals import typos
from agentcli.approvals.gate import Gate
from agentcli.config import endpoint
from agentcli.config.settings import Settings
from agentcli.errors import UsageError
from agentcli.events import Emit, Json, Notice
from agentcli.mcp import McpTools
from agentcli.messages import Call, Message
from agentcli.models.pool import ModelPool
from agentcli.plugins.base import Tool
from agentcli.plugins.toolbox import Toolbox
from agentcli.sessions.session import Session
from agentcli.sessions.store import Store


@dataclass(frozen=True)
class RunOptions:
    plugins: tuple[Path, ...] = ()
    agent: str | None = None
    session: str | None = None
    resume: bool = False
    no_save: bool = False
    yes: bool = False
    pdb: bool = False
    debug: bool = False
    interactive: bool = False  # there is a terminal to ask on
    dry_run: bool = False
    schema: str | None = None
    # For servers: the tools that may be offered without being named. Memory, AGENTS.md and skills then stay out.
    unnamed: Filter | None = None


class Runtime:
    def __init__(self, settings: Settings, options: RunOptions) -> None:
        if options.session and options.resume:
            raise UsageError("Give either --session or --continue, not both.")
        self.settings, self.options = settings, options
        self.tally = Tally()  # of the latest turn
        self._schema = None if options.schema is None else load_schema(options.schema, settings.folder)
        self._state: dict[str, Any] = {}
        self._outlet = Outlet()
        self._models = ModelPool(settings)
        self.gate = Gate(settings, options.yes, options.interactive, plugin_folders=options.plugins)
        self.toolbox = Toolbox(settings, options.plugins, pdb=options.pdb, emit=self._outlet.emit)
        self.mcp = McpTools(settings, self._outlet.emit)
        self.catalog = Catalog(settings, self.toolbox, self.mcp, self._outlet.emit, options.unnamed)
        self.team = Team(settings, self.catalog, options.agent)
        self.store = Store(None) if options.no_save else Store.default()
        self.session = self._first_session()
        if not options.agent:
            self.resume_agent()

    async def __aenter__(self) -> Runtime:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.mcp.aclose()
        await self.toolbox.aclose()
        await self._models.aclose()
        self.store.close()

    @staticmethod
    def preload() -> None:
        import_module("agentcli.agent.loop")

    @property
    def endpoint(self) -> endpoint.Endpoint:
        return self.team.endpoint

    @property
    def model_label(self) -> str:
        model = self._models.known(self.endpoint)
        return (model.endpoint if model else self.endpoint).label

    @property
    def context_use(self) -> tuple[int, int]:
        """Tokens in use, and the model's window or 0."""
        model = self._models.known(self.endpoint)
        window = model.window if model else self.settings["agentcli.context_window"]
        return View(self.session, self.settings, window).tokens(), window

    def switch_model(self, name: str) -> None:
        endpoint.resolve(self.settings, name)
        self.team.model = name

    def use_session(self, session: Session) -> None:
        self.session = session
        self.team.follows_plan = False
        self._state.clear()

    def forget_seen(self) -> None:
        """After an undo, tools' records of what the model has seen no longer hold."""
        for key in [key for key in self._state if str(key).startswith("seen.")]:
            del self._state[key]

    def resume_agent(self) -> None:
        """Goes back to the agent that had the session's last question."""
        last = self.session.last_question()
        if last is not None and (name := self.session.messages[last].agent):
            try:
                self.team.use(name)
            except UsageError:
                self._outlet.emit(Notice(f"This session's agent, {name}, is gone. Going on as {self.team.name}.", True))

    def tools(self) -> dict[str, Tool]:
        """Those that the model is offered, as the plugin files stand now."""
        self.catalog.skills.refresh()
        return self.team.tools(self.session)

    def turn(self, text: str, images: Sequence[str] = ()) -> Events:
        return self._converse(Message("user", text, list(images)))

    def proceed(self, rerun: bool = False) -> Events:
        """Goes on from the session as it stands. With `rerun`, the last step's open calls are run."""
        return self._converse(None, rerun)

    def call(self, name: str, args: Json, state: dict[str, Any] | None = None, for_model: bool = True) -> Events:
        """One tool call with no model, outside the conversation. `state` is a `Context.state` other than the run's."""

        async def work(turn: Turn) -> None:
            turn = turn if state is None else replace(turn, state=state)
            await self.catalog.connect([name])
            tool = self.catalog.get(name)
            call = Call(secrets.token_hex(5), name, args)
            calls.announce(turn, call)
            await calls.run_call(turn, Scratch([]), {name: tool}, call, for_model)

        return self.stream(work)

    def compact(self) -> Events:
        async def work(turn: Turn) -> None:
            await self.load_libraries()
            from agentcli.agent.compaction import compact

            with self.session.turn():
                close_open_calls(self.session)
                if not await compact(turn, self.session, await turn.model(self.endpoint), keep_recent=False):
                    turn.emit(Notice("There is nothing to compact yet."))

        return self.stream(work)

    def stream(self, work: Work) -> Events:
        """The events of a piece of work, ending in `Done`. Closing the stream cancels the work."""

        def begin(emit: Emit) -> Turn:
            self.tally, settings, options = Tally(), self.settings, self.options
            return Turn(
                settings, settings.secrets, self.gate, self._models, self.session, self._state, emit, self.tally,
                options.interactive, options.dry_run, options.debug,
            )  # fmt: skip

        return self._outlet.stream(work, begin)

    async def load_libraries(self) -> None:
        """Off the loop, so that Ctrl-C and the spinner work meanwhile."""
        await asyncio.to_thread(self.preload)

    def _converse(self, question: Message | None, rerun: bool = False) -> Events:
        async def work(turn: Turn) -> None:
            with self.session.turn():
                history: History = Scratch(list(self.session.messages)) if turn.dry_run else self.session
                agent = self.team.stand_in() or await self.team.agent(history, self._schema)
                self._check_rules(turn)
                if not rerun or isinstance(agent, Tool):
                    close_open_calls(history)
                if question:
                    name = self.team.name if self.team.name != DEFAULT or self.settings["agentcli.agent"] else ""
                    history.append(replace(question, text=turn.masked(question.text), agent=name))
                if isinstance(agent, Tool):
                    await lead.forward(agent, history, turn, self._schema)
                else:
                    await self.load_libraries()
                    await lead.answer(agent, history, turn)

        return self.stream(work)

    def _check_rules(self, turn: Turn) -> None:
        if self.settings["approvals.ask"] or self.settings["approvals.deny"]:
            parameters = {name: tool.spec.parameters.get("properties", ()) for name, tool in self.catalog.all().items()}
            for doubt in typos.doubts(self.settings, parameters):
                turn.emit(Notice(doubt, warning=True))

    def _first_session(self) -> Session:
        folder, options = self.settings.folder, self.options
        if options.no_save and (options.session or options.resume):
            raise UsageError("--no-save stores nothing, so it cannot go with --session or --continue.")
        if options.resume:
            if session := self.store.latest(folder):
                return session
            self._outlet.emit(Notice("This folder has no session to continue, so this is a new one.", warning=True))
        return self.store.open(options.session, folder)
