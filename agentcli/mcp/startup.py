"""How long a question waits for a server that has not answered. One that is starting works; a silent one idles."""

import asyncio
import hashlib
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

from agentcli.config import paths
from agentcli.mcp.servers import ServerConfig
from agentcli.saving import make_private

_LOOK_SECONDS = 0.25
_BUSY_FACTOR = 5


async def wait(answers: Coroutine[Any, Any, None], seconds: float, may_answer: Callable[[], bool]) -> None:
    """For `seconds` while it `may_answer`, and up to five times that while our child processes are at work."""
    task, started = asyncio.create_task(answers), time.monotonic()
    used = None
    try:
        while not (await asyncio.wait([task], timeout=_LOOK_SECONDS))[0]:
            before, used, waited = used, _children_cpu_seconds(), time.monotonic() - started
            if waited >= seconds * _BUSY_FACTOR or (used == before and (waited >= seconds or not may_answer())):
                break
    finally:
        task.cancel()


def was_silent(server: ServerConfig) -> bool:
    """Whether an earlier run waited for it in vain, and none has heard from it since."""
    return _mark(server).exists()


def note_silence(server: ServerConfig, is_silent: bool) -> None:
    with suppress(OSError):  # without the mark, the next run only waits longer
        if is_silent:
            make_private(paths.cache_folder())
            _mark(server).touch()
        else:
            _mark(server).unlink()


def _mark(server: ServerConfig) -> Path:
    digest = hashlib.sha256(ascii((server.file, server.name, server.shown)).encode()).hexdigest()[:16]
    return paths.cache_folder() / f"mcp-silent-{digest}"


def _children_cpu_seconds() -> float:
    import psutil

    total = 0.0
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += sum(child.cpu_times()[:2])
    return total
