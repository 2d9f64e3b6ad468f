"""The user, as a server's question or a sign-in reaches them."""

from __future__ import annotations

import asyncio
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, field, replace

from agentcli.events import LISTENER, Confirm, Emit, Input, Notice
from agentcli.loops import Lock, in_thread, promise
from agentcli.plugin import Context


@dataclass(frozen=True)
class User:
    can_ask: bool = False
    yes: bool = False  # --yes
    emit: Emit = lambda event: None
    context: Context | None = None  # of the tool call that waits meanwhile
    _attention: Lock = field(default_factory=Lock)

    def of_turn(self, context: Context | None = None) -> User:
        """Reached through the running turn. Outside one, nobody can be asked."""
        listener = LISTENER.get()
        return replace(self, can_ask=self.can_ask and bool(listener), emit=listener or self.emit, context=context)

    @asynccontextmanager
    async def attending(self) -> AsyncIterator[None]:
        """One matter at a time. The call's time limit stands still meanwhile."""
        with self.context.host.hold() if self.context else nullcontext():
            async with self._attention.held():
                yield

    async def confirm(self, text: str, default: bool) -> bool:
        self.emit(Confirm(text, default, (answer := promise()).set_result))
        return bool(await asyncio.wrap_future(answer))

    async def type_in(self, text: str) -> str | None:
        self.emit(Input(text, (answer := promise()).set_result, needs_text=True))
        line: str | None = await asyncio.wrap_future(answer)
        return line

    def warn(self, text: str) -> None:
        self.emit(Notice(text, warning=True))

    def browse(self, url: str) -> None:
        """Shows the address too, as no browser may open."""
        import webbrowser

        self.warn(f"If no browser opens, go to: {url}")
        if has_browser():
            in_thread(lambda: webbrowser.open(url))  # some return only when their window closes


def has_browser() -> bool:
    """With no desktop, `webbrowser` would start a text browser over our own screen."""
    return sys.platform in ("win32", "darwin") or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
