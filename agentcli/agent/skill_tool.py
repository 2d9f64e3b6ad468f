"""Skills as a model meets them: a line each in the prompt, and a tool that loads the rest."""

import asyncio
from pathlib import Path

from langchain_core.tools import BaseTool

from agentcli.approvals.secrets import is_secret
from agentcli.errors import UsageError, suggestion
from agentcli.events import Json
from agentcli.plugin import Context, ToolError, resolve_path
from agentcli.skills.library import Skill, SkillLibrary
from agentcli.skills.markdown import read_limited
from agentcli.tools import CONTEXT, make_tool

NAME = "load_skill"

_LONGEST_DESCRIPTION = 1024  # the format's own limit
_SHORTEST_DESCRIPTION = 100
_ALL_DESCRIPTIONS = 30_000
_PARAMETERS = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "file": {"type": "string", "description": "A path inside the skill. Leave it out for the instructions."},
    },
    "required": ["name"],
}


def listing(library: SkillLibrary) -> str:
    if not (skills := library.for_model()):
        return ""
    room = max(min(_LONGEST_DESCRIPTION, _ALL_DESCRIPTIONS // len(skills)), _SHORTEST_DESCRIPTION)
    lines = [f"- {name}: {s.description[:room]}{'…' * (len(s.description) > room)}" for name, s in skills.items()]
    return "\n".join([f"When a task fits one of these skills, first call {NAME} and follow it:", *lines])


def load_skill(library: SkillLibrary) -> BaseTool:
    async def run(args: Json) -> str:
        skills = library.for_model()
        if (skill := skills.get(args["name"].strip())) is None:
            raise ToolError(f"There is no skill '{args['name']}'.{suggestion(args['name'], skills)}")
        try:
            return await asyncio.to_thread(_text, skill, args.get("file", ""), CONTEXT.get())
        except (UsageError, ValueError, OSError) as error:
            raise ToolError(str(error)) from None

    about = "Load a skill's instructions, or one of its files."
    return make_tool(NAME, about, _PARAMETERS, run, kind="internal", source="built-in", changes=False)


def _text(skill: Skill, file: str, context: Context) -> str:
    if not file:
        return skill.instructions()
    path = resolve_path(skill.folder, file.replace("\\", "/"))
    if not path.is_relative_to(skill.folder):
        raise ToolError(f"{file} is outside the skill's folder.")
    if not path.is_file():
        raise ToolError(f"The skill has no file '{file}'.{suggestion(file, skill.files())}")
    if _is_closed(path, skill, context):
        raise ToolError(f"{file} may hold secrets, or falls under one of the user's rules.")
    return read_limited(path)


def _is_closed(path: Path, skill: Skill, context: Context) -> bool:
    """The gate's rules cover the project. The user's own skills lie outside it, and are there to be read."""
    if path.is_relative_to(context.folder) and not path.is_relative_to(context.config_folder):
        return not context.may_read(path)
    return is_secret([part.casefold() for part in path.relative_to(skill.folder).parts])
