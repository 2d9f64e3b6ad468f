"""Asks a case's questions of a real model. A tool that the case does not list is swapped for its recorded results."""

import json
from collections import Counter
from contextlib import aclosing
from dataclasses import replace
from difflib import SequenceMatcher

from agentcli.evals.case import Case, Exchange, Places, Recorded, Verdict, calls_in
from agentcli.evals.grading import Made, fits, shortfalls
from agentcli.events import Action, Answer, Done, Failure, Json, Observation
from agentcli.plugin import Context, Traits
from agentcli.plugins.arguments import check
from agentcli.plugins.base import Outcome, Tool
from agentcli.runtime import Events, Runtime


class Live:
    def __init__(self, case: Case, runtime: Runtime, places: Places, verdict: Verdict) -> None:
        self._case, self._runtime, self._places, self._verdict = case, runtime, places, verdict
        self._turn = case.turns[0]
        self._uses: Counter[Recorded] = Counter()
        runtime.team.adapt = self._adapt

    async def events(self) -> Events:
        """Stops at the first turn that falls short, as the later ones build on it."""
        for number, exchange in enumerate(self._case.turns, 1):
            self._turn = exchange
            async with aclosing(self._ask(exchange, f"turn {number}: " * (len(self._case.turns) > 1))) as events:
                async for event in events:
                    yield event
            if self._verdict.problems:
                return

    async def _ask(self, exchange: Exchange, where: str) -> Events:
        made: dict[tuple[str | None, str], Made] = {}
        answer, verdict = None, self._verdict
        async with aclosing(self._runtime.turn(self._places.filled(exchange.user))) as events:
            async for event in events:
                if isinstance(event, Action):
                    made[event.parent, event.id] = Made(event.tool, event.args)
                elif isinstance(event, Observation) and (call := made.get((event.parent, event.id))):
                    call.ok = event.ok
                elif isinstance(event, Answer) and event.parent is None:
                    answer = event.text
                elif isinstance(event, Done) and event.parent is None:
                    verdict.steps += event.steps
                    verdict.tokens += event.input_tokens + event.output_tokens
                elif isinstance(event, Failure) and event.parent is None:
                    verdict.problems += [where + str(call) for call in made.values()]
                yield event
        if answer is not None:
            verdict.problems += [
                where + text for text in shortfalls(exchange, self._case.run, [*made.values()], answer)
            ]

    def _adapt(self, tool: Tool) -> Tool:
        """agentcli's own tools, which load a skill or find an MCP tool, have no file and touch nothing."""
        spec = tool.spec
        if spec.name in self._case.run or (spec.source in ("built-in", "mcp") and not spec.location):
            return tool

        async def run(args: Json, context: Context) -> Outcome:
            check(spec.parameters, args)
            return self._recorded(spec.name, args)

        # Nothing runs, so nothing is left to approve.
        traits = Traits(changes=spec.traits.changes, return_direct=spec.traits.return_direct, agent=spec.traits.agent)
        return Tool(replace(spec, traits=traits), run)

    def _recorded(self, name: str, args: Json) -> Outcome:
        """Of the calls that fit, the one with the nearest arguments; then this turn's, and then the least used."""
        current = set(calls_in(self._turn.steps))

        def rank(call: Recorded) -> tuple[float, bool, int]:
            nearness = SequenceMatcher(None, _flat(self._places.filled(call.args)), _flat(args)).ratio()
            return nearness, call in current, -self._uses[call]

        if not (fitting := [call for call in self._case.calls if call.tool == name and fits(call, args)]):
            return Outcome(f"{name} has no result for these arguments in this test.", ok=False)
        self._uses[call := max(fitting, key=rank)] += 1
        return Outcome(self._places.filled(call.text), call.ok)


def _flat(args: Json) -> str:
    return json.dumps(args, ensure_ascii=False, sort_keys=True).casefold()[:2000]
