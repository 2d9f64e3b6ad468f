"""Which of the offered tools the grammar lets the model name in this step."""

import re
from collections.abc import Sequence

from agentcli.models.protocols.calls_only.request import Request, terms
from agentcli.models.relevance import is_about_a_file, relevant, without_bygones
from agentcli.plugins.base import ToolSpec

_MOST_FAILURES = 2  # in one turn; then the model is asked to say what went wrong
_REFUSALS = ("The user refused", "The user's rule", "Not run:")  # the gate's words; no other way is to be tried
_BEFORE = re.compile(r"\bCall (?:it|this) before (\w+)")
_NUMERIC = ({"number"}, {"integer"}, {"number", "integer"})


def candidates(tools: Sequence[ToolSpec], request: Request) -> dict[str, ToolSpec]:
    tools = (_still_of_use if request.results else _to_start_with)(tools, request)
    return {tool.name: tool for tool in _in_turn(tools, request)}


def _in_turn(tools: Sequence[ToolSpec], request: Request) -> Sequence[ToolSpec]:
    """A description may say "Call it before X". The model would call X first, on columns of its own invention."""
    on_this_subject = [call for call in request.made_before if terms(call.args) <= request.known]
    called = {call.name for call in [*on_this_subject, *request.done]}
    waiting = {name for tool in tools if tool.name not in called for name in _BEFORE.findall(tool.description)}
    wanted = relevant(tools, request.question)
    if waiting.intersection(wanted):  # kept from X, it would take any tool
        tools = [tool for tool in tools if tool.name in wanted or _BEFORE.search(tool.description)]
    return [tool for tool in tools if tool.name not in waiting]


def _to_start_with(tools: Sequence[ToolSpec], request: Request) -> Sequence[ToolSpec]:
    tools = without_bygones(tools, request.question)
    if is_about_a_file(tools, request.question):  # the model would make the numbers up before it has read the file
        return [tool for tool in tools if not _takes_only_numbers(tool)]
    return tools


def _takes_only_numbers(tool: ToolSpec) -> bool:
    return {str(tool.schema_of(name).get("type")) for name in tool.required} in _NUMERIC


def _still_of_use(tools: Sequence[ToolSpec], request: Request) -> Sequence[ToolSpec]:
    failures = [result.text for _, result in request.results if not result.ok]
    if len(failures) >= _MOST_FAILURES or any(text.startswith(_REFUSALS) for text in failures):
        return []
    tried, done = {call.name for call, _ in request.results}, {call.name for call in request.done}
    wanted = {*relevant(tools, request.question), *(t.name for t in tools if request.instructs(t.name)), *tried}
    if not request.loose_ends(request.done):
        wanted -= done
    wanted -= {tool.name for tool in tools if tool.traits.agent} & tried  # a specialist makes its own second try
    if unmet := tried - done:  # a change may depend on the call that failed, as a taxi does on a hotel
        wanted -= {tool.name for tool in tools if tool.traits.changes} - unmet
    return [tool for tool in tools if tool.name in wanted]
