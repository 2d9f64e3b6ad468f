"""What the agent knows of a tool, whatever its source."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from agentcli.events import Display, Json
from agentcli.plugin import Context, Traits


@dataclass(frozen=True)
class ToolSpec:
    """A tool's description. It is plain data, so it can be cached and listed without importing the tool."""

    name: str
    description: str
    parameters: Json  # a JSON Schema of an object
    traits: Traits = field(default_factory=Traits)
    source: str = ""  # built-in, user, package NAME, project, --plugins, mcp NAME, agent, outside agent
    plugin: str = ""  # the name of its file or package, which is also that of its table under [tools]
    location: str = ""  # file:line

    @property
    def file(self) -> str:
        return self.location.rpartition(":")[0]

    @property
    def required(self) -> list[str]:
        names = self.parameters.get("required")
        return names if isinstance(names, list) else []

    def schema_of(self, parameter: str) -> Json:
        """Empty for an unknown parameter, and for one whose schema is just `true`."""
        schema = self.parameters.get("properties", {}).get(parameter)
        return schema if isinstance(schema, dict) else {}


@dataclass(frozen=True)
class Outcome:
    text: str
    ok: bool = True
    display: Display | None = None
    location: str = ""  # as in `Observation`


@dataclass(frozen=True)
class Tool:
    """`run` and `preview` are awaited on the agent's loop. They never block it, and end at once when cancelled.

    `run` checks its arguments, and gives any failure of the tool's own code as an `Outcome`. What the tool prints
    goes to `Context.write`. Either may raise `ToolError`. Approval and the time limit are the caller's job.
    """

    spec: ToolSpec
    run: Callable[[Json, Context], Awaitable[Outcome]]
    preview: Callable[[Json, Context], Awaitable[Display | None]] | None = None
