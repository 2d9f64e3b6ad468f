"""`agentcli chat`."""

import typer

from agentcli.cli.options import Flags, with_flags


@with_flags()
def chat(flags: Flags) -> None:
    """Talk with the agent. Piped lines are successive messages.

    Example: agentcli chat --model qwen --continue
    """
    import asyncio

    from agentcli.repl.loop import converse

    # The runner is not closed, as that would wait for threads that an abandoned call still holds.
    raise typer.Exit(asyncio.Runner().run(converse(flags.make_agent(may_ask=True))))
