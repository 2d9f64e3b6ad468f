"""Turns the text and files that another program sends into the content of a message.

A saved file's name says whose it is, so it can go with its session. Any that is left goes once it is a week old.
"""

import atexit
import base64
import functools
import hashlib
import mimetypes
import os
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# The session that files are saved for, by any text that is its alone. With None, they go when the process ends.
OWNER: ContextVar[str | None] = ContextVar("owner", default=None)

_PREFIX = "agentcli-received-"
_KEPT_SECONDS = 7 * 24 * 3600
_IMAGES = {rb"\x89PNG\r\n": "png", rb"\xff\xd8\xff": "jpeg", rb"GIF8[79]a": "gif", rb"(?s)RIFF....WEBP": "webp"}


def image_type(data: bytes) -> str | None:
    """The media type, if the data starts like an image in a format that models take."""
    return next((f"image/{kind}" for magic, kind in _IMAGES.items() if re.match(magic, data)), None)


@dataclass
class Files:
    """Collects the images among the files of one message."""

    images: list[tuple[str, str]] = field(default_factory=list)  # each one's media type, and its data in base64

    def add(self, data: bytes, media_type: str, name: str = "") -> str:
        """The text that stands for the file. One that is not text is saved, privately, for the user and for tools."""
        label = ", ".join(filter(None, [name, media_type or "a file", f"{len(data):,} bytes"]))
        if kind := image_type(data):
            self.images.append((kind, base64.b64encode(data).decode()))
        elif (text := _as_text(data, media_type)) is not None:
            return f"[{label}]\n{text}" if name else text
        own = re.search(r"\.\w{1,10}\Z", name, re.ASCII)
        suffix = own[0] if own else mimetypes.guess_extension(kind or media_type)
        try:
            _remove_old()
            prefix = _prefix_of(OWNER.get() or _this_process())
            with tempfile.NamedTemporaryFile(prefix=prefix, suffix=suffix, delete=False) as file:
                file.write(data)
        except OSError as error:
            return f"[{label}, which could not be saved: {error}]"
        return f"[{label}, saved as {file.name}]"

    def content(self, text: str) -> str | list[dict[str, Any]]:
        """The text, with LangChain's block for each image."""
        blocks = [{"type": "image", "mime_type": kind, "base64": data} for kind, data in self.images]
        return [{"type": "text", "text": text}, *blocks] if blocks else text

    @property
    def urls(self) -> list[str]:
        return [f"data:{kind};base64,{data}" for kind, data in self.images]


def remove_files(owner: str, unless_named_in: str = "") -> None:
    for path in _saved(_prefix_of(owner)):
        if path.name not in unless_named_in:
            with suppress(OSError):
                path.unlink()


def _remove_old() -> None:
    for path in _saved(_PREFIX):
        with suppress(OSError):  # another user's, or gone already
            if time.time() - path.lstat().st_mtime > _KEPT_SECONDS:
                path.unlink()


def _saved(prefix: str) -> Iterator[Path]:
    with suppress(OSError):  # a full disk has no usable temporary folder
        yield from Path(tempfile.gettempdir()).glob(f"{prefix}*")


def _prefix_of(owner: str) -> str:
    return f"{_PREFIX}{hashlib.sha256(os.fsencode(owner)).hexdigest()[:12]}-"


@functools.cache
def _this_process() -> str:
    atexit.register(remove_files, owner := os.urandom(8).hex())
    return owner


def _as_text(data: bytes, media_type: str) -> str | None:
    """A PDF or an image may hold only ASCII, and is still of more use as a file."""
    if b"\0" in data or media_type.startswith(("image/", "audio/", "video/", "application/pdf")):
        return None
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None
