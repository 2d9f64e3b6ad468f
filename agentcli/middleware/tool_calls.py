"""Offers the tools as they stand at each step, runs a step's calls in a safe order, and gives each one a result."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

from langchain.agents.middleware import (
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
    ToolErrorMiddleware,
    ToolRetryMiddleware,
)
from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp
from langgraph.runtime import Runtime
from langgraph.types import Command

from agentcli.errors import suggestion
from agentcli.events import Display, display_to_json
from agentcli.loops import promise
from agentcli.messages import failed, open_calls
from agentcli.middleware.base import AnyMiddleware, Middleware, ModelHandler, ToolHandler, ToolResult
from agentcli.middleware.host import HOST, CallHost
from agentcli.middleware.long_results import PAGER
from agentcli.middleware.turn import TURN, Turn
from agentcli.plugin import Result, ToolError
from agentcli.plugins.failures import failure
from agentcli.tools import FailedWithContent, injected_of, kind_of, traits_of

_START_SECONDS = 1.0
_REMEMBERED = 2000  # calls, running or ended


class ToolCalls(Middleware):
    """The graph was made with `registered`. `current` may differ: a plugin was saved, or a server has answered."""

    def __init__(
        self, registered: Sequence[BaseTool], current: Callable[[], dict[str, BaseTool]], users: Sequence[AnyMiddleware]
    ) -> None:
        self._registered, self._current = {id(tool) for tool in registered}, current
        # With these the user says what an exception does, and one that they let through is meant to end the run.
        self._error_policies = [each for each in users if isinstance(each, ToolRetryMiddleware | ToolErrorMiddleware)]
        self._running = OrderedDict[tuple[str | None, str | None], Future[None]]()  # by the ids of reply and call

    async def awrap_model_call(self, request: ModelRequest[Any], handler: ModelHandler) -> ModelResponse[Any]:
        tools = self._look(TURN.get())
        others = [tool for tool in request.tools if id(tool) not in self._registered]  # those of users' middleware
        offered = [*others, *tools.values()]
        tools |= {tool.name: tool for tool in others if isinstance(tool, BaseTool)}
        return await handler(request.override(tools=offered))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolResult:
        turn, call = TURN.get(), request.tool_call
        tools = turn.tools or self._look(turn)
        tool = tools.get(call["name"]) or (None if id(request.tool) in self._registered else request.tool)
        tool = tool or (PAGER if call["name"] == PAGER.name else None)
        if tool and (injected := injected_of(tool)):  # a middleware may give these, but never a model
            call = {**call, "args": {key: each for key, each in call["args"].items() if key not in injected}}
        host, messages = CallHost(turn, call), request.state["messages"]
        step = next(each.id for each in reversed(messages) if not isinstance(each, ToolMessage))
        self._running[step, call["id"]] = running = promise()
        if len(self._running) > _REMEMBERED:
            self._running.popitem(last=False)
        token = HOST.set(host)
        try:
            await self._wait_for_earlier(turn, step, call["id"], messages)
            result = await handler(_writing_to(host, replace(request, tool=tool, tool_call=call)))
        except GraphBubbleUp:  # an interrupt: the call runs again once it is answered
            raise
        except asyncio.CancelledError:
            # What a user's own tool prints is for its panel alone.
            if tool and (traits_of(tool).command or kind_of(tool) == "built-in"):
                turn.printed[host.id] = host.close()
            raise
        except Exception as error:
            has_policy = any(p._tool_filter is None or call["name"] in p._tool_filter for p in self._error_policies)
            if not isinstance(error, ToolError) and (has_policy or error not in host.errors):  # or a middleware's own
                raise
            text, host.metadata["location"] = failure(error)
            result = failed(call, text)
            if isinstance(error, FailedWithContent):
                result.content = error.content  # type: ignore[assignment]
        finally:
            HOST.reset(token)
            host.metadata["printed"] = host.close()
            running.set_result(None)
        for message in _messages_in(result):
            if message.tool_call_id == call["id"]:
                _complete(message, host)
        return result

    def _look(self, turn: Turn) -> dict[str, BaseTool]:
        tools = self._current()
        turn.tools.clear()
        turn.tools.update(tools)
        return turn.tools

    async def _wait_for_earlier(self, turn: Turn, step: str | None, own: str | None, said: list[BaseMessage]) -> None:
        """A call that changes things runs alone: after all that were proposed before it, and before all after it."""
        calls = open_calls(said)
        changes = {c["id"]: c["name"] in turn.tools and traits_of(turn.tools[c["name"]]).changes for c in calls}
        loop = asyncio.get_running_loop()
        for earlier in changes:
            if earlier == own:
                return
            if changes[earlier] or changes.get(own):
                # LangGraph starts them together. One that never starts has ended before an interrupt, in another run.
                deadline = loop.time() + _START_SECONDS
                while (step, earlier) not in self._running and loop.time() < deadline:
                    await asyncio.sleep(0.001)
                if running := self._running.get((step, earlier)):
                    await asyncio.wrap_future(running)


def unknown(request: ToolCallRequest) -> ToolMessage:
    name = request.tool_call["name"]
    return failed(request.tool_call, f"There is no tool '{name}'.{suggestion(name, TURN.get().tools)}", stopped=True)


def _writing_to(host: CallHost, request: ToolCallRequest) -> ToolCallRequest:
    """LangGraph's stream writer does not say which call wrote, so each call gets one that leads to its own panel."""

    def write(value: Any) -> None:
        host.write(f"{value}\n")

    if host.turn.is_outside:
        return request
    config = request.runtime.config  # this call's own, and what `get_stream_writer` reads
    config["configurable"] = {
        key: value.override(stream_writer=write) if isinstance(value, Runtime) else value
        for key, value in config["configurable"].items()
    }
    return replace(request, runtime=replace(request.runtime, stream_writer=write))


def _messages_in(result: Any) -> Iterator[ToolMessage]:
    if isinstance(result, ToolMessage):
        yield result
    elif isinstance(result, Command) and isinstance(result.update, dict):
        yield from _messages_in(result.update.get("messages"))
    elif isinstance(result, list):
        for each in result:
            yield from _messages_in(each)


def _complete(message: ToolMessage, host: CallHost) -> None:
    """Keys are masked here too, so that none reaches a checkpointer of the user's own."""
    if isinstance(message.artifact, Result):
        host.metadata["summary"], message.artifact = message.artifact.summary, message.artifact.display
    if isinstance(message.artifact, Display):
        host.metadata["display"], message.artifact = display_to_json(message.artifact), None
    if edited := host.metadata.pop("edited", None):
        line = f"The user changed the arguments to {edited}.\n"
        is_text = isinstance(message.content, str)
        message.content = f"{line}{message.content}" if is_text else [{"type": "text", "text": line}, *message.content]
        host.metadata["edited"] = True
    metadata = {name: value for name, value in host.metadata.items() if value}
    message.name = message.name or host.call["name"]
    message.content = host.turn.masked(message.content)
    message.response_metadata = message.response_metadata | host.turn.masked(metadata)
