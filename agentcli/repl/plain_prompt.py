"""The prompt for a terminal that cannot move its cursor. The terminal's own line editing does the work."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TextIO

from agentcli.loops import in_thread
from agentcli.render.text import printable
from agentcli.render.views import remarks
from agentcli.repl.driver import on_interrupt


def is_needed() -> bool:
    return os.environ.get("TERM", "").lower() in ("dumb", "unknown")


class PlainPrompt:
    def __init__(self, keyboard: TextIO) -> None:
        self._keyboard = keyboard
        self._ahead = ""  # typed during a turn, and set aside by a question

    async def read(self, once_shown: Callable[[], None]) -> tuple[str, str]:
        """As `Prompt.read`. A backslash at a line's end continues the message."""
        lines: list[str] = []

        def start_again() -> None:
            lines.clear()
            _write("\n> ")

        with on_interrupt(start_again):
            _write("> ")
            once_shown()
            while line := await self._line():
                lines.append(printable(line).removesuffix("\n").removesuffix("\\"))
                if not line.endswith("\\\n"):
                    return "\n".join(lines), "\n".join(lines)
                _write("  ")
        _write("\n")
        raise EOFError

    async def _line(self) -> str:
        from agentcli.repl.questions import take_typed_ahead

        self._ahead += "".join(key.data for key in take_typed_ahead()).replace("\r", "\n")
        start, end, self._ahead = self._ahead.partition("\n")
        _write(printable(start) + end)
        return start + (end or await in_thread(self._keyboard.readline))

    def away(self) -> AbstractContextManager[None]:
        return nullcontext()

    def end_turn(self, was_interrupted: bool) -> None:
        """The terminal itself keeps what was typed meanwhile."""


def _write(text: str) -> None:
    print(text, end="", file=remarks(), flush=True)
