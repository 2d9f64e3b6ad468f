"""Commands that go on in the background, until they are stopped or the conversation ends."""

from __future__ import annotations

import subprocess
import threading
import time
import weakref
from contextlib import suppress

from agentcli.plugin import Context, ToolError, output_of

from .environment import withheld_note
from .frames import Frames
from .output import Output
from .process import end, ending_of, start

_MOST_RUNNING = 16
_UNREAD_BYTES = 1_000_000  # beyond this, the oldest lines go
_START_SECONDS = 3.0  # how long a start waits for the first output
_QUIET_SECONDS = 0.4  # output that pauses for this long is taken to be all there is for now


class Job:
    def __init__(self, number: int, command: str, process: subprocess.Popen[bytes], ctx: Context) -> None:
        self.number, self.command, self.process = number, command, process
        words = " ".join(ctx.mask(command).split())
        self.label = f"job {number}: {words if len(words) <= 30 else words[:29] + '…'}"
        self._status: list[str] = ctx.state.setdefault("status", [])
        self._status.append(self.label)
        self._lock, self._frames, self._unread, self._dropped = threading.Lock(), Frames(), bytearray(), 0
        self._written_at: float | None = None  # of the latest output that is unread
        self._is_over = threading.Event()
        self._reader = threading.Thread(target=self._drain, daemon=True)
        self._reader.start()
        threading.Thread(target=self._watch, daemon=True).start()

    def stop(self) -> None:
        end(self.process)
        self._is_over.wait(2)

    def wait(self, seconds: float, ctx: Context, until_quiet: bool) -> None:
        deadline = time.monotonic() + seconds
        while not self._is_over.wait(0.01) and not ctx.cancelled.is_set() and (now := time.monotonic()) < deadline:
            if until_quiet and now - (self._written_at or now) > _QUIET_SECONDS:
                return

    def report(self, ctx: Context, stopped: bool = False) -> str:
        """What it has printed since the last report, and how it stands. A failure is a `ToolError`."""
        code = self.process.returncode if self._is_over.is_set() else None
        text = self._take(ctx, is_last=code is not None).rstrip() or "[No new output.]"
        if code is None:
            return f"{text}\n[Job {self.number} is running. shell_job reads its new output, or stops it.]"
        if stopped:
            return f"{text}\n[Job {self.number} was stopped.]"
        text += f"\n[Job {self.number} has ended. {ending_of(code)}]"
        if code:
            raise ToolError(text + withheld_note(ctx, self.command, text, failed=True))
        return text

    def _take(self, ctx: Context, is_last: bool) -> str:
        with self._lock:
            data, dropped = bytes(self._unread) + self._frames.rest(), self._dropped
            # The start of a key waits for its end, since neither half would be masked.
            keys = [key.encode("utf-8", "replace") for key in ctx.secrets.values() if not is_last]
            held = max((size for key in keys for size in range(len(key)) if data.endswith(key[:size])), default=0)
            cut = len(data) - held * (not data.endswith(tuple(keys)))
            self._unread, self._dropped, self._written_at = bytearray(data[cut:]), 0, None
        output = Output(ctx)
        output.add(data[:cut])
        return f"[{dropped:,} bytes of older output are left out.]\n" * bool(dropped) + output.text()

    def _drain(self) -> None:
        assert self.process.stdout
        with self.process.stdout as pipe:
            for data in output_of(pipe):
                with self._lock:
                    self._unread += self._frames.feed(data)
                    self._written_at = time.monotonic()
                    if (extra := len(self._unread) - _UNREAD_BYTES) > 0:
                        extra = self._unread.find(b"\n", extra) + 1 or extra
                        del self._unread[:extra]
                        self._dropped += extra

    def _watch(self) -> None:
        self.process.wait()
        end(self.process)
        self._reader.join(1)  # a daemon that it started may hold the pipe for ever
        with suppress(ValueError):
            self._status.remove(self.label)
        self._is_over.set()


class Jobs:
    """Those of one conversation. They also end when it is dropped without a word, as a server's may be."""

    def __init__(self) -> None:
        self._all: list[Job] = []
        weakref.finalize(self, _terminate, self._all).atexit = False  # at the exit, their supervisors end them

    @classmethod
    def of(cls, ctx: Context) -> Jobs:
        if "shell.jobs" not in ctx.state:
            ctx.state["shell.jobs"] = new = cls()
            ctx.state.setdefault("at_end", []).append(new.stop)
        jobs: Jobs = ctx.state["shell.jobs"]
        return jobs

    def start(self, program: list[str], command: str, ctx: Context) -> str:
        if ctx.sandbox:  # it could swap a link between the gate's look at a path and another tool's use of it
            raise ToolError("Under --sandbox, nothing outlives its call. Start it with & and use it in one command.")
        if sum(job.process.returncode is None for job in self._all) >= _MOST_RUNNING:
            raise ToolError(f"{_MOST_RUNNING} jobs are running already. Stop one with shell_job. {self._listing()}")
        self._all.append(job := Job(len(self._all) + 1, command, start(program, (), ctx), ctx))
        job.wait(_START_SECONDS, ctx, until_quiet=True)
        if ctx.cancelled.is_set():  # the model never learns its number
            job.stop()
        return job.report(ctx)

    def get(self, number: int) -> Job:
        if not 1 <= number <= len(self._all):
            raise ToolError(f"There is no job {number}. Those of an earlier run ended with it. {self._listing()}")
        return self._all[number - 1]

    def stop(self) -> None:
        _terminate(self._all)  # so that they take their time to end side by side
        for job in self._all:
            job.stop()

    def _listing(self) -> str:
        return f"Running: {'; '.join(job.label for job in self._all if job.process.returncode is None) or 'none'}."


def _terminate(jobs: list[Job]) -> None:
    for job in jobs:
        job.process.terminate()  # its supervisor ends the rest
