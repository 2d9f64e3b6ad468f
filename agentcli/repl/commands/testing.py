"""/save-test."""

import re
from pathlib import Path

from agentcli.agent.agent import Agent
from agentcli.agent.instructions import system_prompt
from agentcli.agent.roster import DEFAULT
from agentcli.config.settings import Layer
from agentcli.errors import AgentError, command_line
from agentcli.evals.case import FOLDER
from agentcli.evals.recording import Recording
from agentcli.events import Json
from agentcli.plugin import resolve_path
from agentcli.repl import run_list
from agentcli.repl.chat import Chat
from agentcli.sessions import export


async def save_test(chat: Chat, argument: str) -> None:
    agent, folder = chat.agent, chat.agent.settings.folder
    name, *given = re.split(r"(?:^|\s)--run(?:[=\s]|$)", argument, maxsplit=1)
    recording = Recording(agent.session.messages, folder)
    file = _file(folder, name.strip().strip("'\"") or re.sub(r"[^\w-]+", "-", agent.session.name)[:60])
    shown = str(file.relative_to(folder) if file.is_relative_to(folder) else file)
    if file.exists():
        raise AgentError(f"{shown} already exists. Give another name, as in: /save-test my-case")
    agents = [member.name for member in agent.team.members()]
    try:
        run = await run_list.choose(recording, given[0] if given else None, agents, chat.say)
    except KeyboardInterrupt:
        raise AgentError("Nothing was saved.") from None
    file.parent.mkdir(parents=True, exist_ok=True)
    export.write(recording.text(run, _flags(agent)), file)
    plugins = [word for each in agent.options.plugins for word in ("--plugins", str(each))]
    plugins += [word for pair in agent.options.context.items() for word in ("--context", "=".join(pair))]
    chat.say(f"Wrote {shown}. Replay it with: {command_line(['agentcli', 'test', shown, *plugins])}")


def _file(folder: Path, name: str) -> Path:
    """A bare name goes in cases/."""
    if name.startswith("-"):
        raise AgentError("Write it as: /save-test [NAME] [--run A,B]")
    name += "" if name.lower().endswith((".yaml", ".yml")) else ".yaml"
    return resolve_path(folder if Path(name).name != name else folder / FOLDER, name)


def _flags(agent: Agent) -> Json:
    """What a live run needs, and would not find in the config."""
    settings, name = agent.settings, agent.roster.name
    flags: Json = {} if name == (settings["agentcli.agent"] or DEFAULT) else {"agent": name}
    if settings.values["agentcli", "system"].layer == Layer.FLAG:
        flags["system"] = system_prompt(settings, agent.gate, settings["agentcli.system"], settings.folder, served=True)
    if settings.values["agentcli", "tools"].layer == Layer.FLAG:
        flags["tools"] = settings["agentcli.tools"]
    return flags
