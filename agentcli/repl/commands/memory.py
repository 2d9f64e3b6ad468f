"""/memory."""

from agentcli.config import paths
from agentcli.config.root import instruction_files
from agentcli.repl.chat import Chat
from agentcli.secrets import mask
from agentcli.text import read_text


async def memory(chat: Chat, argument: str) -> None:
    settings = chat.agent.settings
    own = paths.config_folder() / "memory.md"
    text = read_text(own).strip() if own.is_file() else ""
    parts = [f"{own}:\n{text}" if text else f"Nothing is remembered yet. Ask to remember something, or edit {own}."]
    for project in instruction_files(settings.root, settings.folder):
        if settings.trusted:
            parts.append(f"{project}:\n{read_text(project).strip()}")
        else:
            parts.append(f"{project} is not used, as this folder is not trusted. Run `agentcli trust` to use it.")
    chat.say(mask("\n\n".join(parts), settings.secrets))
