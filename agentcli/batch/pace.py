"""Lets the rows of a batch slow down, and stop, together."""

import asyncio
import time
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse

from agentcli.errors import AgentError, UsageError
from agentcli.middleware.base import Middleware, ModelHandler


class Stopped(AgentError):
    """The row is not finished, and has not failed."""

    kind = "stopped"


class Pace(Middleware):
    """Holds back requests only, so that a stop never cuts a tool short."""

    def __init__(self, jobs: int, most_cost: float | None) -> None:
        self._spent = 0.0
        self.stop: AgentError | None = None  # why no more requests go out
        self._jobs, self._most_cost = jobs, most_cost
        self._allowed, self._running = float(jobs), 0
        self._quiet_until = 0.0

    def throttle(self, seconds: float) -> None:
        """As TCP does: halves the requests at once, and each reply then brings back a little."""
        if (now := time.monotonic()) >= self._quiet_until:
            self._allowed = max(1.0, self._allowed / 2)
        self._quiet_until = max(self._quiet_until, now + seconds)

    def spend(self, cost: float | None) -> None:
        """None is a reply whose price is unknown."""
        self._spent += cost or 0
        if self._most_cost is None or self.stop:
            return
        if cost is None:
            remedy = "Set input_price and output_price in its preset, or leave out --max-cost."
            self.stop = UsageError(f"The model's price is unknown, so the cost cap cannot hold. {remedy}")
        elif self._spent >= self._most_cost:
            self.stop = AgentError(f"Stopped at the cost cap of ${self._most_cost:g}. Raise --max-cost.")

    async def awrap_model_call(self, request: ModelRequest[Any], handler: ModelHandler) -> ModelResponse[Any]:
        while not self.stop and (self._running >= int(self._allowed) or time.monotonic() < self._quiet_until):
            await asyncio.sleep(0.02)
        if self.stop:
            raise Stopped(str(self.stop))
        self._running += 1
        try:
            response = await handler(request)
        finally:
            self._running -= 1
        self._allowed = min(self._jobs, self._allowed + 1 / self._allowed)
        return response
