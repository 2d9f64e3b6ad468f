"""For a graph that its caller runs, as on a LangGraph server. No turn of ours is under way there."""

from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse, ToolCallRequest
from langgraph._internal._constants import CONFIG_KEY_RUNTIME
from langgraph.runtime import Runtime

from agentcli.agent.loop import Graph
from agentcli.messages import calls_of, is_reply, is_result
from agentcli.middleware.base import Middleware, ModelHandler, ToolHandler, ToolResult
from agentcli.middleware.limits import count
from agentcli.middleware.turn import Turn
from agentcli.sessions.conversation import Conversation


def with_default_context(graph: Graph, context: Any) -> Graph:
    """For hooks that are nodes. There is no public way, but LangGraph starts from a runtime in the config."""
    return graph if context is None else graph.with_config(configurable={CONFIG_KEY_RUNTIME: Runtime(context=context)})


class OutsideTurn(Middleware):
    """Makes the turn anew from the state for each call, since the last step may have run in another process."""

    def __init__(self, begin: Callable[[Conversation, Any], Turn], context: Any) -> None:
        self._begin, self._context = begin, context

    async def awrap_model_call(self, request: ModelRequest[Any], handler: ModelHandler) -> ModelResponse[Any]:
        with self._turn(request).active():
            return await handler(self._with_context(request))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolResult:
        with self._turn(request).active():
            return await handler(self._with_context(request))

    def _turn(self, request: Any) -> Turn:
        messages = request.state["messages"]
        turn = self._begin(Conversation(messages), request.runtime.context)
        # Only the unbroken run of calls counts, as an answer before it may be another agent's.
        for reply in filter(is_reply, takewhile(lambda each: is_result(each) or calls_of(each), reversed(messages))):
            turn.tally.steps += 1
            count(turn, reply)
        return turn

    def _with_context(self, request: Any) -> Any:
        """The caller's, or else the `Agent`'s. A server or an outer graph brings a runtime of its own."""
        context = self._context if request.runtime.context is None else request.runtime.context
        return replace(request, runtime=replace(request.runtime, context=context))
