"""Writes lines to a terminal: finished ones once, and under them a live region that is redrawn.

Between frames the cursor rests at the top of the live region. Erasing from there down is right after a resize too,
whether or not the terminal has wrapped the old lines anew.
"""

import os
import re
import signal
import sys
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TextIO

from rich.cells import cell_len, split_graphemes
from rich.color import ColorSystem
from rich.console import Console
from rich.segment import Segment

from agentcli import shutdown, streams
from agentcli.render import theme
from agentcli.render.lines import Line, chop, width_of

_WRAP_OFF, _WRAP_ON = "\x1b[?7l", "\x1b[?7h"
# Terminals disagree on the width of an emoji that is made of several characters.
_EMOJI_PART = re.compile("[\u200d\ufe0e\ufe0f\U0001f1e6-\U0001f1ff\U0001f3fb-\U0001f3ff]")
# An older encoding lacks these, or draws them two cells wide.
_ASCII_FORMS = str.maketrans("├┤╭╮╰╯│─━▌█■•✓✗▸○·…" + theme.SPINNER, "++++++|-=|##*vx>o-." + "|/-\\-|/-\\-")
# Erasing down starts at the second column, since tmux saves a screen that is erased from its corner to the scrollback.
_ERASE = "\r\x1b[C\x1b[J\r\x1b[K"
_HIDE_CURSOR = "\x1b[?25l"
_RESTORE = _WRAP_ON + "\x1b[?25h\x1b[?2004l"  # the cursor is shown, and pastes are not marked, as a debugger expects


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
        region = "\n".join(_WRAP_OFF + self._codes.of(line, columns) for line in shown)
        if region:
            region += _WRAP_ON + "\r" + f"\x1b[{len(shown) - 1}A" * (len(shown) > 1)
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


class Codes:
    """Turns a styled line into the characters and escape sequences that one terminal needs."""

    def __init__(self, encoding: str, escapes: bool, colour: bool) -> None:
        self._encoding, self._escapes, self._colour = encoding, escapes, colour
        self._unicode = encoding.startswith("utf")

    def of(self, line: Line, columns: int) -> str:
        if not self._unicode:
            line = list(map(self._narrowed, line))
        elif self._escapes and _EMOJI_PART.search("".join(part.text for part in line)) and width_of(line) <= columns:
            return _WRAP_OFF + self._styled(_pinned(line)) + _WRAP_ON
        return self._styled(line)

    def _styled(self, line: Line) -> str:
        parts = []
        for text, style, _ in line:
            if style and self._escapes:
                text = (style if self._colour else style.without_color).render(text, color_system=ColorSystem.STANDARD)
            parts.append(text)
        return "".join(parts)

    def _narrowed(self, segment: Segment) -> Segment:
        """Keeps its width, whatever the encoding lacks. Our own marks all have a style."""
        text = segment.text.translate(_ASCII_FORMS) if segment.style else segment.text
        if not text.isascii():
            pieces = ((text[start:end], size) for start, end, size in split_graphemes(text)[0])
            text = "".join(piece if piece[0].encode(self._encoding, "ignore") else "?" * n for piece, n in pieces)
        return Segment(text, segment.style)


def _pinned(line: Line) -> Line:
    """After each disputed emoji the cursor is put where we count it to be, so that borders and columns line up."""
    pinned, column, total = [], 0, width_of(line)
    for text, style, _ in line:
        if not _EMOJI_PART.search(text):
            pinned.append(Segment(text, style))
            column += cell_len(text)
            continue
        parts = []
        for start, end, size in split_graphemes(text)[0]:
            column += size
            disputed = _EMOJI_PART.search(text, start, end) and column < total
            parts.append(text[start:end] + (f"\x1b[{column + 1}G\x1b[K" if disputed else ""))
        pinned.append(Segment("".join(parts), style))
    return pinned
