"""Imports the heavy libraries while the user types."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from agentcli import streams
from agentcli.loops import in_thread


class Preload:
    """Callers wait for it rather than import alongside it: two threads in one import cycle can see half a module."""

    def __init__(self, load_agent: Callable[[], None]) -> None:
        self._load_agent = load_agent
        self._drawing: asyncio.Future[None] | None = None
        self._rest: asyncio.Task[None] | None = None

    def start(self) -> None:
        if self._drawing is None:
            self._drawing = in_thread(_load_drawing)
            self._rest = asyncio.create_task(self._load_rest())

    async def drawing(self) -> None:
        self.start()
        await _settled(self._drawing)

    async def everything(self) -> None:
        self.start()
        await _settled(self._rest)

    async def _load_rest(self) -> None:
        await self.drawing()
        with suppress(Exception):
            await in_thread(self._load_agent)


async def _settled(loading: asyncio.Future[None] | None) -> None:
    if loading:
        with suppress(Exception):  # the same import fails again where it is used, and is reported there
            await asyncio.shield(loading)


def _load_drawing() -> None:
    if any(stream.isatty() for stream in streams.claim()):
        from agentcli.render.live import warm_up

        warm_up(lexers=False)
