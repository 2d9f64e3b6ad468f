"""One `Agent` for each conversation of each caller, so that they share no history, tool state or approval."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from agentcli.agent.agent import Agent
from agentcli.errors import AgentError

_MOST_CONNECTED = 8  # idle conversations whose MCP servers stay running; each remote call starts a conversation


@dataclass
class _Conversation:
    agent: Agent
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    turns: int = 0  # running or waiting


class Conversations:
    def __init__(self, make: Callable[[str, str], Agent], most: int) -> None:
        """`make` opens a caller's stored conversation. The `most` that were used last stay open."""
        self._make, self._most = make, max(most, 1)
        self._open: dict[tuple[str, str], _Conversation] = {}  # the one unused for longest comes first

    @asynccontextmanager
    async def turn(self, caller: str, context_id: str) -> AsyncIterator[Agent]:
        """Turns of one conversation run one after another."""
        key, dropped = (caller, context_id), None
        if key not in self._open and len(self._open) >= self._most:
            dropped = self._drop_one()
        self._open[key] = conversation = self._open.pop(key, None) or _Conversation(self._make(*key))
        conversation.turns += 1
        try:
            if dropped:
                await asyncio.shield(dropped.aclose())
            await asyncio.shield(self._disconnect_idle())
            async with conversation.lock:
                yield conversation.agent
        finally:
            conversation.turns -= 1

    async def aclose(self) -> None:
        await asyncio.gather(*(each.agent.aclose() for each in self._open.values()))

    async def _disconnect_idle(self) -> None:
        """Their next turn connects again."""
        idle = [each for each in self._open.values() if not each.turns and each.agent.mcp.connections]
        for each in idle[:-_MOST_CONNECTED]:
            if not each.turns:
                async with each.lock:
                    await each.agent.mcp.aclose()

    def _drop_one(self) -> Agent:
        if not (key := next((key for key, each in self._open.items() if not each.turns), None)):
            raise AgentError(f"The server is busy with {self._most} conversations. Try again later.")
        return self._open.pop(key).agent
