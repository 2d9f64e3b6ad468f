import signal
import subprocess
import sys
import threading

from support.model import call, calls, chunk, echo, say
from support.program import PROGRAM, wait_until


def test_piped_stdout_holds_exactly_the_answer_and_steps_go_to_stderr(cli, model):
    answer = "**200** " + "word " * 60 + "end"
    model.script(call("calculator", "I will add.", expression="(23 + 17) * 5"), say(answer[:9], answer[9:]))
    ran = cli("ask", "What is (23 + 17) * 5?")
    assert ran.stdout == answer + "\n"
    assert all(part in ran.stderr for part in ("I will add.", "calculator", "200", "2 steps"))


def test_json_gives_the_events_in_order_and_quiet_only_the_answer(cli, model):
    model.script(*[call("calculator", "Adding.", expression="1+2"), echo] * 2)
    events = [e for e in cli("ask", "--json", "q").events() if e["type"] not in ("step", "delta")]
    assert [e["type"] for e in events] == ["thought", "action", "observation", "answer", "done"]
    thought, action, observation, answer, _ = events
    assert (thought["text"], action["tool"], action["args"]) == ("Adding.", "calculator", {"expression": "1+2"})
    assert (observation["id"], observation["ok"], observation["text"], answer["text"]) == (action["id"], True, "3", "3")
    quiet = cli("ask", "--quiet", "q")
    assert (quiet.stdout, quiet.stderr) == ("3\n", "")


def test_options_reach_the_request(cli, model):
    cli.write("prompt.txt", "Be brief.")
    model.script(say("ok"))
    cli("ask", "--system", "@prompt.txt", "--temperature", "0.3", "--tools", "calculator", "Sum up", stdin="piped\n")
    (request,) = model.requests
    assert [m["content"] for m in request["messages"]] == ["Be brief.", "Sum up\n\npiped"]
    assert request["temperature"] == 0.3
    assert [tool["function"]["name"] for tool in request["tools"]] == ["calculator"]


def test_dry_run_shows_the_first_step_and_runs_and_stores_nothing(cli, model):
    model.script(calls(("write_file", {"path": "a", "content": "x"}), ("calculator", {"expression": "1"})))
    ran = cli("ask", "--json", "--dry-run", "--yes", "--session", "s", "dry question")
    assert [event["tool"] for event in ran.events("action")] == ["write_file", "calculator"]
    assert not ran.events("observation") and not (cli.folder / "a").exists() and len(model.requests) == 1
    assert "dry question" not in cli("sessions", "list").stdout


def test_wrong_usage_exits_2_and_names_the_remedy(cli, model):
    assert "no question" in cli("ask", code=2).stderr
    assert "Did you mean 'calculator'?" in cli("ask", "--tools", "calculater", "q", code=2).stderr
    assert "from 0 to 2" in cli("ask", "--temperature", "7", "q", code=2).stderr
    assert not model.requests


def test_a_silent_pipe_says_that_it_waits(cli, model):
    model.script(echo, echo)
    waiting = cli.start("ask", "q", stdin=subprocess.PIPE)
    assert "--no-stdin" in waiting.stderr.readline()
    assert waiting.communicate("late")[0] == "q\n\nlate\n"
    assert cli.start("ask", "--no-stdin", "q", stdin=subprocess.PIPE).stdout.read() == "q\n"


def test_a_reader_that_leaves_early_gives_no_traceback(cli, model):
    model.script(say("line\n" * 100_000))
    process = cli.start("ask", "q")
    assert process.stdout.readline() == "line\n"
    process.stdout.close()
    assert "Traceback" not in process.stderr.read()


def test_ctrl_c_exits_130_with_nothing_on_stdout(cli, model):
    never = threading.Event()
    model.script([chunk(content="half"), never])
    process = cli.start("ask", "q")
    wait_until(lambda: model.requests)
    process.send_signal(signal.SIGINT)
    assert (process.communicate()[0], process.returncode) == ("", 130)
    never.set()


def test_help_and_version_import_no_heavy_library(cli):
    for args in (["--help"], ["ask", "--help"], ["--version"], ["config"]):
        ran = subprocess.run(
            [sys.executable, "-X", "importtime", PROGRAM, *args], env=cli.env, capture_output=True, text=True
        )
        imported = {line.rpartition("| ")[2].strip().partition(".")[0] for line in ran.stderr.splitlines()}
        assert ran.returncode == 0 and "typer" in imported
        assert not imported & {"langchain", "langchain_core", "openai", "pydantic", "rich", "prompt_toolkit"}


def test_python_m_imports_nothing_from_the_working_folder(cli, model):
    cli.write("typer.py", "open('ran', 'w')")
    ran = subprocess.run(
        [sys.executable, "-m", "agentcli", "--version"], env=cli.env, cwd=cli.folder, capture_output=True
    )
    assert ran.stdout.startswith(b"agentcli ") and not (cli.folder / "ran").exists()


def test_a_locale_with_only_ascii_and_a_pipe_cut_in_a_character_lose_nothing(cli, model):
    only_ascii = {"LC_ALL": "C", "PYTHONUTF8": "0"}
    cli.config("[agentcli]\nsystem = '你好😀'")
    cli.write(cli.home / ".env", "GREETING=😀")
    assert "你好😀" in cli("config", env=only_ascii).stdout
    (cli.folder / "cut").write_bytes("日志内容".encode()[:-1])
    model.script(echo)
    with (cli.folder / "cut").open() as cut:
        assert cli.start("ask", "总结", env=only_ascii, stdin=cut).communicate()[0] == "总结\n\n日志内\n"


def test_no_option_of_any_command_keeps_only_the_last_of_several_values(cli):
    from typer.main import get_command

    from agentcli.cli.main import COMMANDS, build_app
    from agentcli.cli.options import Command

    waiting = [get_command(build_app(list(COMMANDS)))]
    while waiting:
        inner = getattr(command := waiting.pop(), "commands", None)
        waiting += inner.values() if inner else []
        assert inner or isinstance(command, Command), command.name
    assert "--model takes one value" in cli("ask", "-m", "a", "--model=b", "hi", code=2).stderr
    assert "--output takes one value" in cli("sessions", "export", "-o", "a.md", "-o", "b.md", code=2).stderr
