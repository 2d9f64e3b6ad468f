"""Writes messages for a chat-completions request. Each is converted and encoded once, not again at every step."""

import json
import weakref
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple, TypeVar

from langchain_core.messages import BaseMessage, HumanMessage
from pydantic_core import to_json

from agentcli.events import Json
from agentcli.messages import images_of, text_of

T = TypeVar("T")

_CHANGEABLE = ("content", "tool_calls", "invalid_tool_calls", "additional_kwargs")
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str)
dump = json.JSONEncoder(ensure_ascii=False, default=str).encode  # JSON that a model reads


def encode(value: Any) -> bytes:
    try:
        return to_json(value, fallback=str)
    except ValueError:  # a lone surrogate
        return _ENCODER.encode(value).encode("utf-8", "replace")


def encode_body(body: Json) -> bytes:
    if "messages" not in body:
        return encode(body)
    pieces = [each if type(each) is bytes else encode(each) for each in body["messages"]] or [b""]
    rest = encode({name: value for name, value in body.items() if name != "messages"})
    pieces[0] = rest[:-1] + b"," * (len(body) > 1) + b'"messages":[' + pieces[0]
    pieces[-1] += b"]}"
    return b",".join(pieces)


class Bundle(HumanMessage):
    """Stands for many messages, which no longer change. No result that follows it belongs to a call inside it."""

    messages: list[Any]


def unbundled(messages: Iterable[BaseMessage]) -> list[BaseMessage]:
    return [each for message in messages for each in (message.messages if type(message) is Bundle else [message])]


class MessageCache:
    """Keeps what a function made of each message, for as long as that message lives and does not change."""

    def __init__(self) -> None:
        self._tables: dict[object, dict[int, tuple[Any, ...]]] = {}

    def convert(self, messages: Iterable[BaseMessage], function: Callable[..., T], *more: Any) -> list[T]:
        """`function` must be the same object at each step. It also gets `more`."""
        table = self._tables.setdefault(function, {})

        def renew(message: BaseMessage) -> T:
            result, fields = function(message, *more), message.__dict__ | _changeable(message)
            table[id(message)] = result, fields, weakref.ref(message, partial(table.pop, id(message)))
            return result

        # Middleware may change a message in place. Its copy shares its strings, so comparing the two is quick.
        return [e[0] if (e := table.get(id(m))) and e[1] == m.__dict__ else renew(m) for m in messages]


def snapshot(message: BaseMessage) -> BaseMessage:
    return message.model_copy(update=_changeable(message))


def _changeable(message: BaseMessage) -> Json:
    return {name: _copy(message.__dict__[name]) for name in _CHANGEABLE if name in message.__dict__}


def _copy(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _copy(each) for key, each in value.items()}
    return [_copy(each) for each in value] if isinstance(value, list) else value


def role_of(message: BaseMessage) -> str:
    kind = getattr(message, "role", "") if message.type.lower().startswith("chat") else message.type
    roles = {"ai": "assistant", "assistant": "assistant", "system": "system", "developer": "system", "tool": "tool"}
    return roles.get(kind.removesuffix("MessageChunk").lower(), "user")


def split_system(messages: Sequence[BaseMessage]) -> tuple[str, Sequence[BaseMessage]]:
    """The system messages at the start as one text, since many chat templates take only one, and the rest."""
    texts = [text_of(message) for message in takewhile(lambda each: role_of(each) == "system", messages)]
    return "\n\n".join(filter(None, texts)), messages[len(texts) :]


def result_text(message: BaseMessage) -> str:
    """A tool's result as text. Its images travel apart, and the model is told of whatever else cannot be sent."""
    if isinstance(message.content, str):
        return message.content
    blocks: list[Any] = message.content_blocks
    return "\n".join(
        block.get("text") or ("[an image, which follows]" if block["type"] == "image" else _other_block(block))
        for block in blocks
        if block["type"] != "text" or block.get("text")
    )


def _other_block(block: Json) -> str:
    return dump(block["value"]) if block["type"] == "non_standard" else f"[{block['type']} content, which is left out]"


def image_parts(message: BaseMessage) -> list[Json]:
    return [{"type": "image_url", "image_url": {"url": url}} for url in images_of(message)]


class PlainMessage(NamedTuple):
    """A message for a model that is given only plain chat."""

    role: str
    text: str
    images: list[Json]
    encoded: bytes


def turn(role: str, text: str, images: Sequence[Json] = ()) -> PlainMessage:
    content = [{"type": "text", "text": text}, *images] if images else text
    return PlainMessage(role, text, list(images), encode({"role": role, "content": content}))


def alternating(system: str, turns: Sequence[PlainMessage]) -> list[bytes]:
    """Encoded messages. Many chat templates refuse two in a row from one side, so they are joined."""
    messages = [turn("system", system).encoded] if system else []
    start = 0
    for end in range(1, len(turns) + 1):
        if end == len(turns) or turns[end].role != turns[start].role:
            messages.append(turns[start].encoded if end - start == 1 else _joined(turns[start:end]))
            start = end
    return messages


def _joined(turns: Sequence[PlainMessage]) -> bytes:
    images = [image for each in turns for image in each.images]
    return turn(turns[0].role, "\n\n".join(each.text for each in turns), images).encoded
