"""`@path` in a message attaches that text file or image."""

import base64
import os
import re
from pathlib import Path

from agentcli.errors import UsageError
from agentcli.text import read_text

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


def attach(text: str, folder: Path) -> tuple[str, list[str]]:
    """The message with its text files after it, and its images as data URLs. An @word that names no file is left."""
    parts, images = [text], []
    for path, name in _mentions(text, folder).items():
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
    """The names of the files that `attach` takes."""
    return list(_mentions(text, folder).values())


def _mentions(text: str, folder: Path) -> dict[Path, str]:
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
    return found
