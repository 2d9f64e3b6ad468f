"""The calls of a conversation with their results, and which of the failures still stand."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from agentcli.messages import Message
from agentcli.plugin import Traits
from agentcli.plugins.base import ToolSpec


class Made(NamedTuple):
    """A call that has its result."""

    step: int
    name: str
    traits: Traits
    result: Message

    @property
    def acts(self) -> bool:
        return self.traits.changes or self.traits.approval or self.traits.agent or bool(self.traits.writes)

    @property
    def matters(self) -> bool:
        """Whether the task needed it, as far as can be told. Commands fail in the course of ordinary work."""
        return self.acts and not self.traits.command


def calls_made(messages: Sequence[Message], tools: Iterable[ToolSpec]) -> list[Made]:
    traits = {tool.name: tool.traits for tool in tools}
    results = {message.call_id: message for message in messages if message.role == "tool"}
    return [
        Made(step, call.name, traits.get(call.name, Traits()), results[call.id])
        for step, message in enumerate(messages) for call in message.calls if call.id in results
    ]  # fmt: skip


def unmended(made: Sequence[Made]) -> list[Made]:
    """The failed calls that no later step made good, with the same tool or, for a file, with any that writes."""

    def job(call: Made) -> str:
        return "" if call.traits.writes else call.name

    last_success = {job(call): call.step for call in made if call.result.ok}
    return [call for call in made if not call.result.ok and last_success.get(job(call), -1) <= call.step]
