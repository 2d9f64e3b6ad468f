"""The classic text protocol: Thought, Action, Action Input, Observation, Final Answer. It needs only plain chat."""

import re
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.tools import BaseTool

from agentcli.config.endpoint import Endpoint
from agentcli.events import Json
from agentcli.messages import calls_of, text_of
from agentcli.models import wire
from agentcli.models.channel import Channel
from agentcli.models.parsing import JSON_DECODER, StopReading, parse_arguments
from agentcli.models.protocols import text_calls
from agentcli.models.think_tags import ends_in_code
from agentcli.models.wire import dump
from agentcli.tools import parameters_of

_FORMAT = """To use a tool, reply in exactly this form, and then stop:
Thought: one short line
Action: the tool's name
Action Input: its arguments, as a JSON object

The result comes back as "Observation: ...". When you can answer, or no tool is needed, reply:
Final Answer: your answer"""

_LABEL = re.compile(
    r"^[ \t]{0,3}\**(thought|action input|action|observation|final answer)\**[ \t]*[:：](?:\*\*)?[ \t]*", re.I | re.M
)
_LAST_LABELS = {"observation", "final answer"}
_OPENING_FENCE = re.compile(r"\A\s*`{1,3}(?:json)?\s*")
_FENCED_STEP = re.compile(r"\s*```\w*\s*\n(\**(?:thought|action)\**[:：].*)\n```\s*", re.I | re.S)
_NO_ACTION = re.compile(r"\W*(none|n/a|null|no action|no tool|无)( needed| required)?\W*", re.I)
_JSON_BLOCK = re.compile(r'(?:```(?:json)?\s*)?\{\s*"action"\s*:.*\}\s*(?:```)?\s*\Z', re.S)


async def reply(
    messages: Sequence[BaseMessage], tools: Sequence[BaseTool], schema: Json | None, channel: Channel
) -> AIMessage:
    system, rest = wire.split_system(messages)
    if not tools and not any(map(calls_of, rest)):
        body = {"messages": wire.alternating(system, channel.convert(rest, _plain_turn))}
        return await channel.send(body, channel.show)
    listing = "\n".join(
        f"- {tool.name}: {tool.description}\n  Arguments: {dump(parameters_of(tool))}" for tool in tools
    )
    system = f"{system}\n\nYou have these tools:\n{listing or 'none'}\n\n{_FORMAT}".lstrip()
    body = {"messages": wire.alternating(system, channel.convert(rest, _turn))}
    stream = _StepStream(channel)
    answer = await channel.send(body, stream.feed, stream.restart)
    if not answer.tool_calls and not answer.invalid_tool_calls:
        read(answer, tools)
    return answer


def _plain_turn(message: BaseMessage, endpoint: Endpoint) -> wire.PlainMessage:
    if wire.role_of(message) == "assistant":
        return wire.turn("assistant", text_of(message))
    return wire.turn("user", text_of(message), wire.image_parts(message))


def _turn(message: BaseMessage, endpoint: Endpoint) -> wire.PlainMessage:
    role, text = wire.role_of(message), text_of(message)
    if role == "tool":
        return wire.turn("user", f"Observation: {wire.result_text(message)}", wire.image_parts(message))
    if role != "assistant":
        return _plain_turn(message, endpoint)
    calls = [*calls_of(message), *(call | {"args": {}} for call in getattr(message, "invalid_tool_calls", ()))]
    if not calls:  # a malformed step goes back as it was written
        return wire.turn(role, text if _LABEL.match(text) else f"Final Answer: {text}")
    lines = [f"Thought: {text}"] if text else []
    return wire.turn(role, "\n".join(lines + [f"Action: {c['name']}\nAction Input: {dump(c['args'])}" for c in calls]))


def read(reply: AIMessage, tools: Sequence[BaseTool]) -> None:
    """Turns the reply's raw text into a thought with calls, an answer, or a fault to explain to the model."""
    raw = str(reply.content)
    if fenced := _FENCED_STEP.fullmatch(raw):
        reply.content = fenced[1]
    try:
        _read_sections(reply, {tool.name: tool for tool in tools})
    except ValueError as error:
        reply.content, reply.tool_calls = raw, []
        text_calls.set_fault(reply, f"That step is malformed: {error}.\n{_FORMAT}")


def _read_sections(reply: AIMessage, tools: dict[str, BaseTool]) -> None:
    opening, sections = _sections(str(reply.content))
    if any(label == "action" for label, _ in sections) and not _acts(sections):
        sections = [(label, text) for label, text in sections if label in ("thought", "final answer")] or [
            ("thought", "")
        ]
    thoughts = [opening]
    steps: list[list[str]] = []  # each an action and its input
    for label, text in sections:
        if label == "final answer" and not steps:
            reply.content = text
            return _keep_thought(reply, thoughts)
        if label in _LAST_LABELS:  # written before the tool has run, so invented
            break
        if label == "action":
            steps.append([text, ""])
        elif label == "action input":
            if not steps:
                raise ValueError("Action Input has no Action before it")
            steps[-1][1] = text
        elif not steps:
            thoughts.append(text)
    if not steps and (block := _JSON_BLOCK.search(thoughts[-1])) and (sections or not opening[: block.start()].strip()):
        thoughts[-1], steps = thoughts[-1][: block.start()], [[block[0], ""]]
    if not steps:
        text_calls.recover(reply, tools, bare=False)
        if sections and not reply.tool_calls:
            raise ValueError("it has neither an Action nor a Final Answer")
        return None
    for action, given in steps:
        name, value = _action(action, given)
        if name.lower() == "final answer":
            reply.content, reply.tool_calls = value if isinstance(value, str) else dump(value), []
            return _keep_thought(reply, thoughts)
        if text_calls.was_cut(reply) and not isinstance(value, dict):
            raise ValueError("it was cut off")
        reply.tool_calls.append(text_calls.new_call(name, _arguments(value, tools.get(name))))
    reply.content = _joined(thoughts)
    return None


def _sections(text: str) -> tuple[str, list[tuple[str, str]]]:
    """What comes before any label, then each label with its text. The final answer takes all that follows it."""
    labels = []
    for label in _LABEL.finditer(text):
        if not ends_in_code(text[: label.start()]):
            labels.append(label)
            if label[1].lower() == "final answer":
                break
    ends = [*(label.start() for label in labels), len(text)]
    return text[: ends[0]], [
        (m[1].lower(), text[m.end() : end].strip()) for m, end in zip(labels, ends[1:], strict=True)
    ]


def _acts(sections: list[tuple[str, str]]) -> bool:
    """Small models write "Action: None" on their way to an answer."""
    return any(label == "action" and not _NO_ACTION.fullmatch(text) for label, text in sections)


def _keep_thought(reply: AIMessage, thoughts: list[str]) -> None:
    if thought := _joined(thoughts):
        reply.additional_kwargs.setdefault("reasoning_content", thought)


def _joined(thoughts: list[str]) -> str:
    return "\n".join(thought.strip() for thought in thoughts if thought.strip())


def _action(action: str, given: str) -> tuple[str, Any]:
    """The tool's name and its input, from either the two-line form or a JSON block."""
    if (block := _OPENING_FENCE.sub("", action)).startswith("{"):
        step = _json_at_start(block, "the Action")
        name = step.get("action", step.get("name"))
        if not isinstance(name, str):
            raise ValueError('the JSON block needs "action" and "action_input"')
        return name, step.get("action_input", step.get("arguments"))
    name = action.strip("`*\"'[] \n").removesuffix("()")
    if not name or "\n" in name or "(" in name:
        raise ValueError("Action must be only the tool's name, with the arguments in Action Input")
    if (value := _OPENING_FENCE.sub("", given)).startswith("{"):
        return name, _json_at_start(value, "Action Input")
    return name, value.rstrip("`\n ")


def _json_at_start(text: str, what: str) -> Json:
    try:
        value: Json = JSON_DECODER.raw_decode(text)[0]
    except ValueError as error:
        raise ValueError(f"{what} is not valid JSON ({error})") from None
    return value


def _arguments(value: Any, tool: BaseTool | None) -> Json:
    if isinstance(value, str) and len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
        try:
            value = JSON_DECODER.decode(value)
        except ValueError:
            value = value if value[0] in value[1:-1] else value[1:-1]
    if isinstance(value, dict) or (isinstance(value, str) and value.startswith("{")):
        return parse_arguments(value)
    properties, required = (parameters_of(tool).get(key, ()) if tool else () for key in ("properties", "required"))
    if not properties or (not required and value in (None, "", "None", "none", "null")):
        return {}
    is_named = (
        isinstance(value, str) and re.split("[=:]", value)[0].strip("\"' ") in properties and value not in properties
    )
    if value in (None, "") or is_named or len(required or properties) != 1:
        raise ValueError(f"Action Input must be a JSON object with {', '.join(required or properties)}")
    return {next(iter(required or properties)): value}  # the classic form gives a lone argument bare


class _StepStream:
    """Streams what follows "Final Answer:", and hangs up on a model that starts to invent an observation.

    A stop sequence would do the latter too, but would silently cut an answer that holds the word "Observation:".
    """

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.restart()

    def restart(self) -> None:
        self._pieces: list[str] = []
        self._tail = ""
        self._answering = False

    def feed(self, piece: str) -> None:
        if self._answering:
            return self._channel.show(piece)
        self._pieces.append(piece)
        self._tail = self._tail[-40:] + piece
        if not any(label.lower() in _LAST_LABELS for label in _LABEL.findall(self._tail)):
            return None
        opening, sections = _sections(whole := "".join(self._pieces))
        labels = [label for label, _ in sections]
        if _acts(sections):
            if _LAST_LABELS & set(labels[labels.index("action") :]):
                raise StopReading
        elif "final answer" in labels and (answer := sections[-1][1]).strip("*"):
            self._answering = True
            self._channel.think(_joined([opening, *(text for label, text in sections if label == "thought")]))
            self._channel.show(answer + whole[len(whole.rstrip()) :])
        return None
