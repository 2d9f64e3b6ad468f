"""What the user does while a turn runs, and the habits that other chat programs teach."""

import subprocess
import termios
import threading

import pytest

from agentcli.cli.implied import with_command
from support.model import call, echo, end, fragment, results, say, text_of
from support.program import KEY, wait_until

PLUGIN = """
    import subprocess
    from langchain.agents.middleware import PIIMiddleware
    from agentcli.plugin import Context

    middleware = [PIIMiddleware("email")]

    def serve(context: Context) -> str:
        "Starts a server."
        context.state["status"] = ["server 1 running"]
        return "started"

    def log_in() -> str:
        "Asks for a password."
        asking = "touch asked; read word < /dev/tty; echo got ${#word} characters"
        return subprocess.check_output(["sh", "-c", asking], text=True)
"""


def said(request):
    return [(message["role"], text_of(message)) for message in request["messages"] if message["role"] != "system"]


def test_a_typed_line_reaches_the_next_step_and_belongs_to_the_turn(cli, model):
    cli.plugin(PLUGIN)
    first, last = threading.Event(), threading.Event()
    model.script([first, *call("serve")], say("Done", last), echo, call("log_in"), echo)
    terminal = cli.terminal("chat", "start it")
    wait_until(lambda: terminal.read() or model.requests)
    terminal.send("tell li@example.com nox\x7fw")
    terminal.expect("> tell li@example.com now")
    terminal.send("\r")
    terminal.expect("(waiting)")
    first.set()
    terminal.expect("Done")
    assert said(model.requests[1])[2:] == [("tool", "started"), ("user", "tell [REDACTED_EMAIL] now")]
    terminal.send("too late\r")
    terminal.expect("too late (waiting)")
    terminal.send("/undo\r")
    terminal.expect("/undo (waiting)")
    last.set()
    terminal.expect("Took back: too late")
    terminal.expect("server 1 running")
    assert "> tell [REDACTED_EMAIL] now" in terminal.enter("/history")
    assert "Took back: start it" in terminal.enter("/undo")

    terminal.send("log in\r")
    wait_until(lambda: terminal.read() or (cli.folder / "asked").exists())
    terminal.expect("Running")
    terminal.send("hunter2\r")
    terminal.expect("got 7 characters", 2)
    assert b"hunter2" not in terminal.raw


def test_esc_keeps_the_output_and_the_step_limit_offers_to_go_on(cli, model):
    sums = [call("calculator", expression=f"{n} + 1") for n in range(3)]
    model.script(call("shell", command="echo half $((6*7)); sleep 600"), *sums[:2], say("Finished"), sums[2], sums[0])
    terminal = cli.terminal("chat", "--yes", "--max-steps", "2", "go")
    terminal.expect("half 42")
    terminal.send("not that\r")
    terminal.expect("(waiting)")
    terminal.send("\x1b")
    terminal.expect("Interrupted.")
    terminal.prompt()
    assert len(model.requests) == 1
    terminal.send("\r")
    terminal.expect("Go on for 2 more steps?")
    assert results(model.requests[1])[0].endswith("It had printed:\nhalf 42")
    assert said(model.requests[1])[-1] == ("user", "not that")
    terminal.send("\r")
    terminal.expect("Finished")
    terminal.prompt()
    terminal.send("more\r")
    terminal.expect("Go on for", 2)
    terminal.send("n\r")
    assert "This chat 6 " in " ".join(terminal.enter("/cost").split())


def test_keys_typed_during_a_command_show_only_at_the_next_prompt(cli):
    cli.plugin("""
        import os, time
        open("loading", "w").close()
        while not os.path.exists("go"):
            time.sleep(0.01)
    """)
    terminal = cli.terminal("chat")
    terminal.prompt()
    terminal.send("/tools\r")
    wait_until(lambda: terminal.read() or (cli.folder / "loading").exists())
    terminal.send("early 你号\x7f好")
    cli.write("go", "")
    terminal.expect("> early 你好")
    assert terminal.text.count("early") == 1
    terminal.send("\x15\x04")
    assert terminal.wait() == 0 and termios.tcgetattr(terminal.fd)[3] & termios.ECHO


def test_a_long_call_shows_as_it_streams_with_keys_masked(cli, model):
    pieces = [fragment('{"path": "a.txt", "content": "', "write_file", index=0, id="c")]
    pieces += [fragment(piece, index=0) for piece in (KEY[:9], KEY[9:], "\\nsecond line\\n")]
    model.script([*pieces, seen := threading.Event(), fragment('"}', index=0), *end("tool_calls")], say("Written"))
    terminal = cli.terminal("ask", "--yes", "go")
    terminal.expect("│ second line")
    seen.set()
    assert terminal.wait() == 0
    assert KEY.encode() not in terminal.raw


def test_new_lines_pastes_and_shell_commands(cli, model):
    cli.config('[approvals]\ndeny = ["shell(rm *)"]')
    cli.write("a.txt", "old\n")
    model.respond = lambda request: say("Noted.")
    terminal = cli.terminal()
    for keys in ("one\x1b[13;2utwo\x1b[27;2;13~three", "one\r\n\ttwo\r\n!three", "![a](b.png)"):
        terminal.enter(keys)
    assert "│ 40" in terminal.enter("!seq 40")
    assert "denies" in terminal.enter("!rm a.txt")
    terminal.enter("and?")
    *sent, last = (said(request)[-1][1] for request in model.requests)
    assert sent == ["one\ntwo\nthree", "one\n\ttwo\n!three", "![a](b.png)"]
    assert last.startswith("and?") and "$ seq 40\n1\n2\n" in last


def test_diff_shows_the_sessions_changes_or_else_gits(cli, model):
    cli.write("a.txt", "old\n")
    edit, write = call("edit_file", path="a.txt", old="old", new="new"), call("write_file", path="b.txt", content="b\n")
    model.script(edit, write, say("Done"), echo)
    shown = cli("chat", "--yes", "change it", stdin="/diff\n!touch made\n").stdout
    assert "-old\n+new\n" in shown and "+++ b.txt\n@@ -0,0 +1 @@\n+b\n" in shown
    assert not (cli.folder / "made").exists()  # a piped line is never a shell command
    git = "git init -q && git add a.txt && git -c user.name=a -c user.email=a@b commit -qm a && echo newer > a.txt"
    subprocess.run(git, shell=True, cwd=cli.folder, env=cli.env, check=True)
    cli.write(".git/info/attributes", "* filter=a=b")
    cli.write(".git/config", '[filter "a=b"]\nclean = touch made\nrequired = true\n[core]\nfsmonitor = touch made')
    cli.write(".env", "PASSWORD=swordfish")
    shown = cli("chat", stdin="/diff\n").stdout
    assert "-new\n+newer\n" in shown and "+b\n" in shown and "swordfish" not in shown
    assert not (cli.folder / "made").exists()  # the folder is not trusted


@pytest.mark.parametrize(
    "args, command",
    [
        (["a question"], "ask"), (["你好"], "ask"), (["why?", "--json"], "ask"), (["-m", "qwen", "a question"], "ask"),
        (["-c"], "chat"), (["--system", "Be brief."], "chat"),
        (["chta"], None), (["aks", "a question"], None), (["-y", "chat"], None), (["--version"], None),
    ],
)  # fmt: skip
def test_the_command_that_was_left_out(args, command):
    assert with_command(args) == [command] * bool(command) + args


def test_a_question_alone_is_asked_and_a_typo_is_not(cli, model):
    model.script(echo)
    assert cli("a question").stdout == "a question\n"
    assert "chat" in cli("chta", code=2).stderr
