"""Whatever a tool does, the call ends in an observation and the run goes on."""

import signal
import sys
import time

import pytest

from support.model import call, calls, echo, results, say
from support.program import wait_until
from support.turn import converse

RUN = '''
    import asyncio, getpass, json, logging, os, subprocess, sys, threading, time
    from agentcli.plugin import ToolError

    def run(code: str):
        """Run."""
        return inner(code)

    def inner(code):
        return eval(code)

    async def arun(code: str):
        """Run."""
        await asyncio.sleep(0)
        return inner(code)
'''


@pytest.mark.parametrize("tool", ["run", "arun"])
def test_a_failure_names_the_authors_line(here, bench, tool):
    file = here.plugin(RUN)
    for code, told in {
        "1 / 0": "ZeroDivisionError: division by zero",
        "json.loads('{')": "JSONDecodeError: Expecting",
        "sys.exit(3)": "SystemExit: it called exit(3)",
        "input()": "EOFError: a tool cannot read the terminal",
        "getpass.getpass()": "EOFError",
        "exec('raise KeyboardInterrupt')": "KeyboardInterrupt",
        "exec('raise asyncio.CancelledError')": "CancelledError",
        "exec('raise TimeoutError(1)')": "TimeoutError: 1",
        "inner('inner(code)')": "RecursionError",
    }.items():
        result = bench.call(tool, code=code)
        assert not result.ok and result.text.startswith(told), code
        assert result.location == f"{file}:10 in inner\nreturn eval(code)"
    expected = bench.call(tool, code="exec('raise ToolError(\"No such city.\")')")
    assert (expected.text, expected.location) == ("No such city.", "")


@pytest.mark.parametrize("tool", ["run", "arun"])
def test_what_a_tool_prints_goes_to_its_own_call(here, bench, tool):
    here.plugin(RUN)
    for code in [
        "print('said')", "print('said', file=sys.stderr)", "sys.stdout.buffer.write(b'said\\n')",
        "os.system('echo said')", "subprocess.run(['echo', 'said']).returncode",
        "[t := threading.Thread(target=print, args=['said']), t.start(), t.join()] and 0",
    ]:  # fmt: skip
        assert bench.call(tool, code=code).printed == "said\n", code


def test_calls_that_run_together_keep_their_output_apart(here, bench):
    here.plugin('''
        import threading
        both = threading.Barrier(2, timeout=30)

        def speak(word: str):
            """Speak."""
            for _ in range(3):
                both.wait()
                print(word, end="")
    ''')
    assert [each.printed for each in bench.together(*(("speak", {"word": word}) for word in "ab"))] == ["aaa", "bbb"]


def test_a_connection_opened_at_import_works_in_calls(here, bench):
    here.plugin('''
        import sqlite3
        db = sqlite3.connect(":memory:")

        def one():
            """One."""
            return db.execute("select 1").fetchone()[0]
    ''')
    assert [bench.text("one"), bench.text("one")] == ["1", "1"]


def test_a_tool_that_changes_folder_moves_no_later_call(here, bench):
    here.plugin(RUN)
    bench.text("run", code="os.chdir('..')")
    assert bench.text("run", code="os.getcwd()") == str(here.folder)


def test_a_time_out_cancels_and_a_blocked_async_tool_holds_up_no_other(here, bench):
    here.plugin('''
        import pathlib, threading
        from agentcli.plugin import Context, tool
        release = threading.Event()

        @tool(timeout=0.5)
        def patient(context: Context):
            """Wait."""
            context.cancelled.wait(60)
            (context.folder / "cancelled").touch()

        @tool(timeout=0.5)
        async def blocking():
            """Block."""
            release.wait(60)

        @tool
        async def quick():
            """Release."""
            release.set()
            return "ran"
    ''')
    bench.specs()
    assert "may still complete" in bench.call("patient").text
    wait_until((here.folder / "cancelled").exists)
    assert "Timed out" in bench.call("blocking").text
    assert bench.text("quick") == "ran"


def test_an_abandoned_call_never_blocks_exit_or_reaches_stdout(cli, model):
    cli.config("[agentcli]\ntool_seconds = 1")
    cli.plugin(RUN)
    code = (
        "[os.write(1, b'raw'), threading.Thread(target=time.sleep, args=[600], daemon=False).start(), time.sleep(600)]"
    )
    model.script(call("run", code=code), echo)
    assert cli("ask", "go").stdout.startswith("Timed out after 1 s. The call was abandoned but may still complete")


def test_ctrl_c_ends_the_wait_for_a_slow_import(cli):
    cli.plugin("import time\nopen('importing', 'w').close()\ntime.sleep(600)")
    run = cli.start("ask", "go")
    wait_until((cli.folder / "importing").exists)
    run.send_signal(signal.SIGINT)
    err = run.communicate(timeout=50)[1]
    assert run.returncode == 130 and "Traceback" not in err and "took over" not in err


def test_plugins_that_are_first_called_together_all_load(here, model, monkeypatch):
    class Slow(dict):
        """Holds open the moment in which Python has chosen an entry to drop."""

        def __delitem__(self, key):
            time.sleep(0.05)
            super().__delitem__(key)

    for name in "ab":
        here.plugin(f'def {name}() -> str:\n    "Say."\n    return "{name}"', f"{name}.py")
    here("tools", "list")  # so that they are not imported until they are called

    def respond(request):
        monkeypatch.setattr(sys, "path_importer_cache", Slow(sys.path_importer_cache, gone=None))
        return calls(("a", {}), ("b", {}))

    model.script(respond, say("ok"))
    converse("go")
    assert results(model.requests[-1]) == ["a", "b"]
