"""Runs a piece of work as a stream of events, in which failures are data and known keys are masked."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Iterable, Iterator
from dataclasses import replace
from typing import Any

from agentcli.errors import AgentError
from agentcli.events import LISTENER, Delta, Done, Draft, Emit, Event, Exchange, Failure, Notice, Retry, Thought
from agentcli.middleware.turn import Turn
from agentcli.secrets import StreamMask, mask

Events = AsyncGenerator[Event, None]
Work = Callable[[Turn], Awaitable[None]]


class Mailbox:
    """Where the parts that outlive a turn send their events. Those that come outside a turn go to the next."""

    def __init__(self) -> None:
        self._waiting: list[Event] = []
        self._open: list[Emit] = []

    def emit(self, event: Event) -> None:
        own = LISTENER.get()
        (own if own in self._open else self._open[-1] if self._open else self._waiting.append)(event)

    async def stream(self, work: Work, begin: Callable[[Emit], Turn]) -> Events:
        """Ends in `Done`. Closing the stream cancels the work."""
        queue: asyncio.Queue[Event] = asyncio.Queue()
        loop, thread = asyncio.get_running_loop(), threading.current_thread()

        def emit(event: Event) -> None:
            if isinstance(event, Exchange):
                turn.tally.exchanges.append(event)
                if turn.debug:
                    emit(Notice(event.describe(), parent=event.parent))
            elif threading.current_thread() is thread:
                queue.put_nowait(event)
            elif not loop.is_closed():
                loop.call_soon_threadsafe(queue.put_nowait, event)

        turn = begin(emit)
        self._open.append(emit)
        while self._waiting:
            emit(self._waiting.pop(0))
        task, masking = asyncio.create_task(_reported(work, turn)), _EventMask(turn.secrets)
        try:
            while True:
                for shown in masking.passed(event := await queue.get()):
                    yield shown
                if isinstance(event, Done) and event.parent is None:
                    break
        finally:
            self._open.remove(emit)
            task.cancel()
            await asyncio.wait([task])


async def together(jobs: Iterable[Callable[[Emit], Coroutine[Any, Any, None]]]) -> Events:
    """What these emit while they run at once. Closing the stream, or an error in one, cancels them all."""
    queue: asyncio.Queue[Event | None] = asyncio.Queue()
    tasks = [asyncio.create_task(job(queue.put_nowait)) for job in jobs]
    (outcome := asyncio.gather(*tasks)).add_done_callback(lambda _: queue.put_nowait(None))
    try:
        while event := await queue.get():
            yield event
        outcome.result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        outcome.exception()


async def _reported(work: Work, turn: Turn) -> None:
    try:
        with turn.active():
            await work(turn)
    except AgentError as error:
        turn.emit(Failure(str(error), error.exit_code, getattr(error, "kind", None)))
    except Exception as error:
        import traceback

        from agentcli.plugins.failures import failure

        text, location = failure(error)  # it may come from the user's own middleware, graph or model
        where = f"Raised at {location}" if location else "--debug shows where."
        turn.emit(Failure(traceback.format_exc() if turn.debug else f"The run failed: {text}\n{where}"))
    finally:
        await asyncio.sleep(0)  # lets in what threads have emitted
        turn.emit(turn.tally.done())


class _EventMask:
    """For the events that are shown and never stored. What is stored is masked on its way there."""

    def __init__(self, secrets: dict[str, str]) -> None:
        self._secrets = secrets
        self._replies: dict[str | None, tuple[bool, StreamMask]] = {}  # by parent; the flag says it is reasoning
        self._drafts: dict[str | None, StreamMask] = {}

    def passed(self, event: Event) -> Iterator[Event]:
        """The event, after any text that was held back from the reply which it ends."""
        if isinstance(event, Draft):
            yield replace(event, text=self._drafts.setdefault(event.parent, StreamMask(self._secrets)).feed(event.text))
            return
        reasoning, reply = self._replies.pop(event.parent, (False, None))
        if reply and not (isinstance(event, Delta) and event.reasoning == reasoning):
            if rest := reply.rest():
                yield Delta(rest, reasoning, parent=event.parent)
            reply = None
        if isinstance(event, Delta):
            reply = reply or StreamMask(self._secrets)
            self._replies[event.parent] = event.reasoning, reply
            if text := reply.feed(event.text):
                yield replace(event, text=text)
        elif isinstance(event, Thought | Notice | Retry | Failure):
            yield replace(event, text=mask(event.text, self._secrets))
        else:
            yield event
