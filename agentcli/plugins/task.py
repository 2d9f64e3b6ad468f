"""The one parameter of an agent that is called as a tool."""

from agentcli.events import Json
from agentcli.plugin import ToolError
from agentcli.plugins.arguments import check

PARAMETERS = {
    "type": "object",
    "properties": {"task": {"type": "string", "description": "What to do, with every fact needed. It sees no more."}},
    "required": ["task"],
}


def task_in(args: Json) -> str:
    if not (task := str(check(PARAMETERS, args)["task"]).strip()):
        raise ToolError("'task' is empty. Say what the agent should do.")
    return task
