"""`@path` in a message attaches that text file or image, once the gate has let it through. A message may quote a
stranger's text, so an @path is no proof that the user wants the file sent."""

from __future__ import annotations

import base64
import os
import re
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agentcli.errors import UsageError
from agentcli.events import Done, Event, Failure, Notice
from agentcli.plugin import resolve_path
from agentcli.text import read_text

if TYPE_CHECKING:
    from agentcli.agent.agent import Agent

LARGEST_TEXT = 1_000_000  # bytes
LARGEST_IMAGE = 10_000_000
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
        attached = read_files(allowed, folder)
        for name in allowed:  # a warning shows even with --quiet
            turn.emit(Notice(f"Attached {name}", warning=not agent.gate.may_read(resolve_path(folder, name))))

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


def read_files(names: Iterable[str], folder: Path) -> tuple[str, list[str]]:
    """The text to add to the message, and the images as data URLs."""
    parts, images = [""], []
    for name in names:
        path = resolve_path(folder, name)
        try:
            size = path.stat().st_size
            with path.open("rb") as file:
                start = file.read(12)
                kind = next((kind for magic, kind in _IMAGES.items() if re.match(magic, start)), None)
                if size > (limit := LARGEST_IMAGE if kind else LARGEST_TEXT):
                    remedy = "Scale it down." if kind else "Leave out the @, and a tool can read it in parts."
                    raise UsageError(f"{name} is over the {limit // 10**6} MB that can be attached. {remedy}")
                if kind:
                    images.append(f"data:image/{kind};base64,{base64.b64encode(start + file.read()).decode()}")
                    continue
        except OSError as error:
            raise UsageError(f"Cannot read {name}: {error.strerror}.") from None
        try:
            parts.append(f'<file path="{name}">\n{read_text(path).rstrip()}\n</file>')
        except UsageError:
            remedy = "Leave out the @, and a tool may be able to read it."
            raise UsageError(f"{name} is neither text nor a PNG, JPEG, GIF or WebP image. {remedy}") from None
    return "\n\n".join(parts), images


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
