"""The one layer that retries a failed request."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

from agentcli.config.settings import Settings
from agentcli.events import Retry, emit
from agentcli.models.failures import ModelFailure

T = TypeVar("T")


async def retried(attempt: Callable[[], Awaitable[T]], settings: Settings) -> T:
    """Tries again after each transient failure. `attempt` must run no tool, or a retry would repeat it."""
    failures = 0
    while True:
        try:
            return await attempt()
        except ModelFailure as failure:
            if not failure.is_retryable:
                raise
            network, failures = settings.table("network"), failures + 1
            if failures > network["retries"]:
                raise ModelFailure("transient", f"{failure} Gave up after {failures} tries.") from None
            backoff = network["backoff_seconds"] * 2 ** (failures - 1) * random.uniform(0.9, 1.1)
            wait = min(backoff, 30) if failure.retry_after is None else failure.retry_after
            if wait > network["longest_wait_seconds"]:
                raise ModelFailure("transient", f"{failure} It asks to wait {wait:.0f} s; try again then.") from None
            emit(Retry(f"{failure} Try {failures + 1} of {network['retries'] + 1}.", wait))
        await asyncio.sleep(wait)
