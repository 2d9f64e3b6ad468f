"""Turns the text and files that another program sends into the content of a message."""

import base64
import mimetypes
import re
import tempfile
from dataclasses import dataclass, field
from typing import Any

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
            with tempfile.NamedTemporaryFile(prefix="agentcli-", suffix=suffix, delete=False) as file:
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


def _as_text(data: bytes, media_type: str) -> str | None:
    """A PDF or an image may hold only ASCII, and is still of more use as a file."""
    if b"\0" in data or media_type.startswith(("image/", "audio/", "video/", "application/pdf")):
        return None
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None
