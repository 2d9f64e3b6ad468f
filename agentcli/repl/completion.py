"""Completes slash commands, their arguments, and @paths."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from agentcli.errors import AgentError
from agentcli.render.text import one_line, printable
from agentcli.repl import commands

if TYPE_CHECKING:
    from agentcli.repl.chat import Chat

_LOOK_BACK = 400  # characters
_MOST = 200
_COMMAND = re.compile(r"/([\w:-]*)(?: +(\S*))?")
_PATH = re.compile(r"""(?<![A-Za-z0-9_.+%/@-])@(?:"([^"\n]*)|([^\s"@]*))\Z""")


def can_complete(document: Document) -> bool:
    before = _before_cursor(document)
    return bool(_COMMAND.fullmatch(before) or _PATH.search(before))


class ChatCompleter(Completer):
    def __init__(self, chat: Chat) -> None:
        self._chat = chat

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        before = _before_cursor(document)
        with suppress(OSError, ValueError, AgentError):
            if path := _PATH.search(before):
                yield from self._resources(path[1] or path[2] or "", len(path[0]) - 1)
                yield from self._paths(path[1] or path[2] or "", len(path[0]) - 1)
            elif command := _COMMAND.fullmatch(before):
                yield from self._commands(command[1]) if command[2] is None else self._arguments(*command.groups())

    def _commands(self, typed: str) -> Iterator[Completion]:
        for name, (_, usage, about) in self._chat.commands.items():
            if name.startswith(typed):
                yield Completion(name, -len(typed), one_line(usage), one_line(about))

    def _arguments(self, name: str, typed: str) -> Iterator[Completion]:
        if name in commands.COMPLETIONS:
            for word in commands.load(commands.COMPLETIONS[name])(self._chat):
                if word.startswith(typed):
                    yield Completion(one_line(word), -len(typed))

    def _resources(self, typed: str, replaced: int) -> Iterator[Completion]:
        for mention, about in commands.load("mcp:resources")(self._chat) if typed else ():
            if mention.startswith(typed):
                yield Completion(
                    one_line(f'"{mention}"' if " " in mention else mention), -replaced, None, one_line(about)
                )

    def _paths(self, typed: str, replaced: int) -> Iterator[Completion]:
        start = os.path.basename(typed)
        parent = typed.removesuffix(start)
        with os.scandir(self._chat.agent.settings.folder / os.path.expanduser(parent)) as entries:
            found = [entry for entry in entries if entry.name.lower().startswith(start.lower())]
        shown = [entry for entry in found if (start or entry.name[0] != ".") and printable(entry.name) == entry.name]
        for entry in sorted(shown, key=lambda entry: entry.name.lower())[:_MOST]:
            name = entry.name + "/" * entry.is_dir()
            text = f'"{parent}{name}' + '"' * (not entry.is_dir()) if " " in parent + name else parent + name
            yield Completion(text, -replaced, name)


def _before_cursor(document: Document) -> str:
    return document.text[max(document.cursor_position - _LOOK_BACK, 0) : document.cursor_position]
