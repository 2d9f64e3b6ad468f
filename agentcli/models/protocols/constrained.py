"""The server's decoding makes an invalid call impossible: a grammar on llama.cpp, and a JSON Schema elsewhere."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from agentcli.events import Json
from agentcli.messages import Message
from agentcli.models.call_fragments import CUT_OFF, JSON_DECODER
from agentcli.models.protocols import wire
from agentcli.models.protocols.base import Link, Prompt, Reply
from agentcli.models.protocols.calls_only import step as calls_only
from agentcli.models.protocols.formats import MOST_CALLS, Format, as_call, closed, dump, format_for
from agentcli.models.protocols.grammar import Grammar
from agentcli.models.protocols.transcript import answer, with_calls
from agentcli.models.relevance import narrowed
from agentcli.models.think_tags import partial_marker


async def reply(prompt: Prompt, link: Link) -> Reply:
    form = format_for(link.facts)
    if link.endpoint.provider == "local" or form.style == "calls only":
        prompt = narrowed(prompt, form.general_tools)
    step = {"mixed": _mixed, "json": _json, "calls only": calls_only.step}[form.style]
    found = await step(prompt, link, form) if prompt.tools else None
    return found or await answer(prompt, link, form)


async def _mixed(prompt: Prompt, link: Link, form: Format) -> Reply | None:
    grammar = Grammar()
    tag = form.opening.strip()
    prose, calls = grammar.text_without(tag), form.calls_rule(grammar, prompt.tools)
    # Under a schema, a thought could not be told from an answer that breaks it.
    root = f"{calls} | {grammar.value(prompt.schema)}" if prompt.schema else f"{prose} {calls}?"
    body = {"messages": _messages(prompt, form), "grammar": grammar.text(root)}
    held = ""

    def show_prose(piece: str) -> None:
        nonlocal held
        held += piece
        safe = held.find(tag) if tag in held else len(held) - partial_marker(held, tag)
        link.show(held[:safe])
        held = held[safe:]

    found = await link.send(form.request | body, show_prose)
    thought, opened, rest = found.text.partition(tag)
    if opened and not (prompt.schema and thought):
        try:
            return replace(found, text=thought, calls=form.read_calls(opened + rest))
        except ValueError as error:
            return _unusable(found, error)
    return found


async def _json(prompt: Prompt, link: Link, form: Format) -> Reply | None:
    schema = {"name": "step", "schema": _step_schema(prompt)}
    body = {"messages": _messages(prompt, form), "response_format": {"type": "json_schema", "json_schema": schema}}
    found = await link.send(form.request | body)
    try:
        match JSON_DECODER.decode(found.text):
            case {"calls": []}:
                return None
            case {"calls": list(calls), **rest}:
                return replace(found, text=str(rest.get("thought", "")), calls=[as_call(call) for call in calls])
        raise ValueError('it must be {"thought": ..., "calls": [...]}')
    except ValueError as error:
        return _unusable(found, error)


def _unusable(found: Reply, error: ValueError) -> Reply:
    return replace(found, fault=CUT_OFF if found.finish == "length" else f"That reply is malformed: {error}.")


def _step_schema(prompt: Prompt) -> Json:
    # Each tool's references are relative to its own schema, so they follow it to its place under $defs.
    definitions = {f"tool{n}": _moved(closed(t.parameters), f"#/$defs/tool{n}") for n, t in enumerate(prompt.tools)}
    calls = [
        _object(name={"type": "string", "enum": [tool.name]}, arguments={"$ref": f"#/$defs/{key}"})
        for tool, key in zip(prompt.tools, definitions, strict=True)
    ]
    listed = {"type": "array", "items": {"anyOf": calls}, "maxItems": MOST_CALLS}
    return _object(thought={"type": "string", "maxLength": 300}, calls=listed) | {"$defs": definitions}


def _object(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _moved(node: object, place: str) -> object:
    if isinstance(node, list):
        return [_moved(each, place) for each in node]
    if not isinstance(node, dict):
        return node
    is_local = isinstance(node.get("$ref"), str) and node["$ref"].startswith("#")
    moved = {key: _moved(value, place) for key, value in node.items()}
    return moved | {"$ref": place + node["$ref"][1:]} if is_local else moved


def _messages(prompt: Prompt, form: Format) -> list[Json]:
    return wire.alternating(form.system_text(prompt.system, prompt.tools), _turns(prompt.messages, form))


def _turns(messages: Sequence[Message], form: Format) -> Iterator[tuple[str, str, list[str]]]:
    for message, call in with_calls(messages):
        if call:
            yield "user", form.result_text(call, message.text), []
        elif message.role != "assistant":
            yield "user", message.text, message.images
        elif not message.calls:
            yield "assistant", message.text, []
        elif form.style == "json":
            yield "assistant", f'{{"thought": {dump(message.text)}, "calls": {form.calls_text(message.calls)}}}', []
        else:
            yield "assistant", f"{message.text}\n{form.calls_text(message.calls)}".lstrip(), []
