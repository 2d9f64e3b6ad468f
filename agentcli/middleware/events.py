"""Shows the model's reply as it streams, in the order that `agentcli.events` promises, and retries a failed request.

Calls and results are shown as they are stored, by `agent/run.py`.
"""

import asyncio
import re
from contextvars import ContextVar
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.outputs import ChatGenerationChunk
from langgraph.constants import TAG_NOSTREAM

from agentcli.events import Delta, Emit, Thought
from agentcli.messages import reasoning_of, text_of
from agentcli.middleware.base import Callback, Middleware, ModelHandler, reply_in
from agentcli.middleware.turn import TURN
from agentcli.models.retry import retried

_GATHER_SECONDS = 0.015


class LiveReply(Middleware):
    """With `hold_text`, only reasoning streams: under a schema, text is shown once it is known to be valid."""

    def __init__(self, hold_text: bool) -> None:
        self._hold_text = hold_text

    async def awrap_model_call(self, request: ModelRequest[Any], handler: ModelHandler) -> ModelResponse[Any]:
        turn = TURN.get()

        async def attempt() -> ModelResponse[Any]:
            token = _LIVE.set(live := _LiveText(turn.emit, self._hold_text))
            try:
                response = await handler(request)
            finally:
                _LIVE.reset(token)
                live.flush()
            live.finish(reasoning_of(reply_in(response)))
            return response

        return await retried(attempt, turn.settings)  # no tool runs in here, so no retry can repeat one


class Tokens(Callback):
    """Passes on what the agent's own model call streams, and nothing of the calls that tools or middleware make."""

    run_inline = True

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, tags: list[str] | None = None, **_: Any) -> None:
        # A middleware that checks the whole reply first, as for redaction, tags the call.
        if (live := _LIVE.get()) and isinstance(chunk, ChatGenerationChunk) and TAG_NOSTREAM not in (tags or ()):
            if chunk.message.response_metadata.get("was_reasoning"):
                live.text_was_reasoning()
            live.reason(reasoning_of(chunk.message))
            live.show(text_of(chunk.message))


class _LiveText:
    """One try's text. Pieces that arrive together go out as one `Delta`, so that a fast stream costs little."""

    def __init__(self, emit: Emit, hold_text: bool) -> None:
        self._emit, self._hold_text, self._loop = emit, hold_text, asyncio.get_running_loop()
        self._reasoning: list[str] = []  # not yet given as a Thought
        self._has_reasoned = False
        self._text: list[str] = []
        self._waiting: list[str] = []
        self._waiting_is_reasoning = False
        self._space = ""  # held back until more text follows it

    def reason(self, text: str) -> None:
        if text:
            self._reasoning.append(text)
            self._queue(text, True)

    def show(self, text: str) -> None:
        text = self._space + text
        self._space = text[len(text.rstrip()) :]
        # Without blank lines at the start. A first line's indent may be code, and stays.
        if text := text.rstrip() if self._text else re.sub(r"\A\s*\n|\A {1,3}(?! )", "", text.rstrip()):
            if self._reasoning and not self._text:
                self._give_thought()
            self._text.append(text)
            if not self._hold_text:
                self._queue(text, False)

    def text_was_reasoning(self) -> None:
        self._reasoning += self._text
        self._give_thought()
        self._space, self._text = "", []

    def finish(self, reasoning: str) -> None:
        """`reasoning` is the whole reply's, for a model that streamed none."""
        if not self._has_reasoned and not self._reasoning and not self._text:
            self._reasoning = [reasoning]
        self._give_thought()

    def flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        if waiting:
            self._emit(Delta("".join(waiting), self._waiting_is_reasoning))

    def _give_thought(self) -> None:
        self.flush()
        if reasoning := "".join(self._reasoning).strip():
            self._has_reasoned = True
            self._emit(Thought(reasoning, reasoning=True))
        self._reasoning = []

    def _queue(self, text: str, is_reasoning: bool) -> None:
        if is_reasoning != self._waiting_is_reasoning:
            self.flush()
            self._waiting_is_reasoning = is_reasoning
        if not self._waiting:  # a blocking model streams from a thread
            self._loop.call_soon_threadsafe(self._loop.call_later, _GATHER_SECONDS, self.flush)
        self._waiting.append(text)


_LIVE: ContextVar[_LiveText | None] = ContextVar("live text", default=None)
