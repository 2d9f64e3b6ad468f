"""What one turn carries, and shares with the sub-agents that it calls."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from agentcli.approvals.gate import Gate
from agentcli.config.endpoint import Endpoint
from agentcli.config.settings import Settings
from agentcli.errors import AgentError
from agentcli.events import Confirm, Done, Emit, Event, Notice
from agentcli.models.pool import ModelPool
from agentcli.plugins.base import Tool
from agentcli.secrets import mask_json
from agentcli.sessions.session import Session

if TYPE_CHECKING:
    from agentcli.agent.schema import OutputSchema
    from agentcli.models.chat import ChatModel
    from agentcli.models.link import Exchange


@dataclass(frozen=True)
class Agent:
    endpoint: Endpoint
    system: str
    tools: Callable[[], dict[str, Tool]]  # asked at each step, so that a saved plugin takes effect
    schema: OutputSchema | None = None


@dataclass
class Tally:
    started: float = field(default_factory=time.monotonic)
    steps: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    call_ids: set[str] = field(default_factory=set)
    exchanges: list[Exchange] = field(default_factory=list)  # of the latest step

    def done(self) -> Done:
        return Done(self.steps, time.monotonic() - self.started, self.input_tokens, self.output_tokens, self.cost)


@dataclass(frozen=True)
class Turn:
    settings: Settings
    secrets: dict[str, str] = field(repr=False)
    gate: Gate
    models: ModelPool
    session: Session  # for undo records, and for what the user has said
    state: dict[str, Any] = field(repr=False)  # `Context.state`
    emit: Emit
    tally: Tally = field(default_factory=Tally)
    interactive: bool = False
    dry_run: bool = False
    debug: bool = False
    depth: int = 0

    def nested(self, call_id: str) -> Turn:
        """The same turn, for a sub-agent whose events belong under a call."""

        def emit(event: Event) -> None:
            self.emit(event if event.parent else replace(event, parent=call_id))

        return replace(self, emit=emit, depth=self.depth + 1)

    def masked(self, value: Any) -> Any:
        """A text or a JSON value, without the keys that we know."""
        return mask_json(value, self.secrets)

    async def model(self, endpoint: Endpoint) -> ChatModel:
        return await self.models.get(endpoint, self.emit, self.confirm)

    async def confirm(self, question: str) -> bool:
        """Enter is yes, and so is having no terminal."""
        if not self.interactive:
            return True
        answer: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self.emit(Confirm(question, True, answer.set_result))
        return await answer

    def count_step(self) -> int:
        """The next step's number. Raises once a limit is reached."""
        tally, settings = self.tally, self.settings
        if tally.steps >= (most := settings["agentcli.max_steps"]):
            raise AgentError(f"Stopped at the step limit of {most} with no answer. Raise it with --max-steps.")
        if 0 < (most := settings["agentcli.max_turn_tokens"]) <= tally.input_tokens + tally.output_tokens:
            raise AgentError(f"Stopped at the cap of {most:,} tokens a turn. Raise max_turn_tokens in config.toml.")
        if 0 < (most := settings["agentcli.max_turn_cost"]) <= (tally.cost or 0):
            raise AgentError(f"Stopped at the cost cap of ${most:g} a turn. Raise max_turn_cost in config.toml.")
        tally.steps += 1
        tally.exchanges = []
        return tally.steps

    def count_exchange(self, endpoint: Endpoint, exchange: Exchange) -> None:
        from agentcli.models.prices import cost_of

        tally = self.tally
        tally.exchanges.append(exchange)
        if self.debug:
            self.emit(Notice(self.masked(str(exchange))))
        if reply := exchange.reply:
            tally.input_tokens += reply.input_tokens
            tally.output_tokens += reply.output_tokens
            if (cost := cost_of(endpoint, reply)) is not None:
                tally.cost = (tally.cost or 0) + cost
            elif self.settings["agentcli.max_turn_cost"] and tally.steps == 1:
                self.emit(Notice(f"The price of {endpoint.label} is unknown, so the cost cap cannot apply.", True))
