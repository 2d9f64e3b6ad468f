"""Makes any stored history, wherever a crash cut it, into one that a strict provider accepts."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, AnyMessage

from agentcli.messages import (
    calls_of,
    failed,
    is_question,
    is_reply,
    is_result,
    is_summary,
    open_calls,
    starts_turn,
    text_of,
)
from agentcli.middleware.base import Middleware, ModelHandler
from agentcli.middleware.incremental import Seen
from agentcli.middleware.turn import TURN
from agentcli.sessions.conversation import Conversation

INTERRUPTED = (
    "Interrupted: this call gave no result. It may or may not have taken effect. Do not repeat it unless the user asks."
)
_PRINTED_KEPT = 8000  # characters
_NO_ANSWER = "(This turn ended with no answer.)"


class History(Middleware):
    """Calls that are open at the history's very end run before the model is asked, so close those that are stale."""

    async def awrap_model_call(self, request: ModelRequest[Any], handler: ModelHandler) -> ModelResponse[Any]:
        messages = request.messages
        if open_calls(messages) and TURN.get().tally.steps == 0:
            return ModelResponse([next(filter(is_reply, reversed(messages)))])
        return await handler(request.override(messages=TURN.get().conversation.cached(History, _Repaired).of(messages)))


class _Repaired:
    """Repairs only the new messages, if they cannot change what is made of the older ones."""

    def __init__(self) -> None:
        self._seen = Seen()
        self._made: list[AnyMessage] = []

    def of(self, messages: list[AnyMessage]) -> list[AnyMessage]:
        known = self._seen.update(messages)
        first = messages[known] if len(messages) > known else None
        if known and first and (calls_of(first) or (is_reply(first) and text_of(first).strip())):
            self._made += repaired(messages[known:])
        else:
            self._made = repaired(messages)
        return list(self._made)


def close_open_calls(conversation: Conversation, printed: Mapping[str, str] | None = None) -> None:
    """`printed` has the output of the commands among them, by id."""
    for call in open_calls(conversation.messages):
        output = (printed or {}).get(call["id"] or "", "").strip()
        output = output if len(output) <= _PRINTED_KEPT else f"[…]{output[-_PRINTED_KEPT:]}"
        text = INTERRUPTED + f"\nIt had printed:\n{output}" * bool(output)
        conversation.put(failed(call, text, stopped=True, interrupted=True))


def repaired(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """Each call is followed by its result, in the order of the calls, and each question by an answer."""
    whole: list[Any] = []  # holds a call in the place of a result that has not come
    waiting: dict[str | None, int] = {}  # a call's id: the place of its result
    is_answered = True
    for message in messages:
        if is_result(message):
            if message.tool_call_id in waiting:
                whole[waiting.pop(message.tool_call_id)] = message
        elif not is_reply(message):
            # Without this, a model takes up the abandoned question again along with the new one.
            if starts_turn(message) and not is_answered:
                whole.append(AIMessage(_NO_ANSWER, id=None))  # which marks it as never stored
            whole.append(message)
            is_answered = is_summary(message) or (is_answered and not is_question(message))
        elif message.tool_calls or text_of(message).strip():
            waiting = {call["id"]: len(whole) + n for n, call in enumerate(message.tool_calls, 1)}
            whole += [message, *message.tool_calls]
            is_answered = not message.tool_calls
    return [failed(each, INTERRUPTED) if type(each) is dict else each for each in whole]  # type: ignore[arg-type]
