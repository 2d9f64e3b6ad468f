"""An agent in the test's own process, whose tools are called as `/call` calls them."""

import asyncio
import zipfile

from agentcli.agent.agent import Agent, RunOptions
from agentcli.config import settings
from agentcli.events import Approval, Decision, Failure, Notice, Observation


class Bench:
    def __init__(self, loop, answer="once", **options):
        self.loop, self.answer, self.events = loop, answer, []
        self.agent = Agent(settings=settings.load(), options=RunOptions(no_save=True, **options))

    async def acall(self, name, /, **args):
        """Its observation, or the failure that came instead."""
        result = None
        async for event in self.agent.call(name, args):
            self.events.append(event)
            if isinstance(event, Approval):
                event.respond(Decision(self.answer))
            elif isinstance(event, Observation | Failure):
                result = event
        return result

    def call(self, name, /, **args):
        return self.loop.run_until_complete(self.acall(name, **args))

    def together(self, *calls):
        """The observations of calls that run at the same time, each a (name, arguments) pair."""

        async def run():
            return await asyncio.gather(*(self.acall(name, **args) for name, args in calls))

        return self.loop.run_until_complete(run())

    def text(self, name, /, **args):
        result = self.call(name, **args)
        assert isinstance(result, Observation) and result.ok, (result, self.notices())
        return result.text

    def specs(self):
        """Those of the tools that are not built in."""
        self.agent.toolbox.refresh()
        tools = self.agent.toolbox.tools
        return {name: tool.spec for name, tool in tools.items() if tool.spec.source != "built-in"}

    def notices(self):
        """Those given since it was last asked."""
        self.call("calculator", expression="1")
        texts = [event.text for event in self.events if isinstance(event, Notice)]
        self.events = [event for event in self.events if not isinstance(event, Notice)]
        return texts

    def close(self):
        self.loop.run_until_complete(self.agent.aclose())


def make_index(folder, name="tinylib", source="VALUE = 42\n"):
    """A package index in a folder, with one small wheel. Gives its address."""
    (folder / name).mkdir(parents=True)
    wheel = f"{name}-1.0-py3-none-any.whl"
    with zipfile.ZipFile(folder / name / wheel, "w") as archive:
        archive.writestr(f"{name}.py", source)
        archive.writestr(f"{name}-1.0.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        archive.writestr(
            f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        archive.writestr(f"{name}-1.0.dist-info/RECORD", "")
    (folder / name / "index.html").write_text(f'<a href="{wheel}">{wheel}</a>')
    return folder.as_uri()
