"""A tool's description as plain data, so that it can be cached, listed and offered without importing the tool."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field, replace

from agentcli.events import Json
from agentcli.plugin import Traits

EXTENSIONS = ("middleware", "state_schema", "context_schema")  # what a plugin may define for `create_agent`
BUILT_IN = "built-in"  # the source of the plugins in agentcli's own folder
# Any other file in that folder is the user's.
_SHIPPED_PLUGINS = {"calculator", "clock", "data", "files", "knowledge", "memory", "shell", "web"}


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: Json  # a JSON Schema of an object
    traits: Traits = field(default_factory=Traits)
    source: str = ""  # built-in, user, package NAME, project, --plugins, mcp NAME
    plugin: str = ""  # the name of its file or package, which is also that of its table under [tools]
    location: str = ""  # file:line
    has_preview: bool = False
    is_graph: bool = False
    # The parameters that a model does not give: the name of the class that marks each, a state key, and if required.
    injected: dict[str, tuple[str, str | None, bool]] = field(default_factory=dict)
    fields: Json = field(default_factory=dict)  # a LangChain tool's metadata, tags and extras
    full_parameters: Json = field(default_factory=dict)  # not shortened; only if that has `$schema` or `$defs`

    @property
    def file(self) -> str:
        return self.location.rpartition(":")[0]

    @property
    def is_shipped(self) -> bool:
        return self.source == BUILT_IN and self.plugin in _SHIPPED_PLUGINS

    def to_json(self) -> Json:
        return dict(json.loads(json.dumps(asdict(self), default=str)))

    @classmethod
    def from_json(cls, data: Json, source: str, plugin: str) -> ToolSpec:
        return replace(cls(**data), traits=Traits.of(data["traits"]), source=source, plugin=plugin)
