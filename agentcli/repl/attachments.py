"""`@path` in a message attaches that text file, document or image, once the gate has let it through. A message may
quote a stranger's text, so an @path is no proof that the user wants the file sent.

`@SERVER:URI` attaches an MCP resource in the same way.
"""

from __future__ import annotations

import asyncio
import base64
import os
import re
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from agentcli.approvals.secrets import is_secret
from agentcli.errors import AgentError, UsageError
from agentcli.events import Done, Emit, Event, Failure, Notice
from agentcli.mcp import servers
from agentcli.media import Files, image_type
from agentcli.plugin import Refused, ToolError, Traits, decode, is_binary_document, read_document, resolve_path

if TYPE_CHECKING:
    from agentcli.agent.agent import Agent

LARGEST_TEXT = 1_000_000  # bytes
LARGEST_IMAGE = 10_000_000
_LARGEST_DOCUMENT = 50_000_000
_MOST_WORDS = 6  # in a path that has spaces and no quotes

# Not after a letter of an e-mail address, but Chinese needs no space before it.
_MENTION = re.compile(
    r"""(?<![A-Za-z0-9_.+%/@-])[@＠](?:"([^"\n]+)"|'([^'\n]+)'|“([^”\n]+)”|(?=([^\s@][^\n]{0,299})))"""
)
_PATH_END = re.compile(
    r"(?<!\\)\s|$|[.,;:!?)\]'\"`]+(?=\s|$)|[,;，。、；：！？（）」』】》”’]|(?<=[A-Za-z0-9])(?=[\u2e80-\u9fff])"
)
_URI_END = re.compile(r"""[.,;:!?)\]'"`]*(?:\s|$)|[，。、；：！？（）」』】》”’]""")


async def with_attachments(
    agent: Agent, typed: str, start_turn: Callable[[str, list[str]], AsyncGenerator[Event, None]]
) -> AsyncGenerator[Event, None]:
    """The events of attaching the @paths in `typed`, then of the turn, which gets what `read_files` gives."""
    folder = agent.settings.folder
    attached: tuple[str, list[str]] = "", []

    async def attach(turn: Any) -> None:
        nonlocal attached
        allowed = [path for name in names if (path := await agent.gate.check_attachment(name, turn.emit))]
        notes: list[str] = []
        attached = await asyncio.to_thread(read_files, allowed, folder, notes.append)
        for name in allowed:  # a warning shows even with --quiet
            turn.emit(Notice(f"Attached {name}", warning=not agent.gate.may_read(resolve_path(folder, name))))
        for note in notes:
            turn.emit(Notice(note, warning=True))
        files = Files()
        texts = [await _resource(agent, server, uri, files, turn.emit) for server, uri in resources]
        attached = "\n\n".join([attached[0], *filter(None, texts)]), attached[1] + files.urls

    names, resources = mentioned(typed, folder), _resources_in(typed, agent)
    if names or resources:
        failed = False
        async with aclosing(agent.run(attach)) as events:
            async for event in events:
                failed |= isinstance(event, Failure)
                if failed or not isinstance(event, Done):
                    yield event
        if failed:
            return
    async with aclosing(start_turn(*attached)) as events:
        async for event in events:
            yield event


async def _resource(agent: Agent, server: str, uri: str, files: Files, emit: Emit) -> str:
    """It is judged as a call to the server's `read_resource`, which asks only if the URI looks like a secret file."""
    traits = Traits(changes=False, approval=is_secret(re.split(r"[/\\:]", unquote(uri).casefold())))
    try:
        uri = (await agent.gate.check(f"{server}__read_resource", traits, {"uri": uri}, emit))["uri"]
        text = await asyncio.wait_for(
            agent.mcp.read_resource(server, uri, files), agent.settings["agentcli.tool_seconds"] or None
        )
    except Refused as error:
        emit(Notice(f"Not attached: {server}:{uri}. {error}", warning=True))
        return ""
    except (AgentError, TimeoutError) as error:
        raise UsageError(
            f"Cannot attach {server}:{uri}. {str(error) or 'The server did not answer in time.'}"
        ) from None
    if len(text) > LARGEST_TEXT:
        raise UsageError(
            f"{uri} is over the 1 MB that can be attached. Leave out the @, and a tool can read it in parts."
        )
    emit(Notice(f"Attached {server}:{uri}"))
    return text


def _resources_in(text: str, agent: Agent) -> list[tuple[str, str]]:
    """Each server and URI. An @word that names no server is ordinary text, and so is one with no URI."""
    words = ("".join(filter(None, each.groups()[:3])) or _URI_END.split(each[4])[0] for each in _MENTION.finditer(text))
    found = [(server, uri) for server, _, uri in (word.partition(":") for word in dict.fromkeys(words)) if uri]
    known = servers.configured(agent.settings) if found else {}
    return [(server, uri) for server, uri in found if server in known]


def read_files(
    names: Iterable[str], folder: Path, warn: Callable[[str], object] | None = None
) -> tuple[str, list[str]]:
    """The text to add to the message, and the images as data URLs."""
    parts, images = [""], []
    for name in names:
        path = resolve_path(folder, name)
        try:
            with path.open("rb") as file:
                data = file.read(_LARGEST_DOCUMENT + 1)
        except OSError as error:
            raise UsageError(f"Cannot read {name}: {error.strerror}.") from None
        if kind := image_type(data):
            _check_size(name, data, LARGEST_IMAGE, "Scale it down.")
            images.append(f"data:{kind};base64,{base64.b64encode(data).decode()}")
            continue
        notes: list[str] = []
        text = _text(name, data, notes.append)
        parts.append("\n".join([f'<file path="{name}">\n{text}\n</file>', *(f"[{note}]" for note in notes)]))
        if warn and notes:
            warn(f"{name}: {' '.join(notes)}")
    return "\n\n".join(parts), images


def _text(name: str, data: bytes, warn: Callable[[str], object]) -> str:
    is_document, in_parts = is_binary_document(data, name), "Leave out the @, and a tool can read it in parts."
    _check_size(name, data, _LARGEST_DOCUMENT if is_document else LARGEST_TEXT, in_parts)
    try:
        text = read_document(data, name, warn) if is_document else decode(data, warn)
    except ToolError as error:
        kinds = "text, a PDF or Office file, nor a PNG, JPEG, GIF or WebP image"
        other = f"{name} is neither {kinds}. Leave out the @, and a tool may be able to read it."
        raise UsageError(str(error) if is_document else other) from None
    if is_document:
        _check_size(f"The text of {name}", text.encode(), LARGEST_TEXT, in_parts)
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip()


def _check_size(name: str, data: bytes, limit: int, remedy: str) -> None:
    if len(data) > limit:
        raise UsageError(f"{name} is over the {limit // 10**6} MB that can be attached. {remedy}")


def mentioned(text: str, folder: Path) -> list[str]:
    """The files that the text names. An @word that names no file is ordinary text."""
    found: dict[Path, str] = {}
    seen = set()
    for mention in _MENTION.finditer(text):
        *quoted, rest = mention.groups()
        rest = rest and " ".join(rest.split(" ")[:_MOST_WORDS])
        names = [rest[: end.start()] for end in _PATH_END.finditer(rest)][:20] if rest else list(filter(None, quoted))
        if (key := tuple(names)) in seen:
            continue
        seen.add(key)
        for name in (name.replace("\\ ", " ") for name in reversed(names)):
            if "\0" not in name and os.path.isfile(path := os.path.join(folder, os.path.expanduser(name))):
                found.setdefault(Path(path).resolve(), name)
                break
    return list(found.values())
