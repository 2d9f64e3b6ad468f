"""Whether a live turn did what its case asks. Wording, extra calls and mistakes that were put right don't count."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from agentcli.evals.case import CaseTurn, Recorded
from agentcli.evals.replay import signature
from agentcli.events import Json


@dataclass
class Made:
    tool: str
    args: Json
    ok: bool = False

    def __str__(self) -> str:
        return f"called {signature(self.tool, self.args)}{'' if self.ok else ', which failed'}"


def fits(call: Recorded, args: Json) -> bool:
    texts = {name: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for name, v in args.items()}
    return all(name in texts and pattern.is_in(texts[name]) for name, pattern in call.args_have.items())


def shortfalls(turn: CaseTurn, run: Collection[str], made: list[Made], answer: str) -> list[str]:
    """With any, what the model did instead follows."""
    found: list[str] = []
    _follow(turn.steps, run, dict(enumerate(made)), -1, found)
    found += [f"{name} must not be called." for name in turn.never if any(call.tool == name for call in made)]
    found += [f"The answer lacks '{pattern.text}'." for pattern in turn.answer_has if not pattern.is_in(answer)]
    return [*found, *map(str, made), f"answered: {answer[:500]}"] if found else []


def _follow(
    steps: list[list[Recorded]], run: Collection[str], unused: dict[int, Made], after: int, missing: list[str]
) -> int:
    """Finds each step's calls, in any order, after those of the step before. Gives the place of the last."""
    for step in steps:
        places = [after]
        # The choosier first, so that a call which takes any arguments does not use up their match.
        for call in sorted((call for call in step if not call.optional), key=lambda call: -len(call.args_have)):
            if (place := next(_matches(call, unused, after), None)) is None:
                wanted = signature(call.tool, {name: pattern.text for name, pattern in call.args_have.items()})
                missing.append(f"No{' successful' * call.ok} call to {wanted} for line {call.node.start[0] + 1}.")
                continue
            del unused[place]
            places.append(_follow(call.steps, run, unused, place, missing) if call.tool in run else place)
        after = max(places)
    return after


def _matches(call: Recorded, unused: dict[int, Made], after: int) -> Iterator[int]:
    for place, made in unused.items():
        if place > after and made.tool == call.tool and (made.ok or not call.ok) and fits(call, made.args):
            yield place
