"""Runs a compiled graph on a conversation: stores each step before it is shown, and asks at each interrupt."""

from collections.abc import Sequence
from contextlib import aclosing, nullcontext, suppress
from dataclasses import replace
from typing import Any, cast

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig
from langgraph.channels import LastValue
from langgraph.constants import START
from langgraph.errors import GraphRecursionError
from langgraph.graph.message import add_messages
from langgraph.types import Command
from langsmith.utils import tracing_is_enabled

from agentcli.agent import interrupts, tracing
from agentcli.agent.loop import Graph
from agentcli.agent.state import context_of
from agentcli.errors import AgentError
from agentcli.events import Answer, Json, Notice
from agentcli.messages import is_question, is_reply, is_result, new_id, results_in, text_of
from agentcli.middleware.compaction import Compacted
from agentcli.middleware.events import Tokens
from agentcli.middleware.history import close_open_calls
from agentcli.middleware.limits import Usage
from agentcli.middleware.masking import masked
from agentcli.middleware.outside_calls import OUTSIDE_CALLS, RUNNING
from agentcli.middleware.turn import Turn
from agentcli.sessions import replay
from agentcli.sessions.checkpointer import Checkpointer, ConversationStore
from agentcli.sessions.format import dump

# They find the turn in `TURN`, and a sub-agent's graph inherits them, so there is one of each.
_USAGE, _TOKENS = Usage(), Tokens()
_NODES_A_STEP = 100  # we count the steps ourselves, so this only ends middleware that jumps in a circle


async def answer(graph: Graph, turn: Turn, has_schema: bool) -> Answer | None:
    """Goes on from the conversation's end to an answer, which a dry run may not reach. Open calls are run first."""
    messages = (await run(graph, turn, turn.conversation.current[-1], [_TOKENS] * turn.streams))["messages"]
    start = next((n for n in reversed(range(len(messages))) if not is_result(messages[n])), 0)
    last, results = messages[start], results_in(messages[start + 1 :])
    if not is_reply(last):
        raise AgentError("A middleware ended the turn with no answer.")
    if not last.tool_calls:
        if last.response_metadata.get("finish_reason") == "length":
            raise AgentError("The answer was cut off at the model's output limit, so it is not whole.")
        return Answer(turn.masked(text_of(last)), literal=has_schema)
    if turn.dry_run:
        return None
    if len(results) < len(last.tool_calls):
        close_open_calls(turn.conversation)
        raise AgentError("A middleware ended the turn before its calls had run.")
    if has_schema or any(result.status == "error" for result in results.values()):
        raise AgentError(f"A middleware or a tool ended the turn with no answer, after: {text_of(messages[-1])[:300]}")
    text = turn.masked("\n\n".join(text_of(results[call["id"]]) for call in last.tool_calls))
    turn.conversation.put(AIMessage(text))
    return Answer(text, literal=True)


async def call(graph: Graph, turn: Turn, proposal: AIMessage) -> ToolMessage:
    """Runs the one call of a message that no model wrote, on a graph from `build_call`."""
    turn.conversation.put(stored := masked(proposal, turn.secrets))
    proposal.id, start = stored.id, len(turn.conversation.messages)
    for event in replay.actions(stored, {}):
        turn.emit(event)
    await run(graph, turn, proposal, numbered=False, closes=False)
    return results_in(turn.conversation.messages[start:])[proposal.tool_calls[0]["id"]]


async def compact(graph: Graph, turn: Turn) -> bool:
    """False if there was nothing to replace. It runs the graph, so that the user's middleware sees what is sent."""
    conversation = turn.conversation
    close_open_calls(conversation)
    try:
        if conversation.current:
            await run(graph, replace(turn, only_compacts=True), conversation.current[-1])
    except Compacted as ending:
        if update := ending.args[0]:
            current = cast(list[BaseMessage], add_messages(cast(Any, conversation.current), update))
            conversation.put(update[0])
            conversation.set_current(current)
            return True
    return False


async def run(
    graph: Graph,
    turn: Turn,
    given: BaseMessage | Json,
    callbacks: Sequence[BaseCallbackHandler] = (),
    *,
    shown: bool = True,
    numbered: bool = True,
    closes: bool = True,
) -> Json:
    """The final state. `given` is the conversation's last message, or the input of a graph that takes no messages.

    If the run is cut short, `closes` gives the calls that were running a result that says so.
    """
    conversation = turn.conversation

    def record(message: BaseMessage) -> None:
        message.id = message.id or new_id()  # on the graph's own message, so that it is known when it is seen again
        message = masked(message, turn.secrets)
        if is_question(message) and not conversation.has(message):  # /undo must not take it for the user's
            message.additional_kwargs["lc_source"] = "note"
        if conversation.put(message) and shown:
            numbers = conversation.numbers if numbered and not turn.depth else {}
            for event in (
                [replay.observation(message, numbers)] if is_result(message) else replay.actions(message, numbers)
            ):
                turn.emit(event)

    is_traced = tracing_is_enabled()
    earlier, update = _start(graph, turn, given, bool(is_traced))
    channels = {key: graph.channels[key] for key in graph.stream_channels_list if key != "jump_to"}
    checkpointer = Checkpointer(conversation, earlier, channels, record, turn.secrets)
    store = graph.store or ConversationStore(turn.store, turn.secrets)
    graph = graph.copy({"checkpointer": checkpointer, "store": store})
    config = RunnableConfig(
        configurable={"thread_id": conversation.name},
        callbacks=[_USAGE, *callbacks],
        recursion_limit=_NODES_A_STEP * turn.settings["agentcli.max_steps"],
    )
    try:
        with turn.active(), tracing.traced(turn) if is_traced else nullcontext():
            token = RUNNING.set(OUTSIDE_CALLS if turn.has_user_hooks else None)
            try:
                await _to_the_end(graph, update, config, turn)
            finally:
                RUNNING.reset(token)
        if earlier is not None and turn.has_user_hooks:  # a hook may have changed one in place
            for message in convert_to_messages(checkpointer.state["messages"][len(earlier) :]):
                record(message)
    except BaseException as error:
        if closes:
            with suppress(AgentError):  # on a full disk, the next turn closes them
                close_open_calls(conversation, turn.printed)
        vars(error).pop("__notes__", None)  # LangGraph adds its task's id
        if isinstance(error, GraphRecursionError):
            raise AgentError(
                "The graph ran in a circle without an answer. If it needs longer, raise --max-steps."
            ) from None
        raise
    return checkpointer.state


async def _to_the_end(graph: Graph, update: Any, config: RunnableConfig, turn: Turn) -> None:
    while True:
        waiting: Json | None = None
        stream: Any = graph.astream(
            update,
            config,
            context=context_of(graph.context_schema, turn.context),
            stream_mode=["updates", "custom"] if turn.has_user_hooks else ["updates"],  # which needs no task to wait on
            durability="sync",  # a call is stored before its tool starts
            interrupt_before=["tools"] if turn.dry_run else None,
        )
        async with aclosing(stream):
            async for mode, chunk in stream:
                if mode == "custom":  # a middleware's; a tool's writer leads to its panel
                    turn.emit(Notice(chunk if isinstance(chunk, str) else dump(chunk)))
                elif "__interrupt__" in chunk:
                    waiting = (waiting or {}) | {each.id: each.value for each in chunk["__interrupt__"]}
        if waiting is None or turn.dry_run:
            return
        if waiting:
            update = Command(resume={key: await interrupts.answer(turn, value) for key, value in waiting.items()})
        else:
            await interrupts.at_breakpoint(turn, (await graph.aget_state(config)).next)
            update = None


def _start(
    graph: Graph, turn: Turn, given: BaseMessage | Json, is_traced: bool
) -> tuple[list[BaseMessage] | None, Any]:
    """The messages that the state starts with, and the input."""
    if not isinstance(given, BaseMessage):
        return None, given
    earlier = turn.conversation.current[:-1]
    if not turn.has_user_hooks and (START, "model") in graph.builder.edges and not is_traced:
        return [*earlier, given], Command(goto="model")  # this saves the graph's step that takes the input in
    has_reducer = not isinstance(graph.channels["messages"], LastValue)
    return earlier, {"messages": [given] if has_reducer else [*earlier, given]}
