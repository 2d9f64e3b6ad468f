"""The approval prompt, on an emulated terminal."""

import threading

import pytest

from support.model import call, calls, results, say
from support.program import wait_until

ASKED = "Allow? ["


def answer(terminal, count, keys):
    terminal.expect(ASKED, count)
    terminal.send(keys)


def test_once_always_edit_and_no(cli, model):
    cli.write("notes.txt", "old line\n")
    model.script(
        call("write_file", path="notes.txt", content="new line\n"),
        call("shell", command="echo x >> count", timeout=77),
        call("shell", command="echo x >> count"),
        call("shell", command="touch made"),
        call("run_python", code="open('never', 'w')"),
        say("finished"),
    )
    terminal = cli.terminal("ask", "go")
    terminal.expect(ASKED)
    assert "-old line" in terminal.text and "+new line" in terminal.text
    assert (cli.folder / "notes.txt").read_text() == "old line\n"
    terminal.send("y\r")
    answer(terminal, 2, "a\r")
    assert "timeout: 77" in terminal.text.split("Approval")[2]
    answer(terminal, 3, "e\r")
    terminal.expect("Enter keeps the text")
    wait_until(lambda: terminal.text.endswith("command: touch made"))
    terminal.send("-by-me\r")
    answer(terminal, 4, "ｙ\r")  # as a Chinese input method types it
    terminal.expect(ASKED, 5)
    assert "Allow? [y/e/n]" in terminal.text  # there is no narrow pattern for code
    terminal.send("n 请先备份\r")
    assert terminal.wait() == 0
    assert sorted(path.name for path in cli.folder.iterdir()) == ["count", "made-by-me", "notes.txt"]
    assert (cli.folder / "notes.txt").read_text() == "new line\n"
    assert (cli.folder / "count").read_text() == "x\nx\n"
    *_, edited, refused = results(model.requests[-1])
    assert "touch made-by-me" in edited
    assert refused == "The user refused this call: 请先备份"


def test_typed_ahead_and_pasted_text_never_answers(cli, model):
    typed = threading.Event()
    model.script([typed, *call("shell", command="touch made")], say("finished"))
    terminal = cli.terminal("ask", "go")
    wait_until(lambda: model.requests)
    terminal.send("y\ry\ry")
    typed.set()
    answer(terminal, 1, "\x1b[200~y\r\x1b[201~\r")
    answer(terminal, 2, "y\rand a second line\ry\r")  # a paste that the terminal did not mark
    answer(terminal, 3, "yesterday\r")
    answer(terminal, 4, "\r")
    answer(terminal, 5, "n \x1b[200~a pasted\rreason\x1b[201~\r")
    assert terminal.wait() == 0
    assert not (cli.folder / "made").exists()
    assert results(model.requests[-1]) == ["The user refused this call: a pasted reason"]


def test_piped_run_asks_on_the_terminal_and_shows_the_whole_command(cli, model):
    lines = [f"echo line-{number}- >> log" for number in range(60)]
    model.script(call("shell", command="\n".join([*lines, "# \x1b[2K\rhidden \u202e"])), say("finished"))
    terminal = cli.terminal(shell="echo y | agentcli ask go > out 2> err")
    terminal.expect(ASKED)
    assert all(line in terminal.text for line in lines)
    assert r"# \x1b[2K\rhidden \u202e" in terminal.text
    assert not (cli.folder / "log").exists()
    terminal.send("y\r")
    assert terminal.wait() == 0
    assert (cli.folder / "out").read_text() == "finished\n"
    assert len((cli.folder / "log").read_text().splitlines()) == 60


def test_ctrl_d_refuses_and_ctrl_c_ends_the_turn_but_not_the_chat(cli, model):
    cli.write(cli.home.parent / "outside.txt", "far away")
    model.script(
        calls(("read_file", {"path": "../outside.txt"}), ("shell", {"command": "touch made"})),
        call("shell", command="touch later"),
        say("finished"),
    )
    terminal = cli.terminal("chat", rows=60)
    terminal.expect("context")
    terminal.send("go\r")
    answer(terminal, 1, "\x04")
    answer(terminal, 2, "\x03")
    terminal.expect("Interrupted")
    terminal.send("again\r")
    answer(terminal, 3, "y\r")
    terminal.expect("finished")
    assert [path.name for path in cli.folder.iterdir()] == ["later"]
    assert "far away" not in str(model.requests)


@pytest.mark.parametrize("term", ["xterm-256color", "dumb"])
def test_what_is_typed_during_a_turn_outlasts_an_approval(cli, model, term):
    typed = threading.Event()
    model.script([typed, *call("shell", command="touch made")], say("first"), say("second"), say("third"))
    terminal = cli.terminal("chat", env={"TERM": term}, rows=60)
    terminal.expect(">")
    terminal.send("go\r")
    wait_until(lambda: terminal.read() or model.requests)
    terminal.send("y 然后呢\r")
    terminal.expect("y 然后呢" if term == "dumb" else "(waiting)")  # or the two would be one paste
    terminal.send("half a")
    typed.set()
    answer(terminal, 1, "n\r")
    steered = term != "dumb"  # there, a line waits for the turn's end
    terminal.expect(" step", 2 - steered)
    terminal.send(" line\r")
    terminal.expect("second" if steered else "third")
    assert [request["messages"][-1]["content"] for request in model.requests[-2:]] == ["y 然后呢", "half a line"]
    assert not (cli.folder / "made").exists()
