"""A tool call that the user makes, with no model: `tools call`, /call and /rerun."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import aclosing
from typing import TYPE_CHECKING

from agentcli import streams
from agentcli.events import Answer, Done, Event, Failure, Json, Observation

if TYPE_CHECKING:
    from agentcli.agent.agent import Agent
    from agentcli.agent.streaming import Events


def for_pipes(result: Observation) -> Event | None:
    """A terminal has the result in its panel. Elsewhere, stdout holds exactly the result."""
    return Answer(result.text, literal=True) if result.ok and not streams.claim().out.isatty() else None


async def call_events(
    agent: Agent,
    name: str,
    arguments: Callable[[Json], Json],
    conclude: Callable[[Observation], Event | None] = for_pipes,
) -> Events:
    """`arguments` makes them, given the tool's schema. A failed call is a `Failure`, for the sake of the exit code."""
    from agentcli.tools import parameters_of

    await agent.catalog.connect([name])
    tool = agent.catalog.all().get(name)
    result = None
    args = arguments(parameters_of(tool)) if tool else {}
    async with aclosing(agent.call(name, args, for_model=False)) as events:
        async for event in events:
            if isinstance(event, Observation) and event.parent is None:
                result = event
            elif isinstance(event, Done) and event.parent is None and result:
                if conclusion := conclude(result):
                    yield conclusion
                if not result.ok:
                    yield Failure(f"{name} failed.")
            yield event
