"""Crosses between blocking code and async code, so that each piece of logic is written once, as async."""

import asyncio
import contextvars
import functools
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, TypeVar

T = TypeVar("T")

_THREAD = "agentcli-loop"
_starting = threading.Lock()


def run_sync(work: Coroutine[Any, Any, T]) -> T:
    """Runs it on the background loop, and blocks. It works in a thread whose own loop is running, as a notebook's."""
    if threading.current_thread().name == _THREAD:  # blocking code that the loop itself runs
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(contextvars.copy_context().run, asyncio.run, work).result()
    future = submit(work)
    try:
        return future.result()
    finally:
        future.cancel()  # after Ctrl-C


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    """Starts it on the background loop, which lasts as long as the process, whatever loops the callers use."""
    with _starting:
        loop = _background_loop()
    return asyncio.run_coroutine_threadsafe(work, loop)


def in_thread(work: Callable[[], T]) -> asyncio.Future[T]:
    """Unlike `asyncio.to_thread`, it never waits for a free thread, and does not hold up the program's exit."""
    future: Future[T] = promise()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    return asyncio.wrap_future(future)


def promise() -> Future[Any]:
    """A future that any thread may settle and any loop may await. One waiter's cancelling does not cancel it."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    return future


class Lock:
    """First come, first served. Unlike `asyncio.Lock`, it may be shared between event loops."""

    def __init__(self) -> None:
        self._guard, self._last = threading.Lock(), promise()
        self._last.set_result(None)

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        with self._guard:
            before, mine = self._last, promise()
            self._last = mine
        try:
            if not before.done():
                await asyncio.wrap_future(before)
            yield
        finally:
            before.add_done_callback(lambda _: mine.set_result(None))


@functools.cache
def _background_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=_THREAD, daemon=True).start()
    return loop
