"""Gives what a tool prints to its own call, and keeps tools away from the terminal's input.

It changes the whole process, so it does nothing until the CLI or a worker calls `install`. Calls run side by side, so
the streams are replaced once and route by the current call. Outside a call, everything replaced here acts as before.
Writes straight to a file descriptor are left to `streams.claim`.
"""

from __future__ import annotations

import codecs
import functools
import getpass
import io
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

from agentcli import shutdown, streams
from agentcli.plugins.threads import CURRENT, Call, current
from agentcli.processes import end_tree_soon

_NO_INPUT = "a tool cannot read the terminal: take the value as a parameter, or from the environment"
_NO_TERMINAL = (
    "[If it wanted a password: a warm run cannot ask on the terminal. Run it again with AGENTCLI_WARM_SECONDS=0.]\n"
)
_running: list[Call] = []
_folder: list[str] = []  # the working folder before those calls began
_opened: dict[Call | None, set[str]] = {}
_is_installed = False


def install() -> None:
    """Nothing is replaced until a plugin's code first runs."""
    global _is_installed
    _is_installed = True


def is_installed() -> bool:
    return _is_installed


@contextmanager
def captured(call: Call) -> Iterator[None]:
    token = CURRENT.set(call)
    try:
        with _redirected(call) if _is_installed else nullcontext():
            yield
    finally:
        call.over = True
        CURRENT.reset(token)


@contextmanager
def files_opened(call: Call) -> Iterator[set[str]]:
    """Collects the files that a call opens for reading."""
    _audit_once()
    try:
        yield _opened.setdefault(call, set())
    finally:
        del _opened[call]


@functools.cache
def _audit_once() -> None:
    def hear(event: str, args: tuple[Any, ...]) -> None:
        if _opened and event == "open" and (opened := _opened.get(current())) is not None:
            path, _, flags = args
            if not isinstance(path, int) and not flags & (os.O_WRONLY | os.O_RDWR):
                opened.add(os.path.abspath(os.fsdecode(path)))

    sys.addaudithook(hear)


@contextmanager
def _redirected(call: Call) -> Iterator[None]:
    _patch_once()
    for name, kind in (("stdout", _Output), ("stderr", _Output), ("stdin", _Input)):
        if not isinstance(getattr(sys, name), kind):
            setattr(sys, name, kind(getattr(sys, name)))
    outputs = sys.stdout, sys.stderr
    if not _running:
        _folder[:] = [os.getcwd()]
    _running.append(call)
    try:
        with shutdown.plugin_code(call.tool):
            yield
    finally:
        while call.at_end:
            call.at_end.pop()()
        _running.remove(call)
        _confine_logging()
        if all(each.abandoned for each in _running):
            sys.stdout, sys.stderr = outputs  # many scripts begin by wrapping sys.stdout.buffer anew
            with suppress(OSError):  # the gate judges relative paths from the working folder
                os.chdir(_folder[0])


def pump(fd: int, write: Callable[[str], None]) -> threading.Thread:
    """Passes on what comes through a pipe, and closes it at its end."""

    def read() -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with open(fd, "rb", buffering=0) as pipe:
            for data in streams.output_of(pipe):
                write(decoder.decode(data))

    thread = threading.Thread(target=read, daemon=True)
    thread.start()
    return thread


def _confine_logging() -> None:
    """After a plugin's logging.basicConfig(), the agent's own libraries would log over the display."""
    for handler in logging.root.handlers:
        if isinstance(getattr(handler, "stream", None), _Output):
            handler.addFilter(_is_from_a_tool)


def _is_from_a_tool(record: logging.LogRecord) -> bool:
    return current() is not None


def _deliver(call: Call, text: str) -> None:
    if call.over and not call.abandoned:  # a thread that outlived its call, as a pool's do, now serves a later one
        call = next((each for each in reversed(_running) if each.tool == call.tool), call)
    if text and not call.over and not call.abandoned:
        call.write(text)


class _Routed:
    def __init__(self, real: Any) -> None:
        self.real = real

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)

    def isatty(self) -> bool:
        return not current() and bool(self.real.isatty())

    def close(self) -> None:
        pass

    def reconfigure(self, **options: Any) -> None:
        if not current():
            self.real.reconfigure(**options)


class _Output(_Routed):
    def write(self, data: str | bytes) -> int:
        if call := current():
            _deliver(call, data if isinstance(data, str) else bytes(data).decode("utf-8", "replace"))
            return len(data)
        return int(self.real.write(data))

    def writelines(self, lines: list[str]) -> None:
        for line in lines:
            self.write(line)

    @functools.cached_property
    def buffer(self) -> _Output:
        return _Output(self.real.buffer)

    def detach(self) -> _Output:
        return self.buffer


class _Input(_Routed):
    def __getattr__(self, name: str) -> Any:
        if current() and name.startswith("read") and name != "readable":
            raise EOFError(_NO_INPUT)
        return _Input(self.real.buffer) if current() and name == "buffer" else getattr(self.real, name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.readline, "")

    def fileno(self) -> int:
        if current():  # or input() would go round this class
            raise io.UnsupportedOperation(_NO_INPUT)
        return int(self.real.fileno())


@functools.cache
def _patch_once() -> None:
    start, popen, system, ask = threading.Thread.start, subprocess.Popen.__init__, os.system, getpass.getpass

    def start_thread(self: threading.Thread) -> None:
        vars(self)["agentcli_call"] = current()
        start(self)

    @functools.wraps(popen)
    def start_process(self: Any, *args: Any, **options: Any) -> None:
        start_captured(self, *args, **options)
        # One with a session and a pipe of its own, as a supervisor has, ends itself when that pipe closes.
        if (call := current()) and not (options.get("start_new_session") and self.stdin):
            call.when_abandoned(lambda: end_tree_soon(self.pid) if self.returncode is None else None)
        if call and streams.is_terminal_lent() and not options.get("start_new_session"):
            # Whether a program tried the terminal cannot be seen from here, so any failure of one gets the hint.
            call.at_end.insert(0, lambda: hint(call) if (self.poll() or 0) > 0 else None)

    hinted: set[str] = set()

    def hint(call: Call) -> None:
        if call.tool not in hinted:
            hinted.add(call.tool)
            _deliver(call, _NO_TERMINAL)

    def hear(event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and str(args[0]) == "/dev/tty" and (call := current()):
            hint(call)

    if streams.is_terminal_lent():
        sys.addaudithook(hear)

    def start_captured(self: Any, *args: Any, **options: Any) -> None:
        call = current()
        if not call or len(args) > 3:  # the streams were given by position
            return popen(self, *args, **options)
        if options.get("stdin") is None or isinstance(options["stdin"], _Input):
            options["stdin"] = subprocess.DEVNULL
        inherited = [name for name in ("stdout", "stderr") if isinstance(options.get(name), _Output | None)]
        if not inherited:
            return popen(self, *args, **options)
        ours, theirs = os.pipe()
        reader = pump(ours, functools.partial(_deliver, call))
        call.at_end.append(lambda: reader.join(0 if self.returncode is None else 0.2))
        try:
            options |= dict.fromkeys(inherited, theirs)
            return popen(self, *args, **options)
        finally:
            vars(self).setdefault("returncode", None)
            os.close(theirs)

    def run_command(command: str) -> int:
        if not current():
            return system(command)
        code = subprocess.call(command, shell=True)
        return code if os.name == "nt" else -code if code < 0 else code << 8  # a wait status

    def ask_password(*args: Any, **options: Any) -> str:
        if current():
            raise EOFError(_NO_INPUT)
        return ask(*args, **options)

    def break_here(*args: Any, **options: Any) -> None:
        if call := current():
            from agentcli.plugins.debugger import stop_at

            return stop_at(call, sys._getframe(1))
        sys.__breakpointhook__(*args, **options)

    for owner, name, replacement in (
        (threading.Thread, "start", start_thread), (subprocess.Popen, "__init__", start_process),
        (os, "system", run_command), (getpass, "getpass", ask_password), (sys, "breakpointhook", break_here),
    ):  # fmt: skip
        setattr(owner, name, replacement)
