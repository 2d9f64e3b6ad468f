"""What one turn carries. Its middleware, its tools and its sub-agents all find it in `TURN`."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeVar

from agentcli.approvals.gate import Gate
from agentcli.config.settings import Settings
from agentcli.errors import AgentError
from agentcli.events import LISTENER, Done, Emit, Event, Exchange, Step
from agentcli.secrets import mask_json
from agentcli.sessions.conversation import Conversation

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage
    from langchain_core.tools import BaseTool

T = TypeVar("T")
TURN: ContextVar[Turn] = ContextVar("turn")


@dataclass
class Tally:
    """Of a whole turn, with its sub-agents."""

    started: float = field(default_factory=time.monotonic)
    steps: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    unpriced: set[str] = field(default_factory=set)  # the models that the user was warned about
    hit_step_limit: bool = False
    call_ids: set[str] = field(default_factory=set)
    exchanges: list[Exchange] = field(default_factory=list)  # of the latest step

    def add(self, reply: AIMessage) -> None:
        if usage := reply.usage_metadata:
            self.input_tokens += usage["input_tokens"]
            self.output_tokens += usage["output_tokens"]
        if (cost := reply.response_metadata.get("cost")) is not None:
            self.cost = (self.cost or 0) + cost

    def done(self) -> Done:
        return Done(self.steps, time.monotonic() - self.started, self.input_tokens, self.output_tokens, self.cost)


@dataclass(frozen=True)
class Turn:
    settings: Settings
    secrets: dict[str, str] = field(repr=False)
    gate: Gate
    emit: Emit
    session: Conversation  # the user's: for undo records, and for what the user has said
    conversation: Conversation  # this agent's, which for a sub-agent is another
    store: Conversation  # the one that holds LangGraph's store, which sub-agents share
    state: dict[str, Any] = field(repr=False)  # `Context.state`
    windows: dict[int, int]  # by a model's id(), the window that its overflows have shown
    context: Any = None  # LangChain's `runtime.context`, or the values to make it of
    tally: Tally = field(default_factory=Tally)
    dry_run: bool = False
    only_compacts: bool = False  # /compact
    planning: bool = False
    debug: bool = False
    for_model: bool = True  # as in `Context`
    is_outside: bool = False  # the graph runs under a caller of its own, and nobody reads the events
    has_user_hooks: bool = True  # False once it is known that the graph runs no code of the user's but tools
    streams: bool = True  # someone wants a reply's text as it arrives
    on_cost: Callable[[str, float | None], None] | None = None  # as in `RunOptions`
    depth: int = 0
    tools: dict[str, BaseTool] = field(default_factory=dict)  # those offered at this agent's latest step
    inbox: list[str] = field(default_factory=list)  # what the user has typed since the last step
    printed: dict[str, str] = field(default_factory=dict)  # by the commands that were interrupted, by the call's id
    _kept: dict[object, Any] = field(default_factory=dict, repr=False)

    @contextmanager
    def active(self) -> Iterator[None]:
        turn, listener = TURN.set(self), LISTENER.set(self.emit)
        try:
            yield
        finally:
            TURN.reset(turn)
            LISTENER.reset(listener)

    def on(self, conversation: Conversation, has_user_hooks: bool = True) -> Turn:
        """The same turn, for work on another conversation."""
        return replace(self, conversation=conversation, has_user_hooks=has_user_hooks, tools={}, _kept={})

    def nested(self, call_id: str, conversation: Conversation) -> Turn:
        """The same turn, for a sub-agent whose events belong under a call."""

        def emit(event: Event) -> None:
            self.emit(event if event.parent else replace(event, parent=call_id))

        return replace(self.on(conversation), emit=emit, for_model=True, depth=self.depth + 1)

    def kept(self, key: object, make: Callable[[], T]) -> T:
        """What a middleware remembers from step to step."""
        if key not in self._kept:
            self._kept[key] = make()
        value: T = self._kept[key]
        return value

    def masked(self, value: Any) -> Any:
        """A text or a JSON value, without the keys that we know."""
        return mask_json(value, self.secrets)

    def begin_step(self) -> None:
        """Raises once a limit is reached."""
        tally, settings = self.tally, self.settings
        if tally.steps >= (most := settings["agentcli.max_steps"]):
            tally.hit_step_limit = True
            raise AgentError(f"Stopped at the step limit of {most} with no answer. Raise it with --max-steps.")
        if 0 < (most := settings["agentcli.max_turn_tokens"]) <= tally.input_tokens + tally.output_tokens:
            raise AgentError(f"Stopped at the cap of {most:,} tokens a turn. Raise max_turn_tokens in config.toml.")
        if 0 < (most := settings["agentcli.max_turn_cost"]) <= (tally.cost or 0):
            raise AgentError(f"Stopped at the cost cap of ${most:g} a turn. Raise max_turn_cost in config.toml.")
        tally.steps += 1
        tally.exchanges = []
        self.emit(Step(tally.steps))
