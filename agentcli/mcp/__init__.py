"""The tools of the MCP servers in mcp.json. The SDK and LangChain are imported only if there is a server.

Connections live on the background loop, so that callers may come from one event loop after another.
"""

from __future__ import annotations

import asyncio
from collections import Counter, deque
from collections.abc import Callable, Collection, Coroutine, Iterable
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

from agentcli.config.settings import Settings
from agentcli.events import Emit, Json, Notice
from agentcli.loops import in_thread, submit
from agentcli.mcp import servers, startup
from agentcli.plugin import ToolError

if TYPE_CHECKING:
    from agentcli.mcp.connection import Connection
    from agentcli.mcp.search import Search
    from agentcli.tools import Tool

_SEARCH, _WAIT = "search_tools", "wait_for_tools"
_CHECK_FACTOR = 3


class McpTools:
    def __init__(self, settings: Settings, emit: Emit = lambda event: None) -> None:
        self.servers: dict[str, servers.Server] = {}
        self.connections: dict[str, Connection] = {}
        self._settings, self._emit = settings, emit
        self._search: Search | None = None
        self._waiter: Tool | None = None
        self._caller: asyncio.AbstractEventLoop | None = None
        self._warnings: deque[str] = deque()  # not yet given to `emit`
        self._made: dict[str, tuple[Connection, object, Tool]] = {}  # by name, with what each was made from
        self._change, self._one_start = asyncio.Event(), asyncio.Lock()
        self._tools: dict[str, Tool] = {}
        self._made_from: object = None

    async def start(self, names: Collection[str] = ("*",), insist: bool = False) -> None:
        """Connects to what is new in mcp.json, and waits briefly for the tools that `names` may mean.

        With `insist`, those named in full are awaited for as long as a server is starting.
        """
        if self.servers or servers.configured(self._settings):
            await self._in_background(self._start(names, insist))

    async def check(self) -> None:
        """Connects, and waits longer than a question does, whatever earlier runs found."""
        seconds = self._settings["mcp.wait_seconds"] * _CHECK_FACTOR
        await self._in_background(self._connect())
        await self._in_background(startup.wait(self._settle(), seconds, lambda: True))

    def every(self, taken: Collection[str] = ()) -> dict[str, Tool]:
        """A tool keeps its name, unless that is `taken` or two servers have it. Then it is SERVER__NAME."""
        reserved = {*taken, _SEARCH, _WAIT}
        lists = [(each, each.tools) for each in list(self.connections.values())]
        if (reserved, lists) != self._made_from:
            found = [(connection, tool) for connection, tools in lists for tool in tools]
            counts = Counter([*reserved, *(tool.name for _, tool in found)])
            tools: dict[str, Tool] = {}
            for connection, tool in found:
                name = tool.name if counts[tool.name] == 1 else _qualified(connection, tool.name)
                if name not in reserved and name not in tools:
                    tools[name] = self._tool(connection, tool, name)
            self._tools, self._made_from = tools, (reserved, lists)
        return self._tools

    def tools(self, taken: Collection[str] = (), used: Iterable[str] = ()) -> dict[str, Tool]:
        """Those to offer the model. `used` are the names that the conversation has called."""
        tools = self.every(taken)
        if len(tools) > self._settings["mcp.search_above"]:
            from agentcli.mcp.search import Search

            self._search = self._search or Search()
            tools = self._search.offered(_SEARCH, tools, used)
        return tools | {_WAIT: self._wait_tool(late)} if (late := self._starting()) else tools

    async def aclose(self) -> None:
        if self.connections:
            await self._in_background(self._close(list(self.connections)))
        self.servers = {}

    async def _start(self, names: Collection[str], insist: bool) -> None:
        whole = {name for name in names if "*" not in name}
        async with self._one_start:  # specialists start side by side
            await self._connect()
            late = await self._wait_briefly(lambda: set(names) <= self._names())
        missing = sorted(whole - self._names()) if insist else []
        then = f"Waiting, as it may have {', '.join(missing)}." if missing else "Going on without it."
        for name in late:
            self._warn(f"The MCP server '{name}' has not answered yet. {then}")
        await self._until(lambda: set(missing) <= self._names() or not self._starting())

    async def _connect(self) -> None:
        """Starts the servers that are new or have changed, and stops those that have gone."""
        wanted = servers.configured(self._settings)
        new = [server for name, server in wanted.items() if server != self.servers.get(name) and not server.disabled]
        if any(not server.problem for server in new):
            await in_thread(lambda: import_module("agentcli.mcp.convert"))  # off the loop, for Ctrl-C's sake
        await self._close([name for name, each in self.connections.items() if each.server != wanted.get(name)])
        self.servers = wanted
        for server in new:
            if server.problem:
                self._report(server.name, server.problem)
            else:
                from agentcli.mcp.connection import Connection

                self.connections[server.name] = Connection(server, self._settings["mcp.connect_seconds"], self._changed)

    def _tool(self, connection: Connection, theirs: Any, name: str) -> Tool:
        """The same object for as long as its server describes it in the same way."""
        from agentcli.mcp.convert import as_tool

        if self._made.get(name, ())[:2] != (connection, theirs):
            self._made[name] = connection, theirs, as_tool(connection, theirs, name)
        return self._made[name][2]

    async def _wait_briefly(self, is_enough: Callable[[], bool]) -> list[str]:
        """Gives the servers that outlast this. They are not waited for again."""

        def awaited() -> list[Connection]:
            return [] if is_enough() else [each for each in self._starting() if not each.is_late]

        def may_answer() -> bool:
            return not all(startup.was_silent(each.server) for each in awaited())

        if awaited():
            await startup.wait(self._until(lambda: not awaited()), self._settings["mcp.wait_seconds"], may_answer)
        for each in (late := awaited()):
            each.is_late = True
            startup.note_silence(each.server, True)
        return [each.server.name for each in late]

    async def _settle(self) -> None:
        await self._until(lambda: not self._starting())

    def _wait_tool(self, late: list[Connection]) -> Tool:
        """A slow server holds up only the questions that need it."""
        from agentcli.tools import make_tool

        async def run(args: Json) -> str:
            await self._in_background(self._settle())
            now = [self.connections.get(each.server.name, each) for each in late]
            text = "\n".join(f"{c.server.name}: {c.failure or f'ready, with {len(c.tools)} tools'}" for c in now)
            if all(each.failure for each in now):
                raise ToolError(text)
            return text

        names = ", ".join(each.server.name for each in late)
        description = f"Wait for the tools of these servers, which are still starting, if you need them: {names}."
        if not self._waiter or self._waiter.description != description:
            parameters = {"type": "object", "properties": {}}
            self._waiter = make_tool(_WAIT, description, parameters, run, kind="internal", changes=False)
        return self._waiter

    def _starting(self) -> list[Connection]:
        return [each for each in list(self.connections.values()) if each.is_starting and not each.tools]

    def _names(self) -> set[str]:
        found = [(each, tool.name) for each in self.connections.values() for tool in each.tools]
        return {name for _, name in found} | {_qualified(each, name) for each, name in found}

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._change.clear()
            await self._change.wait()

    def _changed(self, connection: Connection) -> None:
        self._change.set()
        if not connection.failure:
            startup.note_silence(connection.server, False)
        elif not connection.tools:  # else a call has met the failure, or will start it again
            self._report(connection.server.name, connection.failure)

    def _report(self, name: str, failure: str) -> None:
        self._warn(f"The MCP server '{name}' is not available: {failure}")

    def _warn(self, text: str) -> None:
        """`emit` is called on the caller's loop. If that has closed, the warning waits for the next caller."""
        self._warnings.append(text)
        with suppress(RuntimeError):
            assert self._caller
            self._caller.call_soon_threadsafe(self._emit_warnings)

    def _emit_warnings(self) -> None:
        while self._warnings:
            self._emit(Notice(self._warnings.popleft(), warning=True))

    async def _in_background(self, work: Coroutine[Any, Any, None]) -> None:
        self._caller = asyncio.get_running_loop()
        self._emit_warnings()
        await asyncio.wrap_future(submit(work))

    async def _close(self, names: list[str]) -> None:
        await asyncio.gather(*(self.connections.pop(name).aclose() for name in names))


def _qualified(connection: Connection, name: str) -> str:
    return f"{'_'.join(connection.server.name.replace('_', ' ').split())}__{name}"
