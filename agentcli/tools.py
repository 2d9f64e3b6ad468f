"""What agentcli reads from any `BaseTool`, and the class of the tools that it makes itself.

A tool's `metadata` holds its traits by name, and beside them:

- `kind`: "built-in", "plugin", "mcp", "agent", or "internal" for those that only serve the loop. Policy may read it.
- `source`, `plugin` and `location`: a label for people, the name of its table under [tools], and file:line.
"""

from __future__ import annotations

import weakref
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any, Literal

from langchain_core.tools import BaseTool
from pydantic import BaseModel, Field

from agentcli.events import Display, Json
from agentcli.loops import run_sync
from agentcli.plugin import Context, Result, ToolError, Traits
from agentcli.schemas import check, parameters_from, schema_of

# The running call's. The approval middleware sets it, once the call has passed the gate.
CONTEXT: ContextVar[Context] = ContextVar("context")
# What a middleware gave for the running call's `InjectedToolArg` parameters, since ToolNode drops such arguments.
SUPPLIED: ContextVar[Json] = ContextVar("supplied")

# The one parameter of an agent that is called as a tool.
TASK_PARAMETERS: Json = {
    "type": "object",
    "properties": {"task": {"type": "string", "description": "What to do, with every fact needed. It sees no more."}},
    "required": ["task"],
}

_parameters: dict[int, Json] = {}  # by the id of a living tool, since tools cannot be hashed


class FailedWithContent(ToolError):
    """A failure that the model gets as this content, which may hold images."""

    def __init__(self, text: str, content: str | list[Json]) -> None:
        super().__init__(text)
        self.content = content


class _NothingInjected(BaseModel):
    pass


class Tool(BaseTool):
    """An async function of the arguments, which `args_schema` describes as a JSON Schema.

    It returns text, a `Result`, content blocks, a `ToolMessage` or a `Command`, and raises `ToolError` for an expected
    failure.
    """

    function: Callable[[Json], Awaitable[Any]] = Field(exclude=True, repr=False)
    # Gives what the approval prompt shows. It is awaited with `CONTEXT` set, and may raise `ToolError`.
    preview: Callable[[Json], Awaitable[Display | None]] | None = Field(default=None, exclude=True, repr=False)
    response_format: Literal["content", "content_and_artifact"] = "content_and_artifact"

    def get_input_schema(self, config: Any = None) -> type[BaseModel]:
        """ToolNode reads what to inject from this. The inherited one would build a class for each tool."""
        return _NothingInjected

    async def _arun(self, /, **args: Any) -> tuple[Any, Any]:
        value = await self.function(args)
        return (value.text, artifact_of(value)) if isinstance(value, Result) else (value, None)

    def _run(self, /, **args: Any) -> tuple[Any, Any]:
        return run_sync(self._arun(**args))


def artifact_of(result: Result) -> Result | Display | None:
    """What the user is shown, as it travels in a `ToolMessage`."""
    return Result("", result.display, result.summary) if result.summary else result.display


def make_tool(
    name: str, description: str, parameters: Json, function: Callable[[Json], Awaitable[Any]], **metadata: Any
) -> Tool:
    """`function` gets arguments that are checked against `parameters`."""

    async def checked(args: Json) -> Any:
        return await function(check(parameters, args, exact=metadata.get("kind") == "mcp"))

    return Tool(
        name=name, description=description, args_schema=parameters, function=checked, metadata=metadata,
        return_direct=bool(metadata.get("return_direct")),
    )  # fmt: skip


def traits_of(tool: BaseTool) -> Traits:
    return Traits.of((tool.metadata or {}) | {"return_direct": tool.return_direct})


def only_reads(tool: BaseTool) -> bool | None:
    """None if the tool does not say. One that asks first is taken to have an effect, unless it says otherwise."""
    traits = traits_of(tool)
    if traits.changes or traits.writes or traits.command:
        return False
    if traits.changes is not None:
        return True
    return False if traits.approval or traits.agent else True if traits.reads else None


def kind_of(tool: BaseTool) -> str:
    """Only our own tools can claim a kind, as the metadata of any other is its author's."""
    return str((tool.metadata or {}).get("kind", "plugin")) if isinstance(tool, Tool) else "plugin"


def parameters_of(tool: BaseTool) -> Json:
    """The JSON Schema that a model sees. It is made once for each tool, and must not be changed."""
    if isinstance(tool, Tool) and isinstance(tool.args_schema, dict):
        return tool.args_schema
    if id(tool) not in _parameters:
        _parameters[id(tool)] = parameters_from(schema_of(tool))
        weakref.finalize(tool, _parameters.pop, id(tool), None)
    return _parameters[id(tool)]


def checked_arguments(tool: BaseTool, args: Json) -> Json:
    """The values that the tool will get, such as 5 for "5". Raises `ToolError`, naming each one that is wrong."""
    injected = injected_of(tool)
    given = {key: value for key, value in args.items() if key not in injected}
    return check(parameters_of(tool), given, exact=kind_of(tool) == "mcp")


def injected_of(tool: BaseTool) -> list[str]:
    """The parameters of a plugin's tool that a model must not give."""
    return list((tool.metadata or {}).get("injected", ()))


def write(text: str) -> None:
    """Shows text in the running call's panel, if there is one."""
    if context := CONTEXT.get(None):
        context.write(text)


def task_in(args: Json) -> str:
    if not (task := str(check(TASK_PARAMETERS, args)["task"]).strip()):
        raise ToolError("'task' is empty. Say what the agent should do.")
    return task
