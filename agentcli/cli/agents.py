"""`agentcli agents`: the configured agents."""

import sys
from typing import Annotated

import typer

from agentcli.cli.options import Flags, with_flags

app = typer.Typer(help="See the agents of config.toml and of plugins.", epilog="Example: agentcli agents list")


@app.command("list")
@with_flags("plugins", "config")
def list_agents(flags: Flags, json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """List the agents, with their tools and the agents that they may call.

    Example: agentcli agents list --json
    """
    from dataclasses import asdict
    from json import dumps

    from agentcli import streams
    from agentcli.agent.roster import DEFAULT
    from agentcli.repl.commands.agents import print_agents

    out = streams.claim().out  # before a plugin can print
    members = flags.make_agent(no_save=True, agent=DEFAULT).team.members()
    if json:
        print(dumps([asdict(member) for member in members], indent=2, ensure_ascii=False), file=out)
    elif members:
        print_agents(members)
    else:
        print("There are no agents. Add [agents.NAME] to config.toml.", file=sys.stderr)
