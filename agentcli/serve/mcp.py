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
from langchain_core.tools import BaseTool
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings
from mcp.shared.exceptions import MCPError

from agentcli import __version__
from agentcli.agent.agent import Agent
from agentcli.errors import UsageError, suggestion
from agentcli.events import Failure, Json, Observation, Output
from agentcli.models.names import alias
from agentcli.plugins.tool import PluginTool
from agentcli.serve.exposure import log, may_go_unnamed, say
from agentcli.serve.http import Door
from agentcli.sessions.conversation import Conversation
from agentcli.streams import claim
from agentcli.tools import kind_of, only_reads, parameters_of


async def serve(agent: Agent, named: Sequence[str], door: Door | None) -> None:
    """Over HTTP with a `door`, and otherwise on stdin and stdout."""
    logging.getLogger("mcp").setLevel(logging.CRITICAL)
    offer = _Offer(agent, named)
    server = Server("agentcli", version=__version__, on_list_tools=offer.list_tools, on_call_tool=offer.call_tool)
    async with agent:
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
    def __init__(self, agent: Agent, named: Sequence[str]) -> None:
        self._agent, self._named = agent, named
        self._state_of = lru_cache(agent.settings["serve.conversations"])(_new_state)

    def checked(self) -> str:
        """What is offered, in words. Says what is not."""
        toolbox, offered = self._agent.toolbox, {tool.name for tool in self._offered().values()}
        for problem in toolbox.problems:
            say(problem)
        for name in self._named:
            if name not in offered:
                remedy = next((f" {how}" for tool, how in toolbox.unavailable if tool.name == name), "")
                raise UsageError(f"There is no tool '{name}'.{remedy or suggestion(name, toolbox.tools)}")
        own = [name for name, tool in toolbox.tools.items() if kind_of(tool) != "built-in"]
        if not self._named and (withheld := [name for name in own if name not in offered]):
            say(f"Left out, as they use files or the shell: {', '.join(withheld)}. Name them in --tools to offer them.")
        return f"{len(offered)} tool{'s' * (len(offered) != 1)}"

    async def list_tools(self, context: ServerRequestContext[Any], params: Any) -> types.ListToolsResult:
        tools = [
            types.Tool(
                name=name,
                title=None if name == tool.name else tool.name,
                description=tool.description,
                input_schema=_schema(tool),
                annotations=types.ToolAnnotations(read_only_hint=True) if only_reads(tool) else None,
            )
            for name, tool in self._offered().items()
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        offered = self._offered()
        if not (tool := offered.get(_legal(params.name))):
            raise MCPError(types.INVALID_PARAMS, f"There is no tool '{params.name}'.{suggestion(params.name, offered)}")
        result, printed = Observation("", "", False), 0
        request = context.request  # over HTTP
        caller = (request.user.username, request.headers.get("mcp-session-id")) if request else ()
        # Only the client knows how much its model can take, and it may be no model at all, so results are whole.
        call = self._agent.call(tool.name, params.arguments or {}, self._state_of(*caller), for_model=False)
        async with aclosing(call) as events:
            async for event in events:
                log(event)
                if isinstance(event, Output):
                    await context.session.report_progress(printed := printed + 1, message=_encodable(event.text))
                elif isinstance(event, Observation | Failure) and event.parent is None:
                    result = event if isinstance(event, Observation) else Observation("", event.text, False)
        return types.CallToolResult(content=_content(result), is_error=not result.ok)

    def _offered(self) -> dict[str, BaseTool]:
        """As the plugin files stand now."""
        self._agent.toolbox.refresh()
        offered = self._agent.toolbox.tools.values()
        if self._named:
            return {_legal(tool.name): tool for tool in offered if tool.name in self._named}
        return {_legal(tool.name): tool for tool in offered if kind_of(tool) != "built-in" and may_go_unnamed(tool)}


def _schema(tool: BaseTool) -> Json:
    """As its author wrote it, where shortening it would lose its dialect or its named types."""
    return (isinstance(tool, PluginTool) and tool.spec.full_parameters) or parameters_of(tool)


def _content(result: Observation) -> list[types.ContentBlock]:
    text = result.text
    images: list[types.ContentBlock] = []
    for url in result.images:
        text = text.removesuffix("[image]").removesuffix("\n")
        if inline := re.fullmatch(r"data:([^;,]*);base64,(.*)", url, re.S):
            images.append(types.ImageContent(mime_type=inline[1], data=inline[2]))
        else:
            images.append(types.ResourceLink(uri=url, name="image"))
    return [types.TextContent(text=_encodable(text)), *images] if text or not images else images


def _new_state(*caller: str | None) -> Conversation:
    return Conversation()


def _legal(name: str) -> str:
    """MCP allows few characters in a name, and some clients refuse a whole server for one such as 查询天气."""
    return name if re.fullmatch(r"[A-Za-z0-9_.-]{1,128}", name) else alias(name)


def _encodable(text: str) -> str:
    """A file name that is not UTF-8 holds surrogates, which would end the whole connection."""
    return text.encode(errors="replace").decode()
