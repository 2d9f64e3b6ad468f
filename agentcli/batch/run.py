"""Asks the rows that have no answer yet, several at once, each as a conversation of its own."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass
from itertools import takewhile

from agentcli.agent.agent import Agent
from agentcli.agent.streaming import Events, together
from agentcli.batch.ledger import Ledger, Row
from agentcli.batch.pace import Pace, Stopped
from agentcli.errors import AgentError, UsageError, suggestion
from agentcli.events import (
    Answer,
    Approval,
    Confirm,
    Done,
    Emit,
    Event,
    Failure,
    Handover,
    Input,
    Json,
    Notice,
    Progress,
    Retry,
)
from agentcli.messages import is_reply, is_result, open_calls, results_in, text_of
from agentcli.sessions.format import dump
from agentcli.sessions.session import Session
from agentcli.tools import only_reads

_COLUMN = re.compile(r"\{\{\s*([^{}]*?)\s*\}\}")
_FOR_THE_USER = Approval | Confirm | Input | Handover | Progress


@dataclass(frozen=True)
class RowEnded(Event):
    number: int
    error: str | None
    tokens: int
    cost: float | None


def columns_in(prompt: str) -> list[str]:
    return _COLUMN.findall(prompt)


def check_prompt(prompt: str, columns: Sequence[str]) -> None:
    if not (names := columns_in(prompt)):
        raise UsageError("The prompt names no column, so every row would be the same. Write one as {{NAME}}.")
    for name in names:
        if name not in columns:
            raise UsageError(f"The prompt names '{name}', and there is no such column.{suggestion(name, columns)}")


def filled(prompt: str, data: Json) -> str:
    """What is filled in stays text: braces or an @path in a cell mean nothing."""

    def cell(found: re.Match[str]) -> str:
        if found[1] not in data:
            raise AgentError(f"This row has no '{found[1]}'.")
        return "" if (value := data[found[1]]) is None else value if isinstance(value, str) else dump(value)

    return _COLUMN.sub(cell, prompt)


@dataclass
class Batch:
    agent: Agent  # its store is the ledger's, and `pace` is among its middleware
    ledger: Ledger
    pace: Pace
    prompt: str
    jobs: int
    limit: int | None
    repeat_interrupted: bool

    async def events(self, files: str = "", images: Sequence[str] = ()) -> Events:
        """Each `RowEnded`, and what the user must see or answer. Every row gets the attached `files` and `images`."""
        rows, said = (row for row in self.ledger.rows(last=self.limit) if row.answer is None), set[Event]()

        async def work(emit: Emit) -> None:
            while not self.pace.stop and (row := next(rows, None)):
                await self._ask(row, files, images, emit)
                await asyncio.sleep(0)  # a row can end without ever waiting

        async with aclosing(together([work] * self.jobs)) as events:
            async for event in events:
                if not isinstance(event, Notice):
                    yield event
                elif event not in said and len(said) < 100:
                    said.add(event)
                    yield event

    async def _ask(self, row: Row, files: str, images: Sequence[str], emit: Emit) -> None:
        ending: Answer | Failure
        done, session = Done(0, 0), self.agent.open_session(row.key)
        try:
            if not session.messages:
                turn = self.agent.stream(filled(self.prompt, row.data) + files, images, session=row.key)
                ending, done = await self._follow(turn, emit)
            elif found := self._make_ready(session, row):
                ending = found
            else:
                ending, done = await self._follow(self.agent.proceed(rerun=True, session=row.key), emit)
        except AgentError as error:
            ending = Failure(str(error))
        finally:
            session.end_tools()
        if isinstance(ending, Failure) and self._ends_the_run(ending):
            return self.ledger.record(row, None, None, done)
        answer, problem = (ending.text, None) if isinstance(ending, Answer) else (None, ending.text)
        self.ledger.record(row, answer, problem, done)
        emit(RowEnded(row.number, problem, done.input_tokens + done.output_tokens, done.cost))

    async def _follow(self, turn: Events, emit: Emit) -> tuple[Answer | Failure, Done]:
        ending: Answer | Failure = Failure("There was no answer.")
        async with aclosing(turn):
            async for event in turn:
                if isinstance(event, Answer | Failure) and event.parent is None:
                    ending = event
                elif isinstance(event, Retry) and event.seconds:
                    self.pace.throttle(event.seconds)
                elif isinstance(event, _FOR_THE_USER) or (isinstance(event, Notice) and event.warning):
                    emit(event)
        assert isinstance(event, Done)
        return ending, event

    def _ends_the_run(self, failure: Failure) -> bool:
        """What would fail every other row too."""
        if failure.kind in ("key", "billing") or failure.exit_code == UsageError.exit_code:
            kind = UsageError if failure.exit_code == UsageError.exit_code else AgentError
            self.pace.stop = self.pace.stop or kind(failure.text)
            return True
        return failure.kind == Stopped.kind

    def _make_ready(self, session: Session, row: Row) -> Answer | None:
        """Prepares a row that was begun before to go on, with no finished call made again. It may have its answer."""
        said = session.messages
        results = results_in(takewhile(is_result, reversed(said)))
        last = said[place := len(said) - len(results) - 1]
        if not is_reply(last):
            return None
        if not last.tool_calls:
            if row.error is None and last.response_metadata.get("finish_reason") != "length":
                return Answer(text_of(last))
            session.rewind(place)
            return None
        cut = open_calls(said) + [c for c in last.tool_calls if "interrupted" in _about(results.get(c["id"]))]
        tools = self.agent.tools() if cut else {}
        unsafe = [call["name"] for call in cut if not (call["name"] in tools and only_reads(tools[call["name"]]))]
        if unsafe and not self.repeat_interrupted:
            raise AgentError(
                f"It was cut short in {unsafe[0]}, which may or may not have taken effect. Check that, then add "
                "--repeat-interrupted to run the call again."
            )
        # The results that only say so are the last ones.
        session.rewind(len(said) - sum("interrupted" in each.response_metadata for each in results.values()))
        return None


def _about(result: object) -> Json:
    return getattr(result, "response_metadata", {})
