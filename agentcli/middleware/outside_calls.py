"""Puts the calls that our middleware never sees through the gate and the events.

They are those of a user's own graph, and any that a user's middleware makes by invoking a tool itself.
"""

import asyncio
import logging
import time
from contextlib import nullcontext
from typing import Any
from uuid import UUID

from langchain_core.messages import ToolMessage
from langchain_core.outputs import ChatGeneration, LLMResult
from langgraph.errors import GraphBubbleUp

from agentcli.events import Action, Approval, Decision, Event, Json, Observation, Thought
from agentcli.loops import run_sync
from agentcli.messages import calls_of, text_of
from agentcli.middleware.base import Callback
from agentcli.middleware.host import HOST, CallHost
from agentcli.middleware.turn import TURN, Turn
from agentcli.plugin import Refused, ToolError, Traits
from agentcli.tools import CONTEXT

# LangChain logs what a handler raises. A refusal or a limit from these two is reported as an event already.
logging.getLogger("langchain_core.callbacks.manager").addFilter(
    lambda record: not record.getMessage().startswith(("Error in OutsideCalls.", "Error in OutsideSteps."))
)


class OutsideCalls(Callback):
    """LangChain calls it on threads of its own, and an error that it raises stops the call."""

    raise_error = ignore_llm = ignore_chat_model = True

    @property
    def ignore_agent(self) -> bool:
        """Tools are ignored inside a call that has passed the gate."""
        turn, host = TURN.get(None), getattr(CONTEXT.get(None), "host", None)
        return turn is None or (isinstance(host, CallHost) and host.turn is turn)

    def on_tool_start(self, serialized: Json, input_str: str, *, run_id: UUID, **more: Any) -> None:
        turn, host = TURN.get(), getattr(CONTEXT.get(None), "host", None)
        name, call_id = serialized["name"], more.get("tool_call_id") or run_id.hex
        args = {"input": input_str} if more.get("inputs") is None else more["inputs"]
        running = turn.kept(self, dict[UUID, tuple[str, str, float]])
        if not (
            (own := HOST.get(None)) and own.turn is turn and own.id == call_id
        ):  # else that call has its panel already
            running[run_id] = call_id, name, time.monotonic()
            turn.emit(Action(call_id, name, turn.masked(args), _number(turn, call_id)))
        try:
            with host.hold() if host else nullcontext():
                check = turn.gate.check(name, Traits.of(more.get("metadata") or {}), args, _asking(turn))
                if run_sync(check) != args:
                    raise Refused("Not run: the arguments of this call cannot be edited.")
        except ToolError as error:
            self._observe(run_id, str(error), ok=False)
            raise
        if run_id in running:
            running[run_id] = call_id, name, time.monotonic()

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        update = getattr(output, "update", None)  # of a Command
        output = (update.get("messages") or [""])[-1] if isinstance(update, dict) else output
        is_message = isinstance(output, ToolMessage)
        self._observe(
            run_id, text_of(output) if is_message else str(output), not is_message or output.status != "error"
        )

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        waits = isinstance(error, GraphBubbleUp)
        self._observe(run_id, "It waits for your answer." if waits else f"{type(error).__name__}: {error}", waits)

    def _observe(self, run_id: UUID, text: str, ok: bool) -> None:
        if (turn := TURN.get(None)) and (
            found := turn.kept(self, dict[UUID, tuple[str, str, float]]).pop(run_id, None)
        ):
            call_id, name, started = found
            seconds = time.monotonic() - started
            turn.emit(Observation(call_id, turn.masked(text), ok, name, _number(turn, call_id), seconds))


class OutsideSteps(Callback):
    """For a user's own graph: each of its model calls is a step."""

    raise_error = run_inline = True

    def on_chat_model_start(self, *_: Any, **__: Any) -> None:
        TURN.get().begin_step()

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        first = response.generations[0][0]
        if isinstance(first, ChatGeneration) and calls_of(first.message) and text_of(first.message):
            TURN.get().emit(Thought(text_of(first.message)))


def _number(turn: Turn, call_id: str) -> int:
    return turn.session.numbers.get(call_id, 0)


def _asking(turn: Turn) -> Any:
    """A blocking call on the turn's own loop leaves nothing free to show a question, so there the answer is no."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return turn.emit

    def refuse(event: Event) -> None:
        if isinstance(event, Approval):
            return event.respond(Decision("no", "it needs approval, so pass it to the handler, or await `ainvoke`."))
        turn.emit(event)

    return refuse
