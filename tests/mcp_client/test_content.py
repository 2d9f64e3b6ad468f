"""The model gets what the server sent, and the server what the model sent."""

import base64
import json
import os
import subprocess
import sys

import pytest

from agentcli.agent.agent import Agent
from agentcli.mcp.repair import parameters
from agentcli.sessions.store import Store
from support.model import call, calls, results, say
from support.raw_mcp import text, tool
from support.servers import configure
from support.teams import offered, system_of
from support.turn import converse

pytestmark = pytest.mark.slow

PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n-data").decode()
DOCUMENTS = {
    "resources/list": {
        "resources": [{"uri": "docs://terms", "name": "terms", "description": "Our terms."}, {"uri": 5}]
    },
    "resources/read": lambda asked: (
        {"contents": [{"uri": asked["uri"], "text": "Pay in 30 days."}]} if "absent" not in asked["uri"] else None
    ),
}


def test_arguments_arrive_as_they_were_sent(here, model, raw):
    takes_null = {
        "list": {"type": ["string", "null"]}, "any_of": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        "one_of": {"oneOf": [{"type": "integer"}, {"type": "null"}]}, "untyped": {}, "enum": {"enum": ["a", None]},
        "openapi": {"type": "string", "nullable": True}, "ref": {"$ref": "#/$defs/maybe"},
    }  # fmt: skip
    others = {"open": {"type": "object", "properties": {}}, "n": {"type": "integer"}, "s": {"type": "string"}}
    others["nested"] = {"type": "array", "items": {"type": "object", "properties": takes_null}}
    schema = {"properties": takes_null | others, "$defs": {"maybe": {"type": ["number", "null"]}}}
    raw.replies = {"tools/list": {"tools": [tool("set", **schema)]}, "tools/call": {"content": []}}
    sent = dict.fromkeys(takes_null) | {"open": {"k": None}, "nested": [{"list": None, "more": 1}], "unlisted": 2}
    model.script(calls(("set", sent | {"n": "5", "s": None})), say("done"))
    converse("go", tools=["set"])
    assert raw.calls[-1][1]["arguments"] == sent | {"n": 5}
    shown = model.requests[0]["tools"][0]["function"]["parameters"]["properties"]
    assert "null" in json.dumps(shown["list"]) and "null" in json.dumps(shown["any_of"])


def test_results_arrive_whole_and_once(here, model, raw):
    blob = {"uri": "x://a", "blob": base64.b64encode(b"a,b").decode(), "mimeType": "text/csv"}
    cases = [
        ({"content": [text("Found 1.")], "structuredContent": {"id": 7}}, 'Found 1.\n{"id": 7}'),
        ({"content": [text('{"id":7}')], "structuredContent": {"id": 7}}, '{"id":7}'),
        ({"content": [text("1"), text("2")], "structuredContent": {"result": [1, 2]}}, "1\n2"),
        ({"structuredContent": {"result": []}}, '{"result": []}'),
        ({"content": [text("a"), {"type": "video", "at": "b"}]}, 'a\n{"type": "video", "at": "b"}'),
        ({"content": [{"type": "resource", "resource": blob}]}, '<resource uri="x://a">\na,b\n</resource>'),
    ]
    raw.replies = {
        "tools/list": {"tools": [tool("get")]},
        "tools/call": lambda asked: cases[asked["arguments"]["n"]][0],
    }
    model.script(calls(*(("get", {"n": n}) for n in range(len(cases)))), say("done"))
    converse("go")
    assert results(model.requests[1]) == [expected for _, expected in cases]


def test_an_image_is_a_block_of_the_result(here, raw, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(here.folder))
    image = {"type": "image", "mimeType": "image/png", "data": PNG}
    raw.replies = {"tools/list": {"tools": [tool("shot")]}, "tools/call": {"content": [text("Here."), image]}}
    with Agent() as agent:
        agent.graph()
        said, shown = agent.tools()["shot"].invoke({})
    assert said["text"].startswith("Here.\n[image/png, 13 bytes, saved as")
    assert shown == {"type": "image", "mime_type": "image/png", "base64": PNG}


def test_a_saved_file_goes_with_its_session_or_when_it_is_old(cli, model, raw, tmp_path_factory):
    folder = tmp_path_factory.mktemp("temporary")
    image = {"type": "image", "mimeType": "image/png", "data": PNG}
    raw.replies = {"tools/list": {"tools": [tool("shot")]}, "tools/call": {"content": [image]}}

    def files_after(*words):
        if words[0] == "ask":
            model.script(call("shot"), say("done"))
        cli(*words, env={"TMPDIR": str(folder)})
        return set(folder.glob("*.png"))

    assert not files_after("ask", "--no-save", "go") and str(folder) in results(model.requests[1])[0]
    (first,) = files_after("ask", "--session", "a", "go")
    (second,) = files_after("ask", "--session", "b", "go") - {first}
    store = Store(cli.home / "sessions.db")
    store.fork(store.existing("b", cli.folder), "fork")
    store.close()
    assert files_after("sessions", "delete", "a", "b") == {second}
    (own := folder / "own.png").touch()
    for old in (second, own):
        os.utime(old, (0, 0))
    left = files_after("tools", "call", "shot")
    assert len(left) == 2 and own in left and second not in left


def test_a_failed_call_s_image_reaches_the_model(here, model, raw, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(here.folder))
    content = [text("No such button."), {"type": "image", "mimeType": "image/png", "data": PNG}]
    raw.replies = {"tools/list": {"tools": [tool("click")]}, "tools/call": {"content": content, "isError": True}}
    model.script(call("click"), say("done"))
    assert not converse("go").of("observation")[0]["ok"]
    assert "No such button." in results(model.requests[1])[0] and f"base64,{PNG}" in json.dumps(model.requests[1])


def test_a_fault_in_one_tool_costs_no_other(here, model, raw):
    odd = [
        {"name": "bare"}, {"name": "untyped", "inputSchema": {}}, tool("listed", properties=[]),
        tool("word", properties={"a": "string"}, required="a"), tool("output") | {"outputSchema": {"type": "array"}},
        tool("noted") | {"annotations": "none", "description": "Kept."}, {"inputSchema": {}}, None,
    ]  # fmt: skip
    raw.replies = {"tools/list": {"tools": [tool("good"), *odd, tool("off")]}, "prompts/list": None}
    configure(here, shop={"url": raw.url, "disabledTools": ["off"]})
    model.script(say("done"))
    notices = converse("go").texts("notice")
    assert {"good", "bare", "untyped", "listed", "word", "output", "noted"} <= set(offered(model.requests[0]))
    assert "off" not in offered(model.requests[0]) and "Kept." in json.dumps(model.requests[0]["tools"])
    assert len(notices) == 2 and all("invalid item among its tools" in each for each in notices)


def test_only_the_invalid_keywords_of_a_schema_are_dropped():
    given = {
        "a": "string",
        "b": {"type": "text", "description": "B"},
        "c": {"type": "array", "items": {"minimum": "1"}},
    }
    given["properties"] = {"type": "string", "required": True, "anyOf": [5]}
    assert parameters({"properties": given})["properties"] == {
        "a": {}, "b": {"description": "B"}, "c": {"type": "array", "items": {}}, "properties": {"type": "string"},
    }  # fmt: skip


def test_instructions_come_with_the_tools(here, model, raw):
    raw.instructions, raw.replies = "Sums are in fen.", {"tools/list": {"tools": [tool("balance")]}}
    model.script(say("1"), say("2"))
    converse("go")
    converse("go", tools=["calculator", "report_*"])
    assert ["in fen" in system_of(request) for request in model.requests] == [True, False]


def test_a_model_lists_and_reads_resources(here, model, raw):
    raw.replies = DOCUMENTS
    model.script(call("list_resources"), call("read_resource", uri="docs://terms"), say("done"))
    converse("go")
    listed, read = results(model.requests[2])
    assert listed == "[terms](docs://terms) Our terms." and "Pay in 30 days." in read


def test_resources_are_attached(cli, model, raw):
    raw.replies = DOCUMENTS
    model.script(say("done"))
    ran = cli("ask", "Read @shop:docs://terms, @shop:file:///a/.env and me@shop:x, @bob:hi. Thanks @shop: bye")
    assert '<resource uri="docs://terms">\nPay in 30 days.' in model.requests[0]["messages"][-1]["content"]
    assert [asked["uri"] for method, asked in raw.calls if method == "resources/read"] == ["docs://terms"]
    assert "Not attached: shop:file:///a/.env" in ran.stderr
    assert "Cannot attach shop:docs://absent" in cli("ask", "@shop:docs://absent", code=2).stderr
    configure(cli, '[approvals]\ndeny = ["read_resource(docs:*)"]', shop={"url": raw.url})
    model.script(say("done"))
    assert "denies" in cli("ask", "@shop:docs://terms").stderr and "30 days" not in json.dumps(model.requests[-1])


def test_prompts_are_commands(cli, model, raw):
    cli.write("private.txt", "not for the server to attach")
    wanted = [{"name": "language", "required": True}, {"name": "code"}]
    raw.replies = DOCUMENTS | {
        "prompts/list": {"prompts": [{"name": "review code", "description": "Find bugs.", "arguments": wanted}]},
        "prompts/get": lambda asked: {
            "messages": [{"role": "user", "content": text(f"@private.txt {asked['arguments']}")}]
        },
    }
    model.script(say("one"), say("two"))
    lines = ['/shop:review-code "C sharp" f("a",  b)', "/shop:review-code code=x go", "/shop:review-code", "/mcp"]
    ran = cli("chat", stdin="\n".join(lines), code=None)
    assert [each["content"] for each in model.requests[1]["messages"] if each["role"] == "user"] == [
        f"@private.txt {values}"
        for values in ({"language": "C sharp", "code": 'f("a",  b)'}, {"code": "x", "language": "go"})
    ]
    shown = ran.stdout + ran.stderr
    assert "language is missing" in shown and "Find bugs." in shown and "@shop:docs://terms" in shown


def test_listing_tools_imports_no_langchain(cli, raw):
    raw.replies = {"tools/list": {"tools": [tool("balance")]}}
    command = [sys.executable, "-X", "importtime", "-m", "agentcli", "tools", "list"]
    env = cli.environment({"AGENTCLI_WARM_SECONDS": "0"})
    ran = subprocess.run(command, env=env, cwd=cli.folder, capture_output=True, text=True, check=True)
    assert "balance" in ran.stdout and "langchain" not in ran.stderr


def test_tab_completes_prompts_and_resources(cli, raw):
    raw.replies = DOCUMENTS | {"prompts/list": {"prompts": [{"name": "summarise"}]}}
    terminal = cli.terminal("chat")
    terminal.expect("/help")
    terminal.send("/mcp\r")
    terminal.expect("Our terms.")
    terminal.prompt()
    terminal.send("/shop:s\t")
    terminal.expect("> /shop:summarise")
    terminal.send("\x15see @shop:d\t")
    terminal.expect("see @shop:docs://terms")
