"""Makes and runs the agent that the user talks to, which is the leader, and the specialists that it may call."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool

from agentcli.agent import graphs, loop, planning, run, skill_tool, subagent_result
from agentcli.agent.catalog import Catalog
from agentcli.agent.instructions import system_prompt
from agentcli.agent.loop import Blueprint, Graph
from agentcli.agent.models import Models
from agentcli.agent.roster import DEFAULT, Member, Roster
from agentcli.agent.specialist import SchemaOrFailure, specialist
from agentcli.agent.surroundings import Surroundings
from agentcli.approvals.gate import Gate
from agentcli.config.settings import Layer
from agentcli.errors import AgentError, UsageError, suggestion
from agentcli.events import Action, Answer, Notice
from agentcli.messages import calls_in, new_id, note, proposal, text_of
from agentcli.middleware import output_schema
from agentcli.middleware.approval import marked_tools
from agentcli.middleware.base import AnyMiddleware, Middleware
from agentcli.middleware.output_schema import OutputSchema
from agentcli.middleware.turn import TURN, Turn
from agentcli.models.chat import ChatModel
from agentcli.plugin import ToolError
from agentcli.sessions.conversation import Conversation
from agentcli.tools import kind_of, only_reads, traits_of

T = TypeVar("T")


class Team:
    def __init__(
        self, roster: Roster, catalog: Catalog, models: Models, gate: Gate, middleware: Sequence[AnyMiddleware]
    ) -> None:
        self._roster, self._settings, self._catalog, self._models = roster, roster.settings, catalog, models
        self._gate, self._middleware = gate, middleware
        self._surroundings = Surroundings(roster.settings)
        self._made: dict[object, tuple[object, Any, object]] = {}  # each graph or specialist, and what it was made of
        self._frozen: Blueprint | None = None
        self.steerable = False
        self.knows_user = True  # the prompt has the user's memory. A program's questions may come from anyone.
        self.adapt: Callable[[BaseTool], BaseTool] = lambda tool: tool  # for every agent's tools; a test swaps some

    async def answer(self, turn: Turn, schema: OutputSchema | None, start: Callable[[], None]) -> None:
        """Runs the leader's turn. `start` stores the question, once it is known that nothing is set up wrongly."""
        if stand_in := self.stand_in():
            start()
            answer = await self._hand_over(stand_in, turn, schema)
        else:
            agent = self._frozen or await self.blueprint(turn.conversation, schema)
            graph = self._graph(agent, self._roster.name)
            start()
            first = len(turn.conversation.messages)
            answer = await run.answer(graph, _knowing(turn, agent), agent.schema is not None)
        if answer:
            turn.emit(answer)
        # A specialist's failure reaches the user whatever the answer makes of it.
        for name in [] if stand_in else subagent_result.failed_agents(turn.conversation.messages[first:], turn.tools):
            turn.emit(Notice(f"The agent {name} failed, so its part is not done.", warning=True))

    async def call(self, turn: Turn, tool: BaseTool, message: AIMessage) -> ToolMessage:
        """Runs a `proposal` to that tool with no model."""
        _, states, context = self._extensions()
        turn = turn.on(turn.conversation, has_user_hooks=False)
        turn.tools[tool.name] = tool
        return await run.call(loop.build_call(tuple(states), context), turn, message)

    async def blueprint(self, conversation: Conversation, schema: OutputSchema | None) -> Blueprint:
        """The leader's."""
        await self._prepare(leader := self._roster.leader)
        schema = None if self._roster.planning else schema or self._schema(leader)
        return self._blueprint(
            self._model(), self._system(leader, planning.INSTRUCTION), self.tools, conversation, schema
        )

    def tools(self, conversation: Conversation) -> dict[str, BaseTool]:
        """Those that the leader is offered."""
        roster = self._roster
        tools = self._tools_of(roster.leader, None, conversation)
        if (roster.planning or roster.follows_plan) and not roster.is_flag("tools"):
            tools.setdefault(planning.NAME, self._catalog.update_plan)
        return tools

    async def graph(self, conversation: Conversation, schema: OutputSchema | None) -> Graph:
        return self._graph(await self.blueprint(conversation, schema), self._roster.name)

    def freeze(self, leader: Blueprint) -> None:
        """From now on, every turn gets the same plugins and prompt, whatever is saved meanwhile."""
        if not self._catalog.mcp.servers:  # whose tools may come later
            tools = {tool.name: tool for tool in leader.tools}
            leader = replace(leader, current_tools=lambda: tools)
        self._frozen, self._catalog.is_frozen = leader, True

    def configured_prompt(self) -> str:
        """The leader's system prompt as it was written, without what is added to it, such as the memory."""
        return self._prompt(self._roster.leader, alone=True)

    def stand_in(self) -> BaseTool | None:
        """Takes each message in a model's place, when the leader is a remote agent or a plugin's graph."""
        if (name := self._roster.name) == DEFAULT or self._is_ours(name):
            return None
        if self._roster.planning:
            raise UsageError(f"Plan mode cannot keep {name} from changing things. Leave it with /plan.")
        self.check_agents([name])
        return self.specialist(name)

    def specialist(self, name: str, caller: BaseChatModel | None = None, kept: Conversation | None = None) -> BaseTool:
        """An agent with no model of its own uses its caller's."""
        if (member := self._roster.members.get(name)) is None:
            return self.graphs()[name]
        if member.url:
            from agentcli.a2a import remote_agent

            token, silence = self._settings.variable(member.token_variable), self._settings["agentcli.tool_seconds"]
            given = name, member.about, member.url, token, silence, kept is not None
            return self._kept(("agent", name), given, lambda: remote_agent(*given))

        async def answer(turn: Turn) -> Answer | None:
            await self._catalog.connect(member.tools)
            self._check_tools(member)
            model = self._models.named(member.model) if member.model else caller or self._model()
            system = self._system(member, planning.READ_ONLY, subagent_result.INSTRUCTION)
            schema = (own := self._schema(member)) and SchemaOrFailure(own.json, own.own_check)
            agent = self._blueprint(
                model, system, lambda c: self._tools_of(member, model, c), turn.conversation, schema
            )
            return await run.answer(self._graph(agent, f"specialist {name}"), _knowing(turn, agent), schema is not None)

        is_planning, members = self._roster.planning, self._roster.members
        names = [n for each in self._roster.reach(member) for n in (*each.tools, *set(each.agents) - members.keys())]
        changes = not is_planning and any(traits_of(tool).changes for tool in self._catalog.pick(names).values())
        judged = replace(member, must_call=[]) if is_planning else member
        made_of = changes, is_planning, kept
        return self._kept(("agent", name, id(caller)), made_of, lambda: specialist(judged, changes, answer, kept))

    def graphs(self) -> dict[str, BaseTool]:
        """The agents that plugins export."""
        return {name: tool for name, tool in self._catalog.all().items() if traits_of(tool).agent}

    async def graph_tools(self) -> list[dict[str, BaseTool]]:
        """The tools inside the leader, if that is a plugin's graph."""
        name = self._roster.name
        is_graph = name not in self._roster.members and name in self.graphs()
        return await graphs.tool_tables(self._catalog.toolbox.tools[name]) if is_graph else []

    def members(self) -> list[Member]:
        """The configured agents, then those of plugins."""
        configured = self._roster.members
        exported = (Member(name, [], [], tool.description) for name, tool in self.graphs().items())
        return [*configured.values(), *(member for member in exported if member.name not in configured)]

    async def prepare_specialist(self, name: str) -> None:
        """For one that is called with no leader, as a workflow's is."""
        await self._prepare(Member(DEFAULT, [], [name]))

    def check_agents(self, names: Iterable[str], where: str = "") -> None:
        for name in names:
            if name not in self._roster.members and name not in self.graphs():
                hint = suggestion(name, [*self._roster.members, *self.graphs()])
                raise UsageError(f"{where}There is no agent '{name}'.{hint or ' Add [agents.NAME] to config.toml.'}")

    async def _hand_over(self, agent: BaseTool, turn: Turn, schema: OutputSchema | None) -> Answer | None:
        conversation = turn.conversation
        task = text_of(conversation.messages[conversation.last_question() or 0])
        adapted, task = self.adapt(agent), f"{task}\n\n{schema.instruction}" if schema else task
        if turn.dry_run:
            turn.emit(Action(new_id(), agent.name, {"task": task}))
            return None
        if agent.name in self._roster.members or adapted is not agent:  # it runs elsewhere, and gets only the question
            result = await self.call(turn, adapted, proposal(agent.name, {"task": task}))
            if result.status == "error":
                raise AgentError(text_of(result))
            conversation.put(AIMessage(text_of(result)))
            answer = Answer(text_of(result))
        else:
            try:
                await turn.gate.check(agent.name, traits_of(agent), {"task": task}, turn.emit)
            except ToolError as error:
                raise AgentError(str(error)) from None
            if schema:
                conversation.put(note(task))
            answer = await graphs.answer(self._catalog.toolbox.tools[agent.name], turn)
        try:
            return Answer(schema.checked(answer.text), literal=True) if schema else answer
        except ValueError as error:
            raise AgentError(f"The answer of {agent.name} does not fit the schema: {error}.") from None

    def _blueprint(
        self,
        model: BaseChatModel,
        system: str,
        tools: Callable[[Conversation], dict[str, BaseTool]],
        conversation: Conversation,
        schema: OutputSchema | None,
    ) -> Blueprint:
        middleware, states, context = self._extensions()
        theirs = {tool.name for each in middleware for tool in marked_tools(each)}

        def offered(conversation: Conversation) -> dict[str, BaseTool]:
            """A middleware's tool takes the place of a built-in one, as a plugin's does."""
            return {
                name: t for name, t in tools(conversation).items() if name not in theirs or kind_of(t) != "built-in"
            }

        now, current = list(offered(conversation).values()), lambda: offered(TURN.get().conversation)
        return Blueprint(
            model, system, now, current, self._models.named, schema, middleware, states, context, self.steerable
        )

    def _graph(self, agent: Blueprint, name: str) -> Graph:
        schema = agent.schema and agent.schema.json
        parts = agent.model, agent.system, schema, *agent.tools, *agent.middleware, *agent.state_schemas
        return self._kept(("graph", name), (*parts, agent.context_schema), lambda: loop.build(agent))

    def _kept(self, key: object, parts: Sequence[object], make: Callable[[], T]) -> T:
        """Compiling a graph takes longer than a step, so each is used again until one of its parts changes."""
        marks = [part if isinstance(part, str | dict | bool | float) else id(part) for part in parts]
        if key not in self._made or self._made[key][0] != marks:
            self._made[key] = marks, make(), parts  # the parts are held, so that their ids stay theirs
        made: T = self._made[key][1]
        return made

    def _extensions(self) -> tuple[list[AnyMiddleware], list[type], type | None]:
        found = self._catalog.toolbox.extensions()
        middleware, contexts = [*found.middleware, *self._middleware], list(dict.fromkeys(found.context_schemas))
        for name, count in Counter(each.name for each in middleware).items():
            if count > 1:
                raise UsageError(f"Two middleware are named {name}. Remove one, or give it a subclass of another name.")
        if len(contexts) > 1:
            raise UsageError("Several plugins define a context_schema. Define it in one, and import it in the others.")
        return (
            middleware,
            [*(each.state_schema for each in middleware), *found.state_schemas],
            next(iter(contexts), None),
        )

    def _model(self) -> BaseChatModel:
        return self._models.named(self._roster.model_name)

    async def _prepare(self, member: Member) -> None:
        """Connects what an agent needs, and finds the mistakes in it and in those below it before anything is done."""
        self._catalog.skills.refresh()
        below = self._roster.reach(member)
        await self._catalog.connect(member.tools)
        if theirs := [name for each in below[1:] for name in each.tools]:
            await self._catalog.connect(theirs, wait=False)
        for each in below:
            self.check_agents(each.agents, each.where)
            if each is member or not self._catalog.mcp.servers:  # a dead server fails only the specialist that needs it
                self._check_tools(each)
            if each is not member:
                self._system(each, "")
                self._schema(each)

    def _tools_of(self, member: Member, model: BaseChatModel | None, conversation: Conversation) -> dict[str, BaseTool]:
        self._catalog.refresh()
        tools = self._catalog.pick(member.tools, (call["name"] for call in calls_in(conversation.messages)))
        tools |= {
            n: self.specialist(n, model) for n in member.agents if n in self._roster.members or n in self.graphs()
        }
        offered = {name: self.adapt(tool) for name, tool in tools.items()}
        return {name: t for name, t in offered.items() if not self._roster.planning or only_reads(t) is not False}

    def _prompt(self, member: Member, alone: bool) -> str:
        settings, key = self._settings, ("agents", member.name, "prompt") if member.prompt else ("agentcli", "system")
        configured, folder = settings.values[key].value, settings.folder_of(*key)
        return system_prompt(settings, self._gate, configured, folder, alone, self.knows_user)

    def _system(self, member: Member, when_planning: str, role: str = "") -> str:
        catalog, prompt = self._catalog, self._prompt(member, alone=self._catalog.is_served)
        tools = catalog.pick(member.tools)
        is_own = bool(member.prompt) or self._settings.values["agentcli", "system"].layer != Layer.DEFAULT
        skills = skill_tool.listing(catalog.skills) if skill_tool.NAME in tools else ""
        where = "" if catalog.is_served else self._surroundings.describe(tools.values(), is_own)
        parts = [prompt, skills, catalog.mcp.instructions(tools), when_planning * self._roster.planning, role, where]
        return "\n\n".join(filter(None, parts))

    def _schema(self, member: Member) -> OutputSchema | None:
        try:
            folder = self._settings.folder_of("agents", member.name, "schema")
            return output_schema.load(member.schema, folder) if member.schema else None
        except UsageError as error:
            raise UsageError(f"{member.where}{error}") from None

    def _check_tools(self, member: Member) -> None:
        self._catalog.check(member.tools, member.where)
        offered = [*self._catalog.pick(member.tools), *member.agents] if member.must_call else []
        if missing := [name for name in member.must_call if name not in offered]:
            raise UsageError(f"{member.where}must_call names '{missing[0]}', which is not among its tools.")

    def _is_ours(self, name: str) -> bool:
        """Whether our own loop runs it."""
        return name in self._roster.members and not self._roster.members[name].url


def _knowing(turn: Turn, agent: Blueprint) -> Turn:
    is_ours = all(isinstance(each, Middleware) for each in agent.middleware) and isinstance(agent.model, ChatModel)
    return replace(turn, has_user_hooks=not is_ours)
