"""`agentcli serve`: offers tools over MCP, or an agent over A2A."""

from collections.abc import Coroutine
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from agentcli.cli.options import MODEL_FLAGS, TOOL_FLAGS, Flags, with_flags
from agentcli.errors import UsageError, install_hint

if TYPE_CHECKING:
    from agentcli.agent.agent import RunOptions

app = typer.Typer(help="Offer your tools over MCP, or an agent over A2A.", epilog="Example: agentcli serve mcp")
_LOOPBACK = "127.0.0.1"
Host = Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")]
Tokens = Annotated[
    list[str] | None,
    Option(
        metavar="NAME",
        help="A variable that holds a caller's token. May repeat. Without it: AGENTCLI_SERVE_TOKEN, or a new token.",
    ),
]


@app.command()
@with_flags(*TOOL_FLAGS, "tools", "context", "sandbox")
def mcp(
    flags: Flags,
    http: Annotated[bool, Option("--http", help="Serve streamable HTTP, not stdin and stdout.")] = False,
    host: Host = _LOOPBACK,
    port: Annotated[int | None, Option(min=0, max=65535, help="Implies --http. 8764 unless given; 0 is any.")] = None,
    token_variable: Tokens = None,
) -> None:
    """Offer your plugins to any MCP client.

    Built-in tools, and those that use files or the shell, are offered only if --tools names them.
    Example: agentcli serve mcp --plugins ./plugins
    """
    from agentcli.agent.agent import Agent
    from agentcli.serve.http import Door
    from agentcli.serve.mcp import serve

    settings, door = flags.settings(), None
    if http or port is not None or host != _LOOPBACK or token_variable:
        door = Door.open(settings, host, 8764 if port is None else port, token_variable or [])
    named = settings["agentcli.tools"] if flags.tools is not None else []
    _run(serve(Agent(settings=settings, options=_options(flags, no_save=True)), named, door))


@app.command()
@with_flags(*dict.fromkeys(["agent", *MODEL_FLAGS, *TOOL_FLAGS, "tools", "max_steps", "context", "sandbox"]))
def a2a(
    flags: Flags,
    host: Host = _LOOPBACK,
    port: Annotated[int, Option(min=0, max=65535, help="0 is any that is free.")] = 8765,
    token_variable: Tokens = None,
) -> None:
    """Publish an agent, for other agents to call.

    Example: agentcli serve a2a --agent flights --port 8765
    """
    from importlib.util import find_spec

    if not flags.agent:
        raise UsageError("Name the agent to publish with --agent NAME. `agentcli agents list` shows them.")
    if not find_spec("a2a"):
        raise UsageError(f"Serving A2A needs an extra. Run: {install_hint('a2a')}")
    from agentcli.serve.a2a import serve
    from agentcli.serve.http import Door

    settings = flags.settings()
    _run(serve(settings, _options(flags), Door.open(settings, host, port, token_variable or [])))


def _options(flags: Flags, no_save: bool = False) -> "RunOptions":
    from agentcli.serve.exposure import may_go_unnamed

    return flags.options(no_save=no_save, interactive=False, unnamed=may_go_unnamed)


def _run(server: Coroutine[None, None, None]) -> None:
    import asyncio

    # Not asyncio.run, which would wait for the thread that reads stdin, and for abandoned calls.
    asyncio.new_event_loop().run_until_complete(server)
