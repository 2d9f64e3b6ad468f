"""Which of the offered tools the grammar lets the model name in this step."""

from collections.abc import Sequence

from agentcli.models.protocols.calls_only.request import Request
from agentcli.models.relevance import is_about_a_file, relevant, without_bygones
from agentcli.tools.base import ToolSpec

_MOST_FAILURES = 2  # in one turn; then the model is asked to say what went wrong
_REFUSALS = ("The user refused", "The user's rule", "Not run:")  # the gate's words; no other way is to be tried
_NUMERIC = ({"number"}, {"integer"}, {"number", "integer"})


def candidates(tools: Sequence[ToolSpec], request: Request) -> dict[str, ToolSpec]:
    return {tool.name: tool for tool in (_still_of_use if request.results else _to_start_with)(tools, request)}


def _to_start_with(tools: Sequence[ToolSpec], request: Request) -> Sequence[ToolSpec]:
    tools = without_bygones(tools, request.question)
    if is_about_a_file(tools, request.question):  # the model would make the numbers up before it has read the file
        return [tool for tool in tools if not takes_only_numbers(tool)]
    return tools


def takes_only_numbers(tool: ToolSpec) -> bool:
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
