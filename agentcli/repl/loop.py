"""Feeds a chat: from the prompt on a terminal, and otherwise from the lines of stdin."""

from __future__ import annotations

import asyncio
import codecs
import os
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import TYPE_CHECKING, BinaryIO, TextIO

from agentcli import __version__, streams
from agentcli.errors import UsageError
from agentcli.loops import in_thread
from agentcli.repl import plain_prompt
from agentcli.repl.chat import Chat
from agentcli.repl.driver import INTERRUPTED, on_interrupt
from agentcli.text import read_bytes

if TYPE_CHECKING:
    from agentcli.agent.agent import Agent
    from agentcli.repl.prompt import Prompt


async def converse(agent: Agent, first: str = "") -> int:
    """The exit code. `first` is a message from the command line."""
    streams.claim()
    stdin = os.dup(0)  # a copy of our own, which no tool can close or replace
    async with agent:
        chat = Chat(agent)
        return await (_typed if os.isatty(stdin) else _piped)(chat, stdin, first)


async def _typed(chat: Chat, stdin: int, first: str) -> int:
    session = chat.agent.session
    chat.agent.endpoint  # noqa: B018  a model that is set wrongly is reported before the greeting
    chat.say(f"agentcli {__version__}. Type /help for help.\n")
    if session.messages:
        chat.replay(session.messages[session.last_question() or 0 :])
        chat.say(f"\nResumed '{session.name}'. /history draws all of it.\n")
    ahead: list[asyncio.Task[None]] = []

    def once_shown() -> None:
        chat.preload.start()
        if not ahead and not first:  # after a question the server holds the conversation, which this must not replace
            ahead.append(asyncio.create_task(_read_ahead(chat)))

    with (
        open(stdin, encoding=streams.encoding_of(stdin), errors="replace") as keyboard,
        _prompt(chat, keyboard) as prompt,
    ):
        chat.is_typed = True
        if first:
            chat.say("> " + first.replace("\n", "\n  "))
            await _handle(chat, prompt, first, None)
        while not chat.leaving:
            try:
                text, typed = await prompt.read(once_shown=once_shown)
            except EOFError:
                break
            finally:
                for task in ahead:  # the server keeps what it has read, and the turn shows the progress of the rest
                    task.cancel()
            if text.strip():
                await _handle(chat, prompt, text, typed)
    return 0


async def _handle(chat: Chat, prompt: Prompt | plain_prompt.PlainPrompt, text: str, typed: str | None) -> None:
    chat.say()
    handling = asyncio.create_task(chat.handle(text, typed))
    with on_interrupt(handling.cancel), prompt.away():
        await asyncio.wait([handling])
    prompt.end_turn(was_interrupted=handling.cancelled() or handling.result() == INTERRUPTED)
    chat.say()


async def _read_ahead(chat: Chat) -> None:
    await chat.preload.everything()
    with suppress(Exception):  # the question meets the same error, and reports it
        await chat.agent.read_ahead()


def _prompt(chat: Chat, keyboard: TextIO) -> AbstractContextManager[Prompt | plain_prompt.PlainPrompt]:
    if plain_prompt.is_needed():
        return nullcontext(plain_prompt.PlainPrompt(keyboard))
    from agentcli.repl.prompt import Prompt

    return Prompt(chat, keyboard)


async def _piped(chat: Chat, stdin: int, first: str) -> int:
    chat.preload.start()
    if (code := await chat.handle(first) if first else 0) == INTERRUPTED:
        return code
    failed = code != 0
    pipe = open(stdin, "rb")  # noqa: SIM115  closing it would wait for a read that may never end
    while not chat.leaving and (text := await in_thread(lambda: _next_lines(pipe))) is not None:
        for line in text.split("\n"):
            if line.strip() and not chat.leaving:
                if (code := await chat.handle(line.strip())) == INTERRUPTED:
                    return code
                failed |= code != 0
    return int(failed)


def _next_lines(pipe: BinaryIO) -> str | None:
    """One line, so that a writer can wait for each answer. UTF-16 cannot be split before it is decoded."""
    if not (data := pipe.readline()):
        return None
    if pipe.seekable() or b"\0" in data or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data += pipe.read()
    if (decoded := read_bytes(data)) is None:
        raise UsageError("What was piped in is not text. Pipe in one message a line.")
    return decoded.text.replace("\r", "\n")
