"""The graph's state and context, of the schemas that plugins define and the values that the user gives."""

import functools
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Required, get_type_hints

from langchain.agents import AgentState
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage
from langgraph.graph.message import add_messages
from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from agentcli.errors import UsageError, suggestion
from agentcli.messages import new_id
from agentcli.middleware.incremental import Seen
from agentcli.middleware.turn import TURN


def state_schema(schemas: Sequence[type]) -> Any:
    return _joined(tuple(schemas))


def context_of(schema: type | None, given: Any) -> Any:
    """`given` is an instance already, or values by name, which may be texts from the command line."""
    if not isinstance(given, Mapping):
        return given
    if schema is None:
        return dict(given) or None
    hints = get_type_hints(schema)
    for name in given.keys() - hints.keys():
        raise UsageError(f"The context has no '{name}'.{suggestion(name, hints)}")
    values = {name: _converted(name, value, hints[name]) for name, value in given.items()}
    try:
        return schema(**values)
    except (TypeError, ValueError) as error:
        if not given:  # as under LangChain
            return None
        missing = " ".join(f"--context {name}=VALUE" for name in hints if name not in given)
        raise UsageError(f"The context is not valid: {error}. {missing and f'It also takes: {missing}'}") from None


def _converted(name: str, value: Any, hint: Any) -> Any:
    if not isinstance(value, str):
        return value
    adapter = TypeAdapter[Any](hint)
    try:
        return adapter.validate_python(value)
    except ValidationError as error:
        try:
            return adapter.validate_json(value)
        except ValidationError:
            raise UsageError(f"--context {name}: {error.errors()[0]['msg']}, not '{value}'.") from None


@functools.lru_cache(32)
def _joined(schemas: tuple[type, ...]) -> Any:
    stock = get_type_hints(AgentState, include_extras=True)
    hints = dict(stock)
    for schema in schemas:
        hints |= {
            key: hint for key, hint in get_type_hints(schema, include_extras=True).items() if hint != stock.get(key)
        }
    if hints["messages"] == stock["messages"]:
        hints["messages"] = Required[Annotated[list[AnyMessage], _append]]
    return TypedDict("State", hints)  # type: ignore[operator]


def _append(old: list[AnyMessage], new: Any) -> Any:
    """As `add_messages`, which converts and indexes the whole conversation again even when it only has to append."""
    if type(new) is list and all(type(each) in (HumanMessage, AIMessage, ToolMessage) for each in new):
        known = {each.id for each in new if each.id}
        if len(known) == sum(bool(each.id) for each in new) and (not known or known.isdisjoint(_ids(old))):
            for each in new:
                each.id = each.id or new_id() + new_id()
            return old + new
    return add_messages(old, new)  # type: ignore[arg-type]


def _ids(messages: list[AnyMessage]) -> set[str | None]:
    if not messages or (turn := TURN.get(None)) is None:
        return {each.id for each in messages}
    seen, ids = turn.conversation.cached(_ids, lambda: (Seen(), set[str | None]()))
    if not (known := seen.update(messages)):
        ids.clear()
    ids.update(each.id for each in messages[known:])
    return ids
