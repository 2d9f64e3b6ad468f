"""For a graph that its caller runs, as on a LangGraph server. No turn of ours is under way there."""

from collections.abc import Callable
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.messages import BaseMessage

from agentcli.messages import is_reply, last_question
from agentcli.middleware.base import Middleware, ModelHandler, ToolHandler, ToolResult
from agentcli.middleware.limits import count
from agentcli.middleware.turn import Turn
from agentcli.sessions.conversation import Conversation


class OutsideTurn(Middleware):
    """Makes the turn anew from the state for each call, since the last step may have run in another process."""

    def __init__(self, begin: Callable[[Conversation, Any], Turn]) -> None:
        self._begin = begin

    async def awrap_model_call(self, request: ModelRequest[Any], handler: ModelHandler) -> ModelResponse[Any]:
        with self._turn(request.state["messages"], request.runtime.context).active():
            return await handler(request)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolResult:
        with self._turn(request.state["messages"], request.runtime.context).active():
            return await handler(request)

    def _turn(self, messages: list[Any], context: Any) -> Turn:
        turn = self._begin(Conversation(messages), context)
        since: list[BaseMessage] = messages[last_question(messages) or 0 :]
        for reply in filter(is_reply, since):
            turn.tally.steps += 1
            count(turn, reply)
        return turn
