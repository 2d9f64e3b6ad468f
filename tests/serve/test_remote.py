"""An agent with a url, as its coordinator meets it."""

import asyncio
import base64
import re
import signal
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
import uvicorn
from a2a import types
from a2a.helpers import new_data_part, new_task_from_user_message, new_text_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from agentcli.a2a import remote_agent
from agentcli.plugin import ToolError
from support.model import call, echo
from support.program import wait_until
from support.servers import TOKEN, free_port, serve
from support.turn import converse

pytestmark = pytest.mark.slow

PNG = b"\x89PNG\r\n\x1a\n-data"


class Foreign(AgentExecutor):
    """Answers in each of the ways that A2A allows."""

    def __init__(self):
        self.cancelled = threading.Event()

    async def execute(self, context, queue):
        if (wanted := context.get_user_input()) == "message":
            return await queue.enqueue_event(new_text_message("a bare message"))
        await queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(queue, context.task_id, context.context_id)
        if wanted == "chunks":
            await task.add_artifact([new_text_part("Hel")], "a")
            await task.add_artifact([new_text_part("lo")], "a", append=True)
            await task.add_artifact([new_data_part({"seat": "3A"})], "b")
            await task.complete()
        elif wanted == "remark":
            await task.add_artifact([new_text_part("[1]")])
            await task.complete(task.new_agent_message([new_text_part("Done.")]))
        elif wanted == "status":
            await task.start_work(task.new_agent_message([new_text_part("looking")]))
            await task.start_work(task.new_agent_message([new_text_part("gate 7")]))
            await task.complete()
        elif wanted == "nothing":
            await task.complete()
        elif wanted == "files":
            await task.add_artifact([new_data_part({"orders": [12345, 1.5]})])
            await task.add_artifact([types.Part(raw=b"a,b\n1,2", filename="t.csv", media_type="text/csv")])
            await task.add_artifact([types.Part(raw=PNG[:4], filename="../map.png")], "map")
            await task.add_artifact([types.Part(raw=PNG[4:], filename="../map.png")], "map", append=True)
            await task.complete()
        elif wanted == "hang":
            await task.start_work(task.new_agent_message([new_text_part("still busy")]))
            await asyncio.sleep(600)
        else:
            await getattr(task, wanted)(task.new_agent_message([new_text_part("which date?")]))

    async def cancel(self, context, queue):
        self.cancelled.set()


@contextmanager
def foreign(streaming):
    executor = Foreign()
    # Cards often give the address that the server has inside its container.
    inside = types.AgentInterface(url="http://127.0.0.1:0/rpc", protocol_binding="JSONRPC", protocol_version="1.0")
    card = types.AgentCard(name="x", supported_interfaces=[inside], capabilities={"streaming": streaming})
    handler = DefaultRequestHandler(executor, InMemoryTaskStore(), card)
    with serving([*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/rpc")]) as url:
        yield url, executor


@contextmanager
def serving(routes):
    port, app = free_port(), Starlette(routes=routes)
    server = uvicorn.Server(uvicorn.Config(app, port=port, log_config=None, ws="none", timeout_graceful_shutdown=1))
    (thread := threading.Thread(target=server.run, daemon=True)).start()
    wait_until(lambda: server.started)
    yield f"http://127.0.0.1:{port}"
    server.force_exit = server.should_exit = True
    thread.join()


def ask(url, task, silence_seconds=120, bare=False):
    tool = remote_agent("far", "", url, "", silence_seconds, bare)
    return tool.invoke({"task": task})


@pytest.mark.parametrize("streaming", [True, False])
def test_each_kind_of_reply(streaming):
    with foreign(streaming) as (url, _):
        assert ask(url, "message") == "a bare message"
        assert ask(url, "chunks").split(maxsplit=1) == ["Hello", '{"seat": "3A"}\n']
        assert (ask(url, "remark"), ask(url, "remark", bare=True)) == ("[1]\n\n[Done.]", "[1]")
        for state in ("failed", "reject", "requires_input"):
            with pytest.raises(ToolError, match=r"'far' failed.*which date"):
                ask(url, state)
        with pytest.raises(ToolError, match="HTTP 404"):
            ask(f"{url}/elsewhere", "message")
    with pytest.raises(ToolError, match="cannot be reached"):
        ask(url, "message")


@pytest.mark.parametrize("streaming", [True, False])
def test_nothing_of_an_answer_is_lost(streaming, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with foreign(streaming) as (url, _):
        assert ask(url, "status") == "gate 7" and "gave no answer" in ask(url, "nothing")
        text, image = ask(url, "files")
    assert '{"orders": [12345, 1.5]}' in text["text"] and "t.csv, text/csv, 7 bytes]\na,b\n1,2" in text["text"]
    assert Path(re.search(r"saved as (.*\.png)]", text["text"])[1]).read_bytes() == PNG
    assert image == {"type": "image", "mime_type": "image/png", "base64": base64.b64encode(PNG).decode()}


def test_an_old_server_that_answers_in_its_history():
    card = {"name": "old", "url": "http://127.0.0.1:0/", "protocolVersion": "0.2.5", "capabilities": {}}

    async def rpc(request):
        sent = await request.json()
        assert sent["method"] in ("message/send", "tasks/get")
        said = [("user", "which gate?"), ("agent", "gate 7")]
        history = [
            {"kind": "message", "messageId": r, "role": r, "parts": [{"kind": "text", "text": t}]} for r, t in said
        ]
        task = {"kind": "task", "id": "1", "contextId": "1", "status": {"state": "completed"}, "history": history}
        return JSONResponse({"jsonrpc": "2.0", "id": sent["id"], "result": task})

    routes = [Route("/.well-known/agent.json", lambda _: JSONResponse(card)), Route("/", rpc, methods=["POST"])]
    with serving(routes) as url:
        assert ask(url, "which gate?") == ask(f"{url}/.well-known/agent.json", "which gate?") == "gate 7"


def test_ctrl_c_and_silence_cancel_the_remote_task(cli, model):
    with foreign(streaming=True) as (url, executor):
        cli.config(f'[agentcli]\nagents = ["far"]\n[agents.far]\nurl = "{url}"')
        model.script(call("far", task="hang"))
        process = cli.start("ask", "go", "--json")
        assert "still busy" in next(line for line in process.stdout if '"output"' in line)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130 and executor.cancelled.wait(60)
        with pytest.raises(ToolError, match="reported nothing"):
            ask(url, "hang", silence_seconds=0.3)


def test_a_wrong_token_and_a_cycle_through_a_server(here, model, monkeypatch):
    port = free_port()
    here.config(f"""
        [agentcli]
        agents = ["far"]
        max_depth = 2
        [agents.loop]
        agents = ["far"]
        [agents.far]
        url = "http://127.0.0.1:{port}"
        token_variable = "AGENTCLI_SERVE_TOKEN"
    """)
    serve(here, "a2a", "--agent", "loop", port=port)
    model.respond = lambda sent: call("far", task="again") if sent["messages"][-1]["role"] == "user" else echo(sent)
    assert "HTTP 401. Check its token_variable" in converse("go").texts("answer")[0]
    monkeypatch.setenv("AGENTCLI_SERVE_TOKEN", TOKEN)
    [seen] = converse("go").of("observation")
    assert not seen["ok"] and "more than 2 deep" in seen["text"]
