"""Runs turns in the test's own process, for tables of cases too long to start the CLI for each. Needs `here`."""

import asyncio

from agentcli.agent.agent import Agent, RunOptions
from agentcli.config import settings


class Turns(list):
    """Events as --json gives them."""

    def of(self, kind):
        return [event for event in self if event["type"] == kind]

    def texts(self, kind):
        return [event["text"] for event in self.of(kind)]


def converse(*entries, **flags):
    """Each entry is a question, or a function of the agent. `flags` are values of the [agentcli] table."""

    async def run():
        events = Turns()
        async with Agent(settings=settings.load(flags=flags), options=RunOptions(no_save=True)) as agent:
            for entry in entries:
                if callable(entry):
                    entry(agent)
                else:
                    events += [event.to_json() async for event in agent.stream(entry)]
        return events

    return asyncio.run(run())
