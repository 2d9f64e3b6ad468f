"""The tools of the MCP servers in mcp.json. The SDK is imported only if there is a server."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from importlib import import_module
from typing import TYPE_CHECKING

from agentcli.config.settings import Settings
from agentcli.events import Emit, Json, Notice
from agentcli.mcp import patience, search, servers
from agentcli.plugin import Context
from agentcli.plugins.base import Outcome, Tool, ToolSpec

if TYPE_CHECKING:
    from agentcli.mcp.connection import Connection

_WAIT = "wait_for_tools"
_CHECK_FACTOR = 3


class McpTools:
    def __init__(self, settings: Settings, emit: Emit = lambda event: None) -> None:
        self.servers: dict[str, servers.Server] = {}
        self.connections: dict[str, Connection] = {}
        self._settings, self._emit = settings, emit
        self._search = search.Search()
        self._change, self._one_start = asyncio.Event(), asyncio.Lock()
        self._tools: dict[str, Tool] = {}
        self._made_beside: set[str] | None = None  # the names that were taken when `_tools` was made

    async def start(self, names: Collection[str] = ("*",), insist: bool = False) -> None:
        """Connects to what is new in mcp.json, and waits briefly for the tools that `names` may mean.

        With `insist`, those named in full are awaited for as long as a server is starting.
        """
        whole = {name for name in names if "*" not in name}
        async with self._one_start:  # specialists start side by side
            await self.connect()
            late = await self._wait_briefly(lambda: set(names) <= self._names())
        missing = sorted(whole - self._names()) if insist else []
        then = f"Waiting, as it may have {', '.join(missing)}." if missing else "Going on without it."
        for name in late:
            self._emit(Notice(f"The MCP server '{name}' has not answered yet. {then}", warning=True))
        await self._until(lambda: set(missing) <= self._names() or not self._starting())

    async def check(self) -> None:
        """Connects, and is more patient than a question, whatever earlier runs found."""
        await self.connect()
        await patience.wait(self._settle(), self._settings["mcp.wait_seconds"] * _CHECK_FACTOR, lambda: True)

    async def connect(self) -> None:
        """Starts the servers that are new or have changed, and stops those that have gone."""
        wanted = servers.configured(self._settings)
        new = [server for name, server in wanted.items() if server != self.servers.get(name) and not server.disabled]
        if any(not server.problem for server in new):
            await asyncio.to_thread(import_module, "agentcli.mcp.convert")  # off the loop, for Ctrl-C's sake
        await self._close([name for name, each in self.connections.items() if each.server != wanted.get(name)])
        self.servers = wanted
        for server in new:
            if server.problem:
                self._report(server.name, server.problem)
            else:
                from agentcli.mcp.connection import Connection

                self.connections[server.name] = Connection(server, self._settings["mcp.connect_seconds"], self._changed)

    def every(self, taken: Collection[str] = ()) -> dict[str, Tool]:
        """A tool keeps its name, unless that is `taken` or two servers have it. Then it is SERVER__NAME."""
        if not self.connections:
            return {}
        if (reserved := {*taken, search.NAME, _WAIT}) != self._made_beside:
            from agentcli.mcp.convert import as_tool

            found = [(connection, tool) for connection in self.connections.values() for tool in connection.tools]
            counts = Counter([*reserved, *(tool.name for _, tool in found)])
            self._tools, self._made_beside = {}, reserved
            for connection, tool in found:
                name = tool.name if counts[tool.name] == 1 else _qualified(connection, tool.name)
                if name not in reserved:
                    self._tools.setdefault(name, as_tool(connection, tool, name))
        return self._tools

    def tools(self, taken: Collection[str] = (), used: Iterable[str] = ()) -> dict[str, Tool]:
        """Those to offer the model. `used` are the names that the conversation has called."""
        tools = self.every(taken)
        if len(tools) > self._settings["mcp.search_above"]:
            tools = self._search.offered(tools, used)
        return tools | {_WAIT: self._waiter()} if self._starting() else tools

    async def aclose(self) -> None:
        await self._close(list(self.connections))
        self.servers = {}

    async def _wait_briefly(self, is_enough: Callable[[], bool]) -> list[str]:
        """Gives the servers that outlast this. They are not waited for again."""

        def awaited() -> list[Connection]:
            starting = (self.connections[name] for name in self._starting())
            return [] if is_enough() else [each for each in starting if not each.is_late]

        def is_hopeful() -> bool:
            return not all(patience.was_silent(each.server) for each in awaited())

        if awaited():
            await patience.wait(self._until(lambda: not awaited()), self._settings["mcp.wait_seconds"], is_hopeful)
        for each in (late := awaited()):
            each.is_late = True
            patience.note_silence(each.server, True)
        return [each.server.name for each in late]

    async def _settle(self) -> None:
        await self._until(lambda: not self._starting())

    def _waiter(self) -> Tool:
        """A slow server holds up only the questions that need it."""
        late = [self.connections[name] for name in self._starting()]

        async def run(args: Json, context: Context) -> Outcome:
            await self._settle()
            lines = [f"{each.server.name}: {each.failure or f'ready, with {len(each.tools)} tools'}" for each in late]
            return Outcome("\n".join(lines), ok=any(not each.failure for each in late))

        names = ", ".join(each.server.name for each in late)
        description = f"Wait for the tools of these servers, which are still starting, if you need them: {names}."
        return Tool(ToolSpec(_WAIT, description, {"type": "object", "properties": {}}, source="mcp"), run)

    def _starting(self) -> list[str]:
        return [name for name, each in self.connections.items() if each.is_starting and not each.tools]

    def _names(self) -> set[str]:
        found = [(each, tool.name) for each in self.connections.values() for tool in each.tools]
        return {name for _, name in found} | {_qualified(each, name) for each, name in found}

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._change.clear()
            await self._change.wait()

    def _changed(self, connection: Connection) -> None:
        self._made_beside = None
        self._change.set()
        if not connection.failure:
            patience.note_silence(connection.server, False)
        elif not connection.tools:  # else a call has met the failure, or will start it again
            self._report(connection.server.name, connection.failure)

    def _report(self, name: str, failure: str) -> None:
        self._emit(Notice(f"The MCP server '{name}' is not available: {failure}", warning=True))

    async def _close(self, names: list[str]) -> None:
        if names:
            self._made_beside = None
            await asyncio.gather(*(self.connections.pop(name).aclose() for name in names))


def _qualified(connection: Connection, name: str) -> str:
    return f"{'_'.join(connection.server.name.replace('_', ' ').split())}__{name}"
