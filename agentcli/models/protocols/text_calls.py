"""Recovers calls that a model wrote in its text because the server did not parse them.

Text counts as calls only if it ends the reply, and stands apart from the prose or follows words like "let me". An
example in a code block, in a sentence, or with more explanation after it, is left as text.
"""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from langchain_core.messages import AIMessage, ToolCall
from langchain_core.messages.tool import tool_call
from langchain_core.tools import BaseTool

from agentcli.events import Json
from agentcli.models.parsing import CUT_OFF, JSON_DECODER, parse_arguments
from agentcli.models.think_tags import ends_in_code, partial_marker
from agentcli.tools import parameters_of

_MARKERS = ("<tool_call>", "<function=", '{"name"', '[{"name"')
_START = re.compile(r'<tool_call>|<function=|(?:\[\s*)?\{\s*"name"')
_BETWEEN = re.compile(r"(?:\s|</?tool_call>)*")
_FUNCTION = re.compile(r"<function=([^>\s]+)>(.*?)</function>", re.S)
_PARAMETER = re.compile(r"<parameter=([^>\s]+)>\n?(.*?)\n?</parameter>", re.S)
_STANDS_APART = re.compile(r"(\A\s*|\n {0,3}|[.!?。！？] ?)\Z")
_ANNOUNCES_CALL = re.compile(r"(\b(let me|let's|I'll|I will|I'm going to)\b|我(来|将|先|现在)|让我)[^\n.。]*\Z", re.I)
_ANNOUNCES_EXAMPLE = re.compile(
    r"(example(?![.@_-]\w)|e\.g\.|for instance|like (this|so)|looks? like|such as|would (write|send|emit|be|look)"
    r"|(format|syntax)( is|:)|you (can|could|would|might)|例如|比如|示例|举例|例子|格式(是|为|如下))"
    r"[^\n.。]*[.。]?\s*\Z",
    re.I,
)
_INSIDE_TAG = re.compile(r"<tool_call>\s*\Z")
_CLOSED = re.compile(r"</(tool_call|function)>")
_ONLY_NAMES_TAG = re.compile(r"<tool_call>(?!\s*([\[{<]|\Z))")
_MOST_STARTS = 50


class HoldBack:
    """Passes text on until something comes that might be a call. The rest waits for the reply's end."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show = show
        self.restart()

    def restart(self) -> None:
        self._starts = 0
        self._shown: list[str] = []
        self._held = ""
        self._stopped = False

    def feed(self, piece: str) -> None:
        if self._stopped:
            return
        text = self._held + piece
        safe = len(text)
        if self._starts < _MOST_STARTS and ("<" in text or "{" in text or "[" in text):
            safe -= max(partial_marker(text, marker) for marker in _MARKERS)
            for start in islice(_START.finditer(text), _MOST_STARTS - self._starts):
                self._starts += 1
                if _may_be_call("".join(self._shown) + text[: start.start()]):
                    safe, self._stopped = start.start(), True
                    break
        self._held = text[safe:]
        self._shown.append(text[:safe])
        self._show(text[:safe])


def recover(reply: AIMessage, tools: Mapping[str, BaseTool], bare: bool) -> None:
    """Moves calls from the reply's text to `tool_calls`. With `bare`, a reply that is only a call's JSON counts too."""
    text = str(reply.content)
    for start in islice(_START.finditer(text), _MOST_STARTS):
        prose, rest = text[: start.start()], text[start.start() :].rstrip()
        tagged = rest.startswith("<") or rest.endswith("</tool_call>")
        if not _may_be_call(prose) or not (tagged or (bare and not prose.strip())):
            continue
        is_closed = rest.endswith(("</tool_call>", "</function>"))
        if _ONLY_NAMES_TAG.match(rest) and not is_closed:
            continue
        try:
            calls = _parse(rest, tools)
        except ValueError as error:
            explains_after = re.search(r"</(tool_call|function)>(?!\s*(<|\Z))", rest)
            if not tagged or (explains_after and not is_closed):
                continue
            return set_fault(reply, f"That tool call is malformed ({error}). Try again.")
        if all(call["name"] in tools for call in calls) or (tagged and not prose.strip()):
            reply.content, reply.tool_calls = prose, calls
            if calls:
                reply.response_metadata["recovered"] = True
            break
    return None


def set_fault(reply: AIMessage, fault: str) -> None:
    reply.response_metadata["fault"] = CUT_OFF if was_cut(reply) else fault


def was_cut(reply: AIMessage) -> bool:
    return reply.response_metadata.get("finish_reason") == "length"


def new_call(name: str, args: Json) -> ToolCall:
    return tool_call(name=name, args=args, id=None)


def _may_be_call(prose: str) -> bool:
    tail = prose[-200:]
    if _ANNOUNCES_EXAMPLE.search(tail) or _INSIDE_TAG.search(tail) or ends_in_code(prose):
        return False
    # What follows a quoted call is more of the same, unless the model says that it now acts.
    return bool(
        _ANNOUNCES_CALL.search(tail.rstrip(" \n.。")) or (_STANDS_APART.search(tail) and not _CLOSED.search(prose))
    )


def _parse(text: str, tools: Mapping[str, BaseTool]) -> list[ToolCall]:
    calls, position = [], 0
    while (between := _BETWEEN.match(text, position)) and (position := between.end()) < len(text):
        if function := _FUNCTION.match(text, position):
            calls.append(_xml_call(function[1], function[2], tools.get(function[1])))
            position = function.end()
        else:
            value, position = JSON_DECODER.raw_decode(text, position)
            calls += [_json_call(each) for each in (value if isinstance(value, list) else [value])]
    if not calls and "[" not in text:
        raise ValueError("it is empty")
    return calls


def _json_call(value: Any) -> ToolCall:
    if not isinstance(value, dict) or not isinstance(value.get("name"), str):
        raise ValueError('it must be {"name": ..., "arguments": {...}}')
    if not value.keys() <= {"name", "arguments", "parameters", "id", "type"}:
        raise ValueError('the arguments must be inside "arguments"')
    return new_call(value["name"], parse_arguments(value.get("arguments", value.get("parameters"))))


def _xml_call(name: str, body: str, tool: BaseTool | None) -> ToolCall:
    if _PARAMETER.sub("", body).strip():
        return new_call(name, parse_arguments(body))
    args = dict(_PARAMETER.findall(body))
    properties = parameters_of(tool).get("properties", {}) if tool else {}
    for parameter, text in args.items():
        schema = properties.get(parameter)
        if not isinstance(schema, dict) or schema.get("type") != "string":  # in this form every value is bare text
            with suppress(ValueError):
                args[parameter] = JSON_DECODER.decode(text)
    return new_call(name, args)
