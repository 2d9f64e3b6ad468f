"""Passes each call through the gate, and runs it under the time limit.

It is the innermost middleware, so it judges the very tool and arguments that run, whatever the others made of them.
"""

import asyncio
import json
import time
from collections.abc import Sequence

from langchain.agents.middleware import FilesystemFileSearchMiddleware, ShellToolMiddleware, ToolCallRequest
from langchain_core.messages import ToolCall
from langchain_core.tools import BaseTool

from agentcli.config import paths
from agentcli.events import Json
from agentcli.messages import failed, is_reply
from agentcli.middleware.base import AnyMiddleware, Middleware, ToolHandler, ToolResult
from agentcli.middleware.host import HOST, CallHost
from agentcli.middleware.tool_calls import unknown
from agentcli.plugin import Context, Refused, ToolError, Traits
from agentcli.tools import CONTEXT, SUPPLIED, Tool, checked_arguments, injected_of, only_reads, traits_of

_STOCK_TRAITS: dict[type, Json] = {
    ShellToolMiddleware: {"approval": True, "changes": True, "command": "command"},
    FilesystemFileSearchMiddleware: {"approval": True, "changes": False},
}


class ApprovalGate(Middleware):
    """A refusal or a time-out is a result and no exception, so that a retrying middleware does not repeat the call."""

    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolResult:
        if (tool := request.tool) is None:
            return unknown(request)
        host = HOST.get()
        call, traits = request.tool_call, traits_of(tool)
        context = _context(host, tool)
        token = CONTEXT.set(context)
        supplied = SUPPLIED.set({key: call["args"][key] for key in injected_of(tool) if key in call["args"]})
        try:
            try:
                args = await _approved(host, tool, request)
            except ToolError as error:
                return failed(call, str(error), stopped=True)
            host.call = ToolCall(name=tool.name, args=args, id=call["id"], type="tool_call")
            return await _run(host, context, traits, request.override(tool_call=host.call), handler)
        finally:
            CONTEXT.reset(token)
            SUPPLIED.reset(supplied)


def marked_tools(middleware: AnyMiddleware) -> Sequence[BaseTool]:
    """Its tools. LangChain's own that reach the shell, or read files with no regard for secrets, get their traits."""
    tools: Sequence[BaseTool] = getattr(middleware, "tools", ())
    for kind, traits in _STOCK_TRAITS.items():
        for tool in tools if isinstance(middleware, kind) else ():
            tool.metadata = traits | (tool.metadata or {})
    return tools


def _context(host: CallHost, tool: BaseTool) -> Context:
    turn, settings = host.turn, host.turn.settings
    plugin = (tool.metadata or {}).get("plugin", "")
    config = turn.kept((Context, plugin), lambda: settings.table("tools", plugin))
    return Context(
        host, settings.folder, paths.data_folder(), dict(config), turn.state, turn.secrets,
        settings["agentcli.sandbox"], dotenv=settings.dotenv, for_model=turn.for_model,
    )  # fmt: skip


async def _approved(host: CallHost, tool: BaseTool, request: ToolCallRequest) -> Json:
    """The arguments to run with. A call that runs again, after an interrupt or a failure, is not asked about twice."""
    turn, traits, args = host.turn, traits_of(tool), request.tool_call["args"]
    try:  # so that rules judge the real values, and nobody is asked about a call that cannot run
        args = checked_arguments(tool, args)
    except ToolError:
        if traits.approval or traits.changes:  # else the tool has the last word: its cached schema may be behind
            raise
    settled = turn.kept(ApprovalGate, dict[tuple[object, ...], Json])
    if (key := (host.id, tool.name, json.dumps(args, default=str))) not in settled:
        preview = tool.preview if isinstance(tool, Tool) else None
        reply = next(filter(is_reply, reversed(request.state["messages"])))
        reason = reply.response_metadata.get("unrequested", {}).get(host.id, "")
        if insist := turn.planning and not only_reads(tool):  # an unmarked tool may well book a flight
            reason = "this is plan mode, and the tool does not say that it only reads"
        settled[key] = await turn.gate.check(tool.name, traits, args, turn.emit, preview, reason, insist)
    if settled[key] != args:
        host.metadata["edited"] = settled[key]
    return settled[key]


async def _run(
    host: CallHost, context: Context, traits: Traits, request: ToolCallRequest, handler: ToolHandler
) -> ToolResult:
    """Keeps the call's time, and what /undo needs to know of it."""
    session, started, has_failed = host.turn.session, time.monotonic(), True
    if may_change := bool(traits.changes or traits.writes or traits.command) and not traits.agent:
        session.begin_change(host.call["name"])
    try:
        result = await _limited(host, context, traits, request, handler)
        has_failed = getattr(result, "status", "") == "error"
        return result
    except Exception as error:
        host.errors.append(error)
        raise
    finally:
        host.metadata["seconds"] = host.metadata.get("seconds", 0) + time.monotonic() - started
        if may_change or traits.changes:
            session.settle_undo(changed_nothing=has_failed and not context.cancelled.is_set() and bool(traits.writes))


async def _limited(
    host: CallHost, context: Context, traits: Traits, request: ToolCallRequest, handler: ToolHandler
) -> ToolResult:
    seconds = host.turn.settings["agentcli.tool_seconds"] if traits.timeout is None else traits.timeout
    host.limit = asyncio.timeout(seconds or None)
    try:
        async with host.limit:
            return await handler(request)
    except Refused as error:
        return failed(host.call, str(error), stopped=True)
    except asyncio.CancelledError:
        context.cancelled.set()
        raise
    except TimeoutError:
        if not host.limit.expired():  # the tool's own
            raise
        context.cancelled.set()
        host.metadata["location"] = ((request.tool and request.tool.metadata) or {}).get("location", "")
        text = (
            f"Timed out after {seconds:g} s. The call was abandoned but may still complete, so check before a repeat."
        )
        return failed(host.call, text)
