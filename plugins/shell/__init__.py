"""Runs shell commands and Python code."""

import os
import re

from agentcli.plugin import Code, Context, ToolError, find_shell, tool

from .jobs import Jobs
from .libraries import at_hand, checked, python_with
from .process import run
from .windows import words_for

_AMPERSAND_NOTE = "\n[Whatever was started with & has ended with this command. To keep it running, set `background`.]"
_DESCRIPTION = (
    f"Run a {'shell' if os.name == 'nt' else 'bash'} command in the working folder, with no input. "
    "`timeout`: seconds. `background` keeps a server up."
)


@tool(description=_DESCRIPTION, changes=True, command="command", timeout=0)
def shell(ctx: Context, command: str, timeout: float = 0, background: bool = False) -> str:
    name, path = find_shell()
    if path is None:
        raise ToolError("bash is not installed, or not on the PATH.")
    if name != "bash":
        words = words_for(name, path, command, ctx)
        return Jobs.of(ctx).start(words, command, ctx) if background else run(words, timeout, ctx)
    program = [path, "--noprofile", "--norc", "-c"]
    if background:  # the trap keeps the job alive if the command has its own &
        return Jobs.of(ctx).start([*program, f"trap wait EXIT; {command}"], command, ctx)
    text = run([*program, command], timeout, ctx)
    left_one = re.search(r"(?<![&\\])&\s*\Z|\s&\s", re.sub(r"""'[^']*'|"[^"]*"|<<(?s:.*)""", "_", command))
    return text + _AMPERSAND_NOTE if left_one and ctx.for_model and not ctx.sandbox else text


@tool(changes=False, timeout=0)
def shell_job(ctx: Context, job: int, stop: bool = False, wait: float = 0) -> str:
    """Read a background job's new output, or stop it. `wait`: seconds to wait for its end."""
    found = Jobs.of(ctx).get(job)
    if stopped := stop and found.process.returncode is None:
        found.stop()
    found.wait(min(wait, ctx.config["longest_seconds"]) if wait > 0 else 1, ctx, until_quiet=wait <= 0)
    return found.report(ctx, stopped)


def _preview_python(ctx: Context, code: str, timeout: float = 0, libraries: list[str] | None = None) -> Code:
    return Code(f"# libraries: {', '.join(wanted)}\n{code}" if (wanted := checked(libraries or [])) else code, "python")


_RUN_PYTHON = (
    f"Run Python code in a fresh process, and return what it prints. It has {at_hand()}. `libraries` adds more."
)


@tool(description=_RUN_PYTHON, changes=True, approval=True, timeout=0, preview=_preview_python)
def run_python(ctx: Context, code: str, timeout: float = 0, libraries: list[str] | None = None) -> str:
    return run([python_with(libraries or [], ctx), "-X", "utf8", "-u", "-c", code], timeout, ctx)


tools = [shell, shell_job, run_python]
