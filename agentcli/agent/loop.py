"""The loop: LangChain's `create_agent`, with each of our behaviours as one middleware. The whole design is here.

The graph's state is the conversation. `run.py` runs the graph with a checkpointer that stores each change to it.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool
from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode

from agentcli.agent.state import state_schema
from agentcli.middleware.approval import ApprovalGate
from agentcli.middleware.base import AnyMiddleware, Stack, stacked, with_async_hooks
from agentcli.middleware.compaction import Compaction
from agentcli.middleware.corrections import Corrections
from agentcli.middleware.direct_results import DirectResults, unmarked
from agentcli.middleware.events import LiveReply
from agentcli.middleware.fallback import Fallback, Foreign
from agentcli.middleware.history import History
from agentcli.middleware.incremental import Bundling, Snapshots
from agentcli.middleware.limits import Limits
from agentcli.middleware.long_results import LongResults
from agentcli.middleware.masking import Masking
from agentcli.middleware.output_schema import OutputSchema
from agentcli.middleware.refusals import Refusals
from agentcli.middleware.schema import Schema
from agentcli.middleware.steering import Steering
from agentcli.middleware.tool_calls import ToolCalls

Graph = CompiledStateGraph[Any, Any, Any, Any]


@dataclass(frozen=True)
class Blueprint:
    """What one agent is made of."""

    model: BaseChatModel
    system: str
    tools: Sequence[BaseTool]
    current_tools: Callable[[], dict[str, BaseTool]]  # asked at each step, so that a saved plugin takes effect
    model_named: Callable[[str], BaseChatModel]
    schema: OutputSchema | None = None
    middleware: Sequence[AnyMiddleware] = ()  # the user's
    state_schemas: Sequence[type] = ()
    context_schema: type | None = None
    steerable: bool = False  # someone may type during a turn


def build(agent: Blueprint, *outermost: AnyMiddleware, **more: Any) -> Graph:
    """A request passes the middleware from the first to the last, and so does a tool call. Replies come back up."""
    tools = list(map(unmarked, agent.tools))
    theirs = [tool for each in agent.middleware for tool in getattr(each, "tools", ())]
    direct = [] if agent.schema else [tool.name for tool in (*agent.tools, *theirs) if tool.return_direct]
    # Each of these is a node of the graph, which takes time at every step, so it is there only when needed.
    nodes: list[AnyMiddleware] = [*[DirectResults(direct)] * bool(direct), *[Steering()] * agent.steerable]
    middleware = [
        *outermost,
        History(),  # repairs what a crash left
        # Runs changes one at a time. An exception becomes a result.
        ToolCalls(tools, agent.current_tools, agent.middleware),
        Limits(),  # steps, tokens and cost
        Fallback(agent.model_named),  # connects the model, or the one that takes over
        # The user's own see a whole history and real exceptions, and all that they pass on is still checked.
        *map(with_async_hooks, agent.middleware),
        Snapshots(),  # notices a message that their code has changed in place
        Foreign(),  # makes any other LangChain model behave as ours does
        Refusals(),  # goes on without the tool, image or result that a provider refuses
        Compaction(),
        LongResults(),
        Corrections(),  # asks again after a malformed reply
        *([Schema(agent.schema)] if agent.schema else []),
        Masking(),
        Bundling(),  # keeps a late step of a long conversation quick
        LiveReply(hold_text=agent.schema is not None),  # streams the reply, and retries a failed request
        ApprovalGate(),  # the gate and the time limit, last before a tool runs
    ]
    return create_agent(
        agent.model,
        tools,
        system_prompt=agent.system or None,
        middleware=[*nodes, *stacked(middleware)],
        state_schema=state_schema(agent.state_schemas),
        context_schema=agent.context_schema,
        **more,
    )


@functools.lru_cache(32)
def build_call(state_schemas: tuple[type, ...], context_schema: type | None) -> Graph:
    """The same tool node with no model, for the calls of the workbench, a workflow, a test or an MCP client.

    It runs any tool that is in the turn's `tools`.
    """
    wrap = Stack(ToolCalls([], dict, []), ApprovalGate()).awrap_tool_call
    graph = StateGraph(state_schema(state_schemas), context_schema)
    return graph.add_node("tools", ToolNode([], awrap_tool_call=wrap)).set_entry_point("tools").compile()
