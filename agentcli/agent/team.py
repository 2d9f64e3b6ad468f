"""Makes the `Agent` that the user talks to, which is the leader, and the specialists that it may call."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from agentcli.agent import planning, skill_tool
from agentcli.agent.catalog import ALL, Catalog
from agentcli.agent.history import History
from agentcli.agent.instructions import system_prompt
from agentcli.agent.roster import DEFAULT, Member, reach, read_roster
from agentcli.agent.schema import OutputSchema
from agentcli.agent.schema import load as load_schema
from agentcli.agent.specialist import specialist
from agentcli.agent.turn import Agent
from agentcli.config.endpoint import Endpoint, resolve
from agentcli.config.settings import Layer, Settings
from agentcli.errors import UsageError, suggestion
from agentcli.plugins.base import Tool


class Team:
    def __init__(self, settings: Settings, catalog: Catalog, name: str | None) -> None:
        self._settings, self._catalog = settings, catalog
        self.roster = read_roster(settings)
        self.name = DEFAULT  # the leader's
        self.model: str | None = None  # as /model chose it
        self.planning = False
        self.follows_plan = False  # a plan was approved, so its checklist is kept up
        self.adapt: Callable[[Tool], Tool] = lambda tool: tool  # applies to every agent's tools; a test swaps some
        self.use(name or settings["agentcli.agent"] or DEFAULT)

    def use(self, name: str) -> None:
        if name != DEFAULT:
            self._check_agents([name])
        self.name = name
        if self.leader.model:
            self.model = None

    @property
    def leader(self) -> Member:
        """As the flags leave it."""
        wanted = self._settings["agentcli.tools"]
        member = self.roster.get(self.name) or Member(DEFAULT, wanted or [ALL], self._settings["agentcli.agents"])
        if self._is_flag("tools"):
            agents = [name for name in wanted if name in member.agents]
            member = replace(member, tools=[name for name in wanted if name not in agents], agents=agents, must_call=[])
        return replace(member, prompt="") if self._is_flag("system") else member

    @property
    def endpoint(self) -> Endpoint:
        own = "" if self._is_flag("model") else self.leader.model
        return resolve(self._settings, self.model or own or None)

    async def agent(self, history: History, schema: OutputSchema | None) -> Agent:
        await self._prepare(leader := self.leader)
        schema = None if self.planning else schema or self._schema(leader)
        return Agent(self.endpoint, self._system(leader, planning.INSTRUCTION), lambda: self.tools(history), schema)

    def tools(self, history: History) -> dict[str, Tool]:
        """Those that the leader is offered."""
        tools = self._tools_of(self.leader, None, history)
        if (self.planning or self.follows_plan) and not self._is_flag("tools"):
            tools.setdefault(planning.UPDATE_PLAN.spec.name, planning.UPDATE_PLAN)
        return tools

    def stand_in(self) -> Tool | None:
        """Takes each message in a model's place, when the leader is a remote agent or a plugin's graph."""
        if self.name == DEFAULT or self._is_ours(self.name):
            return None
        if self.planning:
            raise UsageError(f"Plan mode cannot keep {self.name} from changing things. Leave it with /plan.")
        self._check_agents([self.name])
        return self.adapt(self.specialist(self.name))

    def specialist(self, name: str, caller: Endpoint | None = None, kept: History | None = None) -> Tool:
        """An agent with no model of its own uses its caller's."""
        if (member := self.roster.get(name)) is None:
            return self.graphs()[name]
        if member.url:
            from agentcli.a2a import remote_agent

            token, silence = self._settings.variable(member.token_variable), self._settings["agentcli.tool_seconds"]
            return remote_agent(name, member.about, member.url, token, silence, bare=kept is not None)

        async def build(history: History) -> Agent:
            await self._catalog.connect(member.tools)
            self._check_tools(member)
            endpoint = resolve(self._settings, member.model) if member.model else caller or self.endpoint
            system = self._system(member, planning.READ_ONLY)
            return Agent(endpoint, system, lambda: self._tools_of(member, endpoint, history), self._schema(member))

        below = reach(self.roster, member)
        names = [n for each in below for n in (*each.tools, *(a for a in each.agents if a not in self.roster))]
        changes = not self.planning and any(tool.spec.traits.changes for tool in self._catalog.pick(names).values())
        return specialist(replace(member, must_call=[]) if self.planning else member, changes, build, kept)

    def graphs(self) -> dict[str, Tool]:
        """The agents that plugins export."""
        return {name: tool for name, tool in self._catalog.all().items() if tool.spec.traits.agent}

    def members(self) -> list[Member]:
        """The configured agents, then those of plugins."""
        graphs = [Member(name, [], [], tool.spec.description) for name, tool in self.graphs().items()]
        return [*self.roster.values(), *(graph for graph in graphs if graph.name not in self.roster)]

    async def prepare_specialist(self, name: str) -> None:
        """For one that is called with no leader, as a workflow's is."""
        await self._prepare(Member(DEFAULT, [], [name]))

    async def _prepare(self, member: Member) -> None:
        """Connects what an agent needs, and finds the mistakes in it and in those below it before anything is done."""
        self._catalog.skills.refresh()
        below = reach(self.roster, member)
        await self._catalog.connect(member.tools)
        if theirs := [name for each in below[1:] for name in each.tools]:
            await self._catalog.connect(theirs, wait=False)
        for each in below:
            self._check_agents(each.agents, each.where)
            if each is member or not self._catalog.mcp.servers:  # a dead server fails only the specialist that needs it
                self._check_tools(each)
            if each is not member:
                self._system(each, "")
                self._schema(each)

    def _tools_of(self, member: Member, endpoint: Endpoint | None, history: History) -> dict[str, Tool]:
        self._catalog.refresh()
        tools = self._catalog.pick(member.tools, (call.name for message in history.messages for call in message.calls))
        tools |= {n: self.specialist(n, endpoint) for n in member.agents if n in self.roster or n in self.graphs()}
        tools = {name: self.adapt(tool) for name, tool in tools.items()}
        if not self.planning:
            return tools
        ours = [name for name in member.agents if self._is_ours(name)]
        return {name: planning.guarded(t) for name, t in tools.items() if planning.only_reads(t) or name in ours}

    def _system(self, member: Member, when_planning: str) -> str:
        settings, catalog = self._settings, self._catalog
        key = ("agents", member.name, "prompt") if member.prompt else ("agentcli", "system")
        prompt = system_prompt(settings, settings.values[key].value, settings.folder_of(*key), catalog.is_served)
        skills = skill_tool.listing(catalog.skills) if skill_tool.NAME in catalog.pick(member.tools) else ""
        return "\n\n".join(filter(None, [prompt, skills, when_planning * self.planning]))

    def _schema(self, member: Member) -> OutputSchema | None:
        try:
            folder = self._settings.folder_of("agents", member.name, "schema")
            return load_schema(member.schema, folder) if member.schema else None
        except UsageError as error:
            raise UsageError(f"{member.where}{error}") from None

    def _check_agents(self, names: Iterable[str], where: str = "") -> None:
        for name in names:
            if name not in self.roster and name not in self.graphs():
                hint = suggestion(name, [*self.roster, *self.graphs()])
                raise UsageError(f"{where}There is no agent '{name}'.{hint or ' Add [agents.NAME] to config.toml.'}")

    def _check_tools(self, member: Member) -> None:
        self._catalog.check(member.tools, member.where)
        offered = [*self._catalog.pick(member.tools), *member.agents] if member.must_call else []
        if missing := [name for name in member.must_call if name not in offered]:
            raise UsageError(f"{member.where}must_call names '{missing[0]}', which is not among its tools.")

    def _is_ours(self, name: str) -> bool:
        """Whether our own loop runs it."""
        return name in self.roster and not self.roster[name].url

    def _is_flag(self, name: str) -> bool:
        return self._settings.values["agentcli", name].layer == Layer.FLAG
