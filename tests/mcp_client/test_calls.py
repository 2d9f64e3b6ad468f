"""A server's tools, as the model and the user meet them."""

import json
import re
import signal
from pathlib import Path
from types import SimpleNamespace

import mcp_types
import pytest

from agentcli.mcp.convert import as_tool
from agentcli.mcp.servers import ServerConfig
from agentcli.tools import checked_arguments, parameters_of
from support.model import call, calls, echo, results, say
from support.program import KEY, wait_until
from support.servers import configure, is_running, sample
from support.teams import offered
from support.turn import converse

pytestmark = pytest.mark.slow


def test_results_errors_and_a_restart_after_a_crash(here, model, monkeypatch):
    monkeypatch.setenv("SHOP", "the-secret-of-the-shop")
    monkeypatch.setattr("tempfile.tempdir", str(here.folder))
    configure(here, shop=sample(env={"SHOP_TOKEN": "${SHOP}", "PORT": 80}, autoApprove=["*"]))
    first = [("add", {"a": "2", "b": 3}), ("add", {"a": 2}), ("fail", {}), ("shop__read_file", {"path": "x"})]
    first += [("variable", {"name": name}) for name in ("SHOP_TOKEN", "PORT", "AGENTCLI_API_KEY")]
    model.script(calls(*first, ("picture", {}), ("count", {})), say("one"))
    model.script(calls(("count", {}), ("crash", {}), ("count", {})), say("two"))
    events = converse("first", "second")
    seen = [(event["ok"], event["text"]) for event in events.of("observation")]
    assert seen[:2] == [(True, "5"), (False, "Missing argument 'b' (an integer).")]
    assert not seen[2][0] and "no such order" in seen[2][1]
    assert [text for _, text in seen[3:7]] == ["the server's x", "[masked SHOP_TOKEN]", "80", "unset"]
    assert Path(re.search(r"saved as (.*\.png)]", seen[7][1])[1]).read_bytes() == b"\x89PNG-data"
    assert [seen[n][1] for n in (8, 9, 11)] == ["call 1", "call 2", "call 1"]
    assert not seen[10][0] and re.search("'shop' was lost.*out of memory.*status 3", seen[10][1])
    assert {"read_file", "shop__read_file"} <= set(offered(model.requests[0]))
    assert not {"search_tools", "wait_for_tools"} & set(offered(model.requests[0]))
    assert KEY not in json.dumps(events)


def test_tools_ask_until_allowed_and_a_clash_lifts_no_rule(here, model):
    rules = '[approvals]\nallow = ["add", "shop__*"]\ndeny = ["read_file(private*)"]'
    configure(here, rules, shop=sample(alwaysAllow=["variable"]))
    wanted = [("count", {}), ("add", {"a": 1, "b": 1}), ("variable", {"name": "X"})]
    model.script(calls(*wanted, ("shop__read_file", {"path": "private"})), say("done"))
    converse("go")
    refused, added, variable, denied = results(model.requests[1])
    assert "needs the user's approval" in refused and (added, variable) == ("2", "unset") and "denies" in denied


def test_an_answer_under_a_schema_and_no_process_left(cli, model):
    configure(cli, shop=sample())
    model.script(call("spawn"), lambda request: say(json.dumps({"pids": results(request)[0]})))
    ran = cli("ask", "go", "--yes", "--schema", "pids", "--tools", "spawn")
    assert offered(model.requests[0]) == ["spawn"] and "banner" not in ran.stderr
    assert [is_running(pid) for pid in json.loads(ran.stdout)["pids"].split()] == [False, False]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_a_run_that_is_ended(cli, model, ending):
    configure(cli, shop=sample())
    model.script(call("spawn"), call("hang"))
    process = cli.start("ask", "go", "--yes", "--json")
    assert "halfway (1 of 2)" in next(line for line in process.stdout if '"output"' in line)
    process.send_signal(ending)
    assert process.wait(60) == (130 if ending == signal.SIGINT else -ending)
    for pid in results(model.requests[1])[0].split():
        wait_until(lambda pid=pid: not is_running(pid))


def test_one_connection_lasts_the_chat_and_survives_ctrl_c(cli, model):
    configure(cli, shop=sample(autoApprove=["count", "hang"]))
    model.script(call("count"), call("hang"), call("count"), lambda request: say(f"Got {results(request)[-1]}."))
    terminal = cli.terminal("chat")
    terminal.expect("/help")
    terminal.send("first\r")
    terminal.expect("halfway")
    terminal.send("\x03")
    terminal.expect("Interrupted")
    wait_until((cli.folder / "cancelled").exists)
    terminal.send("second\r")
    terminal.expect("Got call 2.")


@pytest.mark.parametrize(
    "schema",
    [
        {},
        {"properties": None, "required": True},
        {"properties": {"a": {"type": "object", "properties": {}, "required": True}}},
        {"properties": {"a": {"enum": None}}},
    ],
)
def test_an_open_or_odd_schema_is_left_for_its_server_to_apply(schema):
    theirs = mcp_types.Tool(name="odd", input_schema={"type": "object"} | schema)
    tool = as_tool(SimpleNamespace(server=ServerConfig("shop", Path())), theirs, "odd")
    assert isinstance(parameters_of(tool)["properties"], dict) and checked_arguments(tool, {"a": {}}) == {"a": {}}


def test_hundreds_of_tools_load_by_search(here, model):
    configure(here, shop=sample(200, autoApprove=["*"]))
    queries = ["ledgers of branch 137", "环境变量", 'zzz" OR (']
    model.script(*(call("search_tools", query=query) for query in queries), call("report_137"), echo)
    assert converse("go").texts("answer") == ["filler"]
    before, after = (set(offered(model.requests[n])) for n in (0, 1))
    assert "search_tools" in before and "add" not in before
    assert "report_137" in after - before and len(after - before) <= 8
    by_words, in_chinese, nothing, _ = results(model.requests[-1])
    assert by_words.splitlines()[1].startswith("report_137:") and in_chinese.splitlines()[1].startswith("variable:")
    assert nothing.startswith("Nothing matches") and "report_199" in nothing
