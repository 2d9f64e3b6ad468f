"""Calls a tool's code in the current thread, and turns its value into a message's content. A worker runs this too."""

from __future__ import annotations

import dataclasses
import decimal
import enum
import inspect
import json
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from typing import Any, Literal

from agentcli.events import Display, Json
from agentcli.plugin import Context, Result, ToolError
from agentcli.plugins.capture import captured
from agentcli.plugins.failures import Crash, failure, is_a
from agentcli.plugins.spec import ToolSpec
from agentcli.plugins.threads import Call, wait_for

# Each type of content block, and the keys that may hold its data. Any other dict is just a value.
_DATA = ("base64", "url", "file_id", "source_type")
_BLOCKS = {"text": ("text",), "image_url": ("image_url",), "image": _DATA, "file": _DATA}


@dataclasses.dataclass(frozen=True)
class Request:
    part: Literal["run", "preview"]
    args: Json  # checked, and with what was injected
    context: Context
    call_id: str | None  # None when a program, and not a model, calls the tool
    configurable: Json  # for LangChain's config


Action = Callable[[Request], Any]  # may return an awaitable


@dataclasses.dataclass(frozen=True)
class Definition:
    """A tool whose code is imported."""

    spec: ToolSpec
    function: Callable[..., Any]  # the author's
    run: Action
    preview: Action | None = None
    graph: tuple[Any, str, str] | None = None


def perform(call: Call, tool: Definition, request: Request) -> tuple[Any, Any]:
    """The content and the artifact. Raises the tool's own error, and only ever an `Exception`."""
    with captured(call):
        try:
            value = getattr(tool, request.part)(request)
            if inspect.isasyncgen(value):
                value = _gathered(value)
            if inspect.isawaitable(value):
                value = wait_for(call, value)
            return _content(value, keep=request.call_id is None)
        except BaseException as error:
            if is_a(error, "bdb", "BdbQuit"):
                raise ToolError("The user stopped this call in the debugger.") from None
            is_interrupt = is_a(error, "langgraph.errors", "GraphBubbleUp")
            if call.post_mortem and not call.abandoned and not is_interrupt and failure(error)[1]:
                from agentcli.plugins.debugger import examine

                examine(call, error)
            if isinstance(error, Exception) and not isinstance(error, StopIteration):  # which no coroutine can raise
                raise
            raise Crash(*failure(error)) from error


async def _gathered(values: AsyncIterator[Any]) -> list[Any]:
    return [value async for value in values]


def _content(value: Any, keep: bool) -> tuple[Any, Any]:
    """With `keep`, a value stays as it is, as LangChain leaves it for a program."""
    if isinstance(value, Result):
        display = plain_display(value.display)
        return as_text(value.text), Result("", display, as_text(value.summary)) if value.summary else display
    items = value if isinstance(value, list) and value else [value]
    if all(is_a(each, "langchain_core.messages.tool", "ToolOutputMixin") for each in items):  # messages and commands
        if isinstance(getattr(value, "artifact", None), Display):
            value.artifact = plain_display(value.artifact)
        return value, None
    if (
        items is value
        and any(map(_is_block, items))
        and all(isinstance(each, str) or _is_block(each) for each in items)
    ):
        return value, None
    return value if keep else as_text(value), plain_display(value) if isinstance(value, Display) else None


def _is_block(value: Any) -> bool:
    return isinstance(value, dict) and any(key in value for key in _BLOCKS.get(str(value.get("type")), ()))


def plain_display(display: Display | None) -> Display | None:
    """With JSON values alone, so that it can be stored: a row may hold a date, a Decimal or a NumPy number."""
    if not isinstance(display, Display | None):
        raise TypeError(f"a display is a Table, Diff, Code, Chart or Checklist, not {type(display).__name__}")
    return display and type(display)(**json.loads(as_text(display)))


def as_text(value: Any) -> str:
    if value is None:
        return "Done (no result)."
    plain = _plain(value)
    text = plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)
    return text.encode("utf-8", "replace").decode("utf-8")  # a lone surrogate could be neither stored nor sent


def _plain(value: Any) -> Any:
    """As JSON values. What has no such form becomes its text."""
    if isinstance(value, enum.Enum):
        return _plain(value.value)
    if isinstance(value, int) and value.bit_length() > 14_000:  # str() refuses over 4,300 digits
        return f"{decimal.Decimal(value):f}"
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, Mapping):
        return {key if isinstance(key, str) else as_text(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | set | frozenset | Iterator):
        return [_plain(each) for each in value]
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    if dataclasses.is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    for method in ("model_dump", "tolist"):  # pydantic, NumPy
        if hasattr(type(value), method) and type(value).__name__ != "Series":  # which would lose its labels
            return _plain(getattr(value, method)())
    return str(value)
