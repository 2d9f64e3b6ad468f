"""The command table, and the one place where errors become messages and exit codes."""

import gc
import importlib
import io
import sys
from typing import Annotated

import typer

from agentcli import __version__, shutdown, streams
from agentcli.cli.options import Command
from agentcli.errors import AgentError

# Command name: its function, or its group's `typer.Typer`, in this package.
COMMANDS = {
    "chat": "chat:chat",
    "ask": "ask:ask",
    "batch": "batch:batch",
    "init": "init:init",
    "tools": "tools:app",
    "test": "test:test",
    "agents": "agents:app",
    "run": "run:run",
    "sessions": "sessions:app",
    "index": "index:index",
    "mcp": "mcp:app",
    "serve": "serve:app",
    "models": "models:models",
    "doctor": "doctor:doctor",
    "config": "config:config",
    "trust": "config:trust",
    "stop": "stop:stop",
}


def build_app(names: list[str]) -> typer.Typer:
    # Plain help keeps Rich out of start-up.
    app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback(epilog='Example: agentcli ask "What is (23 + 17) * 5?"')(_root)
    for name in names:
        module, _, attribute = COMMANDS[name].partition(":")
        command = getattr(importlib.import_module(f"agentcli.cli.{module}"), attribute)
        if isinstance(command, typer.Typer):
            for inner in command.registered_commands:
                inner.cls = Command
            app.add_typer(command, name=name, no_args_is_help=True)
        else:
            app.command(name, cls=Command)(command)
    return app


def run() -> int:
    """The exit code. All output has been flushed."""
    gc.set_threshold(50_000, 20, 100)  # imports make many objects and little garbage
    shutdown.guard()
    code = 0
    if isinstance(sys.stdout, io.TextIOWrapper):  # as streams.claim() has it, for the commands that just print
        sys.stdout.reconfigure(encoding=streams.encoding_of(1), errors="replace")
    streams.prepare_windows()
    try:
        first = sys.argv[1] if len(sys.argv) > 1 else ""
        build_app([first] if first in COMMANDS else list(COMMANDS))(prog_name="agentcli")
    except SystemExit as ending:
        code = ending.code if isinstance(ending.code, int) else int(ending.code is not None)
    except KeyboardInterrupt:
        code = 130
    except BrokenPipeError:
        code = 1
    except (AgentError, OSError) as error:
        from agentcli.render.text import printable

        print(f"Error: {printable(str(error))}", file=sys.stderr)
        code = error.exit_code if isinstance(error, AgentError) else 1
    finally:
        shutdown.finish(hurried=code == 130)
        _flush()
    return code


def _flush() -> None:
    from contextlib import suppress

    claimed = streams.claim() if streams.claim.cache_info().currsize else ()
    for stream in (*claimed, sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()


def _print_version(asked: bool) -> None:
    if asked:
        print(f"agentcli {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """A terminal chat agent that runs the Python tools you drop in a folder.

    With no command it opens the chat, and with a question in quotes it asks that.
    """
