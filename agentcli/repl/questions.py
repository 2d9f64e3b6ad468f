"""Questions on the user's terminal, which work while stdin and stdout are pipes."""

import asyncio
import os
import select
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from prompt_toolkit import PromptSession
from prompt_toolkit.application.current import AppSession, create_app_session
from prompt_toolkit.input import Input, create_input
from prompt_toolkit.input.typeahead import get_typeahead
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys
from prompt_toolkit.output import create_output

from agentcli import streams
from agentcli.errors import AgentError
from agentcli.render.text import printable

_ANSWERS = {"y": True, "yes": True, "是": True, "n": False, "no": False, "否": False}
_typed_ahead: list[KeyPress] = []  # one list, as there is one keyboard


def set_aside(keyboard: Input) -> list[KeyPress]:
    """Takes the keys that wait to be read, and keeps them for the chat's next prompt."""
    keys = get_typeahead(keyboard)
    with keyboard.raw_mode():
        keys += keyboard.read_keys()
        while os.name != "nt" and not keyboard.closed and select.select([keyboard.fileno()], [], [], 0)[0]:
            keys += keyboard.read_keys()
    _typed_ahead.extend(key for key in keys if key.key not in (Keys.CPRResponse, Keys.ControlC))
    return keys


def take_typed_ahead() -> list[KeyPress]:
    keys, _typed_ahead[:] = _typed_ahead[:], []
    return keys


@contextmanager
def terminal_session() -> Iterator[AppSession]:
    """Inside it, prompts use the terminal. Keys typed ahead are set aside, so they answer no unseen question."""
    fd = streams.open_terminal()
    if fd is None:
        raise AgentError("There is no terminal to ask on. Run this in one, or pass --yes.")
    with ExitStack() as stack:
        stack.callback(os.close, fd)
        if sys.platform == "win32":
            keys, screen = create_input(always_prefer_tty=True), create_output(streams.claim().err)
        else:
            encoding = streams.encoding_of(fd)
            keys = create_input(stack.enter_context(open(fd, encoding=encoding, errors="replace", closefd=False)))
            screen = create_output(stack.enter_context(open(fd, "w", 1, encoding, "replace", closefd=False)))
        set_aside(keys)
        stack.callback(lambda: _typed_ahead.extend(get_typeahead(keys)))  # what came right behind the answer
        yield stack.enter_context(create_app_session(keys, screen))


async def confirm_async(text: str, default: bool) -> bool:
    """Enter gives the default, and Ctrl-D is no."""
    with terminal_session() as terminal:
        session = _asking(terminal, f"{text} {'[Y/n]' if default else '[y/N]'} ")
        while True:
            try:
                reply = (await session.prompt_async()).strip().lower()
            except EOFError:
                return False
            if not reply or reply in _ANSWERS:
                return _ANSWERS.get(reply, default)


async def read_line(text: str) -> str | None:
    """Ctrl-D gives None."""
    with terminal_session() as terminal:
        try:
            return (await _asking(terminal, f"{text}\n? ").prompt_async()).strip()
        except EOFError:
            return None


def _asking(terminal: AppSession, text: str) -> PromptSession[str]:
    """Only the last line is the prompt. prompt-toolkit would cut the others at the window's edges."""
    above, line_end, last = printable(text).rpartition("\n")
    terminal.output.write(above + line_end)
    terminal.output.flush()
    return PromptSession(last)


def confirm(text: str, default: bool) -> bool:
    """For callers with no event loop."""
    return asyncio.run(confirm_async(text, default))
