"""One server's connection. It lives in a task of its own on the background loop, and so outlasts any turn."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import mcp_types as types
from mcp import Client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from agentcli import __version__
from agentcli.errors import AgentError
from agentcli.events import Json
from agentcli.mcp.servers import Server
from agentcli.mcp.transports import Http, Stdio
from agentcli.plugin import ToolError
from agentcli.secrets import mask

_MOST_TOOLS = 10_000
_CLOSING_SECONDS = 5.0

# Without a handler, logging would print the SDK's traceback for each stray line that a server prints.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Connection:
    """`changed` is called when `tools`, `failure` or `is_starting` has changed."""

    def __init__(self, server: Server, connect_seconds: float, changed: Callable[[Connection], None]) -> None:
        self.server = server
        self.tools: list[types.Tool] = []  # kept when it fails, since a call starts it again
        self.failure = ""
        self.is_late = False  # a question has gone on without it
        self._transport = Http(server, connect_seconds) if server.url else Stdio(server)
        self._connect_seconds, self._changed = connect_seconds, changed
        self._start()

    @property
    def is_starting(self) -> bool:
        return not self._settled.is_set()

    async def call(self, name: str, args: Json, write: Callable[[str], None]) -> types.CallToolResult:
        async def progress(progress: float, total: float | None, message: str | None) -> None:
            write(f"{message or ''} ({progress:g}{f' of {total:g}' if total else ''})\n".lstrip())

        for is_last in (False, True):
            client = await self._connected()
            task, news = self._task, self._news  # this connection's, which another call may replace
            try:
                return await client.call_tool(name, args, progress_callback=progress)
            except (ConnectionClosedError, SessionNotFoundError) as error:
                news.put_nowait(error)
                await asyncio.wait([task])
                # A server that has forgotten the session did not run the call, so only then is a repeat safe.
                if is_last or not isinstance(error, SessionNotFoundError):
                    break
            except (MCPError, RuntimeError, ValueError) as error:
                raise ToolError(f"The MCP server '{self.server.name}' failed: {self._explain(error)}") from None
        raise ToolError(
            f"The MCP server '{self.server.name}' was lost: {self.failure}\n"
            "The call may or may not have run. The next call connects again."
        )

    async def aclose(self) -> None:
        self._closing = True
        if self._client:
            self._news.put_nowait(AgentError("it was closed."))
            await asyncio.wait([self._task], timeout=_CLOSING_SECONDS)
        self._task.cancel()
        await asyncio.wait([self._task], timeout=_CLOSING_SECONDS)

    def _start(self) -> None:
        self.failure, self._closing = "", False
        self._client: Client | None = None
        self._settled = asyncio.Event()
        self._news: asyncio.Queue[Exception | None] = asyncio.Queue()  # an end, or None: the tools have changed
        self._task = asyncio.create_task(self._live())

    async def _connected(self) -> Client:
        if not self._client and not self.is_starting:
            await asyncio.wait([self._task])
            if self._task.done():  # unless another call has started it meanwhile
                self._start()
        await self._settled.wait()
        if not self._client:
            raise ToolError(f"The MCP server '{self.server.name}' is not available: {self.failure}")
        return self._client

    async def _live(self) -> None:
        client = Client(
            self._transport.open(), message_handler=self._notified, cache=None, validate_tool_results=False,
            client_info=types.Implementation(name="agentcli", version=__version__),
        )  # fmt: skip
        try:
            async with asyncio.timeout(self._connect_seconds) as limit, client, asyncio.TaskGroup() as group:
                await self._list(client)
                limit.reschedule(None)
                self._client = client
                self._settle()
                group.create_task(self._listen(client))
                try:
                    while (end := await self._news.get()) is None:
                        with suppress(MCPError):  # the next call finds out what is wrong
                            await self._list(client)
                        self._settle()
                    raise end
                finally:
                    self._client = None
        except Exception as error:
            self.failure = self._explain(error)
        finally:
            self._settle()

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            return f"it did not answer in {self._connect_seconds:g} s. If it is slow, raise [mcp] connect_seconds."
        return mask(self._transport.explain(error), self.server.secrets)

    def _settle(self) -> None:
        self._settled.set()
        if not self._closing:
            self._changed(self)

    async def _list(self, client: Client) -> None:
        tools: list[types.Tool] = []
        cursors: list[str | None] = [None]
        while client.server_capabilities.tools is not None:
            page = await client.list_tools(cursor=cursors[-1])
            tools += page.tools
            if len(tools) > _MOST_TOOLS:
                raise AgentError(f"it lists more than {_MOST_TOOLS:,} tools.")
            if not page.next_cursor or page.next_cursor in cursors:
                break
            cursors.append(page.next_cursor)
        self.tools = tools

    async def _listen(self, client: Client) -> None:
        """Newer servers tell of changes only when asked to. Older ones refuse this, and tell unasked."""
        if (tools := client.server_capabilities.tools) and tools.list_changed:
            with suppress(Exception):
                async with client.listen(tools_list_changed=True) as changes:
                    self._news.put_nowait(None)  # for any change since the first listing
                    async for _ in changes:
                        self._news.put_nowait(None)

    async def _notified(self, message: Any) -> None:
        if isinstance(message, types.ToolListChangedNotification) and self._news.empty():
            self._news.put_nowait(None)
