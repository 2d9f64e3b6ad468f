"""Offers the user's plugins to MCP clients. Each call passes the same gate and time limit as in a chat."""

from __future__ import annotations

import logging
import re
from collections.abc import Sequence
from contextlib import aclosing
from functools import lru_cache
from typing import Any

import anyio
import mcp_types as types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings
from mcp.shared.exceptions import MCPError

from agentcli import __version__
from agentcli.errors import UsageError, suggestion
from agentcli.events import Failure, Observation, Output
from agentcli.models.protocols.native import alias
from agentcli.plugins.base import ToolSpec
from agentcli.runtime import Runtime
from agentcli.serve.exposure import log, may_go_unnamed, say
from agentcli.serve.http import Door
from agentcli.streams import claim


async def serve(runtime: Runtime, named: Sequence[str], door: Door | None) -> None:
    """Over HTTP with a `door`, and otherwise on stdin and stdout."""
    logging.getLogger("mcp").setLevel(logging.CRITICAL)
    offer = _Offer(runtime, named)
    server = Server("agentcli", version=__version__, on_list_tools=offer.list_tools, on_call_tool=offer.call_tool)
    async with runtime:
        if door:
            # The token is what keeps web pages out, so any host name may lead here.
            app = server.streamable_http_app(transport_security=TransportSecuritySettings(
                validate_host=False, allowed_origins=["http://127.0.0.1:*", "http://localhost:*", "http://[::1]:*"],
            ))  # fmt: skip
            await door.serve(app, offer.checked(), "/mcp")
        else:
            # Tools get a stdin that is empty, and a stdout that leads to stderr.
            out = anyio.wrap_file(claim().out)
            say(f"Serving {offer.checked()} on stdin and stdout")
            async with stdio_server(stdout=out) as (requests, replies):
                await server.run(requests, replies, server.create_initialization_options())


class _Offer:
    def __init__(self, runtime: Runtime, named: Sequence[str]) -> None:
        self._runtime, self._named = runtime, named
        self._state_of = lru_cache(runtime.settings["serve.conversations"])(_new_state)

    def checked(self) -> str:
        """What is offered, in words. Says what is not."""
        toolbox, offered = self._runtime.toolbox, {spec.name for spec in self._specs().values()}
        for problem in toolbox.problems:
            say(problem)
        for name in self._named:
            if name not in offered:
                remedy = next((f" {how}" for spec, how in toolbox.unavailable if spec.name == name), "")
                raise UsageError(f"There is no tool '{name}'.{remedy or suggestion(name, toolbox.tools)}")
        own = [name for name, tool in toolbox.tools.items() if tool.spec.source != "built-in"]
        if not self._named and (withheld := [name for name in own if name not in offered]):
            say(f"Left out, as they use files or the shell: {', '.join(withheld)}. Name them in --tools to offer them.")
        return f"{len(offered)} tool{'s' * (len(offered) != 1)}"

    async def list_tools(self, context: ServerRequestContext[Any], params: Any) -> types.ListToolsResult:
        tools = [
            types.Tool(
                name=name,
                title=None if name == spec.name else spec.name,
                description=spec.description,
                input_schema=spec.parameters,
            )
            for name, spec in self._specs().items()
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        specs = self._specs()
        if not (spec := specs.get(_legal(params.name))):
            raise MCPError(types.INVALID_PARAMS, f"There is no tool '{params.name}'.{suggestion(params.name, specs)}")
        text, ok, printed = "", False, 0
        request = context.request  # over HTTP
        caller = (request.user.username, request.headers.get("mcp-session-id")) if request else ()
        async with aclosing(self._runtime.call(spec.name, params.arguments or {}, self._state_of(*caller))) as events:
            async for event in events:
                log(event)
                if isinstance(event, Output):
                    await context.session.report_progress(printed := printed + 1, message=_encodable(event.text))
                elif isinstance(event, Observation | Failure) and event.parent is None:
                    text, ok = event.text, isinstance(event, Observation) and event.ok
        return types.CallToolResult(content=[types.TextContent(text=_encodable(text))], is_error=not ok)

    def _specs(self) -> dict[str, ToolSpec]:
        """As the plugin files stand now."""
        self._runtime.toolbox.refresh()
        specs = [tool.spec for tool in self._runtime.toolbox.tools.values()]
        if self._named:
            return {_legal(spec.name): spec for spec in specs if spec.name in self._named}
        return {_legal(spec.name): spec for spec in specs if spec.source != "built-in" and may_go_unnamed(spec)}


def _new_state(*caller: str | None) -> dict[str, Any]:
    return {}


def _legal(name: str) -> str:
    """MCP allows few characters in a name, and some clients refuse a whole server for one such as 查询天气."""
    return name if re.fullmatch(r"[A-Za-z0-9_.-]{1,128}", name) else alias(name)


def _encodable(text: str) -> str:
    """A file name that is not UTF-8 holds surrogates, which would end the whole connection."""
    return text.encode(errors="replace").decode()
