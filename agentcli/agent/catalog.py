"""Every tool that can be named, whatever its source, and the choice of them that a list of names makes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from typing import Any

from langchain_core.tools import BaseTool

from agentcli.agent import graphs, planning, skill_tool
from agentcli.agent.roster import ALL
from agentcli.config.settings import Settings
from agentcli.errors import UsageError, suggestion
from agentcli.mcp import McpTools
from agentcli.plugins.toolbox import Toolbox, as_tool
from agentcli.skills.library import SkillLibrary
from agentcli.tools import traits_of


class Catalog:
    """With `unnamed`, as on a server, a wildcard brings only the tools that it lets through, and no skills."""

    def __init__(
        self,
        settings: Settings,
        toolbox: Toolbox,
        mcp: McpTools,
        skills: SkillLibrary,
        given: Sequence[BaseTool | Callable[..., Any]],
        unnamed: Callable[[BaseTool], bool] | None,
    ) -> None:
        self.toolbox, self.mcp, self.skills, self.is_served = toolbox, mcp, skills, unnamed is not None
        self.update_plan, self._load_skill = planning.update_plan(), skill_tool.load_skill(skills)
        self._given, self._unnamed = {tool.name: tool for tool in map(as_tool, given)}, unnamed
        self.is_frozen = False
        self._plan_tool = settings["agentcli.plan_tool"]
        self._found: dict[str, BaseTool] = {}  # the toolbox's, as they were when `_plugins` was made
        self._plugins: dict[str, BaseTool] = {}

    def refresh(self) -> None:
        """Loads the plugin files that have changed. `connect`, `all` and `get` do it too."""
        if not self.is_frozen:
            self.toolbox.refresh()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """The plugin files are looked at once, and not again inside it."""
        self.refresh()
        before, self.is_frozen = self.is_frozen, True
        try:
            yield
        finally:
            self.is_frozen = before

    async def connect(self, names: Sequence[str], wait: bool = True) -> None:
        """Starts the MCP servers if these names can mean their tools. With `wait`, those named in full are awaited."""
        self.refresh()
        local = self._local()
        others = [n for n in names if n not in local and not self._is_optional(n) and not (n == ALL and self.is_served)]
        if others:
            await self.mcp.start(others, insist=wait)

    def all(self) -> dict[str, BaseTool]:
        self.refresh()
        local = self._local()
        return local | self.mcp.every(local)

    def get(self, name: str, where: str = "") -> BaseTool:
        """Raises unless there is a tool of just that name."""
        if tool := (tools := self.all()).get(name):
            return tool
        remedy = next((f" {how}" for spec, how in self.toolbox.unavailable if spec.name == name), "")
        raise UsageError(f"{where}There is no tool '{name}'.{remedy or suggestion(name, tools)}")

    def pick(self, names: Sequence[str], used: Iterable[str] = ()) -> dict[str, BaseTool]:
        """A name that matches nothing is left out. `used` are those that the conversation has called."""
        local = self._local()
        tools, picked = local | self.mcp.every(local), {}
        for name in names:
            if name in tools:
                picked[name] = tools[name]
            elif ALL in name:
                pool = tools if name != ALL else local if self.is_served else local | self.mcp.tools(local, used)
                picked |= {key: tool for key, tool in pool.items() if self._comes_unnamed(tool, key, name)}
        return picked

    def check(self, names: Sequence[str], where: str = "") -> None:
        """Raises unless each name is a tool's."""
        tools = self.pick([name for name in names if ALL not in name])
        for name in names:
            if name not in tools and not self._is_optional(name) and ALL not in name:
                self.get(name, where)

    def _local(self) -> dict[str, BaseTool]:
        if list(map(id, (found := self.toolbox.tools).values())) != list(map(id, self._found.values())):
            self._found = dict(found)
            self._plugins = {name: graphs.as_subagent(t) if traits_of(t).agent else t for name, t in found.items()}
        own = [self.update_plan, *[self._load_skill] * bool(self.skills.for_model())]
        return {tool.name: tool for tool in own} | self._plugins | self._given

    def _comes_unnamed(self, tool: BaseTool, name: str, pattern: str) -> bool:
        if (tool is self.update_plan and not self._plan_tool) or not (pattern == ALL or fnmatchcase(name, pattern)):
            return False
        return self._unnamed is None or (tool is not self._load_skill and self._unnamed(tool))

    def _is_optional(self, name: str) -> bool:
        return name in ("none", skill_tool.NAME)
