"""Runs one program to its end. Whatever it starts ends with it, even if agentcli itself is killed."""

import errno
import math
import subprocess
import threading
import time
from contextlib import ExitStack

from agentcli.plugin import Context, ToolError, supervised

from .environment import environment, withheld_note
from .output import Output


def run(command: list[str], timeout: float, ctx: Context) -> str:
    """The output. A failure or a time-out is a `ToolError` that holds the output so far."""
    seconds = min(timeout, ctx.config["longest_seconds"]) if timeout > 0 else ctx.config["seconds"] or math.inf
    output = Output(ctx)
    with ExitStack() as stack:
        descriptors: tuple[int, ...] = ()
        if ctx.sandbox:
            from .sandbox import sandboxed

            command, descriptors = stack.enter_context(sandboxed(command, ctx))
        process = start(command, descriptors, ctx)
        reader = threading.Thread(target=output.drain, args=(process.stdout,), daemon=True)
        try:
            reader.start()
            deadline = time.monotonic() + seconds
            while process.poll() is None and time.monotonic() < deadline and not ctx.cancelled.wait(0.01):
                pass
            code = process.poll()
        finally:
            end(process)
        reader.join(2)  # a daemon that it started may hold the pipe for ever
    if code == 0 and not ctx.for_model:
        return output.whole()
    text = output.text()
    note = withheld_note(ctx, command[-1], text, failed=code != 0)
    if code == 0:
        return (text or "[No output.]") + note
    if code is None:
        ending = "Cancelled." if ctx.cancelled.is_set() else f"Timed out after {seconds:g} seconds, and was ended."
    else:
        ending = ending_of(code)
    if ctx.sandbox:
        ending += " It ran in a sandbox: no network, and only the working folder and $TMPDIR are writable."
    raise ToolError(f"{text.rstrip()}\n[{ending}]{note}".lstrip("\n"))


def ending_of(code: int) -> str:
    return f"Ended by signal {-code}." if code < 0 else f"Exit code {code}."


def start(command: list[str], descriptors: tuple[int, ...], ctx: Context) -> subprocess.Popen[bytes]:
    if ctx.cancelled.is_set():
        raise ToolError("Cancelled before it started.")
    try:
        return subprocess.Popen(
            supervised(command), cwd=ctx.folder, env=environment(ctx), start_new_session=True, pass_fds=descriptors,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        )  # fmt: skip
    except (OSError, ValueError) as error:
        too_long = isinstance(error, OSError) and (error.errno == errno.E2BIG or getattr(error, "winerror", 0) == 206)
        raise ToolError("It is too long. Write it to a file, and run that." if too_long else str(error)) from None


def end(process: subprocess.Popen[bytes]) -> None:
    assert process.stdin
    process.terminate()  # the supervisor ends the rest
    process.stdin.close()
    process.wait()
