"""One reply: a Thought, then Actions or the Answer, under a grammar that is made from the tools' schemas."""

import re
from collections.abc import Sequence
from contextlib import suppress

from langchain_core.messages import AIMessage, BaseMessage, ToolCall
from langchain_core.tools import BaseTool

from agentcli.events import Json
from agentcli.messages import calls_in, last_question
from agentcli.models import tokens, wire
from agentcli.models.channel import Channel
from agentcli.models.parsing import JSON_DECODER, StopReading
from agentcli.models.protocols import native, react, text_calls
from agentcli.models.protocols.grammar import Grammar, literal
from agentcli.models.protocols.guided import guard, server
from agentcli.models.protocols.guided.prompt import Part, call_text, part_of, preamble, signature
from agentcli.tools import kind_of, only_reads, parameters_of

_MOST_CALLS = 8  # in one step
_LONGEST_THOUGHT = 600  # characters
_TRIES = 3
_OTHER_WAY = " Another tool that may find it is"
_ANSWER = re.compile(r"^Answer(?: in ([^:\n]+))?: ?", re.M)
_ACTION = re.compile(r"^Action: *", re.M)
_CALL = re.compile(r"([^\n(]+)\(")
_KEY = re.compile(r"\s*([^=(),\n]+?) *= *")
_END = re.compile(r"\s*\)")


async def reply(
    messages: Sequence[BaseMessage], tools: Sequence[BaseTool], schema: Json | None, channel: Channel
) -> AIMessage:
    instructions, rest = wire.split_system(messages)
    if not tools and not any(calls_in(rest)):
        return await _plain_reply(messages, schema, channel)
    start, only_named = preamble(instructions, tools, _budget(channel) // 2)
    await server.read_ahead(start, channel)
    by_name = {tool.name: tool for tool in tools}
    earlier = list(calls_in(rest[last_question(rest) or 0 :]))
    only_named -= {call["name"] for call in calls_in(rest)} | {tool.name for tool in tools if _is_obvious(tool)}
    parts, offered = [*start, *map(part_of, rest)], dict(by_name)
    for tries_left in reversed(range(_TRIES)):
        step = await _step(parts, offered, schema, channel)
        if not step.tool_calls:
            return step
        name = step.tool_calls[0]["name"]
        new = [call for call in step.tool_calls if not await _is_repeat(call, earlier, by_name, channel)]
        if not tries_left or (new and name not in only_named):
            step.tool_calls = _independent(new or step.tool_calls, parts[len(start) :])
            break
        # The model is told as if by the tool, and tries again. The conversation keeps only its last try.
        if new:
            only_named.remove(name)
            objection = f"Not run yet. Read this, and then call it or another tool: {signature(by_name[name])}"
        else:
            offered = {}  # given the other tools, it would try them at random
            objection = "You have made this call already. Answer from the results above."
        parts += [part_of(step), Part("tool", f"Observation: {objection}")]
    await guard.mark_unrequested(step, rest, by_name, channel)
    return step


async def native_reply(
    messages: Sequence[BaseMessage], tools: Sequence[BaseTool], schema: Json | None, channel: Channel
) -> AIMessage:
    """For an embedded model whose template does carry calls. It is as small, so it has the same cache and guard."""
    if not tools:
        return await _plain_reply(messages, schema, channel)
    if not _fits_natively(tools, channel):
        return await reply(messages, tools, schema, channel)
    instructions, rest = wire.split_system(messages)
    channel.options = server.fields(channel) | channel.options
    await read_ahead(instructions, tools, True, channel)
    step = await native.reply(messages, tools, schema, channel)
    await guard.mark_unrequested(step, rest, {t.name: t for t in tools}, channel)
    return step


async def read_ahead(instructions: str, tools: Sequence[BaseTool], is_native: bool, channel: Channel) -> None:
    """Has the embedded server read all that comes before the conversation."""
    if is_native and _fits_natively(tools, channel):
        parts = [Part("system", instructions)] if instructions else []
        await server.read_ahead(parts, channel, [native.describe(tool) for tool in tools])
    else:
        await server.read_ahead(preamble(instructions, tools, _budget(channel) // 2)[0], channel)


def _fits_natively(tools: Sequence[BaseTool], channel: Channel) -> bool:
    """Schemas are far longer than signatures, and cannot be shortened."""
    return tokens.estimate(wire.dump([native.describe(tool) for tool in tools])) <= _budget(channel)


def _is_obvious(tool: BaseTool) -> bool:
    """Whether its name is enough to call it by."""
    is_harmless = only_reads(tool) or (only_reads(tool) is None and kind_of(tool) == "built-in")
    return bool(is_harmless) and len(parameters_of(tool).get("required", [])) < 2


def _budget(channel: Channel) -> int:
    return (channel.facts.context_window or 8192) // 2


async def _plain_reply(messages: Sequence[BaseMessage], schema: Json | None, channel: Channel) -> AIMessage:
    fields = server.fields(channel)
    if schema and channel.facts.software == "llamacpp":
        grammar = Grammar()
        fields["grammar"] = grammar.text(grammar.value(schema))
    elif schema:
        fields["response_format"] = server.response_format(schema)
    channel.options = fields | channel.options
    return await react.reply(messages, [], schema, channel)


async def _step(parts: list[Part], tools: dict[str, BaseTool], schema: Json | None, channel: Channel) -> AIMessage:
    stream = _Stream(channel)
    # Left alone, a small model goes straight to the last tool that it needs, and invents that tool's input.
    opening = "Thought: The user gave" if parts[-1].role == "user" else "Thought:"
    step = await server.write(parts, opening, _grammar(tools, schema, parts), channel, stream.feed)
    text = str(step.content)
    answer, action = _ANSWER.search(text), _ACTION.search(text)
    label = min(filter(None, [answer, action]), key=lambda each: each.start(), default=None)
    if step.tool_calls or (not label and not text.startswith("Thought:")):  # from a server with no grammar
        return step
    thought = text[: label.start() if label else None].removeprefix("Thought:").strip()
    if answer and label is answer:
        step.content = text[answer.end() :]
        step.additional_kwargs |= {"reasoning_content": thought, "language": answer[1]}
        return step
    step.content = thought
    with suppress(ValueError):
        step.tool_calls = [read_call(text, each.end()) for each in _ACTION.finditer(text.partition("\nObservation")[0])]
    if text_calls.was_cut(step):
        step.tool_calls = []
    elif action and not (step.tool_calls and all(call["name"] in tools for call in step.tool_calls)) and tools:
        step.tool_calls = await _calls_as_json([*parts, Part("assistant", f"Thought: {thought}")], tools, channel)
    if not step.tool_calls:
        text_calls.set_fault(step, "That step is malformed. After the Thought, write an Action or the Answer.")
    return step


def _grammar(tools: dict[str, BaseTool], schema: Json | None, parts: list[Part]) -> str:
    """For what follows the Thought's opening."""
    grammar = Grammar()
    thought = grammar.rule(rf'(" " [^\n]{{1,{_LONGEST_THOUGHT}}})?')
    # The model names its language first, since that keeps it to the user's.
    question = next((part.text for part in reversed(parts) if part.role == "user"), "")
    initial = "[A-Z]" if _is_latin(question) else "[A-DF-Z]"  # any language but English
    answer = grammar.value(schema) if schema else r"[^\x00]+"
    ending, actions = rf'"\nAnswer in " {initial} [a-z]{{2,12}} ": " {answer}', ""
    if tools:
        calls = [f'{literal(f"{name}(")} {grammar.arguments(parameters_of(tool))} ")"' for name, tool in tools.items()]
        # Without the last word, which is what a model expects next, it would be forced into more calls.
        actions = grammar.rule(rf'("\nAction: " ({" | ".join(calls)})){{1,{_MOST_CALLS}}} "\nObservation"?')
        ending += f" | {actions}"
    if parts[-1].role != "tool":
        # The first Thought is one sentence and then a plan. Without one, the model goes astray far more often.
        return grammar.text(rf'" " ([^\n.] | "." [^ \n]){{1,250}} [."。] " Plan:" {thought} ({ending})')
    verdicts = ['" Refused."'] + ['" OK."'] * (not parts[-1].text.startswith("Observation: Error"))
    # Left alone, a small model gives up at the first lookup that fails. It is made to try one other way.
    if actions and _OTHER_WAY not in next((part.text for part in reversed(parts) if part.role == "assistant"), ""):
        not_found = f'" Not found.{_OTHER_WAY}" {thought} {actions}'
    else:
        not_found = f'" Not found. I say so." {thought} ({ending})'
    return grammar.text(f"({' | '.join(verdicts)}) {thought} ({ending}) | {not_found}")


def _is_latin(text: str) -> bool:
    """Latin words are counted against other letters, since names and codes are Latin in any language."""
    return len(re.findall("[A-Za-z]+", text)) >= len(re.findall(r"[^\W\d\x00-\u024f]", text))


def read_call(text: str, place: int) -> ToolCall:
    """Reads `name(key=JSON, ...)`, or raises ValueError."""
    if not (name := _CALL.match(text, place)):
        raise ValueError
    args, place = {}, name.end()
    while not _END.match(text, place):
        if not (key := _KEY.match(text, place)):
            raise ValueError
        args[key[1]], place = JSON_DECODER.raw_decode(text, key.end())
        place += text.startswith(",", place)
    return text_calls.new_call(name[1].strip(), args)


async def _calls_as_json(parts: list[Part], tools: dict[str, BaseTool], channel: Channel) -> list[ToolCall]:
    """Servers other than llama.cpp constrain only JSON. They are asked so when the model's own Action is malformed."""
    name = await server.choose([*parts, Part("user", "Which tool do you call?")], list(tools), channel)
    if name in tools:
        question = Part("user", f"Give the arguments for {name}, as a JSON object.")
        args = await server.ask_json([*parts, question], parameters_of(tools[name]), channel)
        if isinstance(args, dict):
            return [text_calls.new_call(name, args)]
    return []


async def _is_repeat(call: ToolCall, earlier: list[ToolCall], tools: dict[str, BaseTool], channel: Channel) -> bool:
    """The same call may give something new once another has changed things."""
    written = [call_text(each) for each in earlier]
    if call_text(call) not in written:
        return False
    since = earlier[len(written) - written[::-1].index(call_text(call)) :]
    others = {each["name"] for each in since} & tools.keys() - {call["name"]}
    return not any([await guard.changes(tools[name], channel) for name in others])


def _independent(calls: list[ToolCall], parts: list[Part]) -> list[ToolCall]:
    """A call to another tool waits for the next step if it has a value that nobody gave: it guesses at a result."""
    known = "\n".join(part.text for part in parts if part.role != "assistant")
    for place, call in enumerate(calls):
        if call["name"] != calls[0]["name"] and not all(guard.occurs(each, known) for each in call["args"].values()):
            return calls[:place]
    return calls


class _Stream:
    """Shows the Answer as it comes, and hangs up on a model that starts to write an Observation.

    The Thought is held until it is known which of the two follows it.
    """

    def __init__(self, channel: Channel) -> None:
        self._channel, self._text, self._is_answering = channel, "", False

    def feed(self, piece: str) -> None:
        if self._is_answering:
            return self._channel.show(piece)
        self._text += piece
        answer, action = _ANSWER.search(self._text), _ACTION.search(self._text)
        if action and not (answer and answer.start() < action.start()):
            # On llama.cpp the grammar ends the reply there, and the last chunk has the token counts.
            if "\nObservation:" in self._text[action.end() :]:
                raise StopReading
        elif answer and (start := self._text[answer.end() :]):
            self._is_answering = True
            self._channel.think(self._text[: answer.start()].removeprefix("Thought:").strip())
            self._channel.show(start)
        return None
