"""Describes a LangChain tool. It is imported only after a plugin has imported LangChain."""

from __future__ import annotations

import traceback
import typing
import uuid
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, Tool, ToolException

from agentcli.events import Display, Json
from agentcli.plugin import Context, Result, ToolError
from agentcli.plugins.base import Outcome
from agentcli.plugins.describe.definition import Definition, location_of, traits_from
from agentcli.plugins.describe.functions import invalid, is_context, parameters_of
from agentcli.plugins.describe.schema import build_spec

_INJECTED = ("ToolRuntime", "InjectedState", "InjectedStore", "InjectedToolCallId")


def from_langchain(tool: BaseTool) -> Definition:
    function, is_async = _implementation(tool)
    try:
        marks = {key: _mark(each.annotation) for key, each in parameters_of(function).items()}
    except ValueError:  # a function written in C may have no signature
        marks = {}
    injected = {key: mark for key, mark in marks.items() if mark is not None}
    # Only a whole call gets its id, artifact and status. A plain one keeps the result from being made a string.
    whole = tool.response_format != "content" or tool.handle_tool_error or tool.handle_validation_error
    whole = whole or any(_name(mark) == "InjectedToolCallId" for mark in injected.values())

    def run(args: Json, context: Context) -> Any:
        call_id = f"call_{uuid.uuid4().hex[:12]}"
        thread = context.state.setdefault("langchain.thread", uuid.uuid4().hex)
        config = RunnableConfig(configurable={"thread_id": thread, **context.config})
        given = args | {key: _inject(mark, context, config, call_id) for key, mark in injected.items()}
        request = {"type": "tool_call", "id": call_id, "name": tool.name, "args": given} if whole else given

        async def run_async() -> Any:
            try:
                return _result(await tool.ainvoke(request, config))
            except (ToolException, ValueError) as error:
                raise _translated(error) from None

        try:
            return run_async() if is_async else _result(tool.invoke(request, config))
        except (ToolException, ValueError) as error:
            raise _translated(error) from None

    traits = traits_from({"return_direct": tool.return_direct} | (tool.metadata or {}))
    return Definition(build_spec(tool.name, tool.description, _schema(tool), traits, location_of(function)), run)


def _implementation(tool: BaseTool) -> tuple[Any, bool]:
    """The author's function, and whether to await it."""
    if function := getattr(tool, "func", None):
        return function, False
    if function := getattr(tool, "coroutine", None):
        return function, True
    # A class must define _run even when it only raises, so an _arun of its own comes first.
    if type(tool)._arun is not BaseTool._arun and "NotImplementedError" not in tool._arun.__code__.co_names:
        return tool._arun, True
    return tool._run, False


def _schema(tool: BaseTool) -> Json:
    if isinstance(tool, Tool) and tool.args_schema is None:  # takes one string
        return {"properties": tool.args, "required": list(tool.args)}
    model: Any = tool.tool_call_schema
    if isinstance(model, dict):
        return model
    schema: Json = model.model_json_schema() if hasattr(model, "model_json_schema") else model.schema()
    if "kwargs" in schema.get("properties", {}) and "kwargs" not in schema.get("required", ()):
        del schema["properties"]["kwargs"]  # LangChain's name for **kwargs
    return schema


def _name(mark: Any) -> str:
    return str(getattr(typing.get_origin(mark) or mark, "__name__", type(mark).__name__))


def _mark(annotation: Any) -> Any:
    """What marks a parameter as filled in by the agent, if anything does."""
    if is_context(annotation):
        return Context
    return next((each for each in (annotation, *typing.get_args(annotation)) if _name(each) in _INJECTED), None)


def _inject(mark: Any, context: Context, config: RunnableConfig, call_id: str) -> Any:
    if mark is Context:
        return context
    if _name(mark) == "InjectedToolCallId":
        return call_id
    from langgraph.prebuilt import ToolRuntime
    from langgraph.store.memory import InMemoryStore

    state = context.state.setdefault("langchain.state", {"messages": []})
    store = context.state.setdefault("langchain.store", InMemoryStore())
    if _name(mark) == "InjectedState":
        return state.get(mark.field) if getattr(mark, "field", None) else state
    if _name(mark) == "InjectedStore":
        return store
    return ToolRuntime(
        state=state, context=None, config=config, tool_call_id=call_id, store=store,
        stream_writer=lambda value: context.write(f"{value}\n"),
    )  # fmt: skip


def _result(value: Any) -> Any:
    if type(value).__name__ == "Command" and isinstance(value.update, dict) and value.update.get("messages"):
        value = value.update["messages"][-1]
    if not isinstance(value, ToolMessage):
        return value
    text = str(value.text) or str(value.content)
    if value.status == "error":
        return Outcome(text, ok=False)
    return Result(text, value.artifact if isinstance(value.artifact, Display) else None)


def _translated(error: Exception) -> Exception:
    if isinstance(error, ToolException):
        return ToolError(str(error))
    if any(frame.f_code.co_name == "_parse_input" for frame, _ in traceback.walk_tb(error.__traceback__)):
        return invalid(error)
    return error
