"""What the MCP servers in mcp.json offer. The SDK and LangChain are imported only if there is a server.

Connections live on the background loop, so that callers may come from one event loop after another.
"""

from __future__ import annotations

import asyncio
import re
from collections import Counter, deque
from collections.abc import Callable, Collection, Coroutine, Iterable, Mapping
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

from agentcli.config.settings import Settings
from agentcli.errors import AgentError, UsageError, suggestion
from agentcli.events import Emit, Json, Notice
from agentcli.loops import in_thread, submit
from agentcli.mcp import servers, startup
from agentcli.mcp.user import User
from agentcli.plugin import ToolError
from agentcli.secrets import mask

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

    from agentcli.mcp.connection import Connection
    from agentcli.mcp.search import Search
    from agentcli.media import Files
    from agentcli.tools import Tool

_SEARCH, _WAIT = "search_tools", "wait_for_tools"
_CHECK_FACTOR = 3
_AWAITED_FAILURES = 2  # after more in a row, a server is still tried, but no question waits for it
_SIGN_INS = 2
T = TypeVar("T")


class McpTools:
    def __init__(self, settings: Settings, emit: Emit = lambda event: None, user: User | None = None) -> None:
        self.servers: dict[str, servers.ServerConfig] = {}
        self.connections: dict[str, Connection] = {}
        self._settings, self._emit, self._user = settings, emit, user or User()
        self._may_retry = False
        self._told: dict[str, str] = {}  # by server, the failure that the user knows of
        self._said: set[str] = set()
        self._declined: set[str] = set()  # servers whose sign-in was offered in vain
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

    def retry_failed(self) -> None:
        """Lets the next `start` try the servers that have failed. It is for each new question."""
        self._may_retry = True

    async def check(self) -> None:
        """Connects, and waits longer than a question does, whatever earlier runs found."""
        seconds = self._settings["mcp.wait_seconds"] * _CHECK_FACTOR
        await self._in_background(self._connect_alone())
        await self._in_background(startup.wait(self._settle(), seconds, lambda: True))

    async def connect(self, name: str) -> None:
        """Starts only this server, and waits for it. Raises `AgentError` if it fails."""

        async def connect() -> None:
            await (await self._one(name)).connected()

        await self._in_background(connect())

    async def login(self, name: str, scopes: Collection[str] = ()) -> None:
        """Signs in with the browser, and connects."""
        await self._in_background(self._login(name, scopes))

    async def read_resource(self, server: str, uri: str, files: Files) -> str:
        async def read() -> str:
            connection = await self._one(server)
            from agentcli.mcp import convert, resources

            result = await connection.request(lambda c: resources.call(c, resources.READ, {"uri": uri}), user)
            return mask(convert.text_of(result.content, files), connection.secrets)

        user = self._user.of_turn()
        return await self._in_background(read())

    async def get_prompt(self, server: str, name: str, arguments: dict[str, str], files: Files) -> str:
        async def get() -> str:
            connection = await self._one(server)
            from agentcli.mcp import convert

            prompt = await connection.request(lambda client: client.get_prompt(name, arguments), user)
            return mask(convert.prompt_text(prompt, files), connection.secrets)

        user = self._user.of_turn()
        return await self._in_background(get())

    def instructions(self, offered: Mapping[str, BaseTool]) -> str:
        """For the system prompt: what the servers of these tools say about using them."""
        sources = {(tool.metadata or {}).get("source") for tool in offered.values()}
        is_all = self._search is not None and _SEARCH in offered
        found = [c for c in list(self.connections.values()) if is_all or f"mcp {c.server.name}" in sources]
        return "\n\n".join(filter(None, map(_instructions, found)))

    def described(self, taken: Collection[str] = ()) -> dict[str, tuple[str, Json, str]]:
        """The description, parameters and source of `every` tool, without importing LangChain."""
        if not (named := self._named(taken)):
            return {}
        from agentcli.mcp.convert import describe

        return {name: (*describe(tool), f"mcp {each.server.name}") for name, (each, tool) in named.items()}

    def every(self, taken: Collection[str] = ()) -> dict[str, Tool]:
        """A tool keeps its name, unless that is `taken` or two servers have it. Then it is SERVER__NAME."""
        if (named := self._named(taken)) != self._made_from:
            self._tools, self._made_from = {name: self._tool(*each, name) for name, each in named.items()}, named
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
            if self._may_retry:
                self._may_retry = False
                await asyncio.gather(*(each.restart() for each in self.connections.values() if not each.offered))
            late = await self._wait_briefly(lambda: set(names) <= self._names())
            for each in [] if set(names) <= self._names() else list(self.connections.values()):
                await self._offer_sign_in(each)
        missing = sorted(whole - self._names()) if insist else []
        then = f"Waiting, as it may have {', '.join(missing)}." if missing else "Going on without it."
        for name in late:
            self._warn(f"The MCP server '{name}' has not answered yet. {then}")
        await self._until(lambda: set(missing) <= self._names() or not self._starting(True))

    async def _offer_sign_in(self, connection: Connection) -> None:
        name, user = connection.server.name, self._user.of_turn()
        for _ in range(_SIGN_INS):
            # Under --yes nobody may be watching, and the question may not even need this server.
            if not (user.can_ask and connection.refusal) or user.yes or name in self._declined:
                return
            self._declined.add(name)
            try:
                if await connection.offer_sign_in(user, connection.refusal):
                    self._declined.remove(name)
                    await self._reconnect(connection)
            except ToolError as error:
                self._warn(str(error))

    async def _login(self, name: str, scopes: Collection[str]) -> None:
        connection = await self._one(name, may_ask=False)
        if not connection.sign_in or (
            connection.server.oauth and connection.server.oauth.grant == "client_credentials"
        ):
            raise UsageError(
                f"'{name}' needs no sign-in: it is a command, or its entry has a credential or turns OAuth off."
            )
        from mcp.client.oauth import Challenge

        await self._reconnect(connection)  # its refusal says where to sign in, and for what
        challenge = connection.refusal.challenge if connection.refusal else None
        if scopes:
            wanted = {"error": "insufficient_scope", "scope": " ".join(scopes)}
            challenge = Challenge(
                server_url=connection.server.url, params=(challenge.params if challenge else {}) | wanted
            )
        await connection.authorize(self._user.of_turn(), challenge)
        await connection.connected()

    async def _one(self, name: str, may_ask: bool = True) -> Connection:
        """Starts only this server."""
        await self._connect_alone(name)
        if not (server := self.servers.get(name)):
            raise UsageError(f"There is no MCP server '{name}'.{suggestion(name, self.servers)}")
        if not (connection := self.connections.get(name)):
            raise UsageError(f"The MCP server '{name}' is not available: {server.problem or 'it is disabled.'}")
        await self._until(lambda: not connection.is_starting)
        if may_ask:
            await self._offer_sign_in(connection)
        return connection

    async def _reconnect(self, connection: Connection) -> None:
        await connection.restart()
        await self._until(lambda: not connection.is_starting)

    async def _connect_alone(self, only: str | None = None) -> None:
        async with self._one_start:
            await self._connect(only)

    async def _connect(self, only: str | None = None) -> None:
        """Starts the servers that are new or have changed, and stops those that have gone."""
        wanted = servers.configured(self._settings)
        running = [each.server for each in self.connections.values()]
        new = [
            each for each in wanted.values() if each not in running and not each.disabled and only in (None, each.name)
        ]
        if any(not server.problem for server in new):
            await in_thread(lambda: import_module("agentcli.mcp.convert"))  # off the loop, for Ctrl-C's sake
        await self._close([name for name, each in self.connections.items() if each.server != wanted.get(name)])
        self.servers = wanted
        for server in new:
            if server.problem:
                self._report(server.name, server.problem)
            else:
                from agentcli.mcp.connection import Connection

                seconds = self._settings["mcp.connect_seconds"]
                self.connections[server.name] = Connection(server, seconds, self._user, self._changed, self._warn_once)

    def _named(self, taken: Collection[str]) -> dict[str, tuple[Connection, Any]]:
        reserved = {*taken, _SEARCH, _WAIT}
        found = [(each, tool) for each in list(self.connections.values()) for tool in each.offered]
        counts = Counter([*reserved, *(tool.name for _, tool in found)])
        named: dict[str, tuple[Connection, Any]] = {}
        for connection, tool in found:
            if (name := tool.name if counts[tool.name] == 1 else _qualified(connection, tool.name)) not in reserved:
                named.setdefault(name, (connection, tool))
        return named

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
        await self._until(lambda: not self._starting(True))

    def _wait_tool(self, late: list[Connection]) -> Tool:
        """A slow server holds up only the questions that need it."""
        from agentcli.tools import make_tool

        async def run(args: Json) -> str:
            await self._in_background(self._settle())
            now = [self.connections.get(each.server.name, each) for each in late]
            text = "\n".join(f"{c.server.name}: {c.failure or f'ready, with {len(c.offered)} tools'}" for c in now)
            if all(each.failure for each in now):
                raise ToolError(text)
            return "\n\n".join(filter(None, [text, *map(_instructions, now)]))

        names = ", ".join(each.server.name for each in late)
        description = f"Wait for the tools of these servers, which are still starting, if you need them: {names}."
        if not self._waiter or self._waiter.description != description:
            parameters = {"type": "object", "properties": {}}
            self._waiter = make_tool(_WAIT, description, parameters, run, kind="internal", changes=False)
        return self._waiter

    def _starting(self, hopeless_too: bool = False) -> list[Connection]:
        starting = [each for each in list(self.connections.values()) if each.is_starting and not each.tools]
        return [each for each in starting if hopeless_too or each.failures <= _AWAITED_FAILURES]

    def _names(self) -> set[str]:
        found = [(each, tool.name) for each in self.connections.values() for tool in each.offered]
        return {name for _, name in found} | {_qualified(each, name) for each, name in found}

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._change.clear()
            await self._change.wait()

    def _changed(self, connection: Connection) -> None:
        self._change.set()
        if not connection.failure:
            self._told.pop(connection.server.name, None)
            startup.note_silence(connection.server, False)
        elif not connection.tools:  # else a call has met the failure, or will start it again
            self._report(connection.server.name, connection.failure)

    def _report(self, name: str, failure: str) -> None:
        """Once for each cause. A server's last words may hold a time or a process id, so numbers do not count."""
        if self._told.get(name) != (cause := re.sub(r"\d", "", failure)):
            self._told[name] = cause
            self._warn(f"The MCP server '{name}' is not available: {failure}")

    def _warn_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._warn(text)

    def _warn(self, text: str) -> None:
        """`emit` is called on the caller's loop. If that has closed, the warning waits for the next caller."""
        self._warnings.append(text)
        with suppress(RuntimeError):
            assert self._caller
            self._caller.call_soon_threadsafe(self._emit_warnings)

    def _emit_warnings(self) -> None:
        while self._warnings:
            self._emit(Notice(self._warnings.popleft(), warning=True))

    async def _in_background(self, work: Coroutine[Any, Any, T]) -> T:
        self._caller = asyncio.get_running_loop()
        self._emit_warnings()
        try:
            return await asyncio.wrap_future(submit(work))
        except ToolError as error:  # here no tool was called
            raise AgentError(str(error)) from None

    async def _close(self, names: list[str]) -> None:
        await asyncio.gather(*(self.connections.pop(name).aclose() for name in names))


def _instructions(connection: Connection) -> str:
    name, text = connection.server.name, connection.instructions
    return text and f"The MCP server '{name}' says this about its own tools:\n{text}"


def _qualified(connection: Connection, name: str) -> str:
    return f"{'_'.join(connection.server.name.replace('_', ' ').split())}__{name}"
