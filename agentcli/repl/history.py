"""What was typed at the prompt, kept between chats in a file that only its owner can read."""

import json
import os
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path

from prompt_toolkit.history import History

from agentcli.config import paths
from agentcli.saving import make_private

_LONGEST_ENTRY = 20_000  # characters; a longer paste can be recalled in its own chat only
_LOADED = 200_000  # bytes from the file's end, so that start-up does not slow as it grows


class PromptHistory(History):
    """A JSON object a line. The history is a convenience, so a file that cannot be used stops nothing."""

    def __init__(self, mask: Callable[[str], str], session: Callable[[], str], save: bool) -> None:
        super().__init__()
        self._path, self._mask, self._session, self._save = _file(), mask, session, save

    def load_history_strings(self) -> Iterator[str]:
        with suppress(OSError), self._path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _LOADED, 0))
            yield from filter(None, (_parse(line)[0] for line in reversed(file.readlines())))

    def store_string(self, string: str) -> None:
        if self._save and string.strip() and len(string) <= _LONGEST_ENTRY:
            with suppress(OSError):
                make_private(self._path.parent)
                with open(self._path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                    file.write(json.dumps({"text": self._mask(string), "session": self._session()}).encode() + b"\n")


def forget(session: str, questions: Collection[str]) -> None:
    """Blanks what was typed in a session. In place, so it needs no free space and loses no line of a running chat."""
    typed = {question.partition('\n\n<file path="')[0].strip() for question in questions}
    with suppress(FileNotFoundError), _file().open("r+b") as file:
        start = 0
        for line in file.readlines():
            text, owner = _parse(line)
            said = re.sub(
                r"\A/[\w:-]+\s+", "", text.strip()
            )  # what follows a command, such as /plan, is a question too
            if owner == session or (text and not owner and typed & {text.strip(), said}):
                file.seek(start)
                file.write(b" " * len(line.rstrip(b"\n")))
            start += len(line)


def _file() -> Path:
    return paths.data_folder() / "prompts.jsonl"


def _parse(line: bytes) -> tuple[str, str]:
    """The text and its session. Version 0.1 stored the text alone."""
    with suppress(ValueError):
        match json.loads(line):
            case str(text):
                return text, ""
            case {"text": str(text), "session": str(session)}:
                return text, session
    return "", ""
