"""These tests run on Windows alone; .ci/windows runs them under Wine. Processes are slow there, so each checks much."""

import os
import subprocess
import sys

import pytest

from support.program import Program

collect_ignore_glob = [] if sys.platform == "win32" else ["test_*.py"]


class WindowsProgram(Program):
    def start(self, *args, env=None, **streams):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        process = subprocess.Popen(
            [sys.executable, "-m", "agentcli", *map(str, args)], env=self.environment(env), cwd=self.folder,
            encoding="utf-8", **streams,
        )  # fmt: skip
        self.started.append(process)
        return process


@pytest.fixture
def cli(tmp_path, model):
    """With only cmd on the PATH, in a folder whose path has a space and Chinese in it."""
    (scratch := tmp_path / "我的 项目").mkdir()
    kept = ("SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP", "APPDATA", "LOCALAPPDATA", "WINE")
    env = {name: value for name, value in os.environ.items() if name.startswith(kept)}
    env |= {"USERPROFILE": str(scratch), "PATH": rf"{sys.prefix};{sys.prefix}\Library\bin;{env['SYSTEMROOT']}\System32"}
    program = WindowsProgram(scratch, model.url, env)
    yield program
    program.close()
