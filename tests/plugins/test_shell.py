import os
import shutil
import signal

import pytest

from agentcli import Agent
from support.gate import Tools
from support.model import call, results, say
from support.program import KEY, wait_until

# Leaves a child that ignores SIGTERM, and holds the pipe `alive` open.
STUBBORN = "(trap '' TERM; touch started; sleep 300) > alive & until [ -e started ]; do sleep 0.01; done"


@pytest.fixture
def has_ended(cli):
    os.mkfifo(cli.folder / "alive")
    with open(os.open(cli.folder / "alive", os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as pipe:
        yield lambda: pipe.read(1) == b""


def test_output_and_exit_codes(here):
    with Tools() as tools:
        failed = tools("shell", command="echo out; echo 错误 >&2; cat; exit 3")
        assert (failed.ok, failed.text) == (False, "out\n错误\n[Exit code 3.]")
        assert tools("shell", command="pwd").text == f"{here.folder}\n"
        assert tools("run_python", code="print('和', 1 + 1)").text == "和 2\n"
        assert "ZeroDivisionError" in tools("run_python", code="1 / 0").text
        assert "too long" in tools("run_python", code="#" * 3_000_000).text
        long = tools("shell", command="seq 500000").text
        assert long.startswith("1\n2\n") and long.endswith("\n500000\n") and "left out" in long and len(long) < 21_000


def test_keys_reach_neither_the_program_nor_the_result(here):
    os.environ.update(DEEPSEEK_API_KEY="short", COPY=f"Bearer {KEY}", ORDINARY="kept", BASH_ENV="start.sh")
    here.write("start.sh", "echo started")
    here.write("key.txt", KEY)
    with Tools() as tools:
        for result in (tools("shell", command="env"), tools("run_python", code="import os; print(os.environ)")):
            assert "kept" in result.text
            assert not any(word in result.text for word in ("API_KEY", "COPY", "started"))
        split = tools("shell", command="head -c 9 key.txt; sleep 0.1; tail -c +10 key.txt")
        assert split.text == split.printed == "[masked AGENTCLI_API_KEY]"


def test_children_end_with_the_command_or_at_its_time_out(here, has_ended):
    with Tools() as tools:
        assert tools("shell", command=STUBBORN).ok
        wait_until(has_ended)
        assert tools("shell", command="sleep 300", timeout=0.1).text == "[Timed out after 0.1 seconds, and was ended.]"


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_output_is_live_and_the_whole_group_ends_with_the_run(cli, model, has_ended, ending):
    model.script(call("shell", command=f"{STUBBORN}; echo $((6 * 7))-so-far; wait"), say("done"))
    process = cli.start("ask", "--yes", "--json", "go")
    assert any("42-so-far" in line for line in process.stdout)
    assert not has_ended()
    process.send_signal(ending)
    process.communicate()
    wait_until(has_ended)


def test_commands_get_no_dotenv_but_plugins_do_and_config_passes_named_variables(cli, model):
    cli.write(".env", "APP_DATABASE=live\nREGION=east\nMINE=theirs\n")
    cli.write(cli.home / ".env", "FROM_HOME=home\n")
    cli.config("[tools.shell]\npass_variables = ['GITHUB_TOKEN', 'REGION']")
    cli.plugin('import os\ndef db() -> str:\n    """The database."""\n    return os.environ["APP_DATABASE"]')
    cli.env |= {"MINE": "mine", "GITHUB_TOKEN": "ghp_0123456789", "NPM_TOKEN": "npm_0123456789"}
    cli.env["PIP_INDEX_URL"] = "http://me:pa55-w0rd@localhost/simple"
    cli("trust")
    model.script(
        call("shell", command="echo $APP_DATABASE$FROM_HOME/$MINE/$REGION/${#GITHUB_TOKEN} $PIP_INDEX_URL"),
        call("run_python", code="import os; print(os.getenv('APP_DATABASE'))"),
        call("db"),
        call("shell", command="echo $NPM_TOKEN"),
        call("shell", command="exit 1"),
        call("shell", command="exit 2"),
        say("done"),
    )
    cli("ask", "--yes", "go")
    shell, python, plugin, named, failed, again = results(model.requests[-1])
    assert shell == "/mine/east/14 http://me:[masked PIP_INDEX_URL password]@localhost/simple\n"
    assert (python, plugin) == ("None\n", "live")
    assert ": NPM_TOKEN." in named and "pass_variables" in named
    assert ": APP_DATABASE, FROM_HOME, NPM_TOKEN." in failed and "Withheld" not in again


def test_a_background_job_is_listed_read_and_stopped(here, has_ended):
    os.mkfifo(here.folder / "go")
    here.write("key.txt", KEY)
    job = f"{STUBBORN}; echo first; head -c 9 key.txt; cat go; tail -c +10 key.txt; touch told"
    with Tools() as tools:
        said = tools("shell", command=job, background=True).text
        status = tools.agent.session.tool_state["status"]
        assert "[Job 1 is running." in said and len(status) == 1 and status[0].startswith("job 1: (trap")
        while "first" not in said:
            said = tools("shell_job", job=1).text
        (here.folder / "go").write_text("")
        wait_until((here.folder / "told").exists)
        later = tools("shell_job", job=1).text
        assert "sk-" not in said and later.startswith("[masked AGENTCLI_API_KEY]\n[Job 1 is running.")
        assert not has_ended() and len(tools.asked) == 1
        assert tools("shell_job", job=1, stop=True).text == "[No new output.]\n[Job 1 was stopped.]"
        assert has_ended() and not status
        tools("shell", command="echo up; cat go; seq 400000; exit 4", background=True)
        (here.folder / "go").write_text("")
        ended = tools("shell_job", job=2, wait=60)
        assert not ended.ok and "400000\n[Job 2 has ended. Exit code 4.]" in ended.text and len(ended.text) < 21_000
        assert not status and "no job 7" in tools("shell_job", job=7).text
        assert "set `background`" in tools("shell", command="sleep 300 &").text
        assert tools("shell", command="echo 'a & b' && true").text == "a & b\n"


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["/clear", "exit", "kill"])
def test_a_job_outlasts_its_turn_and_ends_with_the_chat(cli, model, has_ended, ending):
    model.script(call("shell", command=f"{STUBBORN}; echo up", background=True), say("started"))
    terminal = cli.terminal("chat", "--yes")
    terminal.enter("go")
    wait_until((cli.folder / "started").exists)
    assert not has_ended()
    if ending == "kill":
        terminal.kill()
    else:
        terminal.send("\x04" if ending == "exit" else "/clear\r")
    wait_until(lambda: terminal.read() or has_ended())


def test_a_job_ends_with_a_program_s_single_question(here, model, has_ended):
    model.script(call("shell", command=f"{STUBBORN}; echo up", background=True), say("started"))
    with Agent(approve=lambda approval: True) as agent:
        agent.ask("go")
        assert "is running" in results(model.requests[-1])[0] and has_ended()


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_no_command_waits_for_an_editor_or_a_pager(here):
    stuck = "sleep 300 #"
    os.environ.update(EDITOR=stuck, VISUAL=stuck, KUBE_EDITOR=stuck, SYSTEMD_PAGER=stuck)
    here.write("../.gitconfig", f'[user]\nname=t\nemail=t@t\n[core]\neditor="{stuck}"\n[sequence]\neditor="{stuck}"')
    with Tools() as tools:
        assert tools("shell", command="git init -q && touch a && git add a && git commit -qm one").ok
        for command in ("git commit --amend", "git rebase -i --root", "git commit --allow-empty", "git tag -a v1"):
            result = tools("shell", command=command, timeout=30).text
            assert "no editor here" in result and "Timed out" not in result
        assert tools("shell", command="$EDITOR a; $VISUAL a; $KUBE_EDITOR a; $SYSTEMD_PAGER a", timeout=30).ok


def test_a_progress_bar_is_only_its_last_frame(here):
    bars = {
        r"'\r%d%%' % n": "29999%",
        r"'%d%%\r' % n": "29999%\r",
        r"'\x1b[2K\x1b[1G\x1b[32m%d\x1b[0m' % n": "29999",
        r"'\b' * 6 * bool(n) + '%5d━' % n": "29999━",
        r"'\x1b[2A' * bool(n) + 'a %d\nb %d\n' % (n, n)": "a 29999\nb 29999\n",
    }
    with Tools() as tools:
        for frame, last in bars.items():
            code = f"bar = ''.join({frame} for n in range(30000))\nprint('start', bar, 'middle', bar, 'end', sep='\\n')"
            assert tools("run_python", code=code).text == f"start\n{last}\nmiddle\n{last}\nend\n"
        assert tools("shell", command=r"printf 'a\r'; sleep 0.05; printf '\nb\r\n'").text == "a\r\nb\r\n"


def test_a_progress_bar_shows_once_on_the_screen(cli, model):
    bar = r"printf '\r\033[32m%d%%\033[0m' $(seq 40000); echo; echo $((6 * 7))-built"
    model.script(*[call("shell", command=bar), say("done")] * 2)
    terminal = cli.terminal("ask", "--yes", "go")
    assert terminal.wait() == 0 and terminal.text.count("40000%") == terminal.text.count("42-built") == 1
    assert "39999%" not in cli("ask", "--yes", "go").stderr
