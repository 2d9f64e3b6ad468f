"""`Agent`: what the CLI, the servers, the tests and a user's own program all ask their questions of.

It owns the connections and child processes. LangChain is imported only when it is first needed, so that a chat's
prompt can show before that.
"""

from __future__ import annotations

import asyncio
import functools
import inspect
import os
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from agentcli import media, messages
from agentcli.agent.models import Models
from agentcli.agent.roster import DEFAULT, Roster
from agentcli.agent.streaming import Events, Mailbox, Work
from agentcli.approvals.gate import Gate
from agentcli.approvals.rules import typos
from agentcli.config import endpoint
from agentcli.config import settings as config
from agentcli.config.settings import Settings
from agentcli.errors import AgentError, UsageError
from agentcli.events import Answer, Approval, Confirm, Decision, Draft, Emit, Event, Failure, Input, Json, Notice
from agentcli.loops import in_thread, run_sync
from agentcli.mcp import McpTools
from agentcli.mcp.user import User
from agentcli.middleware.turn import Tally, Turn
from agentcli.models import tokens
from agentcli.plugins.toolbox import Toolbox
from agentcli.secrets import mask
from agentcli.sessions.conversation import Conversation
from agentcli.sessions.session import Session
from agentcli.sessions.store import Store
from agentcli.skills.library import SkillLibrary

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import BaseMessage
    from langchain_core.tools import BaseTool

    from agentcli.agent.catalog import Catalog
    from agentcli.agent.loop import Graph
    from agentcli.agent.team import Team
    from agentcli.middleware.base import AnyMiddleware
    from agentcli.middleware.output_schema import OutputSchema


@dataclass(frozen=True)
class RunOptions:
    """The command line's options that are no settings."""

    plugins: tuple[Path, ...] = ()
    agent: str | None = None
    session: str | None = None
    resume: bool = False
    no_save: bool = False
    discards_files: bool = False  # at the exit, those that MCP and A2A servers have sent
    yes: bool = False
    pdb: bool = False
    debug: bool = False
    interactive: bool = False  # the stream's consumer answers its questions
    streams: bool = True  # False leaves out the `Delta` events, which then need not be made
    dry_run: bool = False
    schema: str | None = None
    context: Mapping[str, str] = field(default_factory=dict)
    # For servers: the tools that may be offered without being named. Memory, AGENTS.md and skills then stay out.
    unnamed: Callable[[BaseTool], bool] | None = None
    store: Store | None = None  # in place of the user's own sessions
    plugin_scope: str = ""  # agents of different scopes share no plugin's variables
    on_cost: Callable[[str, float | None], None] | None = None  # gets the session's name and the cost of each reply


class Agent:
    """An agent with the user's config, plugins and approval rules. Any number of tasks and threads may share one.

    Args:
        folder: The project, whose config and plugins are trusted. By default, the working folder, as for the CLI.
        model: What --model takes, or a LangChain chat model.
        tools: More tools: functions or LangChain tools.
        middleware: More LangChain middleware.
        session: The stored session that questions go on in. With none, each stands alone and nothing is stored.
        approve: Gets each `Approval`, and returns whether the call may run. It may be async. With none, whatever
            would have asked is refused.
        context: The `runtime.context` of tools and middleware, or its values by name.
        settings, options: For the command line, which has loaded them itself.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        model: str | BaseChatModel | None = None,
        tools: Sequence[BaseTool | Callable[..., Any]] = (),
        middleware: Sequence[AnyMiddleware] = (),
        session: str | None = None,
        approve: Callable[[Approval], Any] | None = None,
        *,
        context: Any = None,
        settings: Settings | None = None,
        options: RunOptions | None = None,
    ) -> None:
        self._is_library = options is None
        self.settings = settings = settings or _library_settings(folder, model if isinstance(model, str) else None)
        self.options = options = options or RunOptions(session=session)
        self.tally = Tally()  # of the latest turn
        self.inbox: list[str] = []  # a message that a chat puts here reaches the model at its next step
        self._own_tools, self._middleware, self._approve = tools, middleware, approve
        self._context = options.context if context is None else context
        self._mailbox = Mailbox()
        self._bench = Conversation()  # holds the state of direct calls, while there is no conversation
        self._sessions: weakref.WeakValueDictionary[str, Session] = weakref.WeakValueDictionary()
        self.models = Models(settings, None if isinstance(model, str) else model)
        self.gate = Gate(settings, options.yes, options.interactive or bool(approve), plugin_folders=options.plugins)
        scope = (options.unnamed and options.session) or options.plugin_scope  # each served conversation has its own
        self.toolbox = Toolbox(settings, options.plugins, options.pdb, self._mailbox.emit, scope=scope)
        self.mcp = McpTools(settings, self._mailbox.emit, User(options.interactive or bool(approve), options.yes))
        self.skills = SkillLibrary(settings, self._mailbox.emit)
        self.roster = Roster(settings)
        self.store = options.store or (Store(None) if options.no_save else Store.default())
        weakref.finalize(self, self.toolbox.close).atexit = False  # a web app may make one for each request
        self.use_agent(options.agent or settings["agentcli.agent"] or DEFAULT)
        self.session = self._first_session()
        if not options.agent:
            self.resume_agent()

    def ask(self, question: str, *, session: str | None = None, context: Any = None) -> Answer:
        """Blocks until the answer, also inside a running event loop. Raises `AgentError` if there is none."""
        return run_sync(self.aask(question, session=session, context=context))

    async def aask(self, question: str, *, session: str | None = None, context: Any = None) -> Answer:
        ending: Answer | Failure = Failure("There was no answer.")
        async with aclosing(self.stream(question, session=session, context=context)) as events:
            async for event in events:
                if isinstance(event, Answer | Failure) and event.parent is None:
                    ending = event
        if isinstance(ending, Failure):
            raise (UsageError if ending.exit_code == UsageError.exit_code else AgentError)(ending.text)
        return ending

    def stream(
        self, question: str, images: Sequence[str] = (), *, session: str | None = None, context: Any = None
    ) -> Events:
        """One turn's events, ending in `Done`. `images` are data URLs. `session` and `context` are for this turn."""
        stands_alone = self._is_library and not (session or self.options.session)
        conversation = Conversation() if stands_alone else self.open_session(session)
        return self._converse(conversation, lambda: messages.question(question, images), context=context)

    def graph(self, checkpointer: Any = None, store: Any = None) -> Graph:
        """The compiled `create_agent` graph, with our middleware, to run wherever LangGraph runs."""
        from langgraph.store.memory import InMemoryStore

        from agentcli.agent.loop import build
        from agentcli.agent.outside import OutsideTurn, with_default_context
        from agentcli.agent.state import context_of

        def begin(conversation: Conversation, context: Any) -> Turn:
            loop = asyncio.get_running_loop()

            def emit(event: Event) -> None:
                if isinstance(event, Approval | Confirm | Input):
                    asyncio.run_coroutine_threadsafe(self._respond(event), loop)

            return replace(self._begin(emit, conversation, context), is_outside=True, state=self._bench.tool_state)

        if self.team.stand_in():
            raise UsageError(f"The agent {self.roster.name} has a graph of its own, or runs elsewhere.")
        agent = run_sync(self.team.blueprint(Conversation(), self.schema))
        context = context_of(agent.context_schema, self._context)
        graph = build(agent, OutsideTurn(begin, context), checkpointer=checkpointer, store=store or InMemoryStore())
        return with_default_context(graph, context)

    def close(self) -> None:
        run_sync(self.aclose())

    async def aclose(self) -> None:
        """Ends its background commands, MCP servers, workers and connections."""
        for conversation in (self.session, self._bench, *self._sessions.values()):
            conversation.end_tools()
        await self.mcp.aclose()
        self.toolbox.close()
        await self.models.aclose()
        if not self.options.store:
            self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    # The rest is for agentcli's own commands.

    @staticmethod
    def preload() -> None:
        import_module("agentcli.agent.team")

    async def read_ahead(self) -> None:
        """Readies the embedded model for a question that is still being typed."""
        if self.endpoint.provider == "local" and not self.team.stand_in():
            from agentcli.models.chat import ChatModel

            agent = await self.team.blueprint(self.session, self.schema)
            if isinstance(agent.model, ChatModel):
                await agent.model.read_ahead(mask(agent.system, self.settings.secrets), agent.tools)

    @functools.cached_property
    def catalog(self) -> Catalog:
        from agentcli.agent.catalog import Catalog

        return Catalog(self.settings, self.toolbox, self.mcp, self.skills, self._own_tools, self.options.unnamed)

    @functools.cached_property
    def team(self) -> Team:
        from agentcli.agent import tracing
        from agentcli.agent.team import Team
        from agentcli.middleware.outside_calls import watch_every_thread

        if not self._is_library:
            tracing.skip_hook_spans()
            watch_every_thread()
            # LangChain's own noise: of a `ToolRuntime` that names no context type, and when a limit stops a graph.
            for text in (r"Pydantic serializer warnings:\s.*`none`.*'context'", "coroutine 'ahandle_event' was never"):
                warnings.filterwarnings("ignore", text)
        team = Team(self.roster, self.catalog, self.models, self.gate, self._middleware)
        team.knows_user = not self._is_library
        team.steerable = self.options.interactive
        return team

    @property
    def endpoint(self) -> endpoint.Endpoint:
        return endpoint.resolve(self.settings, self.roster.model_name)

    @property
    def model_label(self) -> str:
        model = self.models.known(self.endpoint)
        return (model.endpoint if model else self.endpoint).label

    @property
    def context_use(self) -> tuple[int, int]:
        """Tokens in use, and the model's window or 0."""
        model, current = self.models.known(self.endpoint), self.session.current
        stated = self.settings["agentcli.context_window"] or (model and (model.profile or {}).get("max_input_tokens"))
        known, start = tokens.last_count(current)
        return known + tokens.estimate_messages(current[start:]), self.models.windows.get(id(model)) or stated or 0

    def switch_model(self, name: str) -> None:
        endpoint.resolve(self.settings, name)
        self.roster.model = name

    def use_agent(self, name: str) -> None:
        if name != DEFAULT and name not in self.roster.members:
            self.team.check_agents([name])
        self.roster.use(name)

    def use_session(self, session: Session) -> None:
        if session is not self.session:
            self.session.end_tools()
        self.session = session
        self.roster.follows_plan = False

    def forget_seen(self) -> None:
        """After an undo, tools' records of what the model has seen no longer hold."""
        for key in [key for key in self.session.tool_state if str(key).startswith("seen.")]:
            del self.session.tool_state[key]

    def resume_agent(self) -> None:
        """Goes back to the agent that had the session's last question."""
        last = self.session.last_question()
        if last is not None and (name := self.session.messages[last].additional_kwargs.get("agent")):
            try:
                self.use_agent(name)
            except UsageError:
                self._mailbox.emit(
                    Notice(f"This session's agent, {name}, is gone. Going on as {self.roster.name}.", True)
                )

    def tools(self) -> dict[str, BaseTool]:
        """Those that the model is offered, as the plugin files stand now."""
        self.skills.refresh()
        return self.team.tools(self.session)

    def open_session(self, name: str | None) -> Session:
        """The one object of that name, for as long as anyone holds it. None is the current session."""
        if name is None or name == self.session.name:
            return self.session
        return self._sessions.setdefault(name, self._sessions.get(name) or self.store.open(name, self.settings.folder))

    def proceed(self, rerun: bool = False, session: str | None = None) -> Events:
        """Goes on from the session as it stands. With `rerun`, the last step's open calls are run."""
        return self._converse(self.open_session(session), None, rerun)

    def call(self, name: str, args: Json, caller: Conversation | None = None, for_model: bool = True) -> Events:
        """One tool call with no model. It sees the session, but changes only the state of a `caller`."""

        async def work(turn: Turn) -> None:
            await self.catalog.connect([name])
            base = caller or (self.session if self.session.messages else self._bench)
            scratch = base.copy(share_values=base is not self.session)
            turn = replace(
                turn.on(scratch), store=scratch, state=(caller or self.session).tool_state, for_model=for_model
            )
            await self.team.call(turn, self.catalog.get(name), messages.proposal(name, args))

        return self.run(work)

    def compact(self) -> Events:
        async def work(turn: Turn) -> None:
            from agentcli.agent.run import compact

            with self.session.turn():
                if self.team.stand_in():
                    raise UsageError(f"{self.roster.name} keeps its own history, so it cannot be compacted here.")
                if not await compact(await self.team.graph(self.session, self.schema), turn):
                    turn.emit(Notice("There is nothing to compact yet."))

        return self.run(work)

    async def run(self, work: Work, conversation: Conversation | None = None, context: Any = None) -> Events:
        """The events of any piece of work, ending in `Done`. Closing the stream cancels the work."""

        async def loaded(turn: Turn) -> None:
            self.tally = turn.tally
            discards = self.options.discards_files or (self._is_library and not isinstance(turn.session, Session))
            media.OWNER.set(None if discards else self.store.file_owner(turn.session.name))
            self.mcp.retry_failed()
            if "team" not in vars(self):  # off the loop, so that Ctrl-C and the spinner work meanwhile
                await in_thread(self.preload)
            await work(turn)

        stream = self._mailbox.stream(loaded, lambda emit: self._begin(emit, conversation or self.session, context))
        async with aclosing(stream):
            async for event in stream:
                if isinstance(event, Approval | Confirm | Input) and not self.options.interactive:
                    await self._respond(event)
                elif self.options.interactive or not isinstance(event, Draft):
                    yield event

    @functools.cached_property
    def schema(self) -> OutputSchema | None:
        from agentcli.middleware.output_schema import load

        return None if self.options.schema is None else load(self.options.schema, self.settings.folder)

    def _begin(self, emit: Emit, conversation: Conversation, context: Any) -> Turn:
        return Turn(
            self.settings, self.settings.secrets, self.gate, emit, conversation, conversation, conversation,
            conversation.tool_state, self.models.windows, self._context if context is None else context,
            dry_run=self.options.dry_run, planning=self.roster.planning, debug=self.options.debug, inbox=self.inbox,
            streams=self.options.streams, on_cost=self.options.on_cost,
        )  # fmt: skip

    def _converse(
        self, session: Conversation, ask: Callable[[], BaseMessage] | None, rerun: bool = False, context: Any = None
    ) -> Events:
        async def work(turn: Turn) -> None:
            from agentcli.middleware.history import close_open_calls
            from agentcli.middleware.masking import masked

            def start() -> None:
                self._check_rules(turn)
                if not rerun or self.team.stand_in():
                    close_open_calls(turn.conversation)
                if ask:
                    question = masked(ask(), turn.secrets)
                    if self.roster.name != DEFAULT or self.settings["agentcli.agent"]:
                        question.additional_kwargs["agent"] = self.roster.name
                    turn.conversation.put(question)

            async with session.queue.held():
                with session.turn():
                    if turn.dry_run:
                        turn = replace(turn.on(scratch := session.copy()), store=scratch)
                    try:
                        await self.team.answer(turn, self.schema, start)
                    finally:
                        if not isinstance(session, Session):  # a question that stands alone
                            session.end_tools()

        return self.run(work, session, context)

    async def _respond(self, event: Approval | Confirm | Input) -> None:
        """Answers a question that the stream's consumer does not. If `approve` raises, the answer is no."""
        reply = None
        try:
            if self._approve:
                asked = (
                    event
                    if isinstance(event, Approval)
                    else Approval("", {}, event.text, None, "", False, lambda _: None)
                )
                reply = await in_thread(functools.partial(self._approve, asked))
                reply = await reply if inspect.isawaitable(reply) else reply
        finally:
            if isinstance(event, Approval):
                event.respond(reply if isinstance(reply, Decision) else Decision("once" if reply is True else "no"))
            elif isinstance(event, Confirm):
                event.respond(reply is True if self._is_library else event.default)
            elif event.needs_text and isinstance(reply, bool):
                event.respond("" if reply else None)
            else:
                event.respond(None if reply is None else str(reply))

    def _check_rules(self, turn: Turn) -> None:
        if self.settings["approvals.ask"] or self.settings["approvals.deny"]:
            from agentcli.tools import parameters_of

            parameters = {name: parameters_of(tool).get("properties", ()) for name, tool in self.catalog.all().items()}
            for warning in typos(self.settings, parameters):
                turn.emit(Notice(warning, warning=True))

    def _first_session(self) -> Session:
        folder, options = self.settings.folder, self.options
        if options.session and options.resume:
            raise UsageError("Give either --session or --continue, not both.")
        if options.no_save and (options.session or options.resume):
            raise UsageError("--no-save stores nothing, so it cannot go with --session or --continue.")
        if options.resume:
            if session := self.store.latest(folder):
                return session
            self._mailbox.emit(Notice("This folder has no session to continue, so this is a new one.", warning=True))
        return self.store.open(options.session, folder)


def _library_settings(folder: str | os.PathLike[str] | None, model: str | None) -> Settings:
    path = None if folder is None else Path(folder).expanduser().resolve()
    if path and not path.is_dir():
        raise UsageError(f"There is no folder {path}.")
    settings = config.load(flags={"model": model}, folder=path, trusted=path is not None)
    # A library leaves no process behind, so the embedded model's server ends with the program.
    settings.values["local", "idle_seconds"] = config.Value(0.0, "default", config.Layer.DEFAULT)
    settings.environ.pop("AGENTCLI_WARM_SECONDS", None)
    return settings
