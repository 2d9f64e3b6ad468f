"""Whether a specialist did its task. That is read from what its calls gave, as a model may claim anything."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.tools import BaseTool

from agentcli.errors import AgentError
from agentcli.messages import calls_of, results_in, text_of
from agentcli.plugin import Traits
from agentcli.tools import traits_of

INSTRUCTION = 'If you cannot do the task, answer "FAILED:" and the reason. Never make up a result.'

_ADMITTED = re.compile(r"[\s\"*`]*FAILED[*`]*\s*(?:[:：][*`]*|\Z)")
_QUOTED = 1500  # characters of each result in a report
_MOST_QUOTED = 8  # of the calls that only read

Messages = Sequence[BaseMessage]
Tools = Mapping[str, BaseTool]


class _Finished(NamedTuple):
    """A call that has its result."""

    step: int
    name: str
    traits: Traits
    result: ToolMessage

    @property
    def ok(self) -> bool:
        return self.result.status != "error"

    @property
    def acts(self) -> bool:
        return bool(self.traits.changes or self.traits.approval or self.traits.agent or self.traits.writes)

    @property
    def is_finding(self) -> bool:
        """A command that ran and failed has told something: grep found nothing, or a test does not pass."""
        return bool(self.traits.command) and not self.result.response_metadata.get("stopped")


def check(messages: Messages, tools: Tools, answer: str, must_call: Sequence[str]) -> None:
    """Raises `AgentError` unless the answer can be taken as the task's result."""
    calls = _finished(messages, tools)
    worked = {call.name for call in calls if call.ok}
    for call in _still_failed(calls):
        was_last = call.step == calls[-1].step and call.name not in worked
        if (call.acts and not call.traits.command) or (was_last and not call.is_finding):
            raise AgentError("A call that it needed did not succeed.")
    raise_if_admitted(answer)
    if missing := [name for name in must_call if name not in worked]:
        raise AgentError(f"It answered without a successful call to {', '.join(missing)}.")


def raise_if_admitted(answer: str) -> None:
    if found := _ADMITTED.match(answer):
        raise AgentError(f"It says: {answer[found.end() :].strip() or 'no reason'}")


def report(name: str, reason: str, messages: Messages, tools: Tools) -> str:
    """Says what was done all the same, so that nobody does it twice."""
    calls = _finished(messages, tools)
    done = [call for call in calls if call.ok]
    listed = [call for n, call in enumerate(done) if call.acts or n >= len(done) - _MOST_QUOTED]
    lines = [f"The agent {name} failed. {reason}", *map(_quoted, _still_failed(calls)[-_MOST_QUOTED:])]
    return "\n".join([*lines, *["What it did get done:"] * bool(listed), *map(_quoted, listed)])


def caveat(messages: Messages, tools: Tools) -> str:
    """What the reader of an answer that stands should also know."""
    calls = _finished(messages, tools)
    if not calls and any(traits_of(tool).changes for tool in tools.values()):
        return "The agent called no tool, so it changed nothing."
    failed = dict.fromkeys(call.name for call in _still_failed(calls) if call.name in tools)
    return f"On the way, a call to {', '.join(failed)} failed." if failed else ""


def failed_agents(messages: Messages, tools: Tools) -> list[str]:
    return list(dict.fromkeys(call.name for call in _still_failed(_finished(messages, tools)) if call.traits.agent))


def shortened(text: str) -> str:
    return text if len(text) <= _QUOTED else f"{text[: _QUOTED // 2]} […] {text[-_QUOTED // 2 :]}"


def _finished(messages: Messages, tools: Tools) -> list[_Finished]:
    results = results_in(messages)
    return [
        _Finished(step, c["name"], traits_of(tools[c["name"]]) if c["name"] in tools else Traits(), results[c["id"]])
        for step, message in enumerate(messages) for c in calls_of(message) if c["id"] in results
    ]  # fmt: skip


def _still_failed(calls: Sequence[_Finished]) -> list[_Finished]:
    """The failed calls that no later step made good, with the same tool or, for a file, with any that writes."""

    def job(call: _Finished) -> str:
        return "" if call.traits.writes else call.name

    last_success = {job(call): call.step for call in calls if call.ok}
    return [call for call in calls if not call.ok and last_success.get(job(call), -1) <= call.step]


def _quoted(call: _Finished) -> str:
    return f"{call.name} {'gave' if call.ok else 'failed'}: {shortened(text_of(call.result))}"
