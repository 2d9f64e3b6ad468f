"""Puts the calls that our middleware never sees through the gate and the events.

They are those of a user's own graph, and any that a user's middleware makes by invoking a tool itself.
"""

import asyncio
import functools
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, ToolCall, ToolMessage
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.tracers.context import register_configure_hook
from langgraph.errors import GraphBubbleUp

from agentcli.events import Action, Approval, Decision, Event, Json, Thought
from agentcli.loops import run_sync
from agentcli.messages import calls_of, text_of
from agentcli.middleware.base import Callback
from agentcli.middleware.host import HOST, CallHost
from agentcli.middleware.turn import TURN, Turn
from agentcli.plugin import Refused, ToolError, Traits
from agentcli.sessions.replay import observation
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
        turn, host = _turn(), getattr(CONTEXT.get(None), "host", None)
        return turn is None or (isinstance(host, CallHost) and host.turn is turn)

    def on_tool_start(self, serialized: Json, input_str: str, *, run_id: UUID, **more: Any) -> None:
        turn, host = _turn(), getattr(CONTEXT.get(None), "host", None)
        assert turn
        name, call_id = serialized["name"], more.get("tool_call_id") or run_id.hex
        args = {"input": input_str} if more.get("inputs") is None else more["inputs"]
        call = ToolCall(name=name, args=turn.masked(args), id=call_id)
        running = turn.kept(self, dict[UUID, tuple[ToolCall, float]])
        if not (
            (own := HOST.get(None)) and own.turn is turn and own.id == call_id
        ):  # else that call has its panel already
            running[run_id] = call, time.monotonic()
            turn.emit(Action(call_id, name, call["args"], turn.session.numbers.get(call_id, 0)))
        try:
            with host.hold() if host else nullcontext():
                check = turn.gate.check(name, Traits.of(more.get("metadata") or {}), args, _asking(turn))
                if run_sync(check) != args:
                    raise Refused("Not run: the arguments of this call cannot be edited.")
        except ToolError as error:
            self._observe(run_id, str(error), ok=False)
            raise
        if run_id in running:
            running[run_id] = call, time.monotonic()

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
        if (turn := _turn()) and (found := turn.kept(self, dict[UUID, tuple[ToolCall, float]]).pop(run_id, None)):
            (call, started), status = found, "success" if ok else "error"
            result = ToolMessage(turn.masked(text), tool_call_id=call["id"], name=call["name"], status=status)
            result.response_metadata["seconds"] = time.monotonic() - started
            turn.kept(OutsideCalls, list[tuple[ToolCall, ToolMessage]]).append((call, result))
            turn.emit(observation(result, turn.session.numbers))


OUTSIDE_CALLS = OutsideCalls()
# LangChain adds this variable's handler to every call, even one that is given callbacks of its own.
RUNNING: ContextVar[BaseCallbackHandler | None] = ContextVar("gate", default=None)
register_configure_hook(RUNNING, inheritable=True)
_graph_turns: list[Turn] = []
_may_watch_threads = False


def watch_every_thread() -> None:
    """For a program that owns its process: a graph's node may run a tool in a thread that knows nothing of the turn."""
    global _may_watch_threads
    _may_watch_threads = True


@functools.cache
def _watch_threads() -> None:
    """Not before a user's graph runs, since LangChain starts a task for the handler at every event of any graph."""
    register_configure_hook(ContextVar("gate anywhere", default=OUTSIDE_CALLS), inheritable=True)


@contextmanager
def own_graph(turn: Turn) -> Iterator[None]:
    """Around a run of a user's graph. If that fails, the calls that its subgraphs made are still remembered."""
    if _may_watch_threads:
        _watch_threads()
    _graph_turns.append(turn)
    try:
        yield
    except BaseException:
        for call, result in turn.kept(OutsideCalls, list[tuple[ToolCall, ToolMessage]]):
            if call["id"] not in turn.conversation.numbers:
                turn.conversation.put(AIMessage("", tool_calls=[call]))
                turn.conversation.put(result)
        raise
    finally:
        _graph_turns[:] = [each for each in _graph_turns if each is not turn]


def _turn() -> Turn | None:
    return TURN.get(None) or next(reversed(_graph_turns), None)


class OutsideSteps(Callback):
    """For a user's own graph: each of its model calls is a step."""

    raise_error = run_inline = True

    def on_chat_model_start(self, *_: Any, **__: Any) -> None:
        TURN.get().begin_step()

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        first = response.generations[0][0]
        if isinstance(first, ChatGeneration) and calls_of(first.message) and text_of(first.message):
            TURN.get().emit(Thought(text_of(first.message)))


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
