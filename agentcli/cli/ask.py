"""`agentcli ask`: one turn."""

import codecs
import os
import re
import stat
import sys
from contextlib import suppress
from typing import Annotated

import typer

from agentcli.cli.options import Flags, with_flags
from agentcli.errors import UsageError
from agentcli.text import read_bytes

_LARGEST_INPUT = 20_000_000
_SILENT_SECONDS = 1.0


@with_flags()
def ask(
    flags: Flags,
    question: Annotated[list[str] | None, typer.Argument(metavar="QUESTION", help="@PATH attaches a file.")] = None,
    json: Annotated[bool, typer.Option("--json", help="Print events, one JSON object a line.")] = False,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print only the answer and errors.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the first step's calls, and run none.")] = False,
    schema: Annotated[
        str | None, typer.Option(metavar="SCHEMA", help="Answer in JSON: a schema file, FILE.py:Class or 'a, b int'.")
    ] = None,
    no_stdin: Annotated[bool, typer.Option("--no-stdin", help="Do not add piped input to the question.")] = False,
) -> None:
    """Ask one question.

    Example: git diff | agentcli ask "Write a commit message for this"
    """
    import asyncio

    from agentcli.repl.attachments import with_attachments
    from agentcli.repl.driver import drive, view_for

    agent = flags.make_agent(may_ask=True, dry_run=dry_run, schema=schema)
    typed, piped = decoded(" ".join(question or ())).strip(), "" if no_stdin else _piped_input()
    if not typed and not piped:
        raise UsageError('There is no question. Give one, as in: agentcli ask "What is 2 + 2?"')

    events = with_attachments(
        agent, typed, lambda files, images: agent.stream("\n\n".join(filter(None, [typed + files, piped])), images)
    )

    async def run() -> int:
        async with agent:
            return await drive(events, view_for(agent.settings, json=json, quiet=quiet))

    # Not asyncio.run, which would wait for threads that an abandoned call still holds.
    raise typer.Exit(asyncio.new_event_loop().run_until_complete(run()))


def decoded(typed: str) -> str:
    """Under a C locale, Python leaves the bytes of an argument that it cannot read as surrogates."""
    found = read_bytes(os.fsencode(typed)) if re.search("[\udc80-\udcff]", typed) else None
    return found.text if found else typed


def _piped_input() -> str:
    if sys.stdin is None or sys.stdin.isatty() or stat.S_ISCHR(os.fstat(0).st_mode):
        return ""
    import threading

    waiting = "Waiting for piped input. If there is none, press Ctrl-C and pass --no-stdin."
    timer = threading.Timer(_SILENT_SECONDS, print, [waiting], {"file": sys.stderr})
    timer.start()
    try:
        data = sys.stdin.buffer.read(1)
    finally:
        timer.cancel()
    data += sys.stdin.buffer.read(_LARGEST_INPUT)
    if len(data) > _LARGEST_INPUT:
        raise UsageError(f"The piped input is over {_LARGEST_INPUT // 10**6} MB. Save it, and ask about the file.")
    with suppress(UnicodeDecodeError):  # `head -c` may have cut the last character in two
        text, whole = codecs.utf_8_decode(data)
        data = data if text.isascii() else data[:whole]
    if (found := read_bytes(data)) is None:
        raise UsageError("The piped input is not text. To attach an image, write @PATH in the question.")
    return found.text.replace("\r\n", "\n").strip("\n")
