"""`chat` on an emulated terminal. Each test is one chat, since starting it is most of the cost."""

import stat
import sys
import threading

from support.model import call, echo, refuse, say, text_of
from support.program import KEY

BLOCKING = '''
    import time

    def block() -> str:
        """Never returns."""
        print("blocking now")
        time.sleep(3600)
'''


def questions(model):
    return [text_of(request["messages"][-1]) for request in model.requests]


def test_the_ways_to_write_a_message(cli, model):
    model.respond = lambda request: say("Noted.")
    cli.write("我的 notes.txt", "the secret is 7")
    editor = cli.write("editor.py", "import sys\nopen(sys.argv[1], 'a').write(' edited')")
    pasted = "\n".join(f"line {n} @editor.py" for n in range(2000))
    terminal = cli.terminal("chat", env={"EDITOR": f"{sys.executable} {editor}"})
    terminal.expect("scripted · context")

    assert "Noted." in terminal.enter("one\\\rtwo\x1b\r三")
    terminal.enter("\x1b[200~a\r\nb\x1b[201~")
    terminal.enter(f"Read: \x1b[200~{pasted}\x1b[201~")
    assert "> Read: [paste 1: 2,000 lines]" in terminal.lines
    terminal.send("See @我\t")
    terminal.expect('@"我的 notes.txt"')
    assert "Attached 我的 notes.txt" in terminal.enter("")
    terminal.send("draft\x07")
    terminal.expect("draft edited")
    terminal.enter("")
    terminal.enter(f"my key is {KEY}")
    terminal.send("/hi\t")
    terminal.expect("> /history")
    terminal.send("\x03")
    terminal.prompt()
    terminal.send("\x04")
    assert terminal.wait() == 0
    assert questions(model)[:5] == [
        "one\ntwo\n三",
        "a\nb",
        f"Read: {pasted}",
        'See @"我的 notes.txt"\n\n<file path="我的 notes.txt">\nthe secret is 7\n</file>',
        "draft edited",
    ]
    (history,) = cli.home.rglob("prompts.jsonl")
    assert stat.S_IMODE(history.stat().st_mode) == 0o600
    assert "my key is" in history.read_text()
    assert KEY not in history.read_text()

    terminal = cli.terminal("chat", "--continue")
    terminal.expect("Resumed")
    terminal.prompt()
    assert "Noted." in terminal.lines
    terminal.send("\x12draft")
    terminal.expect("draft edited")


def test_the_chat_survives_ctrl_c_in_a_blocking_tool_a_paste_in_mid_turn_and_a_failure(cli, model):
    cli.plugin(BLOCKING)
    model.script(call("block"), say("Soon", pasted := threading.Event()), refuse(400, "Bad luck"), echo)
    terminal = cli.terminal("chat", columns=40)
    terminal.prompt()
    terminal.send("go\r")
    terminal.expect("blocking now")
    terminal.expect("Running")
    terminal.send("\x03")
    terminal.expect("Interrupted.")
    terminal.prompt()
    terminal.send("wait\r")
    terminal.expect("Soon")
    terminal.paste("one\rtwo")
    pasted.set()
    terminal.expect("> one\n  two")
    terminal.send("\r")
    terminal.expect("luck")
    assert questions(model)[-1] == "one\ntwo"
    assert terminal.enter("still here").startswith("still here")
    terminal.send("/exit\r")
    assert terminal.wait() == 0  # though the tool's thread still sleeps


def test_a_dumb_terminal_gets_no_escape_sequence(cli, model):
    model.script(echo)
    terminal = cli.terminal("chat", env={"TERM": "dumb"})
    terminal.expect("\n>")
    terminal.send("dropped\x03")
    terminal.expect("\n>", 2)
    terminal.send("一\\\rtwo\r")
    terminal.expect("1 step")
    terminal.send("\x04")
    assert terminal.wait() == 0
    assert questions(model) == ["一\ntwo"]
    assert b"\x1b" not in terminal.raw


def test_a_question_wider_and_taller_than_the_window_shows_whole(cli, model):
    cli.plugin("""
        from langgraph.types import interrupt

        def refund() -> str:
            "Refund."
            return interrupt("\\n".join(f"order {n} {'.' * 90} costs {n}00" for n in range(30)))
    """)
    model.script(call("refund"), say("Done."))
    terminal = cli.terminal("ask", "go")
    terminal.expect("\n?")
    assert all(f"costs {n}00" in terminal.text for n in range(30))
