"""The agent's side of one call's `Context`. Tools run on other threads, so all of it crosses to the agent's loop."""

import asyncio
import concurrent.futures
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from langchain_core.messages import ToolCall

from agentcli.errors import AgentError
from agentcli.events import Display, Json, Output
from agentcli.messages import calls_in, calls_of, is_question, is_result, text_of
from agentcli.middleware.turn import Turn
from agentcli.plugin import Findings, Refused, ToolError, Traits, resolve_path
from agentcli.secrets import StreamMask
from agentcli.text import overwritten
from agentcli.tools import traits_of

_MOST_PRINTED = 200_000  # characters kept of what one call prints
_PROGRAMS = {"command", "code", "sql"}  # parameters whose tools can put any text together


class CallHost:
    def __init__(self, turn: Turn, call: ToolCall) -> None:
        self.turn, self.call, self.id = turn, call, call["id"] or ""
        self.limit = asyncio.timeout(None)
        self.errors: list[BaseException] = []  # what the tool itself has raised, as opposed to a middleware
        self.metadata: Json = {}  # for the result's `response_metadata`
        self._loop = asyncio.get_running_loop()
        self._lock = threading.Lock()
        self._mask = StreamMask(turn.secrets)
        self._unsent: list[str] = []
        self._room = _MOST_PRINTED
        self._printed: list[str] = []
        self._questions: set[concurrent.futures.Future[None]] = set()
        self._holds = 0
        self._seconds_left: float | None = None
        self._over = False

    def write(self, text: str) -> None:
        with self._lock:
            if self._over or self._room <= 0:
                return
            if not (text := self._mask.feed(text)):  # before it is cut, which could split a key
                return
            self._room -= len(text)
            self._unsent.append(text if self._room > 0 else f"{text[: self._room or None]}\n[the rest is not shown]\n")
            if len(self._unsent) == 1:
                self._on_loop(self._send_output)

    def approve(self, reason: str, preview: Display | None, pattern: str) -> None:
        name, args = self.call["name"], self.call["args"]
        traits = traits_of(tool) if (tool := self.turn.tools.get(name)) else Traits()
        self.wait(self.turn.gate.approve(name, traits, args, reason, preview, pattern, self.turn.emit))

    def wait(self, asking: Coroutine[Any, Any, Any]) -> Any:
        """Blocks until a question to the user is settled."""
        if self._over:
            asking.close()
            raise Refused("The call was abandoned.")
        question = asyncio.run_coroutine_threadsafe(asking, self._loop)
        self._questions.add(question)
        try:
            with self.hold():
                return question.result()
        except concurrent.futures.CancelledError:
            raise Refused("The call was abandoned.") from None

    def may_read(self, path: Path) -> bool:
        return self.turn.gate.may_read(path)

    def protected(self) -> list[Path]:
        return self.turn.gate.protected()

    def record_undo(self, path: Path) -> None:
        self.turn.session.record_undo(path)

    def has_seen(self, text: str) -> bool:
        """What a model may have written does not count, whether a tool echoes it, computes it or reads it back."""
        turn, has_changed = self.turn, False
        calls: dict[str | None, ToolCall] = {}
        said = [] if turn.conversation is turn.session else turn.conversation.messages
        # A sub-agent's question is a model's text.
        for message in (*turn.session.messages, *(each for each in said if not is_question(each))):
            calls |= {call["id"]: call for call in calls_of(message)}
            if is_question(message) and text in text_of(message):
                return True
            if is_result(message) and (call := calls.get(message.tool_call_id)):
                traits = self._traits_of(call["name"])
                may_be_own = traits.agent or _PROGRAMS & call["args"].keys() or (traits.reads and has_changed)
                if not may_be_own and text in text_of(message) and text not in str([*calls.values()]):
                    return True
                has_changed |= bool(traits.changes or traits.writes or traits.command)
        return False

    def last_used(self, path: Path) -> float | None:
        session, folder = self.turn.session, self.turn.settings.folder
        names = {call["id"]: call["args"].get("path") for call in calls_in(session.messages)}
        for index, message in reversed(list(enumerate(session.messages))):
            if (
                is_result(message)
                and message.status != "error"
                and type(name := names.get(message.tool_call_id)) is str
            ):
                with suppress(ValueError):  # another tool's `path` need not be a file's name
                    if resolve_path(folder, name) == path:
                        return session.stored_at(index)
        return None

    def search_documents(self, query: str, limit: int) -> Findings:
        from agentcli.knowledge.search import Library

        gate = self.turn.gate  # by indexing a folder, the user allowed it even if it is outside
        new = Library(self.turn.settings, lambda path: gate.may_read(path, outside_too=True))
        library: Library = self.turn.state.setdefault("agentcli.library", new)
        try:
            return library.search(query, limit)
        except AgentError as error:
            raise ToolError(str(error)) from None

    @contextmanager
    def hold(self) -> Iterator[None]:
        self._on_loop(lambda: self._change_holds(1))
        try:
            yield
        finally:
            self._on_loop(lambda: self._change_holds(-1))

    def close(self) -> str:
        """Ends the call's hold on the screen, and gives all that it printed."""
        with self._lock:
            self._over = True
            self._unsent.append(self._mask.rest() * (self._room > 0))
        for question in list(self._questions):
            question.cancel()
        self._send_output()
        return overwritten("".join(self._printed))

    def _traits_of(self, name: str) -> Traits:
        """Of a tool that this agent does not have, the worst is assumed."""
        tool = self.turn.tools.get(name)
        return traits_of(tool) if tool else Traits(changes=True, agent=name in self.turn.settings.table("agents"))

    def _send_output(self) -> None:
        with self._lock:
            text, self._unsent = "".join(self._unsent), []
        if text:
            self._printed.append(text)
            self.turn.emit(Output(self.id, text))

    def _change_holds(self, change: int) -> None:
        self._holds += change
        with suppress(RuntimeError):  # the call is already over
            if self._holds == 1 and (deadline := self.limit.when()) is not None:
                self._seconds_left = deadline - self._loop.time()
                self.limit.reschedule(None)
            elif self._holds == 0 and self._seconds_left is not None:
                self.limit.reschedule(self._loop.time() + self._seconds_left)

    def _on_loop(self, action: Callable[[], None]) -> None:
        with suppress(RuntimeError):  # an abandoned call can outlive the loop
            self._loop.call_soon_threadsafe(action)


HOST: ContextVar[CallHost] = ContextVar("host")  # of the call that this code runs for
