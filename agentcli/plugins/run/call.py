"""One run of a plugin's code, and which one the current thread or task belongs to."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Protocol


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


CURRENT: ContextVar[Call | None] = ContextVar("call", default=None)


def current() -> Call | None:
    thread = threading.current_thread()
    if thread is threading.main_thread():  # the agent's, where a callback may carry a tool's context
        return None
    return CURRENT.get() or getattr(thread, "agentcli_call", None)
