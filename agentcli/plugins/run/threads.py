"""The daemon threads that tools run in. Nothing waits for them, so an abandoned call holds up neither turn nor exit."""

from __future__ import annotations

import itertools
import queue
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from types import FrameType
from typing import Any, TypeVar

from agentcli import shutdown
from agentcli.plugins.run.call import Call

T = TypeVar("T")
_Inbox = queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]]
# The oldest idle thread goes first. So calls made one by one share the thread that imported the plugin, which is
# what a sqlite3 connection opened at import demands.
_idle: queue.PriorityQueue[tuple[int, _Inbox]] = queue.PriorityQueue()
_numbers = itertools.count()


def start(job: Callable[[], T]) -> Future[T]:
    try:
        number, inbox = _idle.get_nowait()
    except queue.Empty:
        number, inbox = next(_numbers), _Inbox()
        threading.Thread(target=_serve, args=(number, inbox), name=f"tool-{number}", daemon=True).start()
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()
    inbox.put((job, future))
    return future


def result_of(future: Future[T], seconds: float) -> T:
    """Blocks. Ctrl-C ends the wait, even where its handler only tells the event loop that is being blocked."""
    before = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(before):
        return future.result(seconds)

    def interrupt(number: int, frame: FrameType | None) -> None:
        from asyncio import CancelledError

        before(number, frame)
        raise CancelledError

    signal.signal(signal.SIGINT, interrupt)
    try:
        return future.result(seconds)
    finally:
        signal.signal(signal.SIGINT, before)


async def in_thread(call: Call, job: Callable[[], T]) -> T:
    """Ends at once when cancelled."""
    import asyncio

    try:
        return await asyncio.wrap_future(start(job))
    except asyncio.CancelledError:
        call.abandon()
        raise


def _serve(number: int, inbox: _Inbox) -> None:
    shutdown.act_as_main_thread()
    while True:
        job, future = inbox.get()
        settle: Callable[[Any], None]
        try:
            settle, value = future.set_result, job()
        except BaseException as error:
            settle, value = future.set_exception, error
        _idle.put((number, inbox))  # before the caller wakes and starts its next job
        settle(value)
        del job, future, settle, value
