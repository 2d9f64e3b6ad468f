"""What stands in for a known key wherever text is shown, stored or sent to the model."""

import json
from typing import Any

_HARMLESS = 3  # characters of a key's start. Holding back every final "s", for "sk-", would stall ordinary output.


def mask_of(name: str) -> str:
    return f"[masked {name}]"


def mask(text: str, secrets: dict[str, str]) -> str:
    # Longest first, since one key may contain another.
    for name, value in sorted(secrets.items(), key=lambda secret: -len(secret[1])):
        if '"' in value or "\\" in value:  # a tool's dict or list has become JSON by now, which escapes these
            text = text.replace(json.dumps(value, ensure_ascii=False)[1:-1], mask_of(name))
        if value:
            text = text.replace(value, mask_of(name))
    return text


def mask_json(value: Any, secrets: dict[str, str]) -> Any:
    if isinstance(value, str):
        return mask(value, secrets)
    if isinstance(value, dict):
        return {mask_json(name, secrets): mask_json(each, secrets) for name, each in value.items()}
    return [mask_json(each, secrets) for each in value] if isinstance(value, list | tuple) else value


class StreamMask:
    """Masks text that comes in pieces. An ending that may be the start of a key waits for what follows."""

    def __init__(self, secrets: dict[str, str]) -> None:
        self._secrets = secrets
        self._ending = ""
        self._given = 0  # how much of the ending has been let through already

    def feed(self, piece: str) -> str:
        text = mask(self._ending + piece, self._secrets)
        given = self._given if text.startswith(self._ending[: self._given]) else 0
        start = min((_start_of(key, text) for key in self._secrets.values() if key), default=len(text))
        end = len(text) if len(text) - start <= _HARMLESS else max(start, given)
        self._ending, self._given = text[start:], end - start
        return text[given:end]

    def rest(self) -> str:
        rest, self._ending, self._given = self._ending[self._given :], "", 0
        return rest


def _start_of(key: str, text: str) -> int:
    """Where the longest ending of `text` that starts the key begins."""
    at = max(len(text) - len(key), -1)
    while (at := text.find(key[0], at + 1)) >= 0:
        if key.startswith(text[at:]):
            return at
    return len(text)
