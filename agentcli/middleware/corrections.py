"""Asks the model again until its reply is usable, and gives each call an id that no other has."""

from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, ToolCall, ToolMessage

from agentcli.errors import AgentError
from agentcli.events import Retry
from agentcli.messages import failed, new_id, note
from agentcli.middleware.base import Middleware, ModelHandler, reply_in
from agentcli.middleware.turn import TURN, Turn

_MOST_CORRECTIONS = 3


class Corrections(Middleware):
    async def awrap_model_call(self, request: ModelRequest[Any], handler: ModelHandler) -> ModelResponse[Any]:
        turn, tries = TURN.get(), 1
        while True:
            response = await handler(request)
            reply = reply_in(response)
            if not (fault := reply.response_metadata.pop("fault", "")):
                break
            if tries > _MOST_CORRECTIONS:
                raise AgentError(f"The model gave no usable reply in {tries} tries. {fault.splitlines()[0]}")
            turn.emit(Retry(f"{fault.splitlines()[0]} Asking the model to correct it."))
            request, tries = request.override(messages=[*request.messages, reply, note(fault)]), tries + 1
            turn.begin_step()
        response.result += _answer_invalid_calls(reply)
        _make_ids_unique(turn, reply, response)
        return response


def _answer_invalid_calls(reply: AIMessage) -> list[ToolMessage]:
    """LangChain would end the run on one. This way the model is told, and no provider gets the bad JSON back."""
    results = []
    for invalid in reply.invalid_tool_calls:
        call = ToolCall(name=invalid.get("name") or "unnamed", args={}, id=invalid.get("id"), type="tool_call")
        if not call["id"] or any(call["id"] == other["id"] for other in reply.tool_calls):
            call["id"] = new_id()
        reply.tool_calls.append(call)
        results.append(failed(call, invalid.get("error") or "The arguments are not valid JSON.", invalid=True))
    reply.invalid_tool_calls = []
    return results


def _make_ids_unique(turn: Turn, reply: AIMessage, response: ModelResponse[Any]) -> None:
    """Some providers count from 0 at each step."""
    for call in reply.tool_calls:
        if not (old := call["id"]) or old in turn.tally.call_ids or old in turn.conversation.numbers:
            call["id"] = new = new_id()
            is_shared = any(other["id"] == old for other in reply.tool_calls)
            for table in (reply.additional_kwargs.get("call_fields"), reply.response_metadata.get("unrequested")):
                if table and old in table:
                    table[new] = table[old]
            for result in response.result:
                if isinstance(result, ToolMessage) and result.tool_call_id == old and not is_shared:
                    result.tool_call_id = new
        turn.tally.call_ids.add(call["id"] or "")
