"""`tools try`: asks one question several times, and keeps the calls that the model proposes."""

from __future__ import annotations

from contextlib import aclosing
from typing import TYPE_CHECKING

from agentcli.events import Action, Confirm, Failure, Notice, Progress
from agentcli.render.views import open_view
from agentcli.repl.driver import drive

if TYPE_CHECKING:
    from agentcli.agent.agent import Agent
    from agentcli.agent.streaming import Events


async def propose(agent: Agent, question: str, times: int) -> tuple[list[list[Action]], int]:
    """The calls of each try that ended well, and the exit code. The agent must be a dry one."""
    tries: list[list[Action]] = []

    async def events() -> Events:
        while len(tries) < times:
            yield Progress("Asking", len(tries), times)
            calls = []
            async with aclosing(agent.stream(question)) as turn:
                async for event in turn:
                    if isinstance(event, Action):
                        calls.append(event)
                    elif isinstance(event, Confirm | Notice | Progress | Failure):
                        yield event
                    if isinstance(event, Failure):
                        return
            tries.append(calls)
        yield Progress("Asking", times, times)

    async with agent:
        return tries, await drive(events(), open_view())
