"""Ends a turn at its limit of steps, tokens or cost, or when the model is stuck on a call that keeps failing."""

import json
from collections.abc import Sequence
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langchain_core.outputs import ChatGeneration, LLMResult

from agentcli.errors import AgentError
from agentcli.events import Notice
from agentcli.messages import calls_of, is_reply, is_result, last_question, text_of
from agentcli.middleware.base import Callback, Middleware, ModelHandler
from agentcli.middleware.turn import TURN, Turn
from agentcli.models.prices import cost_of_unadapted
from agentcli.tools import traits_of

_MOST_REPEATS = 3  # steps in which one call fails in the same words
_MOST_FAILURES = 5  # in any words, as an error may hold a time or an id


class Limits(Middleware):
    async def awrap_model_call(self, request: ModelRequest[Any], handler: ModelHandler) -> ModelResponse[Any]:
        turn = TURN.get()
        _stop_if_stuck(turn, request.messages)
        turn.begin_step()
        return await handler(request)


class Usage(Callback):
    """Counts every model call of a turn, also those of compaction, of a user's middleware and of a tool."""

    run_inline = True

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        first = next((each for choices in response.generations for each in choices), None)
        if (turn := TURN.get(None)) and isinstance(first, ChatGeneration) and is_reply(first.message):
            count(turn, first.message)
            if turn.on_cost:
                turn.on_cost(turn.session.name, first.message.response_metadata.get("cost"))


def count(turn: Turn, reply: AIMessage) -> None:
    about = reply.response_metadata
    if not about.keys() & {"provider", "cost"} and (cost := cost_of_unadapted(reply, turn.settings)) is not None:
        about["cost"] = cost
    turn.tally.add(reply)
    model = about.get("model_name") or about.get("provider") or "the model"
    if about.get("cost") is None and turn.settings["agentcli.max_turn_cost"] and model not in turn.tally.unpriced:
        turn.tally.unpriced.add(model)
        turn.emit(Notice(f"The price of {model} is unknown, so the cost cap cannot apply.", warning=True))


def _stop_if_stuck(turn: Turn, messages: Sequence[BaseMessage]) -> None:
    """`messages` are repaired, so a step's results follow it in the order of its calls."""
    last = next((n for n in reversed(range(len(messages))) if not is_result(messages[n])), 0)
    if all(is_result(each) and each.status != "error" for each in messages[last + 1 :]):
        return
    failures: dict[tuple[str, str], list[str]] = {}  # the errors of each call, one for each step
    for place in range(last_question(messages) or 0, len(messages)):
        calls, step = calls_of(messages[place]), {}
        for call, result in zip(calls, filter(is_result, messages[place + 1 : place + 1 + len(calls)]), strict=False):
            if result.status == "error":
                step[_key(call, result)] = text_of(result)
            elif (tool := turn.tools.get(call["name"])) and traits_of(tool).changes:  # what failed may work now
                failures.clear()
            else:
                failures.pop(_key(call, result), None)
                failures.pop((call["name"], ""), None)
        for key, text in step.items():
            (errors := failures.setdefault(key, [])).append(text)
            if place == last and (errors.count(text) >= _MOST_REPEATS or len(errors) >= _MOST_FAILURES):
                raise AgentError(
                    f"Stopped: the model repeated the same failing call to {key[0]} {len(errors)} times. {text[:300]}"
                )


def _key(call: ToolCall, result: ToolMessage) -> tuple[str, str]:
    args = "" if result.response_metadata.get("invalid") else json.dumps(call["args"], sort_keys=True, default=str)
    return call["name"], args
