"""Keeps the runs of one case, which start together, from disturbing each other through what their tools change."""

import asyncio
import os
import time
from collections.abc import Collection
from pathlib import Path

from langchain.agents.middleware import ToolCallRequest

from agentcli.agent.agent import Agent
from agentcli.middleware.base import Middleware, ToolHandler, ToolResult
from agentcli.plugins.importing import forget_outside_modules
from agentcli.tools import only_reads


class Exclusive(Middleware):
    """One run's hold on the `lock` that they share. It lasts from the run's first real call to its end."""

    def __init__(self, lock: asyncio.Lock, folder: Path) -> None:
        self.waited = 0.0  # seconds, which are not the model's
        self._lock, self._folder, self._is_held = lock, folder, False
        self._asking = asyncio.Lock()  # a step's calls come together
        self._tools: Collection[str] = ()

    async def guard(self, real: Collection[str], agent: Agent) -> None:
        """`real` names the tools that run. If all of them say that they only read, no run waits for another."""
        tools = agent.catalog.all()
        if not all(name in tools and only_reads(tools[name]) for name in real):
            self._tools = real
        if agent.team.stand_in():  # its calls pass no middleware
            await self.acquire()

    async def acquire(self) -> None:
        async with self._asking:
            if not self._is_held:
                started = time.monotonic()
                await self._lock.acquire()
                self._is_held, self.waited = True, time.monotonic() - started
                os.chdir(self._folder)
                forget_outside_modules()  # they hold what the last run left, and may have read its `env`

    def release(self) -> None:
        if self._is_held:
            self._lock.release()

    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolResult:
        if request.tool_call["name"] in self._tools:
            await self.acquire()
        return await handler(request)
