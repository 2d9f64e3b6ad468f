"""How the program's process ends. It uses no library, as a worker's Python imports it too.

The process leaves through `os._exit`, since Python's own shutdown would wait for abandoned calls, and is slow with
LangChain loaded. `finish` does the parts that plugins rely on. Nothing here acts on a host that imports agentcli.
"""

from __future__ import annotations

import atexit
import functools
import gc
import io
import math
import os
import signal
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

PLUGIN_PACKAGE = "plugins_"  # begins the name of each package that stands for a plugin folder
_HURRIED_SECONDS = 2.0  # for plugins' threads, when the user wants the exit or a call is stuck
_LAST_SECONDS = 10  # for all of an exit that a signal or a crash has forced
_FAULTS = ("SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGABRT")

terminal_restorers: set[Callable[[], None]] = set()  # run first when the exit is forced
_exit = os._exit
_running: dict[object, tuple[int, str]] = {}  # the thread and tool of each piece of plugin code under way
_plugins_ran = False
_guarded_pid = 0


def guard(report_crashes: bool = True) -> None:
    """From now on SIGTERM and SIGHUP clean up first, and plugin code that ends the process is named."""
    global _guarded_pid
    _guarded_pid = os.getpid() if report_crashes else 0
    for name in ("SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, functools.partial(_on_signal, os.getpid()))


@contextmanager
def plugin_code(tool: str) -> Iterator[None]:
    """Goes round each import of a plugin, and each call."""
    global _plugins_ran
    if _guarded_pid and not _plugins_ran:
        gc.freeze()  # none of what exists is a plugin's, so the exit need not search it
        _catch_crashes()
    _plugins_ran, key = True, object()
    _running[key] = threading.get_ident(), tool
    try:
        yield
    finally:
        del _running[key]


def act_as_main_thread() -> None:
    """For a daemon thread that runs plugin code. The threads that it starts would else be daemons too."""
    fields = vars(threading.current_thread())
    fields["_daemonic"] = False
    fields.pop("agentcli_call", None)


def finish(hurried: bool = False) -> None:
    """In Python's order: threads, `atexit` functions, the plugins' globals, and open files."""
    global _guarded_pid
    with suppress(KeyboardInterrupt):
        if _plugins_ran:
            if hurried or _running:
                flush_files(gc.get_objects())  # now too, as SIGKILL may come during the wait
            _join_threads(_HURRIED_SECONDS if hurried or _running else math.inf)
    atexit._run_exitfuncs()
    if _plugins_ran:
        if not _running:  # an abandoned call may hold a lock that a finalizer needs
            _drop_globals()
        flush_files(gc.get_objects())
    _guarded_pid = 0


def flush_files(objects: list[Any]) -> None:
    kinds = {kind for kind in set(map(type, objects)) if io.IOBase.__base__ in kind.__mro__}
    for file in [each for each in objects if type(each) in kinds]:
        with suppress(Exception):  # closed, or with no descriptor
            if file.writable() and stat.S_ISREG(os.fstat(file.fileno()).st_mode):  # a pipe could block for ever
                try:
                    file.flush()
                except OSError as error:
                    _say(f"Error: cannot write {file.name}: {error.strerror}.")


def _join_threads(seconds: float) -> None:
    """Those that plugins started, unless it was in a call that has been abandoned."""

    def pending() -> list[threading.Thread]:
        calls = {thread: getattr(thread, "agentcli_call", None) for thread in threading.enumerate()}
        calls.pop(threading.current_thread(), None)
        return [thread for thread, call in calls.items() if call and not call.abandoned and not thread.daemon]

    if not pending():
        return
    for stop_pools in getattr(threading, "_threading_atexits", ()):  # each also waits for abandoned work
        threading.Thread(target=stop_pools, daemon=True).start()
    started, has_told = time.monotonic(), False
    while (threads := pending()) and (waited := time.monotonic() - started) < seconds:
        if waited > _HURRIED_SECONDS and not has_told:
            _say(f"Waiting for a plugin's thread, {threads[0].name}. Press Ctrl-C to leave now.")
            has_told = True
        time.sleep(0.005)


def _drop_globals() -> None:
    """So that an archive or a shelf is closed. The last go first, as their finalizers may use the earlier ones."""
    for names in [each for each in gc.get_objects() if type(each) is dict and _is_plugin(each)]:
        for name in reversed(list(names)):
            names.pop(name, None)


def _is_plugin(names: dict[str, Any]) -> bool:
    return "__spec__" in names and (
        "__agentcli_plugin__" in names or str(names.get("__name__")).startswith(PLUGIN_PACKAGE)
    )


def _on_signal(pid: int, number: int, _frame: object) -> None:
    signal.signal(number, lambda *_: None)  # it often comes twice, as from a terminal and from its shell
    try:
        if os.getpid() == pid:  # and not a fork that a tool made
            _prepare_forced_exit()
            finish(hurried=True)
    finally:
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        _exit(128 + number)  # the first process of a container ignores the signal


def _prepare_forced_exit() -> None:
    if sys.platform != "win32":  # the code that was cut short may hold a lock that the clean-up needs
        signal.alarm(_LAST_SECONDS)
    for restore in list(terminal_restorers):
        restore()


@functools.cache
def _catch_crashes() -> object:
    """Gives the handler, which the cache keeps alive."""

    def exit_early(status: int) -> NoReturn:
        if os.getpid() == _guarded_pid:
            _crash(f"called os._exit({status})")
        _exit(status)

    os._exit = exit_early
    if sys.platform == "win32":
        return None
    import ctypes

    # Python's own handlers run only after the faulting instruction, which is never.
    install = ctypes.CDLL(None).signal

    @ctypes.CFUNCTYPE(None, ctypes.c_int)  # type: ignore[untyped-decorator]
    def on_fault(number: int) -> None:
        install(number, None)
        if os.getpid() == _guarded_pid:
            _crash(f"crashed ({signal.strsignal(number)})")
        signal.raise_signal(number)

    for name in _FAULTS:
        install(int(getattr(signal, name)), on_fault)
    return on_fault


def _crash(what: str) -> NoReturn:
    global _guarded_pid
    _guarded_pid = 0
    try:
        _prepare_forced_exit()
        frame: Any = sys._getframe()
        while frame and not _is_plugin(frame.f_globals):
            frame = frame.f_back
        place = f" at {frame.f_code.co_filename}:{frame.f_lineno}" if frame else ""
        running = list(_running.values())
        own = [tool for thread, tool in running if thread == threading.get_ident()]
        tools = " or ".join(dict.fromkeys(filter(None, own or (tool for _, tool in running))))
        who = f"The tool {tools}" if tools else "A plugin or a library"
        _say(f"Error: {who} {what}{place}, which ended the run. Fix it, or run it in a worker with plugins.toml.")
        finish(hurried=True)
    finally:
        _exit(1)


def _say(text: str) -> None:
    with suppress(OSError):  # not through sys.stderr, which gives a tool's output to its call
        os.write(2, f"{text}\n".encode(errors="replace"))
