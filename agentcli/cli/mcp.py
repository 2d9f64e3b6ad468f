"""`agentcli mcp`: the servers in mcp.json."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from agentcli.cli.options import Flags, with_flags
from agentcli.errors import UsageError, suggestion
from agentcli.events import Json

if TYPE_CHECKING:
    from agentcli.mcp import McpTools

app = typer.Typer(help="Add, list, remove and sign in to MCP servers.", epilog="Example: agentcli mcp list")
Project = Annotated[bool, Option("--project", help="Use this folder's mcp.json, not your own.")]


@app.command(context_settings={"ignore_unknown_options": True})
def add(
    name: Annotated[str, Argument(help="What to call it.")],
    target: Annotated[list[str], Argument(metavar="URL | -- COMMAND [ARG]...", help="Its address, or its command.")],
    env: Annotated[list[str] | None, Option("--env", metavar="NAME=VALUE", help="For a command. May repeat.")] = None,
    header: Annotated[list[str] | None, Option(metavar="'NAME: VALUE'", help="For a URL. May repeat.")] = None,
    allow: Annotated[
        list[str] | None, Option(metavar="TOOL", help="Run this tool without asking; '*' is all. May repeat.")
    ] = None,
    project: Project = False,
) -> None:
    """Add a server.

    In any value, ${NAME} stands for a variable. Example: agentcli mcp add time -- uvx mcp-server-time
    """
    from agentcli.config import trust
    from agentcli.mcp import servers

    if not (name.strip() and name.isprintable()) or name.startswith("-") or "://" in name:
        raise UsageError("Give the server a name first, as in: agentcli mcp add time -- uvx mcp-server-time")
    entry = _entry(target, env or [], header or []) | ({"autoApprove": allow} if allow else {})
    with servers.editing(file := _file(project)) as entries:
        if name in entries:
            raise UsageError(f"{file} already has a server '{name}'. Remove it first, or choose another name.")
        entries[name] = entry
    then = (
        "Check it with `agentcli mcp list`." if trust.is_trusted(file.parent) else "Run `agentcli trust` to apply it."
    )
    _say(f"Added '{name}' to {file}. {then}")


@app.command()
def remove(name: Annotated[str, Argument(help="The server's name.")], project: Project = False) -> None:
    """Remove a server.

    Example: agentcli mcp remove time
    """
    from agentcli.mcp import servers

    with servers.editing(file := _file(project)) as entries:
        if name not in entries:
            hint = suggestion(name, entries) + " For this folder's mcp.json, pass --project." * (not project)
            raise UsageError(f"{file} has no server '{name}'.{hint}")
        del entries[name]
    _say(f"Removed '{name}' from {file}.")


@app.command()
@with_flags("config")
def login(
    flags: Flags,
    name: Annotated[str, Argument(help="The server's name.")],
    scope: Annotated[list[str] | None, Option(metavar="NAME", help="One more scope to ask for. May repeat.")] = None,
) -> None:
    """Sign in to a server, in your browser.

    Example: agentcli mcp login shop
    """
    import asyncio
    from contextlib import aclosing

    from agentcli.events import Event, Notice
    from agentcli.mcp import McpTools
    from agentcli.mcp.user import User

    def tell(event: Event) -> None:
        if isinstance(event, Notice):
            _say(event.text)

    async def run() -> None:
        async with aclosing(McpTools(flags.settings(), user=User(emit=tell))) as mcp:
            await mcp.login(name, scope or ())

    asyncio.run(run())
    _say(f"Signed in to '{name}'.")


@app.command()
@with_flags("config")
def logout(flags: Flags, name: Annotated[str, Argument(help="The server's name.")]) -> None:
    """Delete a server's tokens, and ask it to revoke them.

    Example: agentcli mcp logout shop
    """
    import asyncio

    from agentcli.mcp import servers
    from agentcli.mcp.oauth import SignIn

    if not (server := (known := servers.configured(flags.settings())).get(name)):
        raise UsageError(f"There is no MCP server '{name}'.{suggestion(name, known)}")
    if server.problem or server.disabled:
        raise UsageError(f"Cannot sign out of '{name}': {server.problem or 'it is disabled. Enable it first.'}")
    was_in = server.oauth and asyncio.run(SignIn(server, server.oauth).forget())
    _say(f"Signed out of '{name}'." if was_in else f"You were not signed in to '{name}'.")


@app.command("list")
@with_flags("config")
def list_servers(
    flags: Flags,
    check: Annotated[bool, Option(help="Connect to each, to see whether it works.")] = True,
    json: Annotated[bool, Option("--json", help="Print JSON, with what each server offers.")] = False,
) -> None:
    """List the servers, and whether each works.

    Example: agentcli mcp list
    """
    import asyncio
    from json import dumps

    from agentcli.mcp import McpTools, servers
    from agentcli.render.listing import print_table

    settings = flags.settings()
    mcp = McpTools(settings)

    async def probe() -> list[Json]:
        try:
            await mcp.check()
            return [_row(name, mcp) for name in mcp.servers]
        finally:
            await mcp.aclose()

    if check:
        rows = asyncio.run(probe())
    else:
        mcp.servers = servers.configured(settings)
        rows = [_row(name, mcp) for name in mcp.servers]
    if json:
        print(dumps(rows, indent=2))
    elif rows:
        cells = [(row["name"], row["server"], len(row["tools"]) or "", row["status"]) for row in rows]
        print_table(["Name", "Server", "Tools", "Status"], cells)
    else:
        _say("There are no MCP servers. Add one, as in: agentcli mcp add time -- uvx mcp-server-time")


def _row(name: str, mcp: "McpTools") -> Json:
    server, connection = mcp.servers[name], mcp.connections.get(name)
    if server.disabled:
        status = "disabled"
    elif failure := server.problem or (connection and connection.failure):
        status = f"failed: {failure}"
    elif connection:
        status = "it has not answered. If it is slow, raise [mcp] wait_seconds." if connection.is_starting else "ok"
    else:
        status = "not checked"
    row = {"name": name, "server": server.shown, "file": str(server.file), "status": status}
    lists = (connection.offered, connection.prompts, connection.resources) if connection else ([], [], [])
    names = ([each.name for each in found] for found in lists)
    return row | dict(zip(("tools", "prompts", "resources"), names, strict=True))


def _entry(target: list[str], env: list[str], headers: list[str]) -> Json:
    import os
    import shlex
    import shutil

    from agentcli.network import is_web_address

    if len(target) == 1 and not shutil.which(target[0]) and os.name == "posix" and "://" not in target[0]:
        try:
            target = shlex.split(target[0])  # a whole command in one pair of quotes
        except ValueError as error:
            raise UsageError(f"Cannot read the command: {error}.") from None
    if not target or not target[0] or target[0].startswith("-"):
        raise UsageError("After the name, give a URL, or -- and a command. `agentcli mcp add --help` has the options.")
    if "://" in target[0]:
        if target[1:] or env or not (is_web_address(target[0]) or "${" in target[0]):
            raise UsageError("Give one whole URL, like http://localhost:8000/mcp, with no argument and no --env.")
        return {"url": target[0]} | ({"headers": _pairs(headers, ":", "--header")} if headers else {})
    if headers:
        raise UsageError("--header is for a URL. Give a command its settings with --env.")
    # The server will be started from other folders too.
    command, *args = (os.path.abspath(word) if _is_path(word, n) else word for n, word in enumerate(target))
    return {"command": command, "args": args} | ({"env": _pairs(env, "=", "--env")} if env else {})


def _is_path(word: str, position: int) -> bool:
    import os

    return os.path.isfile(word) and bool(os.path.dirname(word) or (position and Path(word).suffix))


def _pairs(given: list[str], sign: str, option: str) -> dict[str, str]:
    pairs = [each.partition(sign) for each in given]
    if not all(name.strip() and found for name, found, _ in pairs):
        raise UsageError(f"Write each {option} as NAME{sign}VALUE.")
    return {name.strip(): value.strip() for name, _, value in pairs}


def _file(project: bool) -> Path:
    from agentcli.config import paths, root
    from agentcli.mcp import servers

    return (root.find_root(Path.cwd().resolve()) if project else paths.config_folder()) / servers.FILE


def _say(text: str) -> None:
    from agentcli.render.text import printable

    print(printable(text), flush=True)
