"""`agentcli chat`."""

from typing import Annotated

import typer

from agentcli.cli.ask import decoded
from agentcli.cli.options import Flags, with_flags


@with_flags()
def chat(
    flags: Flags,
    message: Annotated[list[str] | None, typer.Argument(metavar="[MESSAGE]", help="The first message.")] = None,
) -> None:
    """Talk with the agent. Piped lines are successive messages.

    Example: agentcli chat --model qwen --continue
    """
    import asyncio

    from agentcli.repl.loop import converse

    first = decoded(" ".join(message or ())).strip()
    # The runner is not closed, as that would wait for threads that an abandoned call still holds.
    raise typer.Exit(asyncio.Runner().run(converse(flags.make_agent(may_ask=True), first)))
