"""`@path` in a message attaches that text file, document or image, once the gate has let it through. A message may
quote a stranger's text, so an @path is no proof that the user wants the file sent."""

from __future__ import annotations

import asyncio
import base64
import os
import re
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agentcli.errors import UsageError
from agentcli.events import Done, Event, Failure, Notice
from agentcli.plugin import ToolError, decode, is_binary_document, read_document, resolve_path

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
_IMAGES = {rb"\x89PNG\r\n": "png", rb"\xff\xd8\xff": "jpeg", rb"GIF8[79]a": "gif", rb"(?s)RIFF....WEBP": "webp"}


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

    if names := mentioned(typed, folder):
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
        if kind := next((kind for magic, kind in _IMAGES.items() if re.match(magic, data)), None):
            _check_size(name, data, LARGEST_IMAGE, "Scale it down.")
            images.append(f"data:image/{kind};base64,{base64.b64encode(data).decode()}")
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
