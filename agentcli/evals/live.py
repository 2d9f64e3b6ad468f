"""Asks a case's questions of a real model. A tool that the case does not list is swapped for its recorded results."""

import json
from collections import Counter
from contextlib import aclosing
from difflib import SequenceMatcher

from langchain_core.tools import BaseTool
from langchain_core.utils.pydantic import get_fields

from agentcli.agent.agent import Agent
from agentcli.agent.streaming import Events
from agentcli.evals.case import Case, CaseResult, CaseTurn, Placeholders, Recorded, calls_in
from agentcli.evals.grading import Made, fits, shortfalls
from agentcli.events import Action, Answer, Done, Failure, Json, Observation
from agentcli.plugin import ToolError
from agentcli.tools import Tool, checked_arguments, kind_of, parameters_of, traits_of


class Live:
    def __init__(self, case: Case, agent: Agent, places: Placeholders, outcome: CaseResult) -> None:
        self._case, self._agent, self._places, self._outcome = case, agent, places, outcome
        self._turn = case.turns[0]
        self._uses: Counter[Recorded] = Counter()
        self._stand_ins: dict[int, tuple[BaseTool, BaseTool]] = {}  # by the id of the real tool, which is held too
        agent.team.adapt = self._adapt

    async def events(self) -> Events:
        """Stops at the first turn that falls short, as the later ones build on it."""
        for table in await self._agent.team.graph_tools():  # this case's own copy of the plugin's
            table.update({name: self._adapt(tool) for name, tool in table.items()})
        for number, exchange in enumerate(self._case.turns, 1):
            self._turn = exchange
            async with aclosing(self._ask(exchange, f"turn {number}: " * (len(self._case.turns) > 1))) as events:
                async for event in events:
                    yield event
            if self._outcome.problems:
                return

    async def _ask(self, exchange: CaseTurn, where: str) -> Events:
        made: dict[tuple[str | None, str], Made] = {}
        answer, outcome = None, self._outcome
        async with aclosing(self._agent.stream(self._places.filled(exchange.user))) as events:
            async for event in events:
                if isinstance(event, Action):
                    made[event.parent, event.id] = Made(event.tool, event.args)
                elif isinstance(event, Observation) and (call := made.get((event.parent, event.id))):
                    call.ok = event.ok
                elif isinstance(event, Answer) and event.parent is None:
                    answer = event.text
                elif isinstance(event, Done) and event.parent is None:
                    outcome.steps += event.steps
                    outcome.tokens += event.input_tokens + event.output_tokens
                    outcome.cost = outcome.cost if event.cost is None else (outcome.cost or 0) + event.cost
                elif isinstance(event, Failure) and event.parent is None:
                    outcome.problems += [where + str(call) for call in made.values()]
                yield event
        if answer is not None:
            outcome.problems += [
                where + text for text in shortfalls(exchange, self._case.run, [*made.values()], answer)
            ]

    def _adapt(self, tool: BaseTool) -> BaseTool:
        """agentcli's own tools, which load a skill or find an MCP tool, touch nothing. A graph that leads is tested."""
        leads = tool.name == self._agent.roster.name and kind_of(tool) != "agent"
        is_recorded = any(call.tool == tool.name for call in self._case.calls)
        if tool.name in self._case.run or kind_of(tool) == "internal" or (leads and not is_recorded):
            return tool
        return self._stand_ins.setdefault(id(tool), (tool, self._stand_in(tool)))[1]

    def _stand_in(self, tool: BaseTool) -> BaseTool:
        schema, traits = parameters_of(tool), traits_of(tool)
        injected = get_fields(tool.get_input_schema()).keys() - schema.get("properties", {}).keys()

        async def run(given: Json) -> str:
            args = {name: value for name, value in given.items() if name not in injected}
            checked_arguments(tool, args)
            return self._recorded(tool.name, args)

        # Nothing runs, so nothing is left to approve.
        metadata = {"changes": traits.changes, "agent": traits.agent, "kind": kind_of(tool)}
        return Tool(
            name=tool.name, description=tool.description, args_schema=schema, function=run, metadata=metadata,
            return_direct=tool.return_direct,
        )  # fmt: skip

    def _recorded(self, name: str, args: Json) -> str:
        """Of the calls that fit, the one with the nearest arguments; then this turn's, and then the least used."""
        current = set(calls_in(self._turn.steps))

        def rank(call: Recorded) -> tuple[float, bool, int]:
            nearness = SequenceMatcher(None, _flat(self._places.filled(call.args)), _flat(args)).ratio()
            return nearness, call in current, -self._uses[call]

        if not (fitting := [call for call in self._case.calls if call.tool == name and fits(call, args)]):
            raise ToolError(f"{name} has no result for these arguments in this test.")
        self._uses[call := max(fitting, key=rank)] += 1
        if not call.ok:
            raise ToolError(self._places.filled(call.text))
        return str(self._places.filled(call.text))


def _flat(args: Json) -> str:
    return json.dumps(args, ensure_ascii=False, sort_keys=True).casefold()[:2000]
