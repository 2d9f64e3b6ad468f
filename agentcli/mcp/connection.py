"""One server's connection. It lives in a task of its own on the background loop, and so outlasts any turn."""

from __future__ import annotations

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, TypeVar

import mcp_types as types
from mcp import Client
from mcp.client.oauth import AuthorizationRequiredError, Challenge, OAuthError
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from agentcli import __version__
from agentcli.errors import AgentError
from agentcli.events import Json
from agentcli.mcp import elicitation, repair, resources
from agentcli.mcp.oauth import SignIn
from agentcli.mcp.servers import ServerConfig
from agentcli.mcp.transports import Http, Stdio
from agentcli.mcp.user import User, has_browser
from agentcli.plugin import ToolError
from agentcli.secrets import mask

T = TypeVar("T")

_MOST_ITEMS = 10_000
_CLOSING_SECONDS = 5.0
_EXTRAS_SECONDS = 2.0  # how long the tools wait for the lists of prompts and resources
_SIGN_INS = 2  # for one request: the first, and one for more rights
_CHANGES = (
    types.ToolListChangedNotification, types.PromptListChangedNotification, types.ResourceListChangedNotification,
)  # fmt: skip
_REQUEST: ContextVar[asyncio.Future[None] | None] = ContextVar("request", default=None)

# Without a handler, logging would print the SDK's traceback for each stray line that a server prints.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Connection:
    """`changed` is called when its lists, `failure` or `is_starting` have changed."""

    def __init__(
        self,
        server: ServerConfig,
        connect_seconds: float,
        user: User,
        changed: Callable[[Connection], None],
        warn: Callable[[str], None],
    ) -> None:
        self.server, self.user = server, user
        self.tools: list[types.Tool] = []  # kept when it fails, since a call starts it again
        self.prompts: list[types.Prompt] = []
        self.resources: list[types.Resource | types.ResourceTemplate] = []  # only the first page
        self.instructions = ""
        self.failure, self.failures = "", 0  # how many starts in a row have failed
        self.refusal: AuthorizationRequiredError | None = None  # if that is the failure
        self.is_late = False  # a question has gone on without it
        self.sign_in = SignIn(server, server.oauth) if server.oauth else None
        self._transport = Http(server, connect_seconds, self.sign_in) if server.url else Stdio(server)
        self._connect_seconds, self._changed, self._warn = connect_seconds, changed, warn
        self._resource_tools, self._has_linked = resources.tools_for(server.name), False
        self._waiting: dict[asyncio.Future[None], User] = {}  # for each open request, its end and whose it is
        self._start()

    @property
    def is_starting(self) -> bool:
        return not self._settled.is_set()

    @property
    def offered(self) -> list[types.Tool]:
        """Its tools, and those for its resources, less the ones that mcp.json leaves out."""
        own = {tool.name for tool in self.tools}
        more = [each for each in self._resource_tools if each.name not in own and (self.resources or self._has_linked)]
        return [tool for tool in (*self.tools, *more) if self.server.includes(tool.name)]

    @property
    def secrets(self) -> dict[str, str]:
        return self.server.secrets | (self.sign_in.secrets if self.sign_in else {})

    async def call(self, tool: types.Tool, args: Json, user: User) -> types.CallToolResult:
        async def progress(progress: float, total: float | None, message: str | None) -> None:
            line = f"{message or ''} ({progress:g}{f' of {total:g}' if total else ''})\n".lstrip()
            if user.context:
                user.context.write(mask(line, self.secrets))

        async def run(client: Client) -> types.CallToolResult:
            if any(tool is each for each in self._resource_tools):
                return await resources.call(client, tool.name, args)
            result = await client.call_tool(tool.name, args, progress_callback=progress)
            if client.server_capabilities.resources:  # a link may lead to one that is not listed
                self._has_linked |= any(block.type == "resource_link" for block in result.content)
            return result

        return await self.request(run, user)

    async def request(self, work: Callable[[Client], Awaitable[T]], user: User) -> T:
        """Raises `ToolError`. It is repeated only where the server has said that it did not run."""
        sign_ins, has_reconnected = 0, False
        while True:
            client = await self.connected()
            task, news = self._task, self._news  # this connection's, which another call may replace
            try:
                return await self._for(user, work, client)
            except (ConnectionClosedError, SessionNotFoundError) as error:
                news.put_nowait(error)
                await asyncio.wait([task])
                if has_reconnected or not isinstance(error, SessionNotFoundError):
                    raise ToolError(
                        f"The MCP server '{self.server.name}' was lost: {self.failure}\n"
                        "The call may or may not have run. The next call connects again."
                    ) from None
                has_reconnected = True
            except AuthorizationRequiredError as error:
                sign_ins += 1
                if sign_ins > _SIGN_INS or not await self.offer_sign_in(user, error, user.yes and has_browser()):
                    raise self._failed(error) from None
            except (MCPError, OAuthError, RuntimeError, ValueError) as error:
                raise self._failed(error) from None

    async def offer_sign_in(self, user: User, refusal: AuthorizationRequiredError, is_agreed: bool = False) -> bool:
        """Whether the user has signed in."""
        challenge = refusal.challenge
        wants = (
            f"more rights ({', '.join(challenge.scopes)})"
            if challenge and challenge.insufficient_scope
            else "a sign-in"
        )
        question = f"The MCP server '{self.server.name}' needs {wants}. Open your browser for that?"
        async with user.attending():
            if is_agreed := is_agreed or (user.can_ask and await user.confirm(question, True)):
                await self.authorize(user, challenge)
        return is_agreed

    async def authorize(self, user: User, challenge: Challenge | None) -> None:
        assert self.sign_in
        try:
            await self.sign_in.in_browser(user, challenge)
        except (OAuthError, ValueError) as error:
            raise self._failed(error) from None

    async def restart(self) -> None:
        """Starts it again, if it has failed."""
        if not self._client and not self.is_starting:
            await asyncio.wait([self._task])
            if self._task.done():  # unless another call has started it meanwhile
                self._start()

    async def connected(self) -> Client:
        await self.restart()
        await self._settled.wait()
        if not self._client:
            raise ToolError(f"The MCP server '{self.server.name}' is not available: {self.failure}")
        return self._client

    async def aclose(self) -> None:
        self._closing = True
        if self._client:
            self._news.put_nowait(AgentError("it was closed."))
            await asyncio.wait([self._task], timeout=_CLOSING_SECONDS)
        self._task.cancel()
        await asyncio.wait([self._task], timeout=_CLOSING_SECONDS)

    async def _for(self, user: User, work: Callable[[Client], Awaitable[T]], client: Client) -> T:
        """Runs the work, with the server's questions going to this user."""
        ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting[ended] = user
        _REQUEST.set(ended)
        try:
            await self._note_tokens()
            return await work(client)
        finally:
            del self._waiting[ended]
            ended.set_result(None)
            await self._note_tokens()

    async def _note_tokens(self) -> None:
        if self.sign_in:
            await self.sign_in.note_tokens()

    async def _elicit(self, context: Any, params: types.ElicitRequestParams) -> types.ElicitResult:
        """Older servers do not say which request a question is for. It never goes to another conversation's user."""
        own = _REQUEST.get()
        possible = [own] if own and own in self._waiting else list(self._waiting)
        contexts = (self._waiting[each].context for each in possible)
        if len({id(each and each.state) for each in contexts}) == 1:
            asking = asyncio.create_task(elicitation.answer(self._waiting[possible[-1]], self.server.name, params))
            asyncio.gather(*possible).add_done_callback(lambda _: asking.cancel())  # nobody waits for the answer then
            try:
                await asyncio.wait([asking])
            finally:
                asking.cancel()
            if not asking.cancelled():
                return asking.result()
        return types.ElicitResult(action="cancel")

    def _start(self) -> None:
        self.failure, self.refusal, self._closing = "", None, False
        self._client: Client | None = None
        self._settled = asyncio.Event()
        self._news: asyncio.Queue[Exception | None] = asyncio.Queue()  # an end, or None: a list has changed
        self._task = asyncio.create_task(self._live())

    async def _live(self) -> None:
        transport = self._transport
        try:
            try:
                await self._hold()
            except Exception as error:
                if not (self.is_starting and isinstance(transport, Http) and transport.may_be_sse):
                    raise
                transport.is_sse, first = True, self._explain(error)
                try:
                    await self._hold()
                except Exception as second:
                    if self.is_starting and not isinstance(_cause(second), OAuthError):
                        transport.is_sse = False
                        raise AgentError(first) from None
                    raise
        except Exception as error:
            self.failure, self.failures = self._explain(error), self.failures + self.is_starting
            self.refusal = cause if isinstance(cause := _cause(error), AuthorizationRequiredError) else None
        finally:
            self._settle()

    async def _hold(self) -> None:
        """Connects, and keeps the lists fresh. It ends only by raising."""
        client = Client(
            self._transport.open(), message_handler=self._notified, elicitation_callback=self._elicit, cache=None,
            middleware=[repair.middleware(self._left_out)], validate_tool_results=False,
            client_info=types.Implementation(name="agentcli", version=__version__),
        )  # fmt: skip
        async with asyncio.timeout(self._connect_seconds) as limit, client, asyncio.TaskGroup() as group:
            await self._list_tools(client)
            await self._note_tokens()
            limit.reschedule(None)
            await asyncio.wait([extras := group.create_task(self._list_extras(client))], timeout=_EXTRAS_SECONDS)
            self._client, self.failures, self.is_late = client, 0, False
            self.instructions = repair.bounded(mask(client.instructions or "", self.secrets))
            self._settle()
            group.create_task(self._listen(client))
            try:
                while (end := await self._news.get()) is None:
                    with suppress(MCPError, OAuthError, ValueError):  # the next call finds out what is wrong
                        await self._list_tools(client)
                    self._settle()
                    extras.cancel()
                    extras = group.create_task(self._list_extras(client))
                raise end
            finally:
                self._client = None

    def _failed(self, error: Exception) -> ToolError:
        return ToolError(f"The MCP server '{self.server.name}' failed: {self._explain(error)}")

    def _explain(self, error: BaseException) -> str:
        if isinstance(error := _cause(error), TimeoutError):
            return f"it did not answer in {self._connect_seconds:g} s. If it is slow, raise [mcp] connect_seconds."
        text = str(error) if isinstance(error, AgentError) else self._transport.explain(error)
        if isinstance(error, MCPError) and error.data:  # such as the page that the user must visit first
            text += f"\n{json.dumps(error.data, ensure_ascii=False, default=str)}"
        return mask(text, self.secrets)

    def _left_out(self, what: str) -> None:
        self._warn(mask(f"The MCP server '{self.server.name}' {what}", self.secrets))

    def _settle(self) -> None:
        self._settled.set()
        if not self._closing:
            self._changed(self)

    async def _list_tools(self, client: Client) -> None:
        self.tools = await _every(client.list_tools, "tools") if client.server_capabilities.tools else []

    async def _list_extras(self, client: Client) -> None:
        """A fault here does not cost the server its tools."""
        with suppress(Exception):
            if client.server_capabilities.prompts:
                self.prompts = await _every(client.list_prompts, "prompts")
        with suppress(Exception):
            if client.server_capabilities.resources:
                self.resources = [*(await client.list_resources()).resources, *await resources.templates(client)]

    async def _listen(self, client: Client) -> None:
        """Newer servers tell of changes only when asked to. Older ones refuse this, and tell unasked."""
        able = client.server_capabilities
        tools, prompts, held = (bool(each and each.list_changed) for each in (able.tools, able.prompts, able.resources))
        if tools or prompts or held:
            with suppress(Exception):
                listening = client.listen(
                    tools_list_changed=tools, prompts_list_changed=prompts, resources_list_changed=held
                )
                async with listening as changes:
                    self._news.put_nowait(None)  # for any change since the first listing
                    async for _ in changes:
                        self._news.put_nowait(None)

    async def _notified(self, message: Any) -> None:
        if isinstance(message, _CHANGES) and self._news.empty():
            self._news.put_nowait(None)


async def _every(list_page: Callable[..., Awaitable[Any]], kind: str) -> list[Any]:
    items: list[Any] = []
    cursors: list[str | None] = [None]
    while True:
        page = await list_page(cursor=cursors[-1])
        items += getattr(page, kind)
        if len(items) > _MOST_ITEMS:
            raise AgentError(f"it lists more than {_MOST_ITEMS:,} {kind}.")
        if not page.next_cursor or page.next_cursor in cursors:
            return items
        cursors.append(page.next_cursor)


def _cause(error: BaseException) -> BaseException:
    return _cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
