"""The provider's own tool calling."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_openai_messages
from langchain_core.tools import BaseTool

from agentcli.config.endpoint import Endpoint
from agentcli.events import Json
from agentcli.messages import reasoning_of, text_of
from agentcli.models import wire
from agentcli.models.channel import Channel
from agentcli.models.names import alias
from agentcli.models.portable_schema import portable_of
from agentcli.models.protocols import text_calls

# An encoded message; the id of the call that it answers, if any; and messages that follow the step's results, by key.
_Encoded = tuple[bytes, str | None, dict[str, bytes]]
_DESCRIBED_BY = attrgetter("name", "description", "args_schema")
_last_described: tuple[list[Any], list[Json]] = [], []


async def reply(
    messages: Sequence[BaseMessage], tools: Sequence[BaseTool], schema: Json | None, channel: Channel
) -> AIMessage:
    body: Json = {"messages": _messages(messages, channel)}
    if not tools:
        for name in ("tool_choice", "parallel_tool_calls"):
            channel.options.pop(name, None)
        return await channel.send(body, channel.show)
    body["tools"] = describe_all(tools)
    match channel.options.get("tool_choice"):
        case {"function": {"name": name}}:
            channel.options["tool_choice"] = {"type": "function", "function": {"name": alias(name)}}
    held = text_calls.HoldBack(channel.show)
    answer = await channel.send(body, held.feed, held.restart)
    by_alias = {described["function"]["name"]: tool for described, tool in zip(body["tools"], tools, strict=True)}
    if not answer.tool_calls and not answer.invalid_tool_calls:
        text_calls.recover(answer, by_alias | {tool.name: tool for tool in tools}, bare=schema is None)
    calls: list[Any] = [*answer.tool_calls, *answer.invalid_tool_calls]
    for call in calls:
        name = call["name"] or ""
        if tool := by_alias.get(name) or by_alias.get(name.removeprefix("functions.")):
            call["name"] = tool.name
    return answer


def describe(tool: BaseTool) -> Json:
    function = {"name": alias(tool.name), "description": tool.description, "parameters": portable_of(tool)}
    return {"type": "function", "function": function}


def describe_all(tools: Sequence[BaseTool]) -> list[Json]:
    """It must not be changed, as most requests offer what the one before did, and get the same list."""
    global _last_described
    key, last = [*map(id, tools), *map(_DESCRIBED_BY, tools)], _last_described
    if key != last[0]:
        last = _last_described = key, list(map(describe, tools))
    return last[1]


def _messages(messages: Sequence[BaseMessage], channel: Channel) -> list[bytes]:
    system, rest = wire.split_system(messages)
    sent = [wire.encode({"role": "system", "content": system})] if system else []
    return sent + _in_order(channel.convert(rest, _encoded))


def _in_order(messages: Iterable[_Encoded]) -> list[bytes]:
    sent: list[bytes] = []
    waiting: dict[str, bytes] = {}
    for encoded, call_id, after_results in messages:
        if waiting and call_id is None:
            sent += waiting.values()
            waiting = {}
        elif waiting and call_id:
            waiting.pop(call_id, None)
        sent.append(encoded)
        if after_results:
            waiting |= after_results
    return sent + list(waiting.values())


def _encoded(message: BaseMessage, endpoint: Endpoint) -> _Encoded:
    if isinstance(message, wire.Bundle):
        return b",".join(_in_order(_encoded(each, endpoint) for each in message.messages)), None, {}
    if isinstance(message, AIMessage):
        # `create_agent` alone leaves an invalid call with no result, which providers refuse.
        errors = {call["id"]: call["error"] or "Invalid call." for call in message.invalid_tool_calls if call["id"]}
        results = {call_id: _result(call_id, error) for call_id, error in errors.items()}
        return wire.encode(_assistant(message, endpoint)), None, results
    if isinstance(message, ToolMessage):
        call_id, later = message.tool_call_id, {}
        if images := wire.image_parts(message):  # providers take images only from the user
            label = {"type": "text", "text": f"From the result of {message.name or 'the call'} ({call_id}):"}
            later[f"images of {call_id}"] = wire.encode({"role": "user", "content": [label, *images]})
        return _result(call_id, wire.result_text(message)), call_id, later
    content: Any = message.content
    if not isinstance(content, str):
        content = convert_to_openai_messages([message])[0]["content"]
    return wire.encode({"role": wire.role_of(message), "content": content}), None, {}


def _result(call_id: str, text: str) -> bytes:
    return wire.encode({"role": "tool", "tool_call_id": call_id, "content": text or "(no output)"})


def _assistant(message: AIMessage, endpoint: Endpoint) -> Json:
    """Reasoning and signatures go back as they came, but only to the model that made them."""
    stored, is_own = message.additional_kwargs, message.response_metadata.get("provider") == endpoint.identity
    calls = [(call["id"], call["name"], call["args"]) for call in message.tool_calls]
    calls += [(call["id"], call["name"] or "unnamed", {}) for call in message.invalid_tool_calls if call["id"]]
    sent: Json = {"role": "assistant", "content": text_of(message) or (None if calls else "(no reply)")}
    if is_own:
        sent |= stored.get("provider_fields", {})
        if field := sent.pop("reasoning_field", None):
            sent[field] = reasoning_of(message)
    if calls:
        is_signed = is_own and not message.response_metadata.get("recovered")
        foreign = endpoint.preset.get("foreign_call_fields", {})
        sent["tool_calls"] = [
            {"id": call_id, "type": "function", "function": {"name": alias(name), "arguments": wire.dump(args)}}
            | (stored.get("call_fields", {}).get(call_id, {}) if is_signed else foreign)
            for call_id, name, args in calls
        ]
        if endpoint.preset["wants_reasoning"]:
            # An empty one counts as missing.
            sent.setdefault("reasoning_content", (is_own and reasoning_of(message)) or " ")
    return sent
