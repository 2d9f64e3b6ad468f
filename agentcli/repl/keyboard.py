"""The chat's keyboard: what counts as a paste or as Shift-Enter, and what is typed while a turn runs."""

from __future__ import annotations

import asyncio
import os
import re
import select
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import TextIO

from prompt_toolkit.input import Input, create_input
from prompt_toolkit.input.ansi_escape_sequences import ANSI_SEQUENCES
from prompt_toolkit.input.typeahead import get_typeahead
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys

from agentcli import streams
from agentcli.events import Event, Handover, Typing
from agentcli.render.views import View
from agentcli.repl.questions import take_typed_ahead

_ENTER = (Keys.ControlM, Keys.ControlJ)
_GAP_SECONDS = 0.02  # longer than a pause inside a paste or a key's code, and shorter than one between two keys


def open_keyboard(stream: TextIO) -> Input:
    # Keys with a modifier, in kitty's and xterm's codes. Such an Enter does what Alt-Enter does. Konsole has its own.
    new_line = ANSI_SEQUENCES["\x1bOM"] = Keys.Escape, Keys.ControlM
    for modifier in range(2, 17):
        for code, key in ((13, new_line), (9, Keys.BackTab), (127, Keys.Backspace)):
            ANSI_SEQUENCES[f"\x1b[{code};{modifier}u"] = ANSI_SEQUENCES[f"\x1b[27;{modifier};{code}~"] = key
    keyboard = create_input(stream)
    read = keyboard.read_keys

    def read_burst() -> list[KeyPress]:
        keys = read()
        has_enter = any(key.key in _ENTER for key in keys)
        while has_enter and _has_keys(keyboard, _GAP_SECONDS):
            keys += read()
        return _with_paste(keys)

    if os.name != "nt":  # where prompt-toolkit finds pastes itself
        keyboard.read_keys = read_burst  # type: ignore[method-assign]
    return keyboard


def _has_keys(keyboard: Input, seconds: float = 0) -> bool:
    return os.name == "nt" or (not keyboard.closed and bool(select.select([keyboard.fileno()], [], [], seconds)[0]))


def _has_other_reader(keyboard: Input) -> bool:
    """Linux refuses even an empty read that may not block, while another process waits in one."""
    try:
        if sys.platform == "linux":
            with open(os.open(os.ttyname(keyboard.fileno()), os.O_NONBLOCK | os.O_NOCTTY), "rb", 0) as terminal:
                os.read(terminal.fileno(), 0)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _with_paste(keys: list[KeyPress]) -> list[KeyPress]:
    """Nobody types several lines at once, so such a burst is a paste that the terminal did not mark."""
    typed = [key for key in keys if key.key != Keys.CPRResponse]
    whole = "".join(key.data for key in typed)
    text = whole.rstrip("\r\n")
    if not re.search("[\r\n]", text) or any(len(key.key) > 1 and key.key not in (*_ENTER, Keys.Tab) for key in typed):
        return keys
    reports = [key for key in keys if key.key == Keys.CPRResponse]
    return [*reports, KeyPress(Keys.BracketedPaste, text), *[KeyPress(Keys.ControlM, "\r")] * (text != whole)]


class TypedAhead:
    """What was typed during turns. A message goes to the `inbox`, and all that no turn takes waits for the prompt."""

    def __init__(
        self,
        keyboard: Input,
        inbox: list[str],
        pasted: Callable[[str], str],
        as_message: Callable[[str], str | None],
    ) -> None:
        """`pasted` gives what stands for a paste in the line, and `as_message` what a line says, unless a command."""
        self._keyboard, self._inbox, self._pasted, self._as_message = keyboard, inbox, pasted, as_message
        self.line = ""  # not entered yet
        self.entered: deque[str] = deque()  # for the prompt
        self._sent: list[str] = []  # the lines that the inbox has got

    def end_turn(self, was_interrupted: bool) -> None:
        """After an interrupt nothing starts by itself, so the waiting messages go back into the line."""
        self._forget_taken()
        if was_interrupted:
            self.line = "\n".join(filter(None, [*self._sent, self.line]))
            self.entered.clear()
        else:
            self.entered.extendleft(reversed(self._sent))
        self._inbox.clear()
        self._sent.clear()

    async def listen(self, show: Callable[[Event], None], is_paused: Callable[[], bool]) -> None:
        """It reads only keys that have waited a moment, so that a program that asks for a password gets them."""
        keyboard, have_waited, shown = self._keyboard, False, None
        self._press(get_typeahead(keyboard))
        while True:
            if not is_paused() and not streams.in_background(keyboard.fileno()):
                self._press(take_typed_ahead())
                if not _has_keys(keyboard):
                    self._press(keyboard.flush_keys())  # an Esc that starts no longer code
                    have_waited = False
                elif have_waited and not _has_other_reader(keyboard):
                    keys = keyboard.read_keys()
                    while os.name != "nt" and _has_keys(keyboard):
                        keys += keyboard.read_keys()
                    self._press(keys + (keyboard.flush_keys() if os.name == "nt" else []))
                    have_waited = False
                else:
                    have_waited = True
                self._forget_taken()
                if shown != (shown := Typing(self.line, (*self._sent, *self.entered))):
                    show(shown)
            await asyncio.sleep(_GAP_SECONDS)

    def _forget_taken(self) -> None:
        del self._sent[: len(self._sent) - len(self._inbox)]

    def _press(self, keys: list[KeyPress]) -> None:
        for before, key in pairwise([KeyPress(Keys.Ignore), *keys]):
            if key.key in _ENTER and (before.key == Keys.Escape or self.line.endswith("\\")):
                self.line = (self.line if before.key == Keys.Escape else self.line[:-1]) + "\n"
            elif key.key in _ENTER:
                self._enter()
            elif key.key == Keys.BracketedPaste:
                self.line += self._pasted(key.data)
            elif key.key == Keys.Backspace:
                self.line = self.line[:-1]
            elif key.key == Keys.ControlW:
                self.line = self.line.rstrip()[: self.line.rstrip().rfind(" ") + 1]
            elif key.key == Keys.ControlU:
                self.line = ""
            elif key.key == Keys.ControlD and not self.line:
                self.entered.append("/exit")
            elif len(key.key) == 1 and key.key >= " " and before.key != Keys.Escape:
                self.line += key.data
        if keys and keys[-1].key == Keys.Escape:
            signal.raise_signal(signal.SIGINT)

    def _enter(self) -> None:
        line, self.line = self.line, ""
        if line.strip():
            # A message behind a command, such as /clear, is meant for after it.
            if not self.entered and (message := self._as_message(line)) is not None:
                self._forget_taken()
                self._sent.append(line)
                self._inbox.append(message)
            else:
                self.entered.append(line)


class ListeningView:
    """A view that also shows what is typed. It leaves the keyboard alone while a question has it."""

    def __init__(self, view: View, typed: TypedAhead, echo: streams.Echo) -> None:
        self._view, self._echo, self._pauses = view, echo, 0
        self._listening = asyncio.create_task(typed.listen(view.show, lambda: self._pauses > 0))

    def show(self, event: Event) -> None:
        self._view.show(event)
        if isinstance(event, Handover):  # a debugger leaves it to the terminal to show what is typed
            self._echo.restore()

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._pauses += 1
        try:
            with self._view.paused():
                yield
        finally:
            self._echo.turn_off()
            self._pauses -= 1

    def close(self) -> None:
        self._listening.cancel()
        self._view.close()
