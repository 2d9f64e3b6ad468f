import os
import signal

import pytest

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
