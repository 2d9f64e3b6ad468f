"""Asks the user what `interrupt()` and LangChain's `HumanInTheLoopMiddleware` wait for."""

import asyncio
import json
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

from agentcli.errors import AgentError
from agentcli.events import Input, Json
from agentcli.loops import promise
from agentcli.messages import open_calls
from agentcli.middleware.host import HOST
from agentcli.middleware.turn import Turn
from agentcli.plugin import Refused


class _No(str):
    """Both `if interrupt(...)` and `interrupt(...) == "no"` then do what the user meant."""

    def __bool__(self) -> bool:
        return False


async def answer(turn: Turn, value: Any) -> Any:
    """The value to resume with."""
    with _time_stopped():
        match value:
            case {"action_requests": list(actions), "review_configs": list(reviews)}:
                allowed = {each["action_name"]: each["allowed_decisions"] for each in reviews}
                return {"decisions": [await _decision(turn, each, allowed[each["name"]]) for each in actions]}
            case {"type": "tool_approval"}:
                return await _decision(turn, value, ["approve", "reject"])
        return await _typed(turn, value)


async def at_breakpoint(turn: Turn, nodes: Sequence[str]) -> None:
    """For a graph that was compiled with `interrupt_before` or `interrupt_after`. Raises unless it may go on."""
    shown = {"calls": [{"name": call["name"], "args": call["args"]} for call in open_calls(turn.conversation.messages)]}
    try:
        with _time_stopped():
            await turn.gate.review(", ".join(nodes) or "the end", shown, "the graph stops here first", False, turn.emit)
    except Refused as refusal:
        raise AgentError(str(refusal)) from None


def _time_stopped() -> AbstractContextManager[None]:
    """Stops the time limit of the call that this graph runs inside, if there is one."""
    return host.hold() if (host := HOST.get(None)) else nullcontext()


async def _decision(turn: Turn, action: Json, allowed: list[str]) -> Json:
    name, args = action["name"], action["args"]
    if not {"approve", "edit"} & set(allowed):
        return {"type": allowed[-1], "message": str(await _typed(turn, action.get("description") or action))}
    reason = str(action.get("description") or "a middleware asks").partition("\n\nTool: ")[0]  # the panel has the rest
    try:
        given = await turn.gate.review(name, args, reason, "edit" in allowed, turn.emit)
    except Refused as refusal:
        if "reject" not in allowed:
            raise AgentError(f"{refusal} Its middleware takes no refusal, so the turn ends here.") from None
        return {"type": "reject", "message": str(refusal)}
    if given == args and "approve" in allowed:
        return {"type": "approve"}
    return {"type": "edit", "edited_action": {"name": name, "args": given}}


async def _typed(turn: Turn, value: Any) -> Any:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2, default=str)
    reply = promise()
    turn.emit(Input(turn.masked(text), reply.set_result))
    if (typed := await asyncio.wrap_future(reply)) is None:
        raise AgentError(f"The run asked a question with interrupt(), and got no answer. Run it in a terminal. {text}")
    if typed.startswith(("{", "[", '"')) or typed.lower() in ("true", "false"):
        with suppress(ValueError):
            return json.loads(typed.lower() if typed.isalpha() else typed)
    return _No(typed) if typed.lower() in ("n", "no", "否") else typed
