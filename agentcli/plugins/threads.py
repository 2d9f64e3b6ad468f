"""Where a plugin's code runs: in daemon threads, and if it is async, on one event loop apart from the agent's.

Nothing waits for these threads, so an abandoned call holds up neither the turn nor the exit. A worker runs this too.
"""

from __future__ import annotations

import contextvars
import itertools
import queue
import signal
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from types import FrameType
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from agentcli import shutdown

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")
_Inbox = queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]]
# The oldest idle thread goes first. So calls made one by one share the thread that imported the plugin, which is
# what a sqlite3 connection opened at import demands.
_idle: queue.PriorityQueue[tuple[int, _Inbox]] = queue.PriorityQueue()
_numbers = itertools.count()
_BLOCKED_SECONDS = 0.25
_loop_lock = threading.Lock()
_loop: _Loop | None = None


class Console(Protocol):
    """The user's terminal, as a debugger uses it."""

    def take(self) -> bool: ...
    def give_back(self) -> None: ...
    def readline(self) -> str: ...
    def write(self, text: str) -> None: ...


@dataclass(eq=False)
class Call:
    write: Callable[[str], None]
    tool: str = ""
    console: Console | None = None
    post_mortem: bool = False
    loop: asyncio.AbstractEventLoop | None = None  # for async code, in place of the shared one
    over: bool = False
    abandoned: bool = False
    at_end: list[Callable[[], object]] = field(default_factory=list)  # run in the call's thread, last first
    _stoppers: list[Callable[[], object]] = field(default_factory=list)

    def when_abandoned(self, stop: Callable[[], object]) -> None:
        """`stop` must not block, and may run twice."""
        self._stoppers.append(stop)
        if self.abandoned:
            stop()

    def abandon(self) -> None:
        self.abandoned = True
        for stop in self._stoppers:
            stop()


CURRENT: contextvars.ContextVar[Call | None] = contextvars.ContextVar("call", default=None)


def current() -> Call | None:
    thread = threading.current_thread()
    if thread is threading.main_thread():  # the agent's, where a callback may carry a tool's context
        return None
    return CURRENT.get() or getattr(thread, "agentcli_call", None)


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


class _Loop:
    def __init__(self) -> None:
        import asyncio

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
        return not answered.wait(_BLOCKED_SECONDS)


def wait_for(call: Call, awaitable: Awaitable[Any]) -> Any:
    """Runs it on the loop, and blocks this thread until it ends."""
    result: Future[Any] = Future()
    claim, started = threading.Lock(), threading.Event()

    async def run(tasks: dict[Call, Any]) -> None:
        try:
            result.set_result(await awaitable)
        except BaseException as error:
            result.set_exception(error)
        finally:
            del tasks[call]

    def begin(loop: asyncio.AbstractEventLoop, tasks: dict[Call, Any]) -> None:
        if claim.acquire(blocking=False):  # a loop that was given up on may wake later
            task = tasks[call] = loop.create_task(run(tasks))
            call.when_abandoned(lambda: loop.call_soon_threadsafe(task.cancel))
            started.set()

    if call.loop:
        call.loop.call_soon_threadsafe(begin, call.loop, {})
    asked = None
    while not call.loop and not started.is_set():
        if (host := _usable_loop()) is not asked:
            host.loop.call_soon_threadsafe(begin, host.loop, host.tasks)
            asked = host
        started.wait(_BLOCKED_SECONDS)
    return result.result()


def _usable_loop() -> _Loop:
    global _loop
    with _loop_lock:
        if _loop is None or _loop.is_blocked():
            _loop = _Loop()
        return _loop
