"""Runs a stdio server, and ends it and all that it started once agentcli has gone, even by SIGKILL. POSIX only.

This file is run as a script with the server's command as its arguments. It shares the server's stdin without ever
reading it: the pipe hangs up when agentcli closes it or dies.
"""

import os
import select
import signal
import sys
import threading
import time

_GRACE_SECONDS = 1.0  # after stdin closes, and again after SIGTERM


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)  # the server must not outlive its keeper
    try:
        restored = (signal.SIGPIPE, signal.SIGXFSZ)  # which Python ignores
        server = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, setpgroup=0, setsigdef=restored)
    except OSError as error:
        sys.exit(f"Cannot run {sys.argv[1]}: {error.strerror}")
    threading.Thread(target=_end_on_hang_up, args=[server], daemon=True).start()
    code = os.waitstatus_to_exitcode(os.waitpid(server, 0)[1])
    print(f"\n[exit status {code}]", file=sys.stderr, flush=True)
    _end_group(server)
    os._exit(0)


def _end_on_hang_up(server: int) -> None:
    watch = select.poll()
    watch.register(0, select.POLLHUP)
    watch.poll()
    time.sleep(_GRACE_SECONDS)
    _end_group(server)


def _end_group(group: int) -> None:
    deadline = time.monotonic() + _GRACE_SECONDS
    try:
        os.killpg(group, signal.SIGTERM)
        while time.monotonic() < deadline:
            time.sleep(0.01)
            os.killpg(group, 0)
        os.killpg(group, signal.SIGKILL)
    except OSError:  # none is left
        pass


if __name__ == "__main__":
    main()
