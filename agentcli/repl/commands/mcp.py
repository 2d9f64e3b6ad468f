"""/mcp, and each prompt of an MCP server as the command /SERVER:PROMPT."""

from __future__ import annotations

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from typing import TYPE_CHECKING, Any

from agentcli.errors import AgentError, UsageError
from agentcli.events import Done, Event
from agentcli.mcp import servers
from agentcli.render.listing import print_table
from agentcli.skills.commands import command_name

if TYPE_CHECKING:
    from agentcli.repl.chat import Chat, Command

_WORD = re.compile(r"""(?:([\w.-]+)=)?(?:"([^"]*)"|'([^']*)'(?!\S)|(\S+))\s*""")
_LONGEST_HELP = 100


async def mcp(chat: Chat, argument: str) -> None:
    tools, (word, _, name) = chat.agent.mcp, argument.partition(" ")
    if argument and not (word == "login" and name.strip()):
        raise UsageError("Write /mcp, or /mcp login NAME.")
    if argument:
        if not await _run(chat, lambda: tools.login(name.strip())):
            chat.say(f"Signed in to '{name.strip()}'.")
    elif not await _run(chat, tools.start):
        for name, each in tools.connections.items():
            chat.say(f"{name}: {each.failure or ('starting' if each.is_starting else f'{len(each.offered)} tools')}")
        found = [(usage, about) for _, usage, about in rows(chat).values()]
        if found := found + [(f"@{mention}", about) for mention, about in resources(chat)]:
            print_table(["Type this", "For"], found)
        if not tools.servers:
            chat.say("There are no MCP servers. Add one with `agentcli mcp add`.")


async def connect_for(chat: Chat, command: str) -> bool:
    """Starts the server whose prompt the command may be. Servers do not start before they are needed."""
    known = servers.configured(chat.agent.settings) if ":" in command else {}
    name = next((name for name in known if command.startswith(f"{command_name(name)}:")), None)
    if name and await _run(chat, lambda: chat.agent.mcp.connect(name)):
        raise AgentError(f"/{command} was not run.")
    return bool(name)


def rows(chat: Chat) -> dict[str, tuple[Command, str, str]]:
    """For `Chat.commands`: the prompts of the servers that have started."""
    prompts = ((name, p) for name, each in list(chat.agent.mcp.connections.items()) for p in each.prompts)
    return dict(_row(server, prompt) for server, prompt in prompts)


def resources(chat: Chat) -> list[tuple[str, str]]:
    """What follows an @ for each resource, and what that is."""
    found = ((name, r) for name, each in list(chat.agent.mcp.connections.items()) for r in each.resources)
    return [(f"{name}:{r.uri if hasattr(r, 'uri') else r.uri_template}", _about(r)) for name, r in found]


def _row(server: str, prompt: Any) -> tuple[str, tuple[Command, str, str]]:
    name, wanted = (
        f"{command_name(server)}:{command_name(prompt.name)}",
        {each.name: each.required for each in prompt.arguments or ()},
    )
    usage = " ".join([f"/{name}", *(key if is_needed else f"[{key}]" for key, is_needed in wanted.items())])

    async def send(chat: Chat, argument: str) -> None:
        from agentcli.media import Files

        values, rest = _arguments(argument, list(wanted))
        if missing := [key for key, is_needed in wanted.items() if is_needed and key not in values]:
            raise UsageError(f"{missing[0]} is missing. Write: {usage}")
        texts, files = [rest], Files()

        async def get() -> None:
            texts.insert(0, await chat.agent.mcp.get_prompt(server, prompt.name, values, files))

        if not await _run(chat, get):
            if not (text := "\n\n".join(filter(None, texts))):
                raise AgentError(f"The prompt {prompt.name} is empty.")
            await chat.send(text, argument, files.urls)  # an @path in the server's own text attaches nothing

    return name, (send, usage, _about(prompt))


def _arguments(text: str, names: list[str]) -> tuple[dict[str, str], str]:
    """NAME=VALUE, or values in order, of which the last takes the rest. With no name left, that is given back."""
    values, loose = {}, []
    for word in _WORD.finditer(text):
        value = word[2] or word[3] or word[4] or ""
        if word[1] in names:
            values[word[1]] = value
        else:
            loose.append((word, word[0].rstrip() if word[1] else value))
    free = [name for name in names if name not in values]
    values |= {name: value for name, (_, value) in zip(free, loose, strict=False)}
    if len(loose) <= len(free):
        return values, ""
    # The rest keeps its quotes and line breaks, as it may be code.
    rest = "".join(word[0] for word, _ in loose[max(len(free) - 1, 0) :]).rstrip()
    return (values | {free[-1]: rest}, "") if free else (values, rest)


async def _run(chat: Chat, work: Callable[[], Awaitable[object]]) -> int:
    """As a turn, so that its warnings and questions reach the user."""

    async def events() -> AsyncIterator[Event]:
        async with aclosing(chat.agent.run(run)) as stream:
            async for event in stream:
                if not isinstance(event, Done):  # no model was asked, so there is nothing to sum up
                    yield event

    async def run(turn: object) -> None:
        await work()

    return await chat.run(events())


def _about(item: Any) -> str:
    text = " ".join((item.description or item.title or item.name).split())
    return text[:_LONGEST_HELP] + "…" * (len(text) > _LONGEST_HELP)
