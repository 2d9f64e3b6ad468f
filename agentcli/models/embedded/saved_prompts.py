"""Keeps the start of a prompt on the disk as the server has read it, so that a new server need not read it again.

Only the system prompt and the tools are saved, never a conversation.
"""

from __future__ import annotations

import hashlib
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from agentcli.errors import AgentError
from agentcli.events import Json
from agentcli.models.embedded.launch import EmbeddedServer

_KEPT = 4  # files, of about 100 MB each


async def load(
    server: EmbeddedServer,
    prompt: str,
    request: Callable[[str, Json], Awaitable[Any]],
    read: Callable[[str], Awaitable[None]],
) -> None:
    """Afterwards the server holds `prompt`. `read` has it read whatever part of that it lacks."""
    file = server.prompts / f"{server.weights}-{hashlib.sha256(prompt.encode(errors='replace')).hexdigest()[:16]}"
    marker, held = server.folder / "prompt", ""  # names the server, and the prompt that it was last given
    with suppress(OSError):
        # A server that has slept has lost its cache.
        is_awake = not 0 < server.idle_seconds < time.time() - marker.stat().st_mtime
        url, _, name = marker.read_text().partition(" ")
        held = name if is_awake and url == server.url else ""
    if held != file.name:
        # Failing that, the newest one starts in the same way, unless the server holds such a one already.
        similar = [] if held else sorted(server.prompts.glob(f"{server.weights}-*"), key=_age)[:1]
        source = file if file.exists() else next(iter(similar), None)
        is_restored = source and await _slot("restore", source.name, request)
        if source is file and is_restored:
            with suppress(OSError):
                os.utime(file)
        else:
            await read(prompt)
            await _slot("save", file.name, request)
            for old in sorted(server.prompts.iterdir(), key=_age)[_KEPT:]:
                old.unlink(missing_ok=True)
    with suppress(OSError):
        marker.write_text(f"{server.url} {file.name}")


async def _slot(action: str, name: str, request: Callable[[str, Json], Awaitable[Any]]) -> bool:
    """A full disk, or a file from another version of llama.cpp, costs only time."""
    try:
        await request(f"/slots/0?action={action}", {"filename": name})
    except AgentError:
        return False
    return True


def _age(file: os.PathLike[str]) -> float:
    try:
        return -os.path.getmtime(file)
    except OSError:  # another run has removed it
        return 0.0
