"""/skills, and the slash commands that are Markdown files: each in commands/, and each skill."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from agentcli.errors import UsageError
from agentcli.render.listing import print_table
from agentcli.skills import commands, markdown

if TYPE_CHECKING:
    from agentcli.repl.chat import Chat, Command

_LONGEST_HELP = 100


async def skills(chat: Chat, argument: str) -> None:
    library = chat.agent.skills
    if found := library.refresh().values():
        print_table(["Skill", "Description", "File"], [(s.name, _cut(s.description), s.file) for s in found])
    else:
        chat.say(f"There are no skills. Put one at {chat.agent.settings.own_folders[0] / 'skills/NAME/SKILL.md'}.")
    for problem in library.problems:
        chat.say(problem)


def rows(chat: Chat) -> dict[str, tuple[Command, str, str]]:
    """For `Chat.commands`, as the files stand now."""
    found = {}
    for skill in chat.agent.skills.refresh().values():
        name = commands.command_name(skill.name)
        found[name] = _row(name, skill.file, skill.instructions, numbered=False)  # its $1 is a script's
    for name, file in commands.find(chat.agent.settings.own_folders).items():
        found[name] = _row(name, file, partial(_body, file), numbered=True)
    return found


def _row(name: str, file: Path, body: Callable[[], str], numbered: bool) -> tuple[Command, str, str]:
    async def send(chat: Chat, argument: str) -> None:
        template = body()
        if not (text := commands.expand(template, argument, numbered)):
            raise UsageError(f"{file} has no text to send. Write the message below its front matter.")
        await chat.send_with_files(text, also_in=template)

    try:
        document = markdown.read(file)
    except UsageError:
        return send, f"/{name}", "Its file cannot be read. Run it to see why."
    return send, f"/{name} {document.fields.get('argument-hint', '')}".strip(), _cut(document.description)


def _body(file: Path) -> str:
    return markdown.read(file).body


def _cut(text: str) -> str:
    return text[:_LONGEST_HELP] + "…" * (len(text) > _LONGEST_HELP)
