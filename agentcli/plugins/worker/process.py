"""A worker process, as agentcli sees it. Calls run in it side by side, and abandoning one ends it."""

from __future__ import annotations

import atexit
import functools
import itertools
import os
import queue
import signal
import subprocess
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

from agentcli.events import Json
from agentcli.plugin import Context, ToolError
from agentcli.plugins.capture import pump
from agentcli.plugins.threads import Call
from agentcli.plugins.worker.pipes import Pipes, attempt, settled
from agentcli.processes import end_tree, end_tree_soon, supervised

_MAIN = os.path.join(os.path.dirname(__file__), "main.py")
_GRACE_SECONDS = 1.0  # for a worker that is told to stop, to write its files
_Inbox = queue.SimpleQueue[tuple[str, Any]]


class Process:
    def __init__(self, python: str, folder: str, paths: Sequence[str], cwd: str | None) -> None:
        self.loaded: dict[int, Json] = {}  # what each plugin in it said of itself
        self.is_retired = False  # it takes no new call, and ends after its last
        self._calls: dict[int, tuple[Call, _Inbox]] = {}
        self._numbers, self._lock = itertools.count(), threading.RLock()
        self._is_stuck, self._last_output, self._ending = False, "", ""
        self._python = python
        ours, theirs = os.pipe()
        try:
            # In a session of its own, so that Ctrl-C reaches it only as an abandoned call.
            self._process = subprocess.Popen(
                supervised([python, _MAIN, folder, *paths], _GRACE_SECONDS, has_input=True),
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=theirs,
                env=self._environment(), cwd=cwd, start_new_session=True,
            )  # fmt: skip
        except OSError as error:
            os.close(ours)
            raise ToolError(f"Cannot start {python}: {error.strerror}.") from None
        finally:
            os.close(theirs)
        assert self._process.stdout and self._process.stdin
        self._pipes = Pipes(self._process.stdout, self._process.stdin)
        self._output = pump(ours, self._show)
        atexit.register(self._finish)
        threading.Thread(target=self._read, daemon=True).start()

    def request(self, call: Call, context: Context | None, kind: str, *values: Any) -> Any:
        """Blocks until the reply, and meanwhile does what the worker asks of the call's host and terminal."""
        number, inbox = next(self._numbers), _Inbox()
        with self._lock:
            if self._ending or call.abandoned:
                raise ToolError(self._ending or "The call was abandoned.")
            self._calls[number] = call, inbox
        call.when_abandoned(functools.partial(self._abandon, number))
        with ExitStack() as ending, ExitStack() as holds:
            ending.callback(self._forget, number)
            if call.console:
                ending.callback(call.console.give_back)
            self._pipes.send(number, kind, (call.tool, call.post_mortem, *values))
            while (message := inbox.get())[0] != "reply":
                self._pipes.send(number, "reply", attempt(lambda: _answer(call, context, holds, *message[1])))
            return settled(message[1])

    def reset(self) -> None:
        """Makes an idle worker forget its plugins, and take the environment as it is now."""
        self.loaded.clear()
        self._pipes.send(next(self._numbers), "reset", self._environment())

    def _environment(self) -> dict[str, str]:
        return os.environ | {"PATH": os.pathsep.join([os.path.dirname(self._python), os.environ.get("PATH", "")])}

    def retire(self) -> None:
        with self._lock:
            self.is_retired = True
            if self._calls or self._ending:
                return
            self._ending = "The plugin's process was replaced. Call the tool again."
        if self._is_stuck:
            end_tree_soon(self._process.pid, 2 * _GRACE_SECONDS)
        else:
            self._pipes.send(next(self._numbers), "exit")

    def _finish(self) -> None:
        """The program's exit waits for the worker's, so that its plugins' files are written by then."""
        if self._calls:
            end_tree(self._process.pid, 2 * _GRACE_SECONDS)
        self.retire()
        with suppress(KeyboardInterrupt):
            self._process.wait()

    def _abandon(self, number: int) -> None:
        """The other calls are left to finish first."""
        with self._lock:
            if number not in self._calls:
                return
            self._calls.pop(number)[1].put(("reply", ToolError("The call was abandoned.")))
            self._is_stuck = True
            self.retire()
        threading.Thread(target=self._pipes.send, args=(number, "cancel"), daemon=True).start()

    def _forget(self, number: int) -> None:
        self._calls.pop(number, None)
        if self.is_retired:
            self.retire()

    def _show(self, text: str) -> None:
        """What went straight to a file descriptor, so that its call can only be guessed."""
        self._last_output = (self._last_output + text)[-500:]
        if running := list(self._calls.values()):
            running[-1][0].write(text)

    def _read(self) -> None:
        with suppress(Exception):  # whatever cannot be read ends the worker, so that no call waits for ever
            for number, kind, value in self._pipes:
                if (entry := self._calls.get(number)) and kind == "write":
                    entry[0].write(value)
                elif entry:
                    entry[1].put((kind, value))
        self.is_retired = True
        try:
            self._process.wait(1)
        except subprocess.TimeoutExpired:
            end_tree(self._process.pid)
        code = self._process.wait()
        atexit.unregister(self._finish)
        self._output.join(0.5)
        how = f"exit code {code}" if code >= 0 else signal.strsignal(-code)
        said = self._last_output.strip().removesuffix(f"[exit status {code}]")
        with self._lock:
            self._ending = f"The plugin's process ended ({how}). {said}".strip()
            for _, inbox in list(self._calls.values()):
                inbox.put(("reply", ToolError(self._ending)))
        self._pipes.close()


def _answer(call: Call, context: Context | None, holds: ExitStack, target: str, name: str, args: Any) -> Any:
    if target == "console":
        return getattr(call.console, name)(*args) if call.console else False
    assert context
    if target == "host":
        return getattr(context.host, name)(*args)
    if target == "context":
        return getattr(context, name)
    if name == "start":
        return holds.enter_context(context.host.hold())
    return holds.close()
