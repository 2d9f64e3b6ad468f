"""The system prompt: the configured one, then the project's AGENTS.md and the user's memory."""

from pathlib import Path

from agentcli.approvals.gate import Gate
from agentcli.config import paths
from agentcli.config.root import instruction_files
from agentcli.config.settings import Settings
from agentcli.errors import UsageError
from agentcli.secrets import mask
from agentcli.text import read_text

_LARGEST_FILE = 400_000


def system_prompt(
    settings: Settings, gate: Gate, configured: str, relative_to: Path, served: bool, with_memory: bool = True
) -> str:
    """`configured` is a text, or @FILE. One that is `served` to others gets nothing of the user's own."""
    if configured.startswith("@"):
        configured = _read(gate, relative_to / Path(configured[1:]).expanduser())
    sources = {}
    for path in instruction_files(settings.root, settings.folder) if settings.trusted else ():
        below = path.parent.relative_to(settings.root)
        sources["This project's instructions" + f" for {below.as_posix()}/" * bool(below.parts)] = path
    if with_memory:
        sources["What you remember of the user"] = paths.config_folder() / "memory.md"
    files = {} if served else {title: path for title, path in sources.items() if path.is_file()}
    parts = [f"{title}:\n{text}" for title, path in files.items() if (text := _read(gate, path))]
    return mask("\n\n".join([configured, *parts]).strip(), settings.secrets)


def _read(gate: Gate, path: Path) -> str:
    # The user's own prompts lie among agentcli's files, which the gate keeps from tools.
    is_own = path.resolve().is_relative_to(paths.config_folder()) and path.resolve().suffix in (".md", ".txt")
    if not is_own and not gate.may_read(path, outside_too=True):
        raise UsageError(f"{path} may hold secrets, or falls under one of your rules, so it cannot be in the prompt.")
    if path.is_file() and path.stat().st_size > _LARGEST_FILE:
        raise UsageError(f"{path} is over {_LARGEST_FILE // 1000} KB, too much to send with every request. Shorten it.")
    return read_text(path).strip()
