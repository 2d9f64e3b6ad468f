"""Times agents, workflows and skills on small and large inputs, with no model. Run: python benchmarks/teams.py"""

import asyncio
import os
import tempfile
import time
from pathlib import Path

from agentcli.agent.agent import Agent, RunOptions
from agentcli.config import settings
from agentcli.events import Failure
from agentcli.sessions.store import Store
from agentcli.workflows import definition
from agentcli.workflows.ledger import open_run
from agentcli.workflows.run import Run


def skills(home, count):
    for n in range(count):
        (folder := home / "skills" / f"s{n}").mkdir(parents=True)
        (folder / "SKILL.md").write_text(f"---\nname: s{n}\ndescription: >\n  {'word ' * 60}\n---\n{'text ' * 2000}")
    return prepare_turn


def agents(home, count):
    tables = "".join(f'[agents.a{n}]\ntools = ["calculator"]\n' for n in range(count))
    (home / "config.toml").write_text(f"[agentcli]\nagents = {[f'a{n}' for n in range(count)]}\n{tables}")
    return prepare_turn


def workflow_steps(home, count):
    step = '[[workflows.w.steps]]\nname = "s{}"\ntool = "calculator"\nargs.expression = "{} + 1"\n'
    (home / "config.toml").write_text("".join(step.format(n, f"{{{{s{n - 1}}}}}" if n else 0) for n in range(count)))

    async def run(agent):
        workflow = definition.read(agent.settings, "w")
        ledger = open_run(Store(home / "workflows.db"), home, workflow, [], resume=False, restart=False)
        async for event in agent.run(Run(agent, workflow, ledger).work):
            assert not isinstance(event, Failure), event

    return run


async def prepare_turn(agent):
    await agent.team.blueprint(agent.session, None)


async def timed(work):
    started = time.perf_counter()
    async with Agent(settings=settings.load(), options=RunOptions(no_save=True)) as agent:
        await work(agent)
    return time.perf_counter() - started


def main():
    for make in (skills, agents, workflow_steps):
        for count in (5, 50, 500):
            with tempfile.TemporaryDirectory() as folder:
                os.environ |= {"AGENTCLI_HOME": folder, "AGENTCLI_MODEL": "ollama:unused"}
                asyncio.run(timed(prepare_turn))  # fills the plugin cache
                seconds = asyncio.run(timed(make(Path(folder), count)))
                print(f"{count:4} {make.__name__.replace('_', ' '):15} {seconds * 1000:8.1f} ms")


if __name__ == "__main__":
    main()
