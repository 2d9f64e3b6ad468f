"""The classic text protocol: Thought, Action, Action Input, Observation, Final Answer. It needs only plain chat."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from agentcli.events import Json
from agentcli.messages import Call, Message
from agentcli.models.call_fragments import CUT_OFF, JSON_DECODER, parse_arguments
from agentcli.models.protocols import text_calls, wire
from agentcli.models.protocols.base import Enough, Link, Prompt, Reply
from agentcli.models.think_tags import ends_in_code
from agentcli.plugins.base import ToolSpec

_FORMAT = """To use a tool, reply in exactly this form, and then stop:
Thought: one short line
Action: the tool's name
Action Input: its arguments, as a JSON object

The result comes back as "Observation: ...". When you can answer, or no tool is needed, reply:
Final Answer: your answer"""

_LABEL = re.compile(
    r"^[ \t]{0,3}\**(thought|action input|action|observation|final answer)\**[ \t]*[:：](?:\*\*)?[ \t]*", re.I | re.M
)
_OPENING_FENCE = re.compile(r"\A\s*`{1,3}(?:json)?\s*")
_FENCED_STEP = re.compile(r"\s*```\w*\s*\n(\**(?:thought|action)\**[:：].*)\n```\s*", re.I | re.S)
_NO_ACTION = re.compile(r"\W*(none|n/a|null|no action|no tool|无)( needed| required)?\W*", re.I)
_JSON_BLOCK = re.compile(r'(?:```(?:json)?\s*)?\{\s*"action"\s*:.*\}\s*(?:```)?\s*\Z', re.S)


async def reply(prompt: Prompt, link: Link) -> Reply:
    if not prompt.tools and not any(message.calls for message in prompt.messages):
        turns = (("assistant" if m.role == "assistant" else "user", m.text, m.images) for m in prompt.messages)
        return await link.send({"messages": wire.alternating(prompt.system, turns)}, link.show)
    listing = "\n".join(
        f"- {tool.name}: {tool.description}\n  Arguments: {_dump(tool.parameters)}" for tool in prompt.tools
    )
    system = f"{prompt.system}\n\nYou have these tools:\n{listing or 'none'}\n\n{_FORMAT}".lstrip()
    body = {"messages": wire.alternating(system, _turns(prompt.messages))}
    answer = await link.send(body, _StepStream(link).feed)
    if not answer.calls:
        read(answer, prompt.tools)
    return answer


def _turns(messages: Sequence[Message]) -> Iterator[tuple[str, str, list[str]]]:
    for message in messages:
        if message.role == "tool":
            yield "user", f"Observation: {message.text}", []
        elif message.role != "assistant":
            yield "user", message.text, message.images
        elif message.calls:
            lines = [f"Thought: {message.text}"] if message.text else []
            lines += [f"Action: {call.name}\nAction Input: {_dump(call.args)}" for call in message.calls]
            yield "assistant", "\n".join(lines), []
        else:  # a malformed step goes back as it was written
            yield "assistant", message.text if _LABEL.match(message.text) else f"Final Answer: {message.text}", []


def read(reply: Reply, tools: Sequence[ToolSpec]) -> None:
    """Turns the reply's raw text into a thought with calls, an answer, or a fault to explain to the model."""
    by_name = {tool.name: tool for tool in tools}
    raw = reply.text
    if fenced := _FENCED_STEP.fullmatch(raw):
        reply.text = fenced[1]
    try:
        _read_sections(reply, by_name)
    except ValueError as error:
        reply.text, reply.calls = raw, []
        reply.fault = CUT_OFF if reply.finish == "length" else f"That step is malformed: {error}.\n{_FORMAT}"


def _read_sections(reply: Reply, tools: dict[str, ToolSpec]) -> None:
    opening, sections = _sections(reply.text)
    if any(label == "action" for label, _ in sections) and not _acts(sections):
        sections = [(label, text) for label, text in sections if label in ("thought", "final answer")] or [
            ("thought", "")
        ]
    thoughts = [opening]
    steps: list[list[str]] = []  # each an action and its input
    for label, text in sections:
        if label == "final answer" and not steps:
            reply.text = text
            return _keep_thought(reply, thoughts)
        if label in ("observation", "final answer"):  # written before the tool has run, so invented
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
        if sections and not reply.calls:
            raise ValueError("it has neither an Action nor a Final Answer")
        return None
    for action, given in steps:
        name, value = _action(action, given)
        if name.lower() == "final answer":
            reply.text, reply.calls = value if isinstance(value, str) else _dump(value), []
            return _keep_thought(reply, thoughts)
        if reply.finish == "length" and not isinstance(value, dict):
            raise ValueError("it was cut off")
        reply.calls.append(Call("", name, _arguments(value, tools.get(name))))
    reply.text = _joined(thoughts)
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


def _keep_thought(reply: Reply, thoughts: list[str]) -> None:
    reply.reasoning = reply.reasoning or _joined(thoughts)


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


def _arguments(value: Any, tool: ToolSpec | None) -> Json:
    if isinstance(value, str) and len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
        try:
            value = JSON_DECODER.decode(value)
        except ValueError:
            value = value if value[0] in value[1:-1] else value[1:-1]
    if isinstance(value, dict) or (isinstance(value, str) and value.startswith("{")):
        return parse_arguments(value)
    properties, required = (tool.parameters.get(key, ()) if tool else () for key in ("properties", "required"))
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

    def __init__(self, link: Link) -> None:
        self._link = link
        self._text = ""
        self._answering = False

    def feed(self, piece: str) -> None:
        if self._answering:
            return self._link.show(piece)
        self._text += piece
        if not _LABEL.search(self._text, max(0, len(self._text) - len(piece) - 40)):
            return None
        opening, sections = _sections(self._text)
        labels = [label for label, _ in sections]
        if _acts(sections):
            if {"observation", "final answer"} & set(labels[labels.index("action") :]):
                raise Enough
        elif "final answer" in labels and (answer := sections[-1][1]).strip("*"):
            self._answering = True
            self._link.think(_joined([opening, *(text for label, text in sections if label == "thought")]))
            self._link.show(answer + self._text[len(self._text.rstrip()) :])
        return None


def _dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
