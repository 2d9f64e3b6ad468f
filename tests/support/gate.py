"""The real gate and the real built-in tools in the test's own process, for tables of cases."""

import asyncio
import json

from agentcli.agent.agent import Agent, RunOptions
from agentcli.approvals.gate import Gate
from agentcli.config import settings
from agentcli.events import Approval, Decision, Observation
from agentcli.plugin import Refused, Traits

TRAITS = {
    "shell": Traits(changes=True, command="command"),
    "read_file": Traits(reads=("path",)),
    "write_file": Traits(changes=True, writes=("path",)),
}


def set_rules(here, **rules):
    here.config("[approvals]\n" + "".join(f"{kind} = {json.dumps(listed)}\n" for kind, listed in rules.items()))


def outcomes(tool, cases, traits=None, yes=False):
    """For each case, "runs", "asks" or "denied". A case is the arguments, or just the path or command."""
    gate, traits = Gate(settings.load(), yes, interactive=False), traits or TRAITS[tool]

    async def outcome(case):
        args = case if isinstance(case, dict) else {traits.command or "path": case}
        notices = []
        try:
            await gate.check(tool, traits, args, notices.append)
        except Refused:
            return "asks" if notices else "denied"
        return "runs"

    async def every():
        return [await outcome(case) for case in cases]

    return asyncio.run(every())


def other_than(expected, tool, cases, **options):
    """The cases whose outcome is not the expected one, with what it is."""
    return [pair for pair in zip(cases, outcomes(tool, cases, **options), strict=True) if pair[1] != expected]


class Tools:
    """Calls tools as /call does. Each approval is kept in `asked`, and answered by `decide`."""

    def __init__(self, **flags):
        self.agent = Agent(settings=settings.load(flags=flags), options=RunOptions(no_save=True, interactive=True))
        self.asked, self.decide = [], lambda approval: Decision("once")
        self.runner = asyncio.Runner()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.runner.run(self.agent.aclose())
        self.runner.close()

    def __call__(self, name, /, **args):
        """The observation."""
        return self.runner.run(self._call(name, args))

    async def _call(self, name, args):
        events = []
        async for event in self.agent.call(name, args):
            events.append(event)
            if isinstance(event, Approval):
                self.asked.append(event)
                event.respond(self.decide(event))
        found = [event for event in events if isinstance(event, Observation)]
        assert found, events
        return found[0]
