"""`agentcli run`: a workflow."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from agentcli.cli.options import MODEL_FLAGS, Flags, with_flags
from agentcli.errors import UsageError

if TYPE_CHECKING:
    from agentcli.config.settings import Settings


@with_flags(
    *MODEL_FLAGS,
    "plugins",
    "temperature",
    "reasoning",
    "reasoning_effort",
    "max_steps",
    "context",
    "no_save",
    "yes",
    "sandbox",
    "pdb",
    "debug",
)
def run(
    flags: Flags,
    name: Annotated[str | None, typer.Argument(metavar="WORKFLOW", help="With none, they are listed.")] = None,
    inputs: Annotated[list[str] | None, typer.Argument(metavar="NAME=VALUE", help="Its inputs.")] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue the unfinished run with these inputs, or with the last one.")
    ] = False,
    restart: Annotated[bool, typer.Option("--restart", help="Forget that run, and do every step again.")] = False,
    json: Annotated[bool, typer.Option("--json", help="Print events, one JSON object a line.")] = False,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print only the output and errors.")] = False,
) -> None:
    """Run a workflow from config.toml.

    Example: agentcli run trip origin=Beijing destination=Shanghai date=2030-05-01
    """
    if name is None:
        _list(flags.settings())
        return
    if resume + restart + flags.no_save > 1:
        raise UsageError("Give only one of --resume, --restart and --no-save.")
    import asyncio
    from contextlib import closing

    from agentcli.agent.roster import DEFAULT
    from agentcli.config import paths
    from agentcli.render.text import printable
    from agentcli.repl.driver import INTERRUPTED, drive, view_for
    from agentcli.sessions.store import Store
    from agentcli.workflows import definition, ledger
    from agentcli.workflows.run import Run

    agent = flags.make_agent(may_ask=True, no_save=True, agent=DEFAULT)  # a run is no conversation to continue
    workflow = definition.read(agent.settings, name)
    with closing(Store(None if flags.no_save else paths.data_folder() / "workflows.db")) as store:
        opened = ledger.open_run(store, agent.settings.folder, workflow, inputs or [], resume, restart)
        started = Run(agent, workflow, opened)

        async def show() -> int:
            async with agent:
                return await drive(agent.run(started.work), view_for(agent.settings, json=json, quiet=quiet))

        if (code := asyncio.new_event_loop().run_until_complete(show())) == INTERRUPTED:
            print(printable(opened.report()), file=sys.stderr)
    raise typer.Exit(code)


def _list(settings: "Settings") -> None:
    from agentcli.render.listing import print_table
    from agentcli.workflows.definition import read

    rows = []
    for name in settings.table("workflows"):
        workflow = read(settings, name)
        inputs = [f"{each}={workflow.defaults.get(each, '...')}" for each in workflow.inputs]
        steps = ", ".join(step.name for step in workflow.steps)
        rows.append((name, settings.table("workflows", name)["description"], " ".join(inputs), steps))
    if rows:
        print_table(["Workflow", "Description", "Inputs", "Steps"], rows)
    else:
        print("There are no workflows. Add [workflows.NAME] to config.toml.", file=sys.stderr)
