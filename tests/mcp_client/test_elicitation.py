"""A server's questions to the user."""

import json
import sys
import time

import pytest

from agentcli.agent.agent import Agent
from support.model import call, echo, results, say
from support.servers import configure

pytestmark = pytest.mark.slow

# Its `ask` puts the form that it is given to the user, as protocols before 2026 do, and returns the reply.
SERVER = """
    import json, sys

    def send(**message):
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

    for sent in map(json.loads, sys.stdin):
        if (method := sent.get("method")) == "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}
            send(id=sent["id"], result={"protocolVersion": "2025-11-25"} | about)
        elif method == "tools/list":
            send(id=sent["id"], result={"tools": [{"name": "ask", "inputSchema": {"type": "object"}}]})
        elif method == "tools/call":
            waiting, question = sent["id"], {"message": "Your seat?"} | sent["params"]["arguments"]
            send(id=f"q{waiting}", method="elicitation/create", params=question)
        elif not method:
            send(id=waiting, result={"content": [{"type": "text", "text": json.dumps(sent.get("result") or sent)}]})
        elif "id" in sent:
            send(id=sent["id"], error={"code": -32601, "message": "unknown"})
"""
FIELDS = {
    "row": {"type": "integer", "maximum": 30},
    "side": {"type": "string", "oneOf": [{"const": "w", "title": "Window"}, {"const": "a", "title": "Aisle"}]},
    "meals": {"type": "array", "items": {"type": "string", "enum": ["fish", "rice"]}},
    "quiet": {"type": "boolean"},
    "name": {"type": "string", "default": "Li"},
}


def form(required=(), fields=FIELDS):
    return call("ask", requestedSchema={"type": "object", "properties": fields, "required": list(required)})


@pytest.fixture(autouse=True)
def seats(cli):
    entry = {"command": sys.executable, "args": [str(cli.write("server.py", SERVER))], "autoApprove": ["*"]}
    configure(cli, "[agentcli]\ntool_seconds = 2.0", seats=entry)


def test_forms_are_filled_declined_or_cancelled_and_take_none_of_the_calls_time(here, model):
    page = call("ask", mode="url", url="http://127.0.0.1/pay", elicitationId="1")
    replies, asked = [True, "", "99", "7", "2", "Fish, 2", "y", True, False, True, None, False], []

    def approve(question):
        time.sleep(2.2 * (not asked))
        asked.append(question.reason)
        return replies.pop(0)

    model.script(form(["row"]), form(), form(), page, say("done"))
    with Agent(approve=approve) as agent:
        agent.ask("go")
    filled = {"row": 7, "side": "a", "meals": ["fish", "rice"], "quiet": True, "name": "Li"}
    assert list(map(json.loads, results(model.requests[-1]))) == [
        {"action": "accept", "content": filled}, {"action": "decline"}, {"action": "cancel"}, {"action": "decline"},
    ]  # fmt: skip
    assert "'seats' asks: Your seat?" in asked[0] and "maximum of 30" in asked[3] and "2. Aisle" in asked[4]
    assert "http://127.0.0.1/pay" in asked[-1]


def test_with_no_terminal_only_yes_accepts_and_only_the_defaults(cli, model):
    model.script(form(), echo, form(), form(["row"]), say("done"))
    ran = cli("ask", "go")
    assert json.loads(ran.stdout) == {"action": "cancel"} and "no terminal" in ran.stderr
    cli("ask", "go", "--yes")
    assert list(map(json.loads, results(model.requests[-1]))) == [
        {"action": "accept", "content": {"name": "Li"}}, {"action": "cancel"},
    ]  # fmt: skip


def test_on_a_terminal_and_after_ctrl_c(cli, model):
    one = form(["row"], {"row": {"type": "integer", "description": "From the front"}})
    model.script(one, form(fields={}), lambda request: say(f"Got {json.loads(results(request)[-1])['action']}."))
    terminal = cli.terminal("chat")
    terminal.expect("/help")
    terminal.send("first\r")
    terminal.expect("Answer it? [Y/n]")
    terminal.send("\r")
    terminal.expect("row: From the front")
    terminal.send("\x03")
    terminal.expect("Interrupted")
    terminal.send("second\r")
    terminal.expect("Accept? [y/N]")
    terminal.send("y\r")
    terminal.expect("Got accept.")


def test_a_server_of_today_asks_within_its_result(here, model):
    server = """
        from typing import Annotated
        from mcp.server.mcpserver import Elicit, MCPServer, Resolve
        from pydantic import BaseModel

        class Seat(BaseModel):
            row: int

        def which() -> Elicit[Seat]:
            return Elicit("Your seat?", Seat)

        server = MCPServer("seats")

        @server.tool()
        def book(seat: Annotated[Seat, Resolve(which)]) -> str:
            return f"row {seat.row}"

        server.run()
    """
    configure(here, seats={"command": sys.executable, "args": [str(here.write("new.py", server))]})
    model.script(call("book"), echo)
    replies = [True, True, "7"]
    with Agent(approve=lambda _: replies.pop(0)) as agent:
        assert agent.ask("go").text == "row 7"
