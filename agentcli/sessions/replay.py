"""Stored messages as events. A live turn shows each message once it is stored, so one set of panels draws both."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from agentcli.events import Action, Answer, Event, Notice, Observation, Question, Thought, display_from_json
from agentcli.messages import calls_of, images_of, is_question, is_reply, is_result, is_summary, reasoning_of, text_of

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage, ToolMessage

Numbers = Mapping[str | None, int]


def events_of(messages: Iterable[BaseMessage], numbers: Numbers) -> Iterator[Event]:
    names: dict[str | None, str] = {}
    for message in messages:
        if is_question(message):
            yield Question(text_of(message) + "".join("\n[image]" for _ in images_of(message)))
        elif is_reply(message):
            names |= {call["id"]: call["name"] for call in message.tool_calls}
            if (reasoning := reasoning_of(message)).strip():
                yield Thought(reasoning, reasoning=True)
            if not message.tool_calls and text_of(message).strip():
                yield Answer(text_of(message))
            yield from actions(message, numbers)
        elif is_result(message):
            yield observation(message, numbers, names.get(message.tool_call_id, ""))
        elif is_summary(message):
            yield Notice("From here on, the model got a summary in place of the earlier messages.")
        else:
            yield Notice(text_of(message))


def actions(reply: BaseMessage, numbers: Numbers) -> Iterator[Event]:
    if calls_of(reply) and text_of(reply).strip():
        yield Thought(text_of(reply))
    recovered = bool(reply.response_metadata.get("recovered"))
    for call in calls_of(reply):
        yield Action(call["id"] or "", call["name"], call["args"], numbers.get(call["id"], 0), recovered)


def observation(result: ToolMessage, numbers: Numbers, name: str = "") -> Observation:
    call_id, more = result.tool_call_id, result.response_metadata
    try:
        display = display_from_json(more["display"]) if more.get("display") else None
    except (KeyError, TypeError):  # a kind that a later release stored; the text says the same
        display = None
    images = tuple(images_of(result))
    text = "\n".join(filter(None, [text_of(result), *("[image]" for _ in images)]))
    return Observation(
        call_id, text, result.status != "error", name or result.name or "", numbers.get(call_id, 0),
        more.get("seconds", 0.0), more.get("printed", ""), more.get("location", ""), display, more.get("summary", ""),
        images,
    )  # fmt: skip
