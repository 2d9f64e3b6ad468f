"""Borrows the terminal from the live display for a debugger, and stops the call's time limit meanwhile."""

from __future__ import annotations

import asyncio
import os
import select
import sys
import threading
from contextlib import ExitStack

from agentcli import streams
from agentcli.events import Emit, Handover
from agentcli.plugin import Context


class BorrowedTerminal:
    """Made on the agent's loop, and used from the call's thread."""

    def __init__(self, emit: Emit, context: Context) -> None:
        self._emit, self._context, self._loop = emit, context, asyncio.get_running_loop()
        self._fd: int | None = None
        self._held = ExitStack()
        self._lost = False

    def take(self) -> bool:
        if self._fd is not None or self._is_lost():
            return not self._is_lost()
        if (fd := streams.open_terminal()) is None:
            return False
        self._held.callback(os.close, fd)
        free, returned = threading.Event(), asyncio.Event()

        async def use() -> None:
            free.set()
            try:
                await returned.wait()
            finally:
                self._lost = not returned.is_set()

        self._held.callback(self._loop.call_soon_threadsafe, returned.set)
        self._loop.call_soon_threadsafe(self._emit, Handover(use))
        while not free.wait(0.05):
            if self._is_lost():
                self.give_back()
                return False
        self._held.enter_context(self._context.host.hold())
        self._fd = fd
        return True

    def give_back(self) -> None:
        self.write("\r")  # after Ctrl-D, or keys typed ahead, the cursor is still behind a prompt
        self._fd = None
        self._held.close()

    def readline(self) -> str:
        """Gives up when the turn is cancelled, so that the user's next line goes to the chat."""
        while self._fd is not None and not self._is_lost():
            if sys.platform == "win32" or (select.select([self._fd], [], [], 0.05)[0] and not self._is_lost()):
                if streams.in_background(self._fd):  # after Ctrl-Z and bg, that line is the shell's
                    if (fd := streams.open_terminal()) is None:  # waits for fg
                        break
                    os.close(fd)
                    continue
                return os.read(self._fd, 1 << 16).decode(streams.encoding_of(self._fd), "replace")
        return ""

    def write(self, text: str) -> None:
        if self._fd is not None and not self._is_lost():
            fd = 2 if sys.platform == "win32" else self._fd  # there, the input handle cannot be written to
            with open(fd, "w", encoding=streams.encoding_of(fd), errors="replace", closefd=False) as terminal:
                terminal.write(text)

    def _is_lost(self) -> bool:
        return self._lost or self._context.cancelled.is_set()
