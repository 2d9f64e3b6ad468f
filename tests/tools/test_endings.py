"""What is left when a call or the whole run ends, however it ends."""

import gzip
import json
import os
import signal
import subprocess
import sys

import pytest

from support.model import call, say
from support.program import wait_until

COLD = {"AGENTCLI_WARM_SECONDS": "0"}
# An orphan in a session of its own, which ignores SIGTERM and holds the pipe `alive` open.
ESCAPING = """(setsid sh -c "trap '' TERM; touch started; sleep 300" > alive 2>&1 &); timeout 300 sleep 300 > alive"""
LEDGER = '''
    import atexit, gzip, threading, time
    from concurrent.futures import ThreadPoolExecutor

    ledger, packed, pool = open("ledger.csv", "a"), gzip.open("ledger.gz", "wt"), ThreadPoolExecutor()
    atexit.register(ledger.write, "atexit\\n")

    def later():
        time.sleep(0.3)
        ledger.write("thread\\n")

    def note() -> str:
        """Notes."""
        pool.submit(ledger.write, "row\\n").result()
        packed.write("row")
        threading.Thread(target=later).start()
        return "saved"

    def hang() -> str:
        """Hangs."""
        open("started", "w").close()
        pool.submit(time.sleep, 300).result()

    tools = [note, hang]
'''
linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt orphans")


@pytest.fixture
def has_ended(cli):
    os.mkfifo(cli.folder / "alive")
    with open(os.open(cli.folder / "alive", os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as pipe:
        yield lambda: pipe.read(1) == b""


def in_worker(cli):
    cli.plugin(f"python = '{sys.executable}'", "plugins.toml")


@linux
@pytest.mark.parametrize("ending", ["time-out", signal.SIGINT, signal.SIGKILL])
def test_no_descendant_of_a_command_outlives_its_stop(cli, model, has_ended, ending):
    model.script(call("shell", command=ESCAPING, timeout=1 if ending == "time-out" else 300), say("done"))
    process = cli.start("ask", "--yes", "go")
    wait_until((cli.folder / "started").exists)
    if ending != "time-out":
        process.send_signal(ending)
    process.communicate()
    wait_until(has_ended, 10)


@pytest.mark.slow
@linux
@pytest.mark.parametrize("worker", [False, True])
def test_a_time_out_ends_the_programs_that_a_plugin_started(cli, has_ended, worker):
    command = ESCAPING if worker else "setsid sh -c 'touch started; sleep 300' > alive; true"
    cli.plugin(f'import os\ndef work():\n    """Works."""\n    os.system({command!r})')
    cli.config("[agentcli]\ntool_seconds = 2")
    if worker:
        in_worker(cli)
    cli("tools", "call", "work", code=1)
    assert (cli.folder / "started").exists()
    wait_until(has_ended, 10)


@pytest.mark.parametrize("kind", ["cold", "warm", "worker"])
def test_plugins_get_the_ordinary_shutdown(cli, model, kind):
    cli.plugin(LEDGER)
    if kind == "worker":
        in_worker(cli)
    model.script(say("hello"), call("note"), say("done"))
    cli("ask", "start the helper")
    (cli.folder / "ledger.csv").write_text("")
    cli("ask", "go", env=COLD if kind == "cold" else None)
    assert (cli.folder / "ledger.csv").read_text() == "row\nthread\natexit\n"
    assert gzip.decompress((cli.folder / "ledger.gz").read_bytes()) == b"row"


@pytest.mark.slow
@pytest.mark.parametrize(("worker", "ending"), [(False, signal.SIGINT), (False, signal.SIGHUP), (True, signal.SIGTERM)])
def test_a_stuck_call_neither_holds_the_exit_nor_loses_earlier_rows(cli, model, worker, ending):
    cli.plugin(LEDGER)
    if worker:
        in_worker(cli)
    model.script(call("note"), call("hang"))
    process = cli.start("ask", "go")
    wait_until((cli.folder / "started").exists)
    process.send_signal(ending)
    process.communicate(timeout=30)
    assert process.returncode == (130 if ending == signal.SIGINT else -ending)
    assert (cli.folder / "ledger.csv").read_text().startswith("row\n")


@pytest.mark.parametrize("env", [COLD, None])
@pytest.mark.parametrize(
    ("code", "said"), [("os._exit(0)", "called os._exit(0)"), ("ctypes.string_at(0)", "crashed (Segmentation fault")]
)
def test_a_tool_that_ends_the_process_is_named(cli, model, env, code, said):
    cli.plugin(f'import ctypes, os\ndef leave():\n    """Leaves."""\n    {code}')
    model.script(call("leave"))
    ran = cli("ask", "go", env=env, code=1)
    assert f"The tool leave {said}" in ran.stderr and "mine.py:4" in ran.stderr


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_copy_of_the_data(cli, model, tmp_path, ending):
    (scratch := tmp_path / "scratch").mkdir()
    cli.write("a.json", '[{"a": 1}]')
    model.script(call("query_data", path="a.json", sql="SELECT sum(a * range) FROM data, range(1000000000000)"))
    process = cli.start("ask", "go", env={"TMPDIR": str(scratch)})
    wait_until(lambda: list(scratch.glob("*/*")))
    process.send_signal(ending)
    process.communicate()
    assert (process.returncode, list(scratch.iterdir())) == (-ending, [])


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["end of input", signal.SIGTERM])
def test_a_server_gives_plugins_the_ordinary_shutdown(cli, ending):
    cli.plugin(LEDGER)
    server = cli.start("serve", "mcp", "--tools", "note", stdin=subprocess.PIPE)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    for number, (method, params) in enumerate([("initialize", hello), ("tools/call", {"name": "note"})]):
        print(json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}), file=server.stdin)
        server.stdin.flush()
        reply = server.stdout.readline()
    assert "saved" in reply
    if ending == signal.SIGTERM:
        server.send_signal(ending)
        server.wait(30)
    server.communicate(timeout=30)
    assert (cli.folder / "ledger.csv").read_text() == "row\nthread\natexit\n"
