"""Puts what happens inside a plugin's LangGraph graph through our events, approvals, limits and Ctrl-C."""

import threading
import time
from collections.abc import Callable
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult

from agentcli.agent.turn import Turn
from agentcli.errors import AgentError
from agentcli.events import Action, Json, Observation, Step, Thought
from agentcli.plugin import Refused, ToolError
from agentcli.plugins.describe.definition import traits_from


class GraphWatch(BaseCallbackHandler):
    """LangChain calls it on threads other than the agent's, and an error that it raises stops the graph."""

    raise_error = True

    def __init__(self, turn: Turn, wait: Callable[[Any], Any], cancelled: threading.Event) -> None:
        self._turn, self._wait, self._cancelled = turn, wait, cancelled
        self._running: dict[UUID, tuple[str, float]] = {}

    def on_chain_start(self, *_: Any, **__: Any) -> None:
        if self._cancelled.is_set():
            raise Refused("The call was abandoned.")

    def on_chat_model_start(self, *_: Any, **__: Any) -> None:
        self.on_chain_start()
        try:
            self._turn.emit(Step(self._turn.count_step()))
        except AgentError as error:
            raise ToolError(str(error)) from None

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        message = getattr(response.generations[0][0], "message", None)
        usage = getattr(message, "usage_metadata", None) or {}
        self._turn.tally.input_tokens += usage.get("input_tokens", 0)
        self._turn.tally.output_tokens += usage.get("output_tokens", 0)
        if message and getattr(message, "tool_calls", None) and message.text:
            self._turn.emit(Thought(self._turn.masked(str(message.text))))

    def on_tool_start(self, serialized: Json, input_str: str, *, run_id: UUID, **more: Any) -> None:
        self.on_chain_start()
        turn, name = self._turn, serialized["name"]
        args = {"input": input_str} if more.get("inputs") is None else more["inputs"]
        self._running[run_id] = name, time.monotonic()
        turn.emit(Action(run_id.hex, name, turn.masked(args)))
        try:
            if self._wait(turn.gate.check(name, traits_from(more.get("metadata") or {}), args, turn.emit)) != args:
                raise Refused("Not run: the arguments of a call inside a graph cannot be edited.")
        except ToolError as error:
            self._observe(run_id, str(error), ok=False)
            raise
        self._running[run_id] = name, time.monotonic()

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        self._observe(run_id, str(getattr(output, "text", output)), getattr(output, "status", "") != "error")

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self._observe(run_id, f"{type(error).__name__}: {error}", ok=False)

    def _observe(self, run_id: UUID, text: str, ok: bool) -> None:
        name, started = self._running.pop(run_id)
        if not self._cancelled.is_set():
            self._turn.emit(Observation(run_id.hex, self._turn.masked(text), ok, name, 0, time.monotonic() - started))
