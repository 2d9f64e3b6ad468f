"""A plugin's own LangGraph graph as an agent: in a conversation with the user, or called with one task."""

from collections.abc import Iterator
from typing import Any

from langchain_core.messages import AIMessage, convert_to_messages
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode
from pydantic_core import to_json

from agentcli.agent.run import run
from agentcli.errors import AgentError
from agentcli.events import Answer, Json
from agentcli.loops import in_thread
from agentcli.messages import is_reply, is_result, question, text_of
from agentcli.middleware.host import HOST
from agentcli.middleware.outside_calls import OutsideSteps, own_graph
from agentcli.middleware.turn import Turn
from agentcli.plugin import ToolError
from agentcli.plugins.toolbox import graph_of
from agentcli.sessions.conversation import Conversation
from agentcli.tools import TASK_PARAMETERS, make_tool, task_in

_STEPS = OutsideSteps()


async def answer(tool: BaseTool, turn: Turn) -> Answer:
    """Goes on from the conversation's last message, with the state that the graph left in earlier turns."""
    graph, input_key, output_key = await _load(tool)
    conversation, last = turn.conversation, turn.conversation.current[-1]
    given = last if input_key == "messages" else {input_key: text_of(last)}
    with own_graph(turn):
        state = await run(graph, turn, given, [_STEPS], shown=False)
    if output_key not in state:
        keys = ", ".join(key for key in state if key in graph.stream_channels_list)
        raise AgentError(f"The graph's state has no '{output_key}', only: {keys}. Set output_key.")
    value = state[output_key] if output_key != "messages" else state.get("structured_response")
    if value is None and output_key == "messages":
        value = text_of(convert_to_messages(state["messages"][-1:])[0])
    elif output_key == "messages" and is_result(last := conversation.messages[-1]):
        conversation.put(last.model_copy(update={"response_metadata": {"answer": True}}))
    text = turn.masked(value if isinstance(value, str) else to_json(value, fallback=str).decode())
    if not (is_reply(last := conversation.messages[-1]) and text_of(last) == text):
        conversation.put(AIMessage(text))
    return Answer(text, literal=not isinstance(value, str))


def as_subagent(tool: BaseTool) -> BaseTool:
    async def work(args: Json) -> str:
        host, conversation = HOST.get(), Conversation()
        conversation.put(question(task_in(args)))
        try:
            return (await answer(tool, host.turn.nested(host.id, conversation))).text
        except AgentError as error:
            raise ToolError(str(error)) from None

    metadata = (tool.metadata or {}) | {"return_direct": tool.return_direct}
    return make_tool(tool.name, tool.description, TASK_PARAMETERS, work, **metadata)


async def tool_tables(tool: BaseTool) -> list[dict[str, BaseTool]]:
    """The graph's own tools by name, one table for each of its tool nodes."""
    return list(_tables((await _load(tool))[0]))


def _tables(graph: Any) -> Iterator[dict[str, BaseTool]]:
    for node in graph.nodes.values():
        if isinstance(node.bound, ToolNode):
            yield node.bound.tools_by_name
        for inner in node.subgraphs:
            yield from _tables(inner)


async def _load(tool: BaseTool) -> tuple[Any, str, str]:
    try:
        found = await in_thread(lambda: graph_of(tool))
    except ToolError as error:
        raise AgentError(str(error)) from None
    if found is None:
        raise AgentError(f"{tool.name} is marked as an agent, but is no graph. Make it with agentcli.plugin.agent.")
    return found
