from support.model import call, calls, echo, results, say
from support.turn import converse

TOOLS = '''
    import sys, threading, time
    from agentcli.plugin import tool

    both, log = threading.Barrier(2), []

    @tool
    def meet() -> str:
        """Returns only if another call runs at the same time."""
        both.wait(30)
        return "met"

    @tool(changes=True)
    def change(name: str, seconds: float) -> str:
        """Notes its start and its end."""
        log.append(f"start {name}")
        time.sleep(seconds)
        log.append(f"end {name}")
        return ", ".join(log)

    @tool
    def fail() -> str:
        """Raises."""
        raise KeyError("no such row")

    @tool
    def leave() -> str:
        """Exits."""
        sys.exit(3)

    @tool(timeout=0.2)
    def hang() -> str:
        """Never returns, and cannot be interrupted."""
        threading.Event().wait()

    @tool(return_direct=True)
    def direct() -> str:
        """Its result is the answer."""
        print("noise")
        return "straight *from* the tool"
'''


def test_calls_run_together_but_those_that_change_things_in_order(cli, model):
    cli.plugin(TOOLS)
    changes = calls(("change", {"name": "a", "seconds": 0.1}), ("change", {"name": "b", "seconds": 0}))
    model.script(calls(("meet", {}), ("meet", {})), changes, say("done"))
    cli("ask", "q")
    assert results(model.requests[-1]) == ["met", "met", "start a, end a", "start a, end a, start b, end b"]


def test_whatever_goes_wrong_in_a_tool_is_an_observation_and_the_turn_goes_on(cli, model):
    plugin = cli.plugin(TOOLS)
    model.script(calls(("fail", {}), ("leave", {}), ("hang", {}), ("fial", {})), say("done"))
    ran = cli("ask", "q")  # it ends, though `hang` has not
    failed, left, hung, unknown = results(model.requests[-1])
    assert "no such row" in failed and "3" in left and "may still complete" in hung and "'fail'" in unknown
    line = plugin.read_text().splitlines().index('    raise KeyError("no such row")') + 1
    assert f"mine.py:{line}" in ran.stderr and ran.stdout == "done\n"


def test_the_gate_judges_arguments_as_the_tool_would_get_them(cli, model):
    cli.plugin(TOOLS)
    cli.config("[approvals]\ndeny = ['change(seconds: 100*)']\nask = ['change']")
    model.script(calls(("change", {"name": "a", "seconds": "0100"}), ("change", {"name": "a"})), say("done"))
    cli("ask", "q")
    denied, invalid = results(model.requests[-1])
    assert "denies" in denied and "Missing argument 'seconds'" in invalid


def test_return_direct_ends_the_turn_with_the_result(cli, model):
    cli.plugin(TOOLS)
    model.script(call("direct"))
    assert cli("ask", "q").stdout == "straight *from* the tool\n"
    assert len(model.requests) == 1


def test_limits_end_the_turn_and_say_which(cli, model):
    cli.plugin(TOOLS)
    model.respond = lambda request: call("calculator", expression=str(len(request["messages"])))
    ran = cli("ask", "--max-steps", "3", "q", code=1)
    assert "step limit of 3" in ran.stderr and ran.stdout == "" and len(model.requests) == 3
    cli.config("[agentcli]\nmax_turn_tokens = 100")
    assert "100 tokens" in cli("ask", "q", code=1).stderr
    cli.config(f"[agentcli]\nmax_turn_cost = 0.01\n[presets.mine]\nbase_url = '{model.url}'\ninput_price = 1000.0")
    assert "cost cap of $0.01" in cli("ask", "q", code=1).stderr
    cli.config("")
    model.respond = lambda request: call("fail")
    assert "repeated the same failing call to fail" in cli("ask", "q", code=1).stderr


def test_a_cost_cap_warns_once_of_a_later_model_with_no_price(cli, model):
    cli.config(
        f"[agentcli]\nmax_turn_cost = 9.0\nagents = ['helper']\n[agents.helper]\nmodel = 'free:other'\ntools = ['*']\n"
        f"[presets.paid]\nbase_url = '{model.url}'\ninput_price = 1.0\n[presets.free]\nbase_url = '{model.url}'"
    )
    model.script(call("helper", task="add"), call("calculator", expression="1+1"), echo, echo)
    assert cli("ask", "--model", "paid:main", "q").stderr.count("the cost cap cannot apply") == 1


def test_a_huge_result_is_cut_for_the_model_which_can_page_through_it(cli, model):
    cli.plugin('def big() -> str:\n    """Long."""\n    return "".join(f"{n:07}|" for n in range(5000))')
    model.script(call("big"), call("read_result", id="call_0", offset=39_992), echo)
    ran = cli("ask", "--json", "q")
    first = results(model.requests[1])[0]
    assert len(first) < 25_000 and 'read_result(id="call_0", offset=24000)' in first
    assert len(ran.events("observation")[0]["text"]) == 40_000 and ran.events("answer")[0]["text"] == "0004999|"


def test_a_call_that_keeps_failing_in_new_words_ends_the_turn_but_twins_in_one_step_do_not(here, model):
    here.plugin('import time\ndef flaky() -> str:\n    """Fail."""\n    raise OSError(time.perf_counter_ns())')
    model.script(calls(*[("no_such_tool", {})] * 3), *[call("flaky")] * 9)
    assert "same failing call to flaky 5 times" in converse("q").texts("failure")[0]
