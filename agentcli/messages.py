"""What agentcli adds to LangChain's messages. It is all JSON, so any checkpointer can store it.

| Message | Place | Key | Holds |
|---|---|---|---|
| Human | additional_kwargs | lc_source | If the user did not write it: "note", or "summarization" as in LangChain |
| Human | additional_kwargs | agent | The agent that was asked, if the settings do not say |
| Human | additional_kwargs | steering | True if the user typed it during a turn, which it is a part of |
| AI | additional_kwargs | reasoning_content | The model's reasoning |
| AI | additional_kwargs | provider_fields | What its provider wants back, such as a signature |
| AI | additional_kwargs | call_fields | The same for each call, by its id |
| AI | response_metadata | provider | `Endpoint.identity` of its model. Those fields go back to that model alone |
| AI | response_metadata | finish_reason | "length" if it was cut |
| AI | response_metadata | recovered | True if the model wrote its calls as text |
| AI | response_metadata | fault | Why the whole reply is unusable, in words for the model |
| AI | response_metadata | unrequested | By id, the calls that the user may not have asked for, each with a reason |
| AI | response_metadata | left_out | By id, the messages that its model refused: their "images", or "all" of them |
| AI | response_metadata | cost | In US dollars, where the price is known |
| Tool | response_metadata | seconds, printed, location, display, summary | As in `events.Observation` |
| Tool | response_metadata | stopped | True if it was refused or interrupted, so that the text is not the tool's |
| Tool | response_metadata | interrupted | True if it was interrupted, and so may or may not have taken effect |
| Tool | response_metadata | invalid | True if the call was cut off or malformed, and so never ran |
| Tool | response_metadata | answer | True if its call was no tool's, but a graph's way to give a structured answer |
| Tool | response_metadata | edited | True if the user changed the arguments. The text's first line says so |
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeGuard

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall, ToolMessage

SUMMARY = "summarization"


def question(text: str, images: Sequence[str] = ()) -> HumanMessage:
    """`images` are data URLs."""
    from langchain_core.messages import HumanMessage

    if not images:
        return HumanMessage(text)
    return HumanMessage(
        [{"type": "text", "text": text}, *({"type": "image_url", "image_url": {"url": u}} for u in images)]
    )


def note(text: str, source: str = "note") -> HumanMessage:
    """agentcli speaking to the model, in the user's place."""
    from langchain_core.messages import HumanMessage

    return HumanMessage(text, additional_kwargs={"lc_source": source})


def failed(call: ToolCall, text: str, **metadata: bool) -> ToolMessage:
    from langchain_core.messages import ToolMessage

    return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error", response_metadata=metadata)


def proposal(name: str, args: dict[str, Any]) -> AIMessage:
    """A call that no model made, such as a workflow's."""
    from langchain_core.messages import AIMessage

    return AIMessage("", tool_calls=[{"name": name, "args": args, "id": new_id()}])


def new_id() -> str:
    """Nine letters and digits suit the strictest provider."""
    return os.urandom(5).hex()[:9]


def is_question(message: BaseMessage) -> bool:
    return message.type == "human" and "lc_source" not in message.additional_kwargs


def starts_turn(message: BaseMessage) -> bool:
    return is_question(message) and "steering" not in message.additional_kwargs


def is_summary(message: BaseMessage) -> bool:
    return message.additional_kwargs.get("lc_source") == SUMMARY


def is_reply(message: BaseMessage) -> TypeGuard[AIMessage]:
    return message.type in ("ai", "AIMessageChunk")


def is_result(message: BaseMessage) -> TypeGuard[ToolMessage]:
    return message.type == "tool"


def last_question(messages: Sequence[BaseMessage]) -> int | None:
    """Where the last turn starts."""
    return next((n for n in reversed(range(len(messages))) if starts_turn(messages[n])), None)


def calls_of(message: BaseMessage) -> list[ToolCall]:
    return message.tool_calls if is_reply(message) else []


def calls_in(messages: Iterable[BaseMessage]) -> Iterator[ToolCall]:
    return (call for message in messages for call in calls_of(message))


def open_calls(messages: Sequence[BaseMessage]) -> list[ToolCall]:
    """The last step's calls that have no result."""
    answered = set()
    for message in reversed(messages):
        if not is_result(message):
            return [call for call in calls_of(message) if call["id"] not in answered]
        answered.add(message.tool_call_id)
    return []


def results_in(messages: Iterable[BaseMessage]) -> dict[str | None, ToolMessage]:
    """By the call's id."""
    return {message.tool_call_id: message for message in messages if is_result(message)}


def own_text(result: ToolMessage) -> str:
    """For a program to read: without the line that tells a model of edited arguments."""
    return text_of(result).partition("\n")[2] if result.response_metadata.get("edited") else text_of(result)


def text_of(message: BaseMessage) -> str:
    return message.content if isinstance(message.content, str) else str(message.text)


def images_of(message: BaseMessage) -> list[str]:
    """As URLs, which are mostly data URLs."""
    blocks = [] if isinstance(message.content, str) else message.content_blocks
    images = (block for block in blocks if block["type"] == "image")
    return [each.get("url") or f"data:{each.get('mime_type')};base64,{each.get('base64')}" for each in images]


def reasoning_of(message: BaseMessage) -> str:
    if (text := message.additional_kwargs.get("reasoning_content")) or isinstance(message.content, str):
        return text or ""
    return "".join(block.get("reasoning", "") for block in message.content_blocks if block["type"] == "reasoning")
