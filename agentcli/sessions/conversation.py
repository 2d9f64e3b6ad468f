"""A conversation in memory: a log of messages and changes, and what they add up to.

A change is one of:

- `message`: a new version of the message with that id, as when a middleware has redacted it.
- `current`: the ranges of messages that the graph's state holds from here on, as after a compaction.
- `key`, `kind`, `kept` and `added`: a value of the state or of the store. It is its first `kept` items as they were,
  and then `added`, so that a growing list costs only what it grew by.
"""

from __future__ import annotations

import copy
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from agentcli import messages
from agentcli.errors import AgentError
from agentcli.events import Json
from agentcli.loops import Lock
from agentcli.sessions.format import CHANGE, Secrets, from_json, pack, to_columns, to_json, unpack

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

T = TypeVar("T")


class Conversation:
    """One that is not stored is a sub-agent's, a dry run's or a single question's."""

    def __init__(self, said: Iterable[BaseMessage] = ()) -> None:
        self.name = messages.new_id()
        self.queue = Lock()  # of this process's turns
        self.tool_state: dict[str, Any] = {}  # `Context.state`
        self._replay([])
        for message in said:
            self._add(message)

    @property
    def current(self) -> list[BaseMessage]:
        """What the graph's state holds. Compaction and users' middleware take messages out of this alone."""
        return [self.messages[place] for place in self._current]

    def put(self, message: BaseMessage) -> bool:
        """Adds a message, and then gives True, or else updates the one of its id."""
        message.id = message.id or messages.new_id()
        record, place = to_json(message), self._places.get(message.id)
        if place is not None and (record == (old := self._records[place]) or to_columns(record) == to_columns(old)):
            return False
        # A summary borrows an id, to take that message's place in the state. It replaces nothing that was said.
        is_new = place is None or messages.is_summary(message)
        self._append(record if is_new else {"role": CHANGE, "message": record}, message)
        return is_new

    def has(self, message: BaseMessage) -> bool:
        return message.id in self._places

    def holds(self, message: BaseMessage) -> bool:
        """That very object."""
        return message.id in self._places and self.messages[self._places[message.id]] is message

    def cached(self, key: object, make: Callable[[], T]) -> T:
        """What was worked out from its messages, kept from turn to turn until a rewind."""
        if key not in self._cache:
            self._cache[key] = make()
        value: T = self._cache[key]
        return value

    def set_current(self, current: Sequence[BaseMessage]) -> None:
        places = [self._places[message.id] for message in current]
        if self._shape(places) != self._shape(self._current):
            runs = (list(run) for _, run in groupby(enumerate(places), lambda pair: pair[1] - pair[0]))
            self._append({"role": CHANGE, "current": [[run[0][1], run[-1][1] + 1] for run in runs]})

    def values(self, prefix: str, secrets: Secrets) -> dict[str, Any]:
        """Fresh copies of the values whose keys start so, by the rest of the key."""
        found = {}
        for key, (kind, items) in self._values.items():
            if key.startswith(prefix):
                parts = [unpack(each, secrets) for each in items]
                found[key.removeprefix(prefix)] = (
                    parts if kind == "list" else dict(parts) if kind == "dict" else parts[0]
                )
        return found

    def set_value(self, key: str, value: Any, secrets: Secrets) -> None:
        """Raises TypeError if it cannot be stored. API keys are left out, and `values` puts them back."""
        kind = type(value).__name__ if type(value) in (list, dict) else "value"
        parts = value if kind == "list" else value.items() if kind == "dict" else [value]
        items = [pack(each, secrets) for each in parts]
        if (kind, items) != self._values.get(key):
            old = self._values.get(key, (kind, []))[1]
            kept = next((n for n, (a, b) in enumerate(zip(old, items, strict=False)) if a != b), len(old))
            kept = min(kept, len(items))
            self._append({"role": CHANGE, "key": key, "kind": kind, "kept": kept, "added": items[kept:]})

    def rewind(self, count: int) -> None:
        """Goes back to before the message at that place, with the state and the store as they were then."""
        if count < len(self.messages):
            self._cut(self._starts[count])

    def rewind_to(self, index: int) -> None:
        """Goes back to just after the message at that place."""
        if self._starts[index] + 1 < len(self._log):
            self._cut(self._starts[index] + 1)

    def reopen(self, index: int, call: str | None) -> None:
        """Goes back to the reply at that place. Its other calls keep their results, as one may have sent a mail."""
        results = list(takewhile(messages.is_result, self.messages[index + 1 :]))
        step = self._log[self._starts[index] : self._starts[index + len(results)]]
        if len(results) > 1 and any("key" in record for record in step):
            raise AgentError("That step's calls changed the state together, so one cannot run again alone. Use /retry.")
        with self.turn():
            self.rewind_to(index)
            for key, result in messages.results_in(results).items():
                if key != call:
                    self.put(result)

    def copy(self, share_values: bool = False) -> Conversation:
        """One that is not stored, whatever this one is."""
        other = Conversation()
        for name in vars(other).keys() - {"queue", "tool_state", "_cache"}:
            setattr(other, name, copy.copy(getattr(self, name)))
        if share_values:
            other._values = self._values
        return other

    def end_tools(self) -> None:
        """Runs what tools have left under `at_end` in their state, such as the stop of a background command."""
        for action in self.tool_state.get("at_end", ()):
            action()

    def last_question(self) -> int | None:
        return messages.last_question(self.messages)

    @contextmanager
    def turn(self) -> Iterator[None]:
        yield

    def record_undo(self, path: Path) -> None:
        """Only a stored session can be taken back."""

    def begin_change(self, tool: str) -> None: ...

    def settle_undo(self, changed_nothing: bool = False) -> None: ...

    def stored_at(self, index: int) -> float:
        """When that message came, in seconds since the epoch."""
        return self._times[index]

    def _append(self, record: Json, message: BaseMessage | None = None) -> None:
        self._apply(record, message)

    def _cut(self, length: int) -> None:
        self._replay(self._log[:length])

    def _replay(self, log: Sequence[Json]) -> None:
        self.messages: list[BaseMessage] = []  # all that was said
        self.numbers: dict[str | None, int] = {}  # of each call, by its id, for /show N
        self._calls = 0
        self._log: list[Json] = []
        self._starts: list[int] = []  # for each message, its place in the log
        self._times: list[float] = []
        self._places: dict[str | None, int] = {}
        self._records: dict[int, Json] = {}  # of each message as it was stored, since one can be changed in place
        self._current: list[int] = []
        self._values: dict[str, tuple[str, list[str]]] = {}
        self._cache: dict[object, Any] = {}
        for record in log:
            self._apply(record, None)

    def _apply(self, record: Json, message: BaseMessage | None) -> None:
        if record["role"] != CHANGE:
            self._records[len(self.messages)] = record
            self._add(message or from_json(record))
            if "replaces" in record:  # a summary of format 1
                later = range(record["replaces"], len(self.messages))
                self._current = [later[-1], *(n for n in later if not messages.is_summary(self.messages[n]))]
        elif "message" in record:
            place = self._places[record["message"]["id"]]
            self._records[place], self.messages[place] = record["message"], message or from_json(record["message"])
        elif "current" in record:
            self._current = [place for start, end in record["current"] for place in range(start, end)]
        elif "key" in record:
            old = self._values.get(record["key"], ("", []))[1]
            self._values[record["key"]] = record["kind"], old[: record["kept"]] + record["added"]
        self._log.append(record)

    def _add(self, message: BaseMessage) -> None:
        self._places[message.id] = len(self.messages)
        self._current.append(len(self.messages))
        self._starts.append(len(self._log))
        self._times.append(time.time())
        self.messages.append(message)
        for call in messages.calls_of(message):
            self.numbers[call["id"]] = self._calls = self._calls + 1

    def _shape(self, places: list[int]) -> tuple[list[int], set[int]]:
        """The order of results does not count: they are stored as they come, and sent in the order of their calls."""
        return [place for place in places if not messages.is_result(self.messages[place])], set(places)
