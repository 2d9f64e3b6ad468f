"""One reply: a Thought, then Actions or the Answer. A step that shows a known fault is written again."""

import re
from collections.abc import Callable, Mapping, Sequence

from langchain_core.messages import AIMessage, BaseMessage, ToolCall
from langchain_core.tools import BaseTool

from agentcli.events import Json
from agentcli.messages import calls_in, is_result, last_question, reasoning_of, results_in, text_of
from agentcli.models import tokens, wire
from agentcli.models.channel import Channel
from agentcli.models.protocols import native, react, text_calls
from agentcli.models.protocols.grammar import Grammar
from agentcli.models.protocols.guided import form, guard, ids, server
from agentcli.models.protocols.guided.prompt import Part, call_text, part_of, preamble, signature
from agentcli.tools import kind_of, only_reads, parameters_of

_TRIES = 3
_FORMULA = re.compile(r"[\d)](?: ?[*+] ?| [-/] )[\d(]")  # but not a date
_WORD = re.compile(r"[^\W\d]{2}")
_SENTENCES = re.compile(r"[.?!] +\S|[。？！]\S")
_LONGEST_CHECKED = 160  # characters of an Answer that are held back to check it
_LONG_NUMBER = re.compile(r"\d{3,}")  # shorter ones it works out well in its head
_LONGEST_WORKING = 600  # characters


async def reply(
    messages: Sequence[BaseMessage], tools: Sequence[BaseTool], schema: Json | None, channel: Channel
) -> AIMessage:
    instructions, rest = wire.split_system(messages)
    if not tools and not any(calls_in(rest)):
        return await _plain_reply(messages, schema, channel)
    start, only_named = _preamble(instructions, tools, channel)
    await server.read_ahead(start, channel)
    only_named -= {call["name"] for call in calls_in(rest)} | {tool.name for tool in tools if _is_obvious(tool)}
    offered, turn = {tool.name: tool for tool in tools}, guard.with_request(rest)
    turn = turn[last_question(turn) or 0 :]
    request, earlier, parts = text_of(turn[0]), list(calls_in(turn)), [*start, *map(part_of, rest)]
    known = "\n".join(part.text for part in parts[len(start) - 1 :] if part.role != "assistant")
    shape = form.Form(offered, schema, request)
    if is_result(last := rest[-1]):
        before = next(part.text for part in reversed(parts) if part.role == "assistant")
        opening, grammar = "", shape.with_judgement(last, before, {call["name"] for call in earlier})
    else:
        # Left alone, a small model goes straight to the last tool that it needs, and invents that tool's input.
        opening, grammar = " The user gave", shape.with_plan()
    for tries in range(1, _TRIES + 1):
        is_first_try = tries == 1
        if not (is_first_try or server.is_guided(parts, channel)):  # a chat cannot be given its first words
            parts.append(Part("user", f"Go on from this:\nThought:{opening}"))
        is_checked = is_first_try and is_result(last)
        stream = form.Stream(channel, _LONGEST_CHECKED if is_checked else 0)
        step = await _step(parts, f"Thought:{opening}", grammar, offered, channel, stream.feed)
        grammar = shape.free()
        if not step.tool_calls:
            if not (is_checked and not stream.is_shown and (objection := _objection(step, turn, offered, known))):
                stream.show()
                return step
            opening = f" {reasoning_of(step)} {objection}"  # the Thought goes on, and may still come to the same end
            continue
        call, tried = step.tool_calls[0], part_of(step)
        new = [each for each in step.tool_calls if not await _is_repeat(each, earlier, offered, channel)]
        step.tool_calls = new or step.tool_calls
        # The model is told as if by the tool, and tries again. The conversation keeps only its last try.
        if tries == _TRIES:
            break
        if not new:
            same = [each for each in earlier if call_text(each) == call_text(call)][-1]
            result = part_of(results_in(turn)[same["id"]]).text.removeprefix("Observation: ")
            parts += [tried, Part("tool", f"Observation: Not run again. The first time, it gave: {result}")]
            # Given the other tools, it would try them at random.
            opening, grammar = " I have that result already.", form.Form({}, schema, request).free()
        elif call["name"] in only_named:
            only_named.remove(call["name"])
            parts += [tried, Part("tool", f"Observation: Not run yet. Read this: {signature(offered[call['name']])}")]
            opening = " The call has not run yet. By that description,"
        elif is_first_try and (name := ids.invented(call, known)):
            parts += [tried, Part("tool", f"Observation: Not run, since nobody gave that {name}.")]
            opening = f" I need the {name} first. The tool that gives it is"
        elif is_first_try and not earlier and call["name"] in offered and _is_word_problem(call, request):
            # Its formula is mostly wrong unless it has first worked the problem out, as it would with no tools.
            working = await server.write(parts[len(start) :], "", Grammar().text(r"[^\x00]+"), channel)
            opening = f" {' '.join(text_of(working).split())[-_LONGEST_WORKING:]} I check the last step."
            grammar = shape.with_call(call["name"])
        else:
            await guard.mark_unrequested(step, rest, offered, channel)
            if earlier or not is_first_try or "unrequested" not in step.response_metadata:
                return step
            # Most often it has skipped a lookup, which is no reason to ask the user yet.
            opening = " Before I change anything, I look up what the request depends on, with"
    await guard.mark_unrequested(step, rest, offered, channel)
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
        await server.read_ahead(_preamble(instructions, tools, channel)[0], channel)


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


async def _step(
    parts: list[Part],
    opening: str,
    grammar: str,
    tools: Mapping[str, BaseTool],
    channel: Channel,
    on_text: Callable[[str], None],
) -> AIMessage:
    step = await server.write(parts, opening, grammar, channel, on_text)
    text = str(step.content)
    thought, label = form.split(text)
    if step.tool_calls or (not label and not text.startswith("Thought:")):  # from a server with no grammar
        return step
    if label and label["answer"]:
        step.content = text[label.end() :]
        step.additional_kwargs |= {"reasoning_content": thought, "language": label["language"]}
        return step
    step.content = thought
    if label and not text_calls.was_cut(step):
        step.tool_calls = form.read_calls(text, label.end())
        if tools and not (step.tool_calls and step.tool_calls[0]["name"] in tools):
            step.tool_calls = await _calls_as_json([*parts, Part("assistant", f"Thought: {thought}")], tools, channel)
    if not step.tool_calls:
        text_calls.set_fault(step, "That step is malformed. After the Thought, write an Action or the Answer.")
    return step


def _objection(step: AIMessage, turn: Sequence[BaseMessage], tools: Mapping[str, BaseTool], known: str) -> str:
    """Why an Answer is too early, in words that the model can go on from, or ""."""
    thought, answer = reasoning_of(step), text_of(step)
    if not thought or not step.additional_kwargs.get("language"):
        return ""
    if found := ids.not_looked_up(f"{thought} {answer}", turn, tools):
        return f"But {found} is only an id. The tool that takes it is"
    if not ids.occurs(_LONG_NUMBER.findall(answer.replace(",", "")), f"{known} {thought}".replace(",", "")):
        return "I must not guess the result, so I work it out with"
    return ""


def _preamble(instructions: str, tools: Sequence[BaseTool], channel: Channel) -> tuple[list[Part], set[str]]:
    # A small model miscopies a long path. Without it, the saved prompt also serves in any folder.
    here = re.sub(rf"(?<= ){re.escape(str(channel.settings.folder))}$", ".", instructions, flags=re.M)
    return preamble(here, tools, _budget(channel) // 2)


def _is_word_problem(call: ToolCall, request: str) -> bool:
    """Whether the call has a formula that the model made from a request of several sentences."""
    texts = [each for each in call["args"].values() if isinstance(each, str) and not _WORD.search(each)]
    made = [each for each in texts if _FORMULA.search(each) and each.replace(" ", "") not in request.replace(" ", "")]
    return bool(made and _SENTENCES.search(request))


async def _calls_as_json(parts: list[Part], tools: Mapping[str, BaseTool], channel: Channel) -> list[ToolCall]:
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
    others = {each["name"] for each in since} & tools.keys()
    return not any([await guard.changes(tools[name], channel) for name in others])
