"""pdb inside a tool, on a terminal where panels are live."""

import sys

import pytest

from support.model import call, echo

STOP = "-> breakpoint()" if sys.version_info >= (3, 13) else "-> return half"
SOURCE = '''
    import json

    def halve(n: int):
        """Halve."""
        half = n // 2
        breakpoint()
        return half

    def parse(text: str):
        """Parse."""
        local = text * 2
        return json.loads(local)
'''


@pytest.mark.parametrize("in_worker", [False, True])
def test_breakpoint_and_pdb_in_a_chat(cli, model, in_worker):
    cli.plugin(SOURCE)
    if in_worker:
        cli.plugin(f"python = '{sys.executable}'", "plugins.toml")
    model.script(call("halve", n=84), echo)
    chat = cli.terminal("chat", "--pdb", columns=120, rows=50)
    chat.prompt()
    chat.send("go\r")
    chat.expect("(Pdb)")
    assert STOP in chat.text
    chat.send("half = half + 1000\r")
    chat.expect("(Pdb)", 2)
    assert "(Pdb) half = half + 1000" in chat.text
    chat.send("c\r")
    chat.expect("1042", 2)  # the observation, and the answer
    chat.prompt()
    chat.send("/call parse text=ab\r")
    chat.expect("-> return json.loads(local)")  # the author's frame, not the library's
    chat.send("p local\r")
    chat.expect("'abab'")
    chat.send("q\r")
    chat.expect("parse failed.")
    chat.prompt()
    chat.send("/call halve n=2\r")
    chat.expect(STOP, 2)
    chat.send("\x03")
    chat.expect("Interrupted.")
    assert "7" in chat.enter("/call calculator 3 + 4")


@pytest.mark.slow
def test_the_time_limit_waits_for_the_debugger_and_pipes_stay_clean(cli):
    cli.config("[agentcli]\ntool_seconds = 3")
    cli.plugin(SOURCE.replace("breakpoint()", "import pdb; pdb.set_trace()"))
    terminal = cli.terminal(shell="echo unrelated | agentcli tools call halve n=8 > out")
    terminal.expect("(Pdb)")
    terminal.send("import time; time.sleep(3.1)\rc\r")
    assert terminal.wait() == 0
    assert (cli.folder / "out").read_text() == "4\n"


def test_with_no_terminal_the_debugger_is_skipped(cli):
    cli.plugin(SOURCE)
    ran = cli("tools", "call", "halve", "n=8")
    assert ran.stdout == "4\n" and "no terminal" in ran.stderr
