"""Writes lines to a terminal: finished ones once, and under them a live region that is redrawn.

Between frames the cursor rests at the top of the live region. Erasing from there down is right after a resize too,
whether or not the terminal has wrapped the old lines anew.
"""

import os
import signal
import sys
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TextIO

from rich.console import Console

from agentcli import shutdown, streams
from agentcli.render.codes import WRAP_OFF, WRAP_ON, Codes
from agentcli.render.lines import Line, chop

# Erasing down starts at the second column, since tmux saves a screen that is erased from its corner to the scrollback.
_ERASE = "\r\x1b[C\x1b[J\r\x1b[K"
_HIDE_CURSOR = "\x1b[?25l"
_RESTORE = WRAP_ON + "\x1b[?25h\x1b[?2004l"  # the cursor is shown, and pastes are not marked, as a debugger expects


class Terminal:
    def __init__(self, stream: TextIO, owns_keyboard: bool = False) -> None:
        """With `owns_keyboard`, typed keys are not echoed into the live region. They wait for the next prompt."""
        console = Console(file=stream)
        self.can_redraw = not (console.is_dumb_terminal or console.legacy_windows)
        self._stream, self._owns_keyboard = stream, owns_keyboard
        self._codes = Codes(console.encoding, escapes=self.can_redraw, colour=not console.no_color)
        self._live = ""  # as it is on screen
        self._held = False
        self._echo = streams.Echo(stream)
        self._handled: list[signal.Signals] = []

    @property
    def size(self) -> tuple[int, int]:
        with suppress(OSError, ValueError):
            columns, rows = os.get_terminal_size(self._stream.fileno())
            if columns and rows:
                return max(columns, 12), rows
        return 80, 24

    def write(self, finished: Iterable[Line], live: Sequence[Line] = ()) -> None:
        """Replaces the live region with the finished lines, and draws the new one under them."""
        columns, rows = self.size
        text = "".join(self._codes.of(line, columns) + "\n" for line in finished)
        shown = chop(live, columns)[-max(rows - 1, 1) :]
        # A line that wrapped, being wider to the terminal than to us, would spoil the way back up.
        region = "\n".join(WRAP_OFF + self._codes.of(line, columns) for line in shown)
        if region:
            region += WRAP_ON + "\r" + f"\x1b[{len(shown) - 1}A" * (len(shown) > 1)
        if text or region != self._live:
            if region and not self._held:
                self._hold()
            self._stream.write(_ERASE * bool(self._live) + text + region)
            self._stream.flush()
            self._live = region

    def release(self) -> None:
        """Erases the live region, and gives back the cursor and the echo."""
        live, held, self._live, self._held = self._live, self._held, "", False
        if held:
            with suppress(OSError):  # not through the stream, as a signal may have interrupted a write to it
                os.write(self._stream.fileno(), (_ERASE * bool(live) + _RESTORE).encode())
        self._echo.restore()

    def guard(self) -> None:
        """Until `unguard`, the terminal is released before a signal stops or ends the process."""
        shutdown.terminal_restorers.add(self.release)
        if sys.platform != "win32" and threading.current_thread() is threading.main_thread():
            fatal = (signal.SIGTSTP, signal.SIGTERM, signal.SIGQUIT)
            self._handled = [number for number in fatal if signal.getsignal(number) == signal.SIG_DFL]
            for number in self._handled:
                signal.signal(number, self._on_signal)

    def unguard(self) -> None:
        shutdown.terminal_restorers.discard(self.release)
        while self._handled:
            signal.signal(self._handled.pop(), signal.SIG_DFL)

    def _on_signal(self, number: int, _frame: object) -> None:
        for restore in list(shutdown.terminal_restorers):
            restore()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        signal.signal(number, self._on_signal)

    def _hold(self) -> None:
        self._held = True
        self._stream.write(_HIDE_CURSOR)
        if self._owns_keyboard:
            self._echo.turn_off()
