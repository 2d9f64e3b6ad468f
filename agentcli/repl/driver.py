"""Runs one turn against a view: shows its events, answers its questions, and turns Ctrl-C into cancelling it."""

from __future__ import annotations

import asyncio
import signal
import sys
import threading
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

from agentcli.events import Approval, Confirm, Done, Event, Failure, Handover, Input, Step
from agentcli.render.views import View, open_view

if TYPE_CHECKING:
    from agentcli.config.settings import Settings

INTERRUPTED = 130


def view_for(settings: Settings, **options: Any) -> View:
    """`options` are those of `open_view`."""
    return open_view(show_reasoning=settings["agentcli.reasoning"] == "show", **settings.table("display") | options)


async def drive(events: AsyncIterator[Event], view: View, after: Callable[[], Awaitable[None]] | None = None) -> int:
    """The exit code. The turn starts once `after` is done. The events and the view are closed, whatever happens."""
    started, steps, code, ended = time.monotonic(), 0, 0, False

    async def consume() -> None:
        nonlocal steps, code, ended
        try:
            if after:
                await after()
            async for event in events:
                view.show(event)
                if isinstance(event, Approval | Confirm | Input | Handover):
                    with view.paused():
                        await _answer(event)
                    continue
                steps += isinstance(event, Step)
                if event.parent is None:
                    code = event.exit_code if isinstance(event, Failure) else code
                    ended = isinstance(event, Done)
        except KeyboardInterrupt:  # at a prompt, Ctrl-C is a key and not a signal
            raise asyncio.CancelledError from None
        finally:
            if isinstance(events, AsyncGenerator):
                await events.aclose()

    with closing(view):
        task = asyncio.create_task(consume())
        try:
            with on_interrupt(task.cancel):
                await task
        except asyncio.CancelledError:
            if (driver := asyncio.current_task()) and driver.cancelling():
                raise
            if not ended:
                view.show(Failure("Interrupted.", INTERRUPTED))
                view.show(Done(steps, time.monotonic() - started))
                return INTERRUPTED
    return code


@contextmanager
def on_interrupt(action: Callable[[], object]) -> Iterator[None]:
    """Inside it, Ctrl-C runs `action` on the event loop."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    loop = asyncio.get_running_loop()
    before = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(action))
    # A signal that comes just as the loop goes to sleep is not seen until it wakes. A loop that handles one signal is
    # woken by all, so it gets one that is otherwise ignored. On Windows it is always woken.
    if sys.platform != "win32":
        loop.add_signal_handler(signal.SIGURG, lambda: None)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
        if sys.platform != "win32":
            loop.remove_signal_handler(signal.SIGURG)


async def _answer(event: Approval | Confirm | Input | Handover) -> None:
    if isinstance(event, Approval):
        from agentcli.repl import approval

        event.respond(await approval.ask(event))
    elif isinstance(event, Confirm):
        from agentcli.repl.questions import confirm_async

        event.respond(await confirm_async(event.text, event.default))
    elif isinstance(event, Input):
        from agentcli.repl.questions import read_line

        event.respond(await read_line(event.text))
    else:
        await event.use()
