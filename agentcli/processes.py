"""Ends a process and all that it started. It uses no library, as a worker's Python imports it too.

Run as a script, this file is the supervisor: the parent of one program. On Linux it adopts the program's orphans, so
none can slip away. It shares the program's stdin pipe without reading it, and so learns when agentcli has gone.
On Windows it holds a job object, whose processes all end when it does.
"""

import os
import select
import signal
import sys
import time

_SET_CHILD_SUBREAPER = 36  # an option of prctl
_EXTENDED_LIMITS, _KILL_ON_JOB_CLOSE = 9, 0x2000  # of SetInformationJobObject


def supervised(command: list[str], grace: float = 0.2, has_input: bool = False) -> list[str]:
    """`command` under a supervisor, which exits as the command did. Start it in a new session, with a pipe as stdin.

    When that pipe closes, or at SIGTERM, every descendant ends. A program that `has_input` reads the pipe, and first
    gets `grace` seconds to end by itself. When a program ends unasked, only the daemons that it started are left.
    """
    python = sys.executable
    if sys.platform == "win32":  # a venv's python.exe only starts this one
        python = getattr(sys, "_base_executable", python)
    return [python, "-I", "-S", __file__, str(grace), "input" * has_input, *command]


def find_program(name: str, path: str | None = None) -> str | None:
    """As `shutil.which`, which on Windows would first take a stranger's program from the working folder."""
    if sys.platform != "win32":
        import shutil

        return shutil.which(name, path=path)
    endings = os.environ.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").lower().split(";")
    names = [name] if os.path.splitext(name)[1].lower() in filter(None, endings) else [name + e for e in endings if e]
    folders = [each.strip('"') for each in (os.environ.get("PATH", "") if path is None else path).split(";")]
    folders = [""] if os.path.dirname(name) else list(filter(os.path.isabs, folders))
    return next(filter(os.path.isfile, (os.path.join(folder, each) for folder in folders for each in names)), None)


def find_shell() -> tuple[str, str | None]:
    """The name and path of the shell that runs commands."""
    if sys.platform != "win32":
        return "bash", find_program("bash")
    # The bash.exe that comes with Windows starts WSL, which has other programs and paths.
    system = os.environ["SYSTEMROOT"]
    not_bash = (os.path.join(system, "system32").lower(), "\\windowsapps")
    folders = [each for each in os.get_exec_path() if not each.lower().rstrip("\\").endswith(not_bash)]
    if bash := find_program("bash.exe", ";".join(folders)):
        return "bash", bash
    for name, program in (("PowerShell 7", "pwsh.exe"), ("Windows PowerShell 5.1, which has no &&", "powershell.exe")):
        if found := find_program(program):
            return name, found
    return "cmd", os.path.join(system, "System32", "cmd.exe")


def end_tree(pid: int, grace: float = 0.2) -> None:
    """Ends a process and its descendants: SIGTERM, and after `grace` seconds SIGKILL. Blocks until they have gone."""
    if sys.platform == "win32":
        import subprocess

        taskkill = os.path.join(os.environ["SYSTEMROOT"], "System32", "taskkill.exe")
        subprocess.run([taskkill, "/F", "/T", "/PID", str(pid)], capture_output=True, check=False)
    else:
        _end([pid], grace)


def end_tree_soon(pid: int, grace: float = 0.2) -> None:
    """`end_tree` for a caller that must not block. The exit waits for it."""
    import atexit
    import threading

    thread = threading.Thread(target=end_tree, args=(pid, grace), daemon=True)
    thread.start()
    atexit.register(thread.join)


def _end(roots: list[int], grace: float, session: int | None = None) -> None:
    """With `session`, only the members of that session."""
    family, deadline, asked, spared = dict.fromkeys(roots), time.monotonic() + grace, False, {os.getpid()}
    # A process that is stuck in the kernel outlasts even SIGKILL, so the wait for that has an end too.
    while (living := _living(family, spared, session)) and (late := time.monotonic() - deadline) < 2:
        # Parents first, or a shell would go on to its next command, and a supervisor think its program had ended.
        for pid in living if late > 0 or not asked else ():
            try:
                os.kill(pid, signal.SIGKILL if late > 0 else signal.SIGTERM)
            except OSError:  # gone, or another user's
                spared.add(pid)
        asked = True
        time.sleep(0.005)


def _living(family: dict[int, None], spared: set[int], session: int | None) -> list[int]:
    """Adds the new descendants to `family`, which remembers them after their parents have gone."""
    table = _process_table()
    while new := [pid for pid, links in table.items() if pid not in family and family.keys() & links]:
        family.update(dict.fromkeys(new))
    return [pid for pid in family if pid in table and pid not in spared and session in (None, table[pid][2])]


def _process_table() -> dict[int, tuple[int, ...]]:
    """The parent, group and session of each process that is not a zombie."""
    table: dict[int, tuple[int, ...]] = {}
    has_proc = sys.platform == "linux"
    for line in filter(str.isdigit, os.listdir("/proc")) if has_proc else _ps():
        try:
            if has_proc:
                with open(f"/proc/{line}/stat", "rb", buffering=0) as file:
                    fields = file.read().rpartition(b") ")[2].decode().split()
                if fields[0] != "Z" or fields[17] != "1":  # a zombie's other threads may still run
                    table[int(line)] = tuple(map(int, fields[1:4]))
            elif not (fields := line.split())[0].startswith("Z"):
                table[int(fields[1])] = int(fields[2]), int(fields[3]), os.getsid(int(fields[1]))
        except (OSError, IndexError):  # it has just ended
            continue
    return table


def _ps() -> list[str]:
    import subprocess

    command = ["/bin/ps", "-A", "-o", "stat=", "-o", "pid=", "-o", "ppid=", "-o", "pgid="]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.splitlines()


def _supervise(grace: float, has_input: bool, command: list[str]) -> int:
    """The program's exit code, which is negative for a signal."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    signals, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    no_input = [] if has_input else [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)]
    restored = (signal.SIGPIPE, signal.SIGXFSZ)  # which Python ignores
    try:
        child = os.posix_spawnp(command[0], command, os.environ, file_actions=no_input, setpgroup=0, setsigdef=restored)
    except OSError as error:
        sys.exit(f"Cannot run {command[0]}: {error.strerror}")
    watch = select.poll()
    watch.register(0, select.POLLHUP)
    watch.register(signals, select.POLLIN)
    code: int | None = None
    deadline: float | None = None  # set once the program is told to end
    while code is None and (deadline is None or time.monotonic() < deadline):
        events = dict(watch.poll(None if deadline is None else 10))
        if events.get(0, 0) & (select.POLLHUP | select.POLLERR):
            watch.unregister(0)
            deadline = deadline or time.monotonic() + grace * has_input
        elif signals not in events:  # macOS also wakes for input, until the program has read it
            time.sleep(0.01)
        if signals in events and signal.SIGTERM in os.read(signals, 4096):
            deadline = time.monotonic()
        code = _reap(child)
    _end([os.getpid(), child], grace, os.getsid(0) if deadline is None else None)
    late = _reap(child)
    return next(each for each in (code, late, -signal.SIGKILL) if each is not None)


def _reap(child: int) -> int | None:
    """Collects every child that has ended, and gives the exit code of this one if it is among them."""
    code = None
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            code = os.waitstatus_to_exitcode(ended[1]) if ended[0] == child else code
    except ChildProcessError:
        pass
    return code


def _supervise_on_windows(grace: float, has_input: bool, command: list[str]) -> int:
    if sys.platform != "win32":  # which tells the type checker too
        raise NotImplementedError
    import _winapi
    import ctypes
    import struct
    import subprocess
    import threading

    kernel = ctypes.WinDLL("kernel32")
    job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
    limits = struct.pack("16xI", _KILL_ON_JOB_CLOSE).ljust(144 if sys.maxsize > 2**32 else 112, b"\0")
    kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, len(limits))
    kernel.AssignProcessToJobObject(job, ctypes.c_void_p(_winapi.GetCurrentProcess()))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for agentcli, whose console this shares
    parent = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, os.getppid())
    line = subprocess.list2cmdline(command)
    if command[-3:-1] == ["/s", "/c"]:  # cmd takes what is between the outer quotes as it is
        line = f'{subprocess.list2cmdline(command[:-1])} "{command[-1]}"'
    try:
        # With a hidden console of its own, so that it can neither read nor change the user's.
        child = subprocess.Popen(
            line, stdin=0 if has_input else subprocess.DEVNULL, stdout=1, stderr=2,
            creationflags=subprocess.CREATE_NO_WINDOW,
        )  # fmt: skip
    except OSError as error:
        sys.exit(f"Cannot run {command[0]}: {error.strerror}")

    def watch() -> None:
        if has_input:
            _winapi.WaitForSingleObject(parent, _winapi.INFINITE)
            time.sleep(grace)
        while not has_input and os.read(0, 4096):
            pass
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    return ctypes.c_int(child.wait()).value  # signed, as os._exit wants it


def _exit_as(code: int) -> None:
    if code < 0 and sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # ours would replace the program's core file
        if code != -signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    os._exit(code)


if __name__ == "__main__":
    _run = _supervise_on_windows if sys.platform == "win32" else _supervise
    _code = _run(float(sys.argv[1]), bool(sys.argv[2]), sys.argv[3:])
    if sys.argv[2]:  # its stderr is a log, and the MCP SDK does not tell how a server ended
        os.write(2, b"\n[exit status %d]\n" % _code)
    _exit_as(_code)
