"""The caller's side: hands the command to a helper, passes signals on, and ends as the run did.

The run says "pid N", is sent the request, says "ready", and starts only after the caller's "go". So the command happens
once, there or here. Later it may say "terminal", which gets "y" when the terminal is ours. The helper says "stopped N"
when a signal has stopped the run. The last word, from either, is "exit N".
"""

import fcntl
import marshal
import os
import signal
import socket
import sys
import time
from contextlib import suppress
from io import BufferedReader

from agentcli.warm import place

_COMMANDS = ("ask", "batch", "run", "test", "doctor", "tools try")  # which import LangChain at once
# With a keyboard, these stay in process, where a tool can ask for a password. A chat imports while the user types.
_WHEN_PIPED = ("chat", "tools call")
_FORWARDED = ("SIGINT", "SIGQUIT", "SIGHUP", "SIGWINCH", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGTSTP")
_STARTING_SECONDS = 20.0
_ANSWER_SECONDS = 2.0


def hand_over() -> None:
    """Does not return if a helper took the run."""
    command = " ".join(sys.argv[1 : 3 if sys.argv[1:2] == ["tools"] else 2])
    if "--help" in sys.argv or not (command in _COMMANDS or (command in _WHEN_PIPED and not os.isatty(0))):
        return
    opened: list[int] = []
    with socket.socket(socket.AF_UNIX) as line, line.makefile("rb") as replies:
        try:
            pid = _offer(line, replies, opened) if place.idle_seconds() > 0 and all(_standard_streams()) else 0
        except (OSError, ValueError):
            pid = 0
        if pid:
            _attend(pid, line, replies)
    for fd in opened:
        os.close(fd)


def _standard_streams() -> tuple[object, ...]:
    return sys.stdin, sys.stdout, sys.stderr


def _offer(line: socket.socket, replies: BufferedReader, opened: list[int]) -> int:
    """The id of a run that waits for its go, or 0."""
    inherited = [fd for fd in map(int, os.listdir("/proc/self/fd")) if _is_inherited(fd)]
    path = place.socket_path()
    opened += (*os.pipe(), os.open(".", os.O_PATH))  # the kernel ends the run when the pipe's other end closes
    with suppress(OSError):
        opened.append(os.open("/dev/tty", os.O_RDWR))
    os.umask(umask := os.umask(0))
    ignored = [number for number in range(1, 32) if signal.getsignal(number) == signal.SIG_IGN]
    request = marshal.dumps((sys.argv, dict(os.environb), umask, ignored, inherited, os.getpid()))
    try:
        line.settimeout(max(_ANSWER_SECONDS, _STARTING_SECONDS - abs(time.time() - os.stat(path).st_mtime)))
        line.connect(path)
        # No sooner: descriptors that waited on a stuck helper would keep the caller's pipes from ever ending.
        pid = int(replies.readline().removeprefix(b"pid "))
        socket.send_fds(line, [len(request).to_bytes(4)], [*inherited, opened[0], *opened[2:]])
        line.sendall(request)
        return pid if replies.readline() == b"ready\n" else 0
    except (FileNotFoundError, ConnectionError, TimeoutError, ValueError) as error:
        _start_helper(path, inherited, is_stuck=isinstance(error, TimeoutError))
        return 0


def _is_inherited(fd: int) -> bool:
    try:
        return os.get_inheritable(fd)
    except OSError:
        return False


def _start_helper(path: str, inherited: list[int], is_stuck: bool) -> None:
    """It listens from now on, so later callers wait for its imports rather than make their own."""
    with open(f"{os.path.dirname(path)}/lock", "w") as lock, socket.socket(socket.AF_UNIX) as listener:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            if not is_stuck and probe.connect_ex(path) == 0:
                return  # another caller has just started one
        with suppress(FileNotFoundError):
            os.unlink(path)
        listener.bind(path)
        os.chmod(path, 0o600)
        listener.listen(128)
        actions: list[tuple[object, ...]] = [(os.POSIX_SPAWN_CLOSE, fd) for fd in inherited]
        actions += [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1, 2)]
        actions.append((os.POSIX_SPAWN_DUP2, listener.fileno(), place.LISTENER_FD))
        # With no __main__.__file__, a plugin's load_dotenv() would read the working folder's .env, trusted or not.
        code = f"import sys; sys.path[:] = {sys.path!a}; from agentcli.__main__ import __file__, main; main()"
        command = [sys.executable, "-P", "-c", code, place.HELPER_ARGUMENT]
        environment = place.start_variables()
        os.posix_spawn(sys.executable, command, environment, file_actions=actions, setsid=True, setsigmask=())


def _attend(pid: int, line: socket.socket, replies: BufferedReader) -> None:
    def forward(number: int, _: object) -> None:
        with suppress(ProcessLookupError):
            os.killpg(pid, number)

    for name in _FORWARDED:
        if signal.getsignal(signal.Signals[name]) != signal.SIG_IGN:
            signal.signal(signal.Signals[name], forward)
    line.settimeout(None)
    said = b""
    with suppress(OSError):
        line.sendall(b"g")
        while (said := replies.readline()) and not said.startswith(b"exit "):
            if said == b"terminal\n":
                line.sendall(b"y" if _wait_for_foreground() else b"n")
            else:
                _stop_with(pid, int(said.removeprefix(b"stopped ")))
    if not said.startswith(b"exit "):
        print("Error: the run and its warm helper were killed. Run the command again.", file=sys.stderr)
    code = int(said.removeprefix(b"exit ") or 1)
    if code < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    os._exit(code)


def _stop_with(pid: int, number: int) -> None:
    """After the run and not before, or it would put the terminal back when the shell already has it."""
    if number == signal.SIGSTOP:  # not the terminal's doing, so whoever sent it will continue the run
        return
    forward = signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)  # returns at fg or bg
    signal.signal(number, forward)
    with suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGCONT)


def _wait_for_foreground() -> bool:
    """Job control cannot see the run, which would otherwise read what the user types at the shell."""
    import termios

    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        with suppress(termios.error):  # for a job that no shell can bring back
            termios.tcdrain(terminal)  # stops a background job until fg
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
