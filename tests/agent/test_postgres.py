"""The example in which processes share a conversation through LangGraph's checkpointer, on a real PostgreSQL."""

import glob
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.model import call, echo, results, say, text_of

EXAMPLE = Path(__file__).parents[2] / "examples/postgres/ask.py"
pytestmark = pytest.mark.slow


@pytest.fixture
def database_url():
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    if not found:
        pytest.fail("Install PostgreSQL's server, as .ci/run does.")
    user = {"user": "nobody"} if os.geteuid() == 0 else {}  # it refuses to run as root
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        if user:
            shutil.chown(folder, **user)

        def run(program, *args):
            command = [Path(found).with_name(program), "-D", f"{folder}/data", *args]
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL, **user)

        run("initdb", "--no-sync", "-A", "trust", "-U", "tester", "-E", "UTF8")
        run("pg_ctl", "-l", f"{folder}/log", "-o", f"-k {folder} -h ''", "start")
        yield f"postgresql://tester@/postgres?host={folder}"
        run("pg_ctl", "-m", "immediate", "stop")


def test_two_processes_share_one_conversation(cli, model, database_url):
    def ask(thread, question):
        command, env = [sys.executable, EXAMPLE, thread, question], cli.environment({"DATABASE_URL": database_url})
        return subprocess.run(command, env=env, cwd=cli.folder, check=True, stdout=subprocess.PIPE, text=True).stdout

    model.script(call("calculator", expression="6 * 7"), echo, say("21"))
    assert "42" in ask("trip", "六乘七？") and ask("trip", "And half?") == "21\n"
    last = model.requests[-1]
    assert [text_of(each) for each in last["messages"] if each["role"] == "user"] == ["六乘七？", "And half?"]
    assert "42" in results(last)[0] and [tool["function"]["name"] for tool in last["tools"]] == ["calculator"]
