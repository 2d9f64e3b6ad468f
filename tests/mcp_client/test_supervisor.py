"""The process between agentcli and a server."""

import subprocess
import sys

import pytest

from agentcli import processes

# As on macOS, `poll` also returns for input that waits.
WAKING = f"""
import runpy, select
real = select.poll

class Poll:
    def __init__(self):
        self.inner = real()
        self.poll, self.unregister = self.inner.poll, self.inner.unregister

    def register(self, fd, events):
        self.inner.register(fd, events | select.POLLIN)

select.poll = Poll
runpy.run_path({processes.__file__!r}, run_name="__main__")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="there is no supervisor")
def test_input_that_waits_is_no_hang_up():
    command = [sys.executable, "-c", WAKING, "0", "input", "sh", "-c", "sleep 0.3; read line; echo $line; sleep 600"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as supervisor:
        supervisor.stdin.write(b"hello\n")
        assert supervisor.stdout.readline() == b"hello\n"
        supervisor.stdin.close()
        assert supervisor.wait(60) < 0
