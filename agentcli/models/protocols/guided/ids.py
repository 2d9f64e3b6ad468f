"""A small model invents the ids that it needs, and gives the ids that it finds as answers. Its text shows both.

An id is known by its name, as programmers write it: `id`, `owner_id` or `ownerId`.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from langchain_core.messages import BaseMessage, ToolCall
from langchain_core.tools import BaseTool

from agentcli.messages import calls_in, is_reply, is_result, text_of
from agentcli.tools import parameters_of

_ID = re.compile(r"(?<![A-Za-z])(?i:id)(?![A-Za-z])|(?<=[a-z])I[dD](?![A-Za-z])")


def needed_by(tool: BaseTool) -> list[str]:
    return list(filter(_ID.search, parameters_of(tool).get("required", [])))


def invented(call: ToolCall, known: str) -> str:
    """The name of an argument that is an id which nobody gave, or ""."""
    unknown = (name for name, value in call["args"].items() if value == "" or not occurs(value, known))
    return next(filter(_ID.search, unknown), "")


def not_looked_up(thought: str, turn: Sequence[BaseMessage], tools: Mapping[str, BaseTool]) -> str:
    """An id of the last result that the Thought gives as the answer, or makes up a number for. Else ""."""
    request, calls = text_of(turn[0]), list(calls_in(turn))
    takers = {name for tool in tools.values() for name in needed_by(tool)}
    if not (takers and is_result(last := turn[-1]) and last.status != "error") or _ID.search(request):
        return ""
    result: Any = text_of(last)
    with suppress(ValueError, RecursionError):
        result = json.loads(result)
    # A bare value has no key, so the tool's description says what it is.
    label = next(
        (tools[c["name"]].description for c in calls if c["id"] == last.tool_call_id and c["name"] in tools), ""
    )
    used = " ".join([request, *(str(call["args"]) for call in calls)])
    found = [value for key, value in _values(result, label) if _ID.search(key) or f"{key}_id" in takers]
    known = " ".join(text_of(each) for each in turn if not is_reply(each))
    is_guess = "=" not in thought and not occurs(re.findall(r"\d+", thought), known)
    return next((str(each) for each in found if (is_guess or occurs(each, thought)) and not occurs(each, used)), "")


def _values(result: Any, label: str) -> Iterator[tuple[str, Any]]:
    if isinstance(result, dict | list):
        pairs: Iterable[tuple[str, Any]] = result.items() if isinstance(result, dict) else ((label, v) for v in result)
        for key, value in pairs:
            yield from _values(value, key)
    elif re.fullmatch(r"(?=.*\d)\S{1,100}", str(result)):
        yield label, result


def occurs(value: Any, text: str) -> bool:
    if isinstance(value, list | dict):
        return all(occurs(each, text) for each in (value.values() if isinstance(value, dict) else value))
    written = re.escape(str(value).removesuffix(".0") if isinstance(value, float) else str(value))
    return bool(re.search(rf"(?<!\d){written}(?!\d)", text, re.I))
