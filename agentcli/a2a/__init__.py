"""An agent in another process or on another machine, called as a tool over A2A."""

from __future__ import annotations

from importlib import import_module
from importlib.util import find_spec

from agentcli.errors import install_hint
from agentcli.events import Json
from agentcli.loops import in_thread
from agentcli.plugin import ToolError
from agentcli.tools import TASK_PARAMETERS, FailedWithContent, Tool, make_tool, task_in, write


def remote_agent(name: str, description: str, url: str, token: str, silence_seconds: float, bare: bool) -> Tool:
    """Each call is a new conversation. It may run for as long as it reports progress; a silence of 0 is no limit.

    A `bare` result is only the answer, for a program to read.
    """

    async def run(args: Json) -> str | list[Json]:
        task = task_in(args)
        if not find_spec("a2a"):
            raise ToolError(f"The agent '{name}' is remote, which needs an extra. Run: {install_hint('a2a')}")
        await in_thread(lambda: import_module("agentcli.a2a.client"))  # off the loop, for Ctrl-C's sake
        from agentcli.a2a.client import RemoteTask

        remote = RemoteTask(url, token.strip(), silence_seconds, write)
        try:
            answer, remark = await remote.run(task)
        except ToolError as error:
            text = f"The remote agent '{name}' failed: {error}"
            raise FailedWithContent(text, text if bare else remote.files.content(text)) from None
        if remark and bare:
            write(f"{remark}\n")
        return answer if bare else remote.files.content(f"{answer}\n\n[{remark}]".lstrip("\n") if remark else answer)

    return make_tool(
        name, description, TASK_PARAMETERS, run, kind="agent", source="outside agent", timeout=0, agent=True
    )
