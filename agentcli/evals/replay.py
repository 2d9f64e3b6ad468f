"""Makes a case's recorded calls again, in order. The model's turns are fixed, so neither it nor the loop is needed."""

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool

from agentcli.agent.agent import Agent
from agentcli.errors import AgentError, UsageError
from agentcli.evals.case import Case, CaseResult, Change, Placeholders, Recorded
from agentcli.evals.document import encodable
from agentcli.events import Json
from agentcli.mcp import servers
from agentcli.messages import proposal, question, text_of
from agentcli.middleware.turn import Turn
from agentcli.plugin import ToolError
from agentcli.tools import checked_arguments, traits_of
from agentcli.workbench.difference import difference


class Replay:
    def __init__(self, case: Case, agent: Agent, places: Placeholders, outcome: CaseResult) -> None:
        self._case, self._agent, self._places, self._outcome = case, agent, places, outcome
        self._tools: dict[str, BaseTool] = {}

    async def work(self, turn: Turn) -> None:
        agent = self._agent
        with agent.catalog.frozen():
            # An MCP server starts only for a tool that really runs.
            await agent.catalog.connect([call.tool for call in self._case.calls if self._is_listed(call)])
            self._tools = agent.catalog.all()
            for table in await agent.team.graph_tools():
                self._tools |= table
        with turn.session.turn():  # tools may look at the history, as edit_file does
            for exchange in self._case.turns:
                turn.session.put(question(self._places.filled(exchange.user)))
                await self._take(exchange.steps, turn)

    async def _take(self, steps: list[list[Recorded]], turn: Turn) -> None:
        for recorded in (call for step in steps for call in step):
            await self._take(recorded.steps if recorded.run else [], turn)
            message = proposal(recorded.tool, self._places.filled(recorded.args))
            call, tool = message.tool_calls[0], self._find(recorded)
            if tool and self._is_listed(recorded) and not traits_of(tool).agent:
                self._compare(recorded, await self._agent.team.call(turn, tool, message))
                continue
            if tool and recorded.ok:
                self._check_arguments(recorded, tool, call["args"])
            text, status = self._places.filled(recorded.text), "success" if recorded.ok else "error"
            turn.session.put(message)
            turn.session.put(ToolMessage(text, tool_call_id=call["id"], status=status))
            self._outcome.recorded += 1

    def _is_listed(self, call: Recorded) -> bool:
        return call.run and call.tool in self._case.run and call.tool not in self._agent.roster.members

    def _find(self, call: Recorded) -> BaseTool | None:
        """Raises if a tool is gone. One that is not run may be an agent, lack a library, or be on an idle server."""
        agent = self._agent
        if call.tool in agent.roster.members:
            return None
        if call.tool in self._tools:
            return self._tools[call.tool]
        lacking = any(spec.name == call.tool for spec, _ in agent.toolbox.unavailable)
        if not self._is_listed(call) and (not call.ok or lacking or servers.configured(agent.settings)):
            return None
        try:
            return agent.catalog.get(call.tool)
        except UsageError as error:
            raise AgentError(f"{describe(call)}: {error}") from None

    def _check_arguments(self, recorded: Recorded, tool: BaseTool, args: Json) -> None:
        try:
            checked_arguments(tool, args)
        except ToolError as error:
            self._outcome.problems.append(f"{describe(recorded)}: the tool no longer takes these arguments. {error}")

    def _compare(self, call: Recorded, result: ToolMessage) -> None:
        ok, about = result.status != "error", result.response_metadata
        if about.get("stopped"):  # later calls may build on it, and --update must not take a refusal for a result
            raise AgentError(f"{describe(call)}: {text_of(result)}")
        self._outcome.ran += 1
        text = self._places.blanked(encodable(text_of(result)))
        if changed := difference(_steady(call, call.text, call.ok), _steady(call, text, ok)):
            where = f"\nRaised at {about['location']}" if "location" in about else ""
            self._outcome.changes.append(Change(call, text, ok, changed + where))
        elif call.ok != ok:
            self._outcome.changes.append(Change(call, text, ok, f"It now {'works' if ok else 'fails'}."))


def describe(call: Recorded) -> str:
    return f"line {call.node.start[0] + 1}, {signature(call.tool, call.args)}"


def signature(tool: str, args: dict[str, object]) -> str:
    text = ", ".join(f"{name}={value!r}" for name, value in args.items())
    return f"{tool}({text[:100]}{'…' * (len(text) > 100)})"


def _steady(call: Recorded, text: str, ok: bool) -> str:
    """Last line breaks do not count, as YAML's `|` adds one."""
    text = text.rstrip("\n")
    for pattern in call.volatile:
        text = pattern.hide(text)
    return text if ok else f"[error]\n{text}"
