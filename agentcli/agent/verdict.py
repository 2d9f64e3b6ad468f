"""Whether a specialist did its task. That is read from what its calls gave, as a model may claim anything."""

import re
from collections.abc import Mapping, Sequence

from agentcli.errors import AgentError
from agentcli.messages import Message
from agentcli.plugins.base import Tool
from agentcli.plugins.made import Made, calls_made, unmended

INSTRUCTION = 'If you cannot do the task, answer "FAILED:" and the reason. Never make up a result.'

_ADMITTED = re.compile(r"[\s\"*`]*FAILED[*`]*\s*(?:[:：][*`]*|\Z)")
_QUOTED = 1500  # characters of each result in a report
_MOST_QUOTED = 8  # of the calls that only read


def judge(messages: Sequence[Message], tools: Mapping[str, Tool], answer: str, must_call: Sequence[str]) -> None:
    """Raises `AgentError` unless the answer can be taken as the task's result."""
    made = made_in(messages, tools)
    worked = {call.name for call in made if call.result.ok}
    if any(call.matters or (call.step == made[-1].step and call.name not in worked) for call in unmended(made)):
        raise AgentError("A call that it needed did not succeed.")
    raise_if_admitted(answer)
    if missing := [name for name in must_call if name not in worked]:
        raise AgentError(f"It answered without a successful call to {', '.join(missing)}.")


def raise_if_admitted(answer: str) -> None:
    if found := _ADMITTED.match(answer):
        raise AgentError(f"It says: {answer[found.end() :].strip() or 'no reason'}")


def report(name: str, reason: str, messages: Sequence[Message], tools: Mapping[str, Tool]) -> str:
    """Says what was done all the same, so that nobody does it twice."""
    made = made_in(messages, tools)
    done = [call for call in made if call.result.ok]
    listed = [call for n, call in enumerate(done) if call.acts or n >= len(done) - _MOST_QUOTED]
    lines = [f"The agent {name} failed. {reason}", *map(_quoted, unmended(made)[-_MOST_QUOTED:])]
    return "\n".join([*lines, *["What it did get done:"] * bool(listed), *map(_quoted, listed)])


def caveat(messages: Sequence[Message], tools: Mapping[str, Tool]) -> str:
    """What the reader of an answer that stands should also know."""
    made = made_in(messages, tools)
    if not made and any(tool.spec.traits.changes for tool in tools.values()):
        return "The agent called no tool, so it changed nothing."
    failed = dict.fromkeys(call.name for call in unmended(made) if call.name in tools)
    return f"On the way, a call to {', '.join(failed)} failed." if failed else ""


def made_in(messages: Sequence[Message], tools: Mapping[str, Tool]) -> list[Made]:
    return calls_made(messages, (tool.spec for tool in tools.values()))


def shortened(text: str) -> str:
    return text if len(text) <= _QUOTED else f"{text[: _QUOTED // 2]} […] {text[-_QUOTED // 2 :]}"


def _quoted(call: Made) -> str:
    return f"{call.name} {'gave' if call.result.ok else 'failed'}: {shortened(call.result.text)}"
