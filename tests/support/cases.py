"""Writes cases, and runs them in the test's own process, which needs `here`."""

import asyncio

from agentcli.agent.agent import RunOptions
from agentcli.config import settings
from agentcli.evals import reading, report
from agentcli.evals.document import dump
from agentcli.evals.suite import Suite

TOOLS = '''
    from pathlib import Path

    def price(item: str) -> int:
        """Give an item's price."""
        return {"tea": 12, "rice": 30}[item]

    def send_mail(to: str) -> str:
        """Send a mail."""
        with open("outbox", "a") as outbox:
            outbox.write(to + "\\n")
        return "Sent."

    def stored() -> str:
        """Give the stored text."""
        return Path("stored").read_bytes().decode()
'''


def made(tool, args, result=None, **more):
    return {"tool": tool, "args": args} | ({} if result is None else {"result": result}) | more


def turn(*calls, **more):
    """Each call, or list of calls, is a step."""
    return {"user": "Go", "steps": [{"calls": each if isinstance(each, list) else [each]} for each in calls]} | more


def write_case(cli, run, *turns, name="one", **more):
    return cli.write(f"cases/{name}.yaml", dump({"version": 1, "run": run, "turns": list(turns), **more}))


def verdicts(*paths, live=False, accept=False, **options):
    """Each has its report as `said`."""
    found = []

    async def run():
        suite = Suite(reading.find(paths), RunOptions(**options), found.append, accept)
        async for _ in suite.events({"scripted" * live: settings.load()}):
            pass

    asyncio.run(run())
    for each in found:
        each.said = report.lines(each, colour=False)
    return found


def verdict(*paths, **options):
    [only] = verdicts(*paths, **options)
    return only
