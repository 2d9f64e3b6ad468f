"""Servers that are dead, silent, late, changing or far away."""

import asyncio
import json
import shlex
import subprocess
import sys
from contextlib import aclosing

import pytest

from agentcli.agent.agent import Agent, RunOptions
from agentcli.config import settings
from agentcli.mcp import McpTools
from support.model import call, calls, echo, results, say
from support.program import wait_until
from support.servers import configure, eventually, free_port, is_listening, is_running, sample
from support.teams import offered
from support.turn import converse

pytestmark = pytest.mark.slow

SILENT = {"command": "sh", "args": ["-c", "echo $$ > silent.pid; exec sleep 600"]}


def test_dead_and_silent_servers_are_named_and_the_turn_goes_on(here, model):
    configure(
        here, dead={"command": sys.executable, "args": ["-c", "import absent"]}, missing={"command": "absent -y thing"},
        closed={"url": f"http://127.0.0.1:{free_port()}/mcp"}, wrong={"url": model.url}, silent=SILENT,
        odd={"url": "http://127.0.0.1:1/\x01"},
        unset={"command": "sh", "env": {"A": "${NOT_SET}"}}, off={"command": "absent", "disabled": True},
    )  # fmt: skip
    here.config("[mcp]\nwait_seconds = 0.1\nconnect_seconds = 600.0")

    async def run():
        async with Agent(settings=settings.load(), options=RunOptions(no_save=True)) as agent:
            events = [event async for event in agent.stream("one")]
            await eventually(lambda: sum(each.is_starting for each in agent.mcp.connections.values()) == 1)
            return [event.to_json() for event in events] + [event.to_json() async for event in agent.stream("two")]

    model.script(call("calculator", expression="6*7"), echo, say("again"))
    events = asyncio.run(run())
    assert [event["text"] for event in events if event["type"] == "answer"] == ["42", "again"]
    notices = [event["text"] for event in events if event["type"] == "notice"]
    for name, cause in {
        "dead": "No module named 'absent'", "missing": "was not found", "closed": "cannot be reached",
        "wrong": "HTTP 404", "silent": "has not answered", "unset": "NOT_SET is not set", "odd": "URL",
    }.items():  # fmt: skip
        assert sum(f"'{name}'" in text and cause in text for text in notices) == 1, (name, notices)
    assert not any("'off'" in text for text in notices)
    assert not is_running((here.folder / "silent.pid").read_text().strip())


def test_a_server_that_was_silent_is_not_waited_for_until_it_has_answered(here):
    entry = sample()
    script = f"[ -e go ] || exec cat 3>&1 >/dev/null; exec {shlex.join([entry['command'], *entry['args']])}"
    configure(here, shy={"command": "sh", "args": ["-c", script]})

    async def tools(seconds, **how):
        here.config(f"[mcp]\nwait_seconds = {seconds}\nconnect_seconds = 600.0")
        async with aclosing(McpTools(settings.load())) as mcp, asyncio.timeout(100):
            await mcp.start(**how)
            return mcp.tools()

    assert list(asyncio.run(tools(0.0))) == list(asyncio.run(tools(600.0))) == ["wait_for_tools"]
    here.write("go", "")
    assert "add" in asyncio.run(tools(0.0, names=["add"], insist=True))
    assert not list(here.home.glob("cache/mcp-silent*"))


def test_a_wildcard_beside_a_whole_name_is_waited_for(here):
    entry = sample(1)
    later = f"sleep 1; exec {shlex.join([entry['command'], *entry['args']])}"
    configure(here, quick=sample(), slow={"command": "sh", "args": ["-c", later]})

    async def run():
        async with aclosing(McpTools(settings.load())) as mcp:
            await mcp.start(["quick__add", "report_*"], insist=True)
            return mcp.tools()

    assert "report_0" in asyncio.run(run())


def test_starts_side_by_side_start_a_server_once(here):
    configure(here, once={"command": "sh", "args": ["-c", "echo started >> starts"]})

    async def run():
        mcp = McpTools(settings.load())
        await asyncio.gather(mcp.start(), mcp.start(["add"], insist=True))
        await mcp.aclose()

    asyncio.run(run())
    assert (here.folder / "starts").read_text() == "started\n"


def test_a_silent_server_is_given_up(here):
    configure(here, silent=SILENT)
    here.config("[mcp]\nconnect_seconds = 1.0")
    [row] = json.loads(here("mcp", "list", "--json").stdout)
    assert "did not answer in 1 s" in row["status"]


def test_the_model_can_wait_for_a_late_server(here, model):
    entry = sample()
    script = f"until [ -e go ]; do sleep 0.05; done; exec {shlex.join([entry['command'], *entry['args']])}"
    configure(here, late={"command": "sh", "args": ["-c", script], "autoApprove": ["add"]})
    here.config("[mcp]\nwait_seconds = 0.1")
    model.script(lambda _: here.write("go", "") and call("wait_for_tools"), call("add", a=1, b=2), echo)
    assert converse("go").texts("answer") == ["3"]
    assert "add" not in offered(model.requests[0]) and "wait_for_tools" not in offered(model.requests[1])
    assert results(model.requests[1])[0].startswith("late: ready")


def test_changes_of_tools_and_of_the_file_take_effect(here):
    configure(here, one=sample(autoApprove=["*"]))

    async def run():
        async with Agent(settings=settings.load(), options=RunOptions(no_save=True)) as agent:
            assert [event async for event in agent.call("grow", {})]
            await eventually(lambda: any(tool.name == "sprout" for tool in agent.mcp.connections["one"].tools))
            configure(here, one=sample(autoApprove=["*"]), two=sample())
            await agent.mcp.start()
            assert {"one__add", "two__add", "sprout"} <= agent.mcp.tools().keys()
            assert "add" not in agent.mcp.tools()
            configure(here)
            await agent.mcp.start()
            assert agent.mcp.tools() == {}

    asyncio.run(run())


def test_an_http_server_that_goes_and_comes_back(here, model):
    port, entry = free_port(), sample()

    def start(_=None):
        here.started.append(subprocess.Popen([entry["command"], *entry["args"], str(port)], stderr=subprocess.DEVNULL))
        wait_until(lambda: is_listening(port))

    start()
    configure(here, far={"type": "streamable-http", "url": f"http://127.0.0.1:{port}/mcp", "autoApprove": ["*"]})
    model.script(*[call("count"), echo] * 3)
    first, lost, back = converse("1", lambda _: here.close(), "2", start, "3").texts("answer")
    assert first == back == "call 1" and "'far'" in lost and "cannot be reached" in lost


@pytest.mark.parametrize("servers", [None, {}, {"off": {"command": "x", "enabled": False}}])
def test_no_server_costs_no_import(here, monkeypatch, servers):
    if servers is not None:
        configure(here, **servers)
    monkeypatch.setitem(sys.modules, "agentcli.mcp.convert", None)  # importing it would raise
    mcp = McpTools(settings.load())
    asyncio.run(mcp.start())
    assert mcp.tools() == {}


def test_one_connection_and_the_same_tools_serve_one_event_loop_after_another(here):
    configure(here, shop=sample())
    mcp = McpTools(settings.load())

    async def count():
        await mcp.start(["count"], insist=True)
        return (tool := mcp.every()["count"]), await tool.ainvoke({})

    (first, one), (second, two) = asyncio.run(count()), asyncio.run(count())
    asyncio.run(mcp.aclose())
    assert first is second and (one, two) == ("call 1", "call 2")


def test_a_failed_server_is_tried_at_each_question_and_named_once(here, model):
    entry = sample()
    script = (
        f"[ -e go ] || {{ echo no luck in $$ >&2; exit 1; }}; exec {shlex.join([entry['command'], *entry['args']])}"
    )
    configure(here, shop={"command": "sh", "args": ["-c", script], "autoApprove": ["*"]})
    model.script(say("1"), say("2"), call("add", a=1, b=2), echo)
    events = converse("1", "2", lambda _: here.write("go", ""), "3")
    assert events.texts("answer") == ["1", "2", "3"] and len(events.texts("notice")) == 1


def test_a_server_gets_the_desktop_and_no_key(here, model, monkeypatch):
    given = {"DISPLAY": ":7", "XDG_SESSION_TYPE": "x11", "UV_PUBLISH_TOKEN": "pypi-0123456789", "MINE": "x"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    configure(here, shop=sample(autoApprove=["*"]))
    model.script(calls(*(("variable", {"name": name}) for name in given)), say("done"))
    assert converse("go").texts("observation") == [":7", "x11", "unset", "unset"]
