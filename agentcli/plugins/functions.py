"""Makes a `Tool`, which the agent's loop awaits, of code that blocks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

from agentcli.events import Display, Emit, Json
from agentcli.plugin import Context, Refused, ToolError
from agentcli.plugins.base import Outcome, Tool, ToolSpec
from agentcli.plugins.run.call import Call

Part = Literal["run", "preview"]
Job = Callable[[Call, Part, Json, Context], Outcome]  # called in a thread of its own


def as_tool(function: Callable[..., Any], source: str = "built-in") -> Tool:
    """For the agent's own tools. They run as a plugin's do, so an async one is not on the agent's loop."""
    from agentcli.plugins.arguments import check
    from agentcli.plugins.describe.functions import from_function
    from agentcli.plugins.run.perform import perform

    definition = from_function(function)

    def job(call: Call, part: Part, args: Json, context: Context) -> Outcome:
        return perform(call, getattr(definition, part), check(definition.spec.parameters, args), context)

    return threaded(replace(definition.spec, source=source), job, definition.preview is not None)


def threaded(spec: ToolSpec, job: Job, has_preview: bool, emit: Emit | None = None, pdb: bool = False) -> Tool:
    """With `emit`, a debugger can ask for the terminal."""

    async def start(part: Part, args: Json, context: Context) -> Outcome:
        from agentcli.plugins.console import Terminal
        from agentcli.plugins.run.threads import in_thread

        call = Call(context.write, spec.name, Terminal(emit, context) if emit else None, pdb)
        try:
            return await in_thread(call, lambda: job(call, part, args, context))
        except Refused:
            raise
        except ToolError as error:
            return Outcome(str(error), ok=False)

    async def run(args: Json, context: Context) -> Outcome:
        return await start("run", args, context)

    async def preview(args: Json, context: Context) -> Display | None:
        outcome = await start("preview", args, context)
        if not outcome.ok:
            raise ToolError(outcome.text)
        return outcome.display

    return Tool(spec, run, preview if has_preview else None)
