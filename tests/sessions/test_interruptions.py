"""However a run ends, its session resumes. The scripted server refuses any history that a strict provider would."""

import random
import signal

import pytest

from agentcli.middleware.history import INTERRUPTED
from support import kills
from support.model import call, calls, chunk, fragment, results, say, text_of
from support.program import wait_until

TOOLS = '''
    import resource, time
    from pathlib import Path

    def quick() -> str:
        """Ends at once."""
        return "quick result"

    def slow() -> str:
        """Never ends."""
        with open("started", "a") as log:
            log.write("x")
        time.sleep(600)

    def fill() -> str:
        """From now on no file can grow, as on a full disk."""
        resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))
        return "no room for this"
'''


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_kill_at_a_random_point(cli, model, seed):
    kills.prepare(cli, model)
    kills.kill_and_resume(cli, model, "killed", random.Random(seed))


def test_ctrl_c_keeps_the_finished_result_and_marks_the_other(cli, model):
    cli.plugin(TOOLS)
    model.script(calls(("slow", {}), ("quick", {})), say("resumed"))
    run = cli.start("ask", "both", "--json")
    assert any("quick result" in line for line in run.stdout)
    wait_until(lambda: (cli.folder / "started").exists())
    run.send_signal(signal.SIGINT)
    assert run.wait(60) == 130
    cli("ask", "go on", "--continue")
    assert results(model.requests[-1]) == [INTERRUPTED, "quick result"]
    assert (cli.folder / "started").read_text() == "x"


def test_a_full_disk_stops_the_turn_and_loses_nothing_from_before(cli, model):
    cli.plugin(TOOLS)
    model.script(call("quick"), call("fill"), say("resumed"))
    assert "disk may be full" in cli("ask", "fill it", code=1).stderr
    assert len(model.requests) == 2
    cli("ask", "go on", "--continue")
    assert results(model.requests[-1]) == ["quick result", INTERRUPTED]


def test_a_connection_that_drops_inside_a_call(cli, model):
    def dropped():
        yield chunk(content="half a thought")
        yield fragment('{"expression": "1', "calculator", index=0, id="cut")
        raise ConnectionResetError

    cli.plugin(TOOLS)
    cli.config("[network]\nretries = 0")
    model.script(call("quick"), dropped(), say("resumed"))
    cli("ask", "start", code=1)
    cli("ask", "go on", "--continue")
    assert results(model.requests[-1]) == ["quick result"]
    assert text_of(model.requests[-1]["messages"][1]) == "start"
    assert "half a thought" not in str(model.requests[-1])
