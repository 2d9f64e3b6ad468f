"""What plan mode tells the model, and the tool with which it keeps a checklist."""

from typing import TYPE_CHECKING

from agentcli.events import Checklist, Json
from agentcli.plugin import Result, ToolError

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

NAME = "update_plan"
INSTRUCTION = (
    "You are in plan mode: nothing may be changed yet. Use the tools to find out what you need, then answer with a "
    "short numbered plan. The user will approve it or ask for changes."
)
READ_ONLY = "Only tools that read are on offer now, so report what you find and change nothing."
APPROVED = "I approve the plan. Carry it out now."
KEEP_CHECKLIST = " Call update_plan as you finish each step."

_MOST_STEPS = 50
_PARAMETERS = {
    "type": "object",
    "properties": {
        "steps": {"type": "array", "items": {"type": "string"}},
        "done": {"type": "integer", "description": "How many of the steps are finished"},
    },
    "required": ["steps"],
}


def update_plan() -> "BaseTool":
    from agentcli.tools import make_tool

    about = "Show the user your plan for a task of several steps. Call it again as you finish each step."
    return make_tool(NAME, about, _PARAMETERS, _update, kind="internal", source="built-in", changes=False)


async def _update(args: Json) -> Result:
    steps, done = args["steps"], args.get("done", 0)
    if not 0 < len(steps) <= _MOST_STEPS:
        raise ToolError(f"A plan has 1 to {_MOST_STEPS} steps.")
    if not 0 <= done <= len(steps):
        raise ToolError(f"'done' must be from 0 to {len(steps)}.")
    following = f" Next: {steps[done]}" if done < len(steps) else ""
    return Result(f"{done} of {len(steps)} steps are done.{following}", Checklist(steps, done))
