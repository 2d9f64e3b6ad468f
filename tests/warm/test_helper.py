"""A run that the helper forks must be no different from one in the caller's own process."""

import json
import os
import shutil
import signal
import stat
import subprocess
import tempfile
import termios
from pathlib import Path

import pytest

from agentcli.warm.place import HELPER_ARGUMENT
from support.model import call, echo
from support.program import KEY, PROGRAM, ROOT, wait_until

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not Path("/proc/self/ns").exists(), reason="the helper runs only on Linux"),
]

TOOLS = '''
    import os, resource, time

    def facts() -> dict:
        """About this process."""
        os.umask(umask := os.umask(0))
        return dict(pid=os.getpid(), parent=os.getppid(), folder=os.getcwd(), umask=umask, zone=time.tzname[0],
                    mine=os.environ.get("MINE"), files=resource.getrlimit(resource.RLIMIT_NOFILE)[0])

    def tick() -> str:
        """Counts in a file until told to end."""
        open("pid", "w").write(str(os.getpid()))
        while not os.path.exists("end"):
            time.sleep(0.01)
        return "ticked"

    def fail() -> str:
        """Raises."""
        local = 6 * 7
        raise ValueError(local)

    def log_in(itself: int = 0) -> str:
        """Asks for a password as ssh does."""
        return open("/dev/tty").readline() if itself else str(os.system("read password </dev/tty"))

    def die(how: int) -> str:
        """Ends the process."""
        os.kill(os.getpid(), -how) if how < 0 else os._exit(how)
'''


@pytest.fixture(scope="module")
def installed():
    """A copy of the package that tests may change, with its own folder for sockets, whose paths must be short."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "agentcli", f"{folder}/code/agentcli")
        shutil.copytree(ROOT / "plugins", f"{folder}/code/plugins")
        shutil.copy(ROOT / "config.toml", f"{folder}/code")
        env = {"PYTHONPATH": f"{folder}/code", "XDG_RUNTIME_DIR": folder, "AGENTCLI_WARM_SECONDS": "120"}
        yield env
        subprocess.run([PROGRAM, "stop"], env=env | {"HOME": folder}, check=True, capture_output=True)


@pytest.fixture
def warm(cli, model, installed):
    cli.env |= installed
    cli.plugin(TOOLS)
    cli.sockets = Path(installed["XDG_RUNTIME_DIR"], f"agentcli-{os.getuid()}")
    model.respond = lambda request: (
        echo(request) if request["messages"][-1]["role"] == "tool" else proposed(request["messages"][-1]["content"])
    )
    cli.helper = wait_until(lambda: is_helper(parent := facts(cli)["parent"]) and parent)
    return cli


def proposed(question):
    name, _, args = question.partition(" ")
    return call(name, **json.loads(args or "{}"))


def facts(cli, **options):
    return json.loads(cli("ask", "facts", **options).stdout)


def is_helper(pid):
    return HELPER_ARGUMENT in Path(f"/proc/{pid}/cmdline").read_text()


def state(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except OSError:
        return "Z"


def echoes(terminal):
    return termios.tcgetattr(terminal.fd)[3] & termios.ECHO


def ticking(cli):
    return int(wait_until(lambda: (cli.folder / "pid").exists() and (cli.folder / "pid").read_text()))


def test_a_run_gets_its_caller_s_folder_environment_umask_and_descriptors(warm, model):
    warm.write("inner/schema.json", '{"type": "object"}')
    line = "umask 027; cd inner; MINE=yes TZ=XYZ-8 agentcli ask --schema /dev/fd/7 facts 7<schema.json >out"
    assert warm.terminal(shell=line).wait() == 0
    seen = json.loads((warm.folder / "inner/out").read_text())
    assert seen["parent"] == warm.helper
    assert (seen["folder"], seen["umask"], seen["mine"], seen["zone"]) == (
        str(warm.folder / "inner"),
        0o27,
        "yes",
        "XYZ",
    )
    assert facts(warm)["mine"] is None


def test_a_batch_is_handed_over_and_a_direct_call_only_when_it_has_no_keyboard(warm):
    warm.write("rows.csv", "question\nfacts")
    warm("batch", "rows.csv", "--prompt", "{{question}}", "-o", "out.jsonl")
    answer = json.loads((warm.folder / "out.jsonl").read_text())["answer"]
    assert json.loads(answer)["parent"] == json.loads(warm("tools", "call", "facts").stdout)["parent"] == warm.helper
    assert warm.terminal(shell="agentcli tools call facts >out").wait() == 0
    assert json.loads((warm.folder / "out").read_text())["parent"] != warm.helper


def test_the_helper_holds_no_key_and_only_its_owner_can_reach_it(warm):
    assert KEY not in Path(f"/proc/{warm.helper}/environ").read_text()
    assert {stat.S_IMODE(path.stat().st_mode) for path in (warm.sockets, *warm.sockets.glob("*.socket"))} == {
        0o700,
        0o600,
    }


def test_the_caller_ends_as_the_run_did(warm):
    warm("ask", 'die {"how": 7}', code=1)
    warm("ask", 'die {"how": -9}', code=-9)
    warm("ask", "--tools", "nothing", "q", code=2)


@pytest.mark.parametrize(("sent", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, -15), (signal.SIGKILL, -9)])
def test_a_signal_reaches_the_run_which_never_outlives_its_caller(warm, sent, code):
    caller = warm.start("ask", "tick")
    run = ticking(warm)
    assert run != caller.pid
    caller.send_signal(sent)
    assert caller.wait() == code
    wait_until(lambda: state(run) == "Z")


def test_ctrl_z_stops_the_run_and_fg_resumes_it(warm):
    terminal = warm.terminal(shell="set -m; agentcli ask tick; echo paused; read line; fg")
    run = ticking(warm)
    wait_until(lambda: not echoes(terminal))
    terminal.send("\x1a")
    terminal.expect("paused")
    assert state(run) == "T" and echoes(terminal)  # before the shell got the terminal
    (warm.folder / "end").touch()
    terminal.send("\r")
    assert terminal.wait() == 0 and "ticked" in terminal.text


def test_a_background_run_leaves_the_terminal_s_modes_alone_and_follows_a_resize(warm):
    terminal = warm.terminal(shell="set -m; agentcli ask --no-stdin tick & wait")
    ticking(warm)
    wait_until(lambda: terminal.read() or b"\x1b[?25l" in terminal.raw)
    assert echoes(terminal)
    terminal.resize(50, 24)
    (warm.folder / "end").touch()
    assert terminal.wait() == 0 and "ticked" in terminal.text
    assert len([line for line in terminal.lines if "Observation" in line][-1]) == 50


def test_the_debugger_has_the_terminal_only_in_the_foreground(warm):
    terminal = warm.terminal(shell="set -m; agentcli ask --pdb fail; bg; echo paused; wait; read line; echo $line; fg")
    terminal.expect("(Pdb)")
    terminal.send("\x1a")
    terminal.expect("paused")
    terminal.send("for-the-shell\r")
    terminal.expect("for-the-shell", 2)
    terminal.send("p local + 1000\rc\r")
    assert terminal.wait() == 0 and "1042" in terminal.text and "NameError" not in terminal.text


def test_a_tool_that_wants_the_terminal_is_told_how_to_get_it(warm, model):
    del model.respond
    for itself in (0, 1):
        model.script(call("log_in", itself=itself), echo)
        terminal = warm.terminal("ask", "go", columns=160)
        assert terminal.wait() == 0 and "AGENTCLI_WARM_SECONDS=0" in terminal.text


def test_a_job_that_no_shell_can_bring_back_does_not_wait_for_the_terminal(warm):
    warm.write("q", 'write_file {"path": "a.txt", "content": "x"}')
    warm.terminal(shell="set -m; (sh -c 'agentcli ask <q 2>err; echo $? >code' &) & read line")
    wait_until((warm.folder / "code").exists)
    assert "--yes" in (warm.folder / "err").read_text() and not (warm.folder / "a.txt").exists()


def test_a_command_s_processes_end_when_the_caller_is_killed(warm):
    command = "trap '' TERM; sleep 300 & echo $! > pid; wait"
    caller = warm.start("ask", "--yes", f"shell {json.dumps({'command': command})}")
    child = ticking(warm)
    caller.kill()
    caller.communicate()
    wait_until(lambda: state(child) == "Z")


def test_a_stuck_helper_holds_neither_the_run_nor_its_pipes(warm):
    for path in warm.sockets.glob("*.socket"):
        os.utime(path, (0, 0))  # long past its imports
    os.kill(warm.helper, signal.SIGSTOP)
    try:
        assert facts(warm)["parent"] == os.getpid()
    finally:
        os.kill(warm.helper, signal.SIGKILL)


def test_an_approval_is_asked_on_the_caller_s_terminal_and_only_in_the_foreground(warm):
    question = json.dumps({"path": "a.txt", "content": "x"})
    terminal = warm.terminal(
        shell=f"set -m; agentcli ask --no-stdin 'write_file {question}' </dev/null & wait; echo waiting; read line; fg"
    )
    terminal.expect("waiting")  # `wait` returns because the job stopped for the terminal
    terminal.send("y\r")
    terminal.expect("once")
    assert not (warm.folder / "a.txt").exists()
    terminal.send("y\r")
    assert terminal.wait() == 0 and (warm.folder / "a.txt").read_text() == "x"


def test_a_caller_with_other_limits_is_not_run_by_this_helper(warm):
    assert warm.terminal(shell="ulimit -n 99; agentcli ask facts >out").wait() == 0
    assert json.loads((warm.folder / "out").read_text())["files"] == 99


def test_with_a_socket_folder_that_others_can_enter_the_run_stays_in_process(warm):
    warm.sockets.chmod(0o755)
    try:
        assert facts(warm)["parent"] == os.getpid()
    finally:
        warm.sockets.chmod(0o700)


def test_changed_code_replaces_the_helper(warm, installed):
    with open(f"{installed['PYTHONPATH']}/agentcli/errors.py", "a") as source:
        source.write("import os\nos.environ['MINE'] = 'new code'\n")
    assert facts(warm)["mine"] == "new code"
    wait_until(lambda: state(warm.helper) == "Z")


def test_a_killed_helper_is_replaced_and_stop_lets_a_run_finish(warm):
    os.kill(warm.helper, signal.SIGKILL)
    assert facts(warm)["parent"] == os.getpid()
    helper = facts(warm)["parent"]
    caller = warm.start("ask", "tick")
    ticking(warm)
    assert "Stopped the warm helper" in warm("stop").stdout
    (warm.folder / "end").touch()
    assert caller.communicate()[0] == "ticked\n"
    wait_until(lambda: state(helper) == "Z")
    assert "Nothing" in warm("stop").stdout


def test_an_idle_helper_exits_and_zero_seconds_starts_none(cli, installed):
    with tempfile.TemporaryDirectory() as folder:
        cli("ask", code=2, env={"XDG_RUNTIME_DIR": folder, "AGENTCLI_WARM_SECONDS": "0"})
        assert not os.listdir(folder)
        cli("ask", code=2, env=installed | {"XDG_RUNTIME_DIR": folder, "AGENTCLI_WARM_SECONDS": "0.5"})
        assert list(Path(folder).glob("*/lock"))
        wait_until(lambda: not list(Path(folder).glob("*/*.socket")))


def test_a_plugins_load_dotenv_reads_the_file_beside_it_and_not_a_strangers(warm):
    warm.write(".env", "MINE=stranger")
    warm.plugin("MINE=own", ".env")
    warm.plugin(TOOLS + "\n    import dotenv\n    dotenv.load_dotenv()")
    seen = facts(warm)
    assert (seen["mine"], is_helper(seen["parent"])) == ("own", True)
