"""How the guided protocol reaches a server.

On llama.cpp a whole turn is one growing assistant message, written under a grammar. Other servers, and any request
with an image, get plain chat in which each Observation is a user's message.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from langchain_core.messages import AIMessage

from agentcli.events import Json
from agentcli.models import wire
from agentcli.models.channel import Channel
from agentcli.models.parsing import JSON_DECODER
from agentcli.models.protocols.grammar import Grammar, literal
from agentcli.models.protocols.guided.prompt import Part

_NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}  # the Thought takes its place
_LONGEST_REPLY = 2048  # tokens. A greedy model can repeat itself until the window is full, which takes a CPU very long.


def fields(channel: Channel) -> Json:
    """Sampling makes a small model miscopy ids, so it is greedy unless the user sets a temperature."""
    found: Json = {"temperature": 0} if channel.settings["agentcli.temperature"] == "default" else {}
    if channel.embedded and not channel.settings["agentcli.max_output_tokens"]:
        found["max_tokens"] = _LONGEST_REPLY
    return found | (_NO_THINKING if channel.facts.software in ("llamacpp", "vllm") else {})


def response_format(schema: Json) -> Json:
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}


async def write(
    parts: Sequence[Part],
    opening: str,
    grammar: str,
    channel: Channel,
    on_text: Callable[[str], None] | None = None,
) -> AIMessage:
    """The model's next text. Where it can be, that is `opening` and then text under `grammar`."""
    if not is_guided(parts, channel):
        return await channel.send(fields(channel) | {"messages": _chat(parts)}, on_text)
    turns = _turns(parts)
    so_far = turns.pop()["content"] + "\n" if turns and turns[-1]["role"] == "assistant" else ""
    prompt = await _rendered(turns, channel) + so_far + opening
    if on_text:
        on_text(opening)
    # The opening is read with the prompt, which is quicker than writing it.
    reply = await channel.send(fields(channel) | {"prompt": prompt, "grammar": grammar}, on_text)
    reply.content = opening + str(reply.content)
    return reply


async def choose(
    parts: Sequence[Part], choices: list[str], channel: Channel, opening: str = "", reasons: bool = False
) -> str:
    """One of `choices`, as the model's next word after `opening`. With `reasons`, a few words come before it."""
    if opening and is_guided(parts, channel):
        reason = r'[^\n>]{1,150} "->" ' if reasons else ""
        grammar = Grammar().text(f"{reason}({' | '.join(literal(f' {each}') for each in choices)})")
        return str((await write(parts, opening, grammar, channel)).content).rpartition(" ")[2]
    properties = {"reason": {"type": "string"}} if reasons else {}
    schema: Json = {"type": "object", "properties": properties | {"answer": {"type": "string", "enum": choices}}}
    asked = [*parts, Part("user", f'{opening}\n\nReply in JSON, with your choice as "answer".'.lstrip())]
    found = await ask_json(asked, schema | {"required": list(schema["properties"])}, channel)
    return str(found.get("answer")) if isinstance(found, dict) else ""


async def ask_json(parts: Sequence[Part], schema: Json, channel: Channel) -> Any:
    """None if the server did not keep to the schema."""
    body = fields(channel) | {"messages": _chat(parts), "response_format": response_format(schema)}
    text = str((await channel.send(body)).content)
    with suppress(ValueError):
        return JSON_DECODER.decode(text)
    return None


async def read_ahead(parts: Sequence[Part], channel: Channel, tools: Sequence[Json] = ()) -> None:
    """Has the embedded server hold the start of the prompt, from the disk if it has ever read it."""
    if embedded := channel.embedded:
        from agentcli.models.embedded import saved_prompts

        prompt = await _rendered(_turns([*parts, Part("user", "")]), channel, tools)
        await saved_prompts.load(embedded, prompt, channel.request, channel.read_prompt)


def is_guided(parts: Sequence[Part], channel: Channel) -> bool:
    return channel.facts.software == "llamacpp" and not any(part.images for part in parts)


async def _rendered(turns: list[Json], channel: Channel, tools: Sequence[Json] = ()) -> str:
    body = {"model": channel.endpoint.model, "messages": turns, **({"tools": tools} if tools else {}), **_NO_THINKING}
    return str((await channel.request("/apply-template", body))["prompt"])


def _turns(parts: Sequence[Part]) -> list[Json]:
    turns: list[Json] = []
    for part in parts:
        role = "assistant" if part.role == "tool" else part.role
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += ("\n" if role == "assistant" else "\n\n") + part.text
        else:
            turns.append({"role": role, "content": part.text})
    return turns


def _chat(parts: Sequence[Part]) -> list[bytes]:
    turns = [wire.turn("user" if part.role == "tool" else part.role, part.text, part.images) for part in parts]
    return wire.alternating("", turns)
