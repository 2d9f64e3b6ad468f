"""The one loop of async tools. It is kept between calls, so that clients bound to it go on working."""

from __future__ import annotations

import asyncio
import contextvars
import threading
from collections.abc import Awaitable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from agentcli import shutdown
from agentcli.plugins.run.call import Call

_PATIENCE_SECONDS = 0.25


class _Loop:
    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self.tasks: dict[Call, asyncio.Task[None]] = {}
        threading.Thread(target=self._run, name="tool-loop", daemon=True).start()

    def _run(self) -> None:
        shutdown.act_as_main_thread()
        while True:
            with suppress(SystemExit, KeyboardInterrupt):  # raised in a task that a tool started
                self.loop.run_forever()

    def is_blocked(self) -> bool:
        """Whether an abandoned call, such as one in time.sleep, keeps it from running anything else."""
        if not any(call.abandoned for call in list(self.tasks)):
            return False
        answered = threading.Event()
        self.loop.call_soon_threadsafe(answered.set)
        return not answered.wait(_PATIENCE_SECONDS)


_lock = threading.Lock()
_loop: _Loop | None = None


def wait_for(call: Call, awaitable: Awaitable[Any]) -> Any:
    """Runs it on the loop, and blocks this thread until it ends."""
    result: Future[Any] = Future()
    claim, started = threading.Lock(), threading.Event()

    async def run(host: _Loop) -> None:
        try:
            result.set_result(await awaitable)
        except BaseException as error:
            result.set_exception(error)
        finally:
            del host.tasks[call]

    def begin(host: _Loop) -> None:
        if claim.acquire(blocking=False):  # a loop that was given up on may wake later
            task = host.tasks[call] = host.loop.create_task(run(host))
            call.when_abandoned(lambda: host.loop.call_soon_threadsafe(task.cancel))
            started.set()

    asked = None
    while not started.is_set():
        if (host := _usable_loop()) is not asked:
            host.loop.call_soon_threadsafe(begin, host, context=contextvars.copy_context())
            asked = host
        started.wait(_PATIENCE_SECONDS)
    return result.result()


def _usable_loop() -> _Loop:
    global _loop
    with _lock:
        if _loop is None or _loop.is_blocked():
            _loop = _Loop()
        return _loop
