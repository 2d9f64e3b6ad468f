"""The plan tool, and what plan mode lets a model do."""

from dataclasses import replace

from agentcli.events import Checklist, Json
from agentcli.plugin import Context, ToolError
from agentcli.plugins.arguments import check
from agentcli.plugins.base import Outcome, Tool, ToolSpec

INSTRUCTION = (
    "You are in plan mode: nothing may be changed yet. Use the tools to find out what you need, then answer with a "
    "short numbered plan. The user will approve it or ask for changes."
)
READ_ONLY = "Only tools that read are on offer now, so report what you find and change nothing."
APPROVED = "I approve the plan. Carry it out now."
KEEP_CHECKLIST = " Call update_plan as you finish each step."

_MOST_STEPS = 50
_SPEC = ToolSpec(
    "update_plan",
    "Show the user your plan for a task of several steps. Call it again as you finish each step.",
    {
        "type": "object",
        "properties": {
            "steps": {"type": "array", "items": {"type": "string"}},
            "done": {"type": "integer", "description": "How many of the steps are finished"},
        },
        "required": ["steps"],
    },
    source="built-in",
)


async def _update(args: Json, context: Context) -> Outcome:
    args = check(_SPEC.parameters, args)
    steps, done = args["steps"], args.get("done", 0)
    if not 0 < len(steps) <= _MOST_STEPS:
        raise ToolError(f"A plan has 1 to {_MOST_STEPS} steps.")
    if not 0 <= done <= len(steps):
        raise ToolError(f"'done' must be from 0 to {len(steps)}.")
    following = f" Next: {steps[done]}" if done < len(steps) else ""
    return Outcome(f"{done} of {len(steps)} steps are done.{following}", display=Checklist(steps, done))


UPDATE_PLAN = Tool(_SPEC, _update)


def only_reads(tool: Tool) -> bool:
    """A tool that asks first is taken to have an effect, but for MCP's, which all ask and say if they only read.

    What a remote agent or a plugin's graph does is out of our hands.
    """
    traits = tool.spec.traits
    asks = traits.approval and not tool.spec.source.startswith("mcp")
    return not (traits.changes or traits.writes or traits.command or traits.agent or asks)


def guarded(tool: Tool) -> Tool:
    """A plugin's tool with no mark may well book a flight, as those of tutorials do, so in plan mode it asks first."""
    spec = tool.spec
    if spec.source in ("built-in", "agent", "outside agent") or spec.source.startswith("mcp") or spec.traits.reads:
        return tool
    return replace(tool, spec=replace(spec, traits=replace(spec.traits, approval=True)))
