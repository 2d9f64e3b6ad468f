"""Replaces the older part of the graph's messages with a summary. The stored history stays whole."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from langchain.agents.middleware import ExtendedModelResponse, ModelRequest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import (
    AnyMessage,
    BaseMessage,
    HumanMessage,
    RemoveMessage,
    SystemMessage,
)
from langgraph.types import Command

from agentcli.errors import AgentError
from agentcli.events import Notice, Retry
from agentcli.messages import SUMMARY, calls_of, is_question, is_reply, is_result, is_summary, note, text_of
from agentcli.middleware.base import Middleware, ModelHandler
from agentcli.middleware.long_results import Pages, stated_window, window_of
from agentcli.middleware.turn import TURN, Turn
from agentcli.models import tokens
from agentcli.models.failures import ModelFailure
from agentcli.models.retry import retried

_INSTRUCTION = (
    "You write notes on a conversation between a user and an assistant with tools, so that the assistant can go on "
    "without it. Keep every fact, number, name, path, decision and result that may matter, and say what is finished "
    "and what is left. Merge in the earlier notes. Write in the user's language, in at most {words} words."
)
_HEADING = "Notes on the conversation so far, which was shortened to fit:\n"
_QUOTES = "\n\nWhat the user said, word for word, oldest first:\n"
_UNKNOWN_WINDOW = 100_000
_SMALLEST_PIECE = 200
_LONGEST_END = 1000
_LEAST_ROOM = 500  # tokens for the notes, and for the user's words: an overflow may come long before the real limit
_MOST_OVERFLOWS = 4
_COMPACT_AT = 0.8  # of the window


class Compaction(Middleware):
    async def awrap_model_call(self, request: ModelRequest[Any], handler: ModelHandler) -> Any:
        turn, model, messages, overflows = TURN.get(), request.model, request.messages, 0
        if turn.only_compacts:
            raise Compacted(_update(request, await compacted(turn, model, messages, keep_recent=False)))
        window = before = window_of(turn, model)
        if window and size_of(turn, model, messages) > _COMPACT_AT * window:
            messages = await compacted(turn, model, messages)
        while True:
            try:
                sent = request if messages is request.messages else request.override(messages=messages)
                response = await handler(sent)
                break
            except ModelFailure as failure:
                if failure.kind != "overflow":
                    raise
                overflows += 1
                if overflows > _MOST_OVERFLOWS or not (less := await _make_room(turn, model, messages, overflows)):
                    turn.windows[id(model)] = before
                    remedy = "Shorten the question, offer fewer --tools, or use a model with a larger window."
                    raise AgentError(f"{failure} {remedy}") from None
                messages = less
        update = _update(request, messages)
        return ExtendedModelResponse(response, Command(update={"messages": update})) if update else response


class Compacted(BaseException):
    """Ends a run that only compacts, and holds its change to the messages. No retrying middleware catches it."""


def _update(request: ModelRequest[Any], less: list[AnyMessage]) -> list[BaseMessage]:
    """What makes the state's messages like `less`, which starts with a summary unless it is the request's own list."""
    if less is request.messages:
        return []
    gone = {each.id for each in request.messages} - {each.id for each in less}
    if not (ids := [each.id for each in request.state["messages"] if each.id and each.id in gone]):
        return []
    less[0].id = ids[0]  # the summary takes the place of the first message that it stands for
    return [less[0], *map(RemoveMessage, ids[1:])]


def size_of(turn: Turn, model: BaseChatModel, messages: Sequence[AnyMessage]) -> int:
    """In tokens: the provider's own count at the last reply, and an estimate of what came since."""
    known, start = tokens.last_count(messages)
    return known + tokens.estimate_messages(map(Pages(turn, window_of(turn, model)).cut, messages[start:]))


async def compacted(
    turn: Turn, model: BaseChatModel, messages: list[AnyMessage], keep_recent: bool = True
) -> list[AnyMessage]:
    """A summary and the latest messages, or the same list if there is nothing to replace."""
    window = window_of(turn, model) or _UNKNOWN_WINDOW
    previous = messages[0] if messages and is_summary(messages[0]) else None
    room = min(window, size_of(turn, model, messages)) // 4 if keep_recent else 0
    end = _first_kept(Pages(turn, window_of(turn, model)), messages, room)
    # An overflow shrinks the pages, but the summary must read all that the model may have been shown.
    replaced = list(map(Pages(turn, stated_window(turn, model)).cut, messages[bool(previous) : end]))
    if not any(is_question(each) or is_reply(each) for each in replaced):
        return messages
    turn.emit(Notice(f"Compacting {len(replaced)} earlier messages into a summary. The stored history stays whole."))
    earlier, _, quoted = text_of(previous).removeprefix(_HEADING).partition(_QUOTES) if previous else ("", "", "")
    notes = await _summarise(turn, model, earlier, "\n".join(map(_transcript, _taken_up(replaced))), window)
    said = previous.additional_kwargs.get("quotes", [quoted]) if previous else []
    quotes = _quotes([*said, *map(text_of, filter(is_question, replaced))], max(window // 4, _LEAST_ROOM))
    summary = note(_HEADING + notes + _QUOTES + "\n".join(f"- {each}" for each in quotes), SUMMARY)
    summary.additional_kwargs["quotes"] = quotes
    return [summary, *messages[end:]]


async def _make_room(
    turn: Turn, model: BaseChatModel, messages: list[AnyMessage], overflows: int
) -> list[AnyMessage] | None:
    """After an overflow. None if neither a summary nor smaller pages of results make the request any shorter."""

    def estimate() -> int:
        return tokens.estimate_messages(map(Pages(turn, window_of(turn, model)).cut, messages))

    before, size = estimate(), size_of(turn, model, messages)
    turn.windows[id(model)] = min(size, window_of(turn, model) or size) * 3 // 4
    turn.emit(Retry("The conversation is too long for the model."))
    less = await compacted(turn, model, messages, keep_recent=overflows == 1)
    return less if less is not messages or estimate() < before else None


def _first_kept(pages: Pages, messages: Sequence[AnyMessage], room: int) -> int:
    """Where the kept part begins: never between a call and its result, nor after an unanswered question."""
    first = len(messages) - (bool(messages) and is_question(messages[-1]))
    for place in reversed(range(len(messages))):
        room -= tokens.estimate_messages([pages.cut(messages[place])])
        if room < 0:
            break
        if is_question(messages[place]) or is_reply(messages[place]):
            first = place
    return first


def _taken_up(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """Without the questions that got no reply. One of them may be far too long for any model to read."""
    stored = [each for each in messages if each.id]  # the others only fill gaps
    is_last = [*map(is_question, stored[1:]), True]
    return [each for each, unanswered in zip(stored, is_last, strict=True) if not (is_question(each) and unanswered)]


async def _summarise(turn: Turn, model: BaseChatModel, notes: str, transcript: str, window: int) -> str:
    """Reads the whole transcript, a piece at a time, carrying the notes along."""
    system = SystemMessage(_INSTRUCTION.format(words=min(1000, window // 20)))
    size, position = max(window // 2, _LEAST_ROOM), 0
    while position < len(transcript):
        end = position + tokens.characters_within(transcript[position : position + size * 4], size)
        if end < len(transcript):  # not in the middle of a name or a number
            end = next(filter(None, (transcript.rfind(mark, (position + end) // 2, end) + 1 for mark in "\n。 ")), end)
        text = f"Earlier notes:\n{notes or 'none'}\n\nConversation:\n{transcript[position:end]}\n\nNow write the notes."
        try:
            reply = await retried(partial(model.ainvoke, [system, HumanMessage(turn.masked(text))]), turn.settings)
        except ModelFailure as failure:
            size = min(size, tokens.estimate(transcript[position:end])) // 2
            if failure.kind != "overflow" or size < _SMALLEST_PIECE:
                raise
            continue
        notes = (text := text_of(reply))[: tokens.characters_within(text, max(window // 5, _LEAST_ROOM))] or notes
        position = end
    return notes


def _transcript(message: AnyMessage) -> str:
    calls = "".join(f"\nCalled {call['name']}({call['args']})" for call in calls_of(message))
    who = "Result" if is_result(message) else "Assistant" if is_reply(message) else "User"
    return f"{who}: {text_of(message)}{calls}"


def _quotes(said: Sequence[str], room: int) -> list[str]:
    """The user's own words. If they are too many, the task in hand comes first, then the first one, then the short."""
    kept, places = {}, range(len(said))
    if said and (task := tokens.estimate(said[-1])) <= 2 * room:  # a long task may take twice the room
        room = max(room, task + room // 4)
    for place in dict.fromkeys([*places[-1:], *places[:1], *sorted(places, key=lambda n: len(said[n]))]):
        text = said[place]
        if tokens.estimate(text) > room and place in (0, places[-1]):  # a pasted file: its ends hold the task
            side = tokens.characters_within(text, min(room // 4, _LONGEST_END))
            text = f"{text[:side]}\n[…]\n{text[-side:]}" if side else ""
        if text and tokens.estimate(text) <= room:
            kept[place] = text
            room -= tokens.estimate(text) + 2
    return [kept[place] for place in sorted(kept)]
