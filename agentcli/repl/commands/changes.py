"""/diff and !command."""

import asyncio
import difflib
import os
import subprocess
from contextlib import aclosing
from pathlib import Path

from agentcli import streams
from agentcli.agent.streaming import Events
from agentcli.events import Answer, Approval, Decision, Observation
from agentcli.processes import find_program
from agentcli.render import wording
from agentcli.render.text import revealed
from agentcli.render.views import draw
from agentcli.repl.chat import Chat
from agentcli.secrets import mask
from agentcli.text import read_bytes

_LARGEST_BYTES = 200_000  # of a file whose lines are shown
_MOST_NEW_FILES = 50
_PLAIN = ("--no-color", "--no-ext-diff", "--no-textconv", "--submodule=short", "--ignore-submodules=dirty")


async def shell(chat: Chat, command: str) -> None:
    """To type a command is to approve it. The deny rules and the sandbox still hold."""

    async def events() -> Events:
        async with aclosing(chat.agent.call("shell", {"command": command})) as stream:
            async for event in stream:
                if isinstance(event, Approval) and event.args.get("command") == command:
                    event.respond(Decision("once"))
                    continue
                if isinstance(event, Observation):
                    chat.for_next_message += (
                        f"\n\n<command-that-i-ran>\n$ {command}\n{event.text.rstrip()}\n</command-that-i-ran>"
                    )
                yield event

    await chat.run(events(), fold_lines=0)


async def diff(chat: Chat, argument: str) -> None:
    settings = chat.agent.settings
    text = await asyncio.to_thread(_uncommitted, chat)
    if text is None:
        text = "".join(_diff(path, old, chat) for path, old in chat.agent.session.originals().items())
    if not (text := revealed(mask(text, settings.secrets))):
        chat.say("Nothing has changed.")
    else:
        draw([Answer(wording.fenced(text, "diff")) if streams.claim().out.isatty() else Answer(text, literal=True)])


def _uncommitted(chat: Chat) -> str | None:
    """None outside a git repository, and before its first commit."""
    folder, env = chat.agent.settings.folder, os.environ | {"GIT_ALLOW_PROTOCOL": "none"}

    def git(*args: str) -> bytes:
        if (program := find_program("git")) is None:
            raise FileNotFoundError("git")
        command = [program, "-c", "core.fsmonitor=", "-c", f"core.hooksPath={os.devnull}", "-c", "core.quotepath="]
        command += args
        return subprocess.run(command, cwd=folder, env=env, input=b"", capture_output=True, check=True).stdout

    try:
        git("rev-parse", "--verify", "HEAD")
        if not chat.agent.settings.trusted:  # its filters are programs, like the monitor and the hooks
            names = map(os.fsdecode, git("config", "-z", "--list", "--name-only").split(b"\0"))
            for n, name in enumerate(name for name in names if name.startswith("filter.")):
                env |= {f"GIT_CONFIG_KEY_{n}": name, f"GIT_CONFIG_VALUE_{n}": "", "GIT_CONFIG_COUNT": str(n + 1)}
        changed = git("diff", *_PLAIN, "HEAD", "--").decode(errors="replace")
        new = git("ls-files", "-z", "--others", "--exclude-standard", ":/").split(b"\0")[:-1]
    except (OSError, subprocess.CalledProcessError):
        return None
    changed += "".join(_diff(folder / os.fsdecode(name), None, chat) for name in new[:_MOST_NEW_FILES])
    return changed + f"… and {wording.counted(len(new[_MOST_NEW_FILES:]), 'more new file')}\n" * (
        len(new) > _MOST_NEW_FILES
    )


def _diff(path: Path, old: bytes | None, chat: Chat) -> str:
    name = os.path.relpath(path, chat.agent.settings.folder)
    not_shown = f"+++ {name} (not shown: it is large, binary, a link or a secret file)\n"
    new = None
    if os.path.lexists(path):
        is_plain = path.is_file() and not path.is_symlink() and path.stat().st_size <= _LARGEST_BYTES
        if not is_plain or not chat.agent.gate.may_read(path, outside_too=True):
            return not_shown
        new = path.read_bytes()
    if new == old:
        return ""
    before, after = read_bytes(old or b""), read_bytes(new or b"")
    if before is None or after is None:
        return not_shown
    was, now = ("/dev/null" if data is None else name for data in (old, new))
    lines = difflib.unified_diff(before.text.splitlines(), after.text.splitlines(), was, now, lineterm="")
    return "".join(f"{line}\n" for line in lines)
