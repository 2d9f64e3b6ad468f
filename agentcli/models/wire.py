"""Writes messages for a chat-completions request. Each is converted and encoded once, not again at every step."""

import json
import weakref
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple, TypeVar

from langchain_core.messages import BaseMessage

from agentcli.config.endpoint import Endpoint
from agentcli.events import Json
from agentcli.messages import images_of, text_of

T = TypeVar("T")

_CHANGEABLE = ("content", "tool_calls", "invalid_tool_calls", "additional_kwargs")
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str)
dump = json.JSONEncoder(ensure_ascii=False, default=str).encode  # JSON that a model reads


def encode(value: Any) -> bytes:
    return _ENCODER.encode(value).encode("utf-8", "replace")


def encode_body(body: Json) -> bytes:
    if "messages" not in body:
        return encode(body)
    messages = b",".join([each if type(each) is bytes else encode(each) for each in body["messages"]])
    rest = encode({name: value for name, value in body.items() if name != "messages"})
    return b"".join([rest[:-1], b"," * (len(body) > 1), b'"messages":[', messages, b"]}"])


class MessageCache:
    """Keeps what a function made of each message, for as long as that message lives and does not change."""

    def __init__(self, endpoint: Callable[[], Endpoint]) -> None:
        self._endpoint = endpoint
        self._tables: dict[object, dict[int, tuple[Any, ...]]] = {}

    def convert(self, messages: Iterable[BaseMessage], function: Callable[[BaseMessage, Endpoint], T]) -> list[T]:
        """`function` must be the same object at each step."""
        table = self._tables.setdefault(function, {})

        def renew(message: BaseMessage) -> T:
            result, fields = function(message, self._endpoint()), message.__dict__
            copy = fields | {name: _copy(fields[name]) for name in _CHANGEABLE if name in fields}
            table[id(message)] = result, copy, weakref.ref(message, partial(table.pop, id(message)))
            return result

        # Middleware may change a message in place. Its copy shares its strings, so comparing the two is quick.
        return [e[0] if (e := table.get(id(m))) and e[1] == m.__dict__ else renew(m) for m in messages]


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
