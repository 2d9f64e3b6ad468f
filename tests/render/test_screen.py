"""`ask` on an emulated terminal."""

import re
import signal
import termios
import threading

import pytest

from support.drawing import inside, widths
from support.model import call, chunk, say

NOISY = '''
    def noisy(city: str) -> str:
        """Looks a city up."""
        print("looking \\x1b]0;taken\\x07[/it] up")
        return f"{city} 晴 🙂 \\x1b[2J List<String>"
'''


@pytest.mark.parametrize("env", [{}, {"NO_COLOR": "1", "LANG": None, "LC_ALL": "C"}, {"TERM": "dumb"}])
def test_a_turn_at_40_columns(cli, model, env):
    cli.plugin(NOISY)
    model.script(call("noisy", "先查天气。", city="北京"), say("**晴**, ", "see [/path]\x1b]52;c;eA==\x07."))
    terminal = cli.terminal("ask", "北京天气?", env=env, columns=40)
    assert terminal.wait() == 0
    steps, answer, footer = terminal.text.split("\n\n")
    panels = steps.split("\n")
    assert re.findall(r"[╭├]─ (\w+)", terminal.text) == ["Thought", "Action", "Observation"]
    assert inside(panels) == ["先查天气。", "noisy  city: 北京", "looking [/it] up", "北京 晴 🙂  List<String>"]
    assert widths(panels) == {40}
    assert answer == "晴, see [/path]."
    assert footer.startswith("2 steps")
    assert b"\x1b]" not in terminal.raw
    assert b"\x1b[2J" not in terminal.raw
    assert bool(re.search(rb"\x1b\[[\d;]*3\d[;m]", terminal.raw)) == (not env)
    assert (b"\x1b" in terminal.raw) == ("TERM" not in env)


def test_a_long_answer_streams_and_appears_once_after_a_resize(cli, model):
    parts = [f"Part {n} 中文 has enough words to wrap in a narrow window.\n\n" for n in range(60)]
    first, second = threading.Event(), threading.Event()
    model.script(say(*parts[:2], first, *parts[2:30], second, *parts[30:]))
    terminal = cli.terminal("ask", "go")
    terminal.expect("Part 1 ")
    first.set()
    terminal.expect("Part 29 ")
    terminal.resize(40, 24)
    second.set()
    assert terminal.wait() == 0
    assert re.findall(r"Part (\d+)", terminal.text) == list(map(str, range(60)))
    assert "Writing" not in terminal.text
    assert not terminal.screen.cursor.hidden


def test_with_stdout_piped_panels_go_to_the_terminal_and_the_answer_to_the_pipe(cli, model):
    cli.plugin(NOISY)
    answer = "**raw** " + "word " * 40 + "end"
    model.script([chunk(reasoning_content="private"), *call("noisy", city="x")], say(answer))
    terminal = cli.terminal(shell="agentcli ask --reasoning hide go > out.txt")
    assert terminal.wait() == 0
    assert (cli.folder / "out.txt").read_text() == answer + "\n"
    assert "looking [/it] up" in inside(terminal.lines)
    assert "raw" not in terminal.text
    assert b"private" not in terminal.raw


@pytest.mark.parametrize("ending", ["Ctrl-C", "kill"])
def test_an_ended_run_gives_the_terminal_back(cli, model, ending):
    model.script(say("Half an ans", never := threading.Event()))
    terminal = cli.terminal("ask", "go")
    terminal.expect("Half an ans")
    if ending == "kill":
        terminal.process.send_signal(signal.SIGTERM)
        assert terminal.wait() != 0
    else:
        terminal.send("\x03")
        assert terminal.wait() == 130
        assert "Half an ans\nThe text above was interrupted." in terminal.text
    never.set()
    assert not terminal.screen.cursor.hidden
    assert termios.tcgetattr(terminal.fd)[3] & termios.ECHO
