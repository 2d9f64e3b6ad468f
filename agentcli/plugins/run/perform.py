"""Calls a tool's code in the current thread, and gives whatever comes of it as an `Outcome`."""

from __future__ import annotations

import dataclasses
import decimal
import enum
import inspect
import json
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import Any

from agentcli.events import Display, Json
from agentcli.plugin import Context, Refused, Result, ToolError
from agentcli.plugins.base import Outcome
from agentcli.plugins.describe.definition import Action
from agentcli.plugins.run.call import Call
from agentcli.plugins.run.capture import captured
from agentcli.plugins.run.failures import failure


def perform(call: Call, action: Action, args: Json, context: Context) -> Outcome:
    """Raises only `Refused`, which is the user's doing and not the tool's."""
    with captured(call):
        try:
            value = action(args, context)
            if inspect.isasyncgen(value):
                value = _gathered(value)
            if inspect.isawaitable(value):
                from agentcli.plugins.run.event_loop import wait_for

                value = wait_for(call, value)
            return _outcome(value)
        except Refused:
            raise
        except BaseException as error:
            if type(error).__name__ == "BdbQuit":
                return Outcome("The user stopped this call in the debugger.", ok=False)
            if call.post_mortem and not call.abandoned and not isinstance(error, ToolError):
                from agentcli.plugins.run.debugger import examine

                examine(call, error)
            return failure(error)


async def _gathered(values: AsyncIterator[Any]) -> list[Any]:
    return [value async for value in values]


def _outcome(value: Any) -> Outcome:
    if isinstance(value, Outcome):
        return value
    if isinstance(value, Result):
        return Outcome(_text(value.text), display=plain_display(value.display))
    return Outcome(_text(value), display=plain_display(value) if isinstance(value, Display) else None)


def plain_display(display: Display | None) -> Display | None:
    """With JSON values alone, so that it can be stored: a row may hold a date, a Decimal or a NumPy number."""
    if not isinstance(display, Display | None):
        raise TypeError(f"a display is a Table, Diff, Code, Chart or Checklist, not {type(display).__name__}")
    return display and type(display)(**json.loads(_text(display)))


def _text(value: Any) -> str:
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
        return {key if isinstance(key, str) else _text(key): _plain(each) for key, each in value.items()}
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
