"""`agentcli init`."""

from pathlib import Path
from typing import Annotated

import typer

from agentcli.errors import UsageError, command_line


def init(
    folder: Annotated[Path, typer.Argument(file_okay=False, help="It is made if it is not there.")] = Path("."),
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Also trust what the folder already holds.")] = False,
) -> None:
    """Make a trusted project folder for your tools.

    Example: agentcli init my-project
    """
    from agentcli.config import files, trust
    from agentcli.render.text import printable
    from agentcli.workbench.scaffold import new_project

    if not yes and not trust.is_trusted(folder):
        _confirm_contents(folder)
    made = new_project(folder)
    trust.trust(folder)
    lines = [f"Made {', '.join(made)}."] if made else []
    if not files.is_ours(folder / "config.toml"):
        lines.append("The config.toml here is another program's. It applies only if you add an [agentcli] table.")
    lines += [f"Trusted: {folder.resolve()}", "Next:"]
    if folder.resolve() != Path.cwd().resolve():  # a line of its own, as Windows PowerShell has no &&
        lines.append(f"  {command_line(['cd', str(folder)])}")
    print(printable("\n".join([*lines, "  agentcli tools new NAME"])))


def _confirm_contents(folder: Path) -> None:
    """Trust would also apply whatever someone else has left there."""
    from agentcli import streams
    from agentcli.config.files import is_ours
    from agentcli.config.root import project_parts

    held = ["config.toml"] * is_ours(folder / "config.toml") + [".env"] * (folder / ".env").exists()
    if not (held := held + project_parts(folder)):
        return
    warning = f"This folder already has its own {', '.join(held)}, which can run code as you."
    if streams.has_terminal():
        from agentcli.repl.questions import confirm

        if confirm(f"{warning} Trust it?", default=False):
            return
    raise UsageError(f"{warning} Nothing was changed. Read it, then run `agentcli trust`, or init with --yes.")
