"""Reads what a request says of the agent that sent it, and runs a turn in the test's own process."""

import asyncio

from agentcli.agent.agent import Agent, RunOptions
from agentcli.config import settings
from agentcli.events import Approval
from support.model import text_of


def offered(request):
    return [tool["function"]["name"] for tool in request.get("tools") or []]


def system_of(request):
    return text_of(request["messages"][0])


def last_said(request):
    return text_of(request["messages"][-1])


def events_of(start, kind=None, decide=None, **options):
    """For tables of cases. `start` is a question, or takes the agent and gives its stream.

    `decide` answers each approval.
    """

    async def run():
        events = []
        async with Agent(
            settings=settings.load(), options=RunOptions(no_save=True, interactive=bool(decide), **options)
        ) as agent:
            async for event in agent.stream(start) if isinstance(start, str) else start(agent):
                events.append(event.to_json())
                if isinstance(event, Approval):
                    event.respond(decide(event))
        return events

    return [event for event in asyncio.run(run()) if kind in (None, event["type"])]
