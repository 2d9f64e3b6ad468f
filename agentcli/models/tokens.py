"""Token estimates for what no provider has counted yet. They need no tokenizer, and so no download."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from agentcli.messages import calls_of, images_of, is_reply, text_of

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

_PER_MESSAGE = 4
_PER_IMAGE = 1000


def estimate(text: str) -> int:
    return from_counts(len(text), wide_characters(text))


def from_counts(characters: int, wide: int) -> int:
    """About four ASCII characters make a token, and each Chinese character one."""
    return wide + (characters - wide + 3) // 4


def wide_characters(text: str) -> int:
    return 0 if text.isascii() else (len(text.encode("utf-8", "replace")) - len(text)) // 2


def estimate_messages(messages: Iterable[BaseMessage]) -> int:
    return sum(
        _PER_MESSAGE
        + estimate(text_of(message))
        + _PER_IMAGE * len(images_of(message))
        + sum(estimate(f"{call['name']}{call['args']}") for call in calls_of(message))
        for message in messages
    )


def last_count(messages: Sequence[BaseMessage]) -> tuple[int, int]:
    """The provider's own count at the last reply, and how many messages it covers. Zeros if it gave none."""
    for place in reversed(range(len(messages))):
        if is_reply(reply := messages[place]) and reply.id:  # one with no id only fills a gap
            usage = reply.usage_metadata
            return (usage["total_tokens"], place + 1) if usage and usage["input_tokens"] else (0, 0)
    return 0, 0


def characters_within(text: str, tokens: int) -> int:
    """About how many of the text's first characters fit in so many tokens."""
    head = text[: tokens * 4]
    while (size := estimate(head)) > tokens and len(head) > 1:
        head = head[: max(1, len(head) * tokens // size)]
    return len(head)
