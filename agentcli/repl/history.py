"""What was typed at the prompt, kept between chats in a file that only its owner can read."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from prompt_toolkit.history import History

from agentcli.saving import make_private

_LONGEST_ENTRY = 20_000  # characters; a longer paste can be recalled in its own chat only
_LOADED = 200_000  # bytes from the file's end, so that start-up does not slow as it grows


class PromptHistory(History):
    """A JSON string a line. The history is a convenience, so a file that cannot be used stops nothing."""

    def __init__(self, path: Path, mask: Callable[[str], str], save: bool) -> None:
        super().__init__()
        self._path, self._mask, self._save = path, mask, save

    def load_history_strings(self) -> Iterator[str]:
        with suppress(OSError), self._path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _LOADED, 0))
            for line in reversed(file.readlines()):
                with suppress(ValueError):
                    if isinstance(entry := json.loads(line), str):
                        yield entry

    def store_string(self, string: str) -> None:
        if self._save and string.strip() and len(string) <= _LONGEST_ENTRY:
            with suppress(OSError):
                make_private(self._path.parent)
                with open(self._path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                    file.write(json.dumps(self._mask(string)).encode() + b"\n")
