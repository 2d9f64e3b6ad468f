"""`agentcli serve a2a`, with the SDK's own client."""

import asyncio
import re
import signal
import threading
from contextlib import aclosing, asynccontextmanager

import httpx
import pytest
from a2a import types
from a2a.client import A2ACardResolver, ClientConfig, create_client
from a2a.helpers import get_artifact_text, get_message_text, new_data_message, new_text_message, new_url_message
from a2a.types import TaskState
from a2a.utils.errors import A2AError, TaskNotFoundError

from agentcli.agent.agent import Agent, RunOptions
from agentcli.config import settings
from agentcli.serve.conversations import Conversations
from support.model import call, echo, refuse, say, text_of
from support.servers import TOKEN, configure, eventually, serve
from support.teams import offered, system_of

pytestmark = pytest.mark.slow

CONFIG = '[agents.helper]\ndescription = "Helps."\nprompt = "You help."\ntools = ["*"]\n'
WAIT = '''
    from agentcli.plugin import Context

    def wait(ctx: Context) -> str:
        """Wait until cancelled."""
        ctx.path("waiting").touch()
        ctx.cancelled.wait(60)
        ctx.path("cancelled").touch()
'''


@asynccontextmanager
async def client_of(url, token=TOKEN, streaming=False):
    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60) as http:
        yield await create_client(url, ClientConfig(httpx_client=http, streaming=streaming))


def request(text, context=None):
    return types.SendMessageRequest(message=new_text_message(text, context_id=context, role=types.Role.ROLE_USER))


async def task_of(client, sent):
    [reply] = [reply async for reply in client.send_message(sent)]
    return reply.task


def test_card_streaming_failure_and_cancellation(cli, model):
    cli.config(CONFIG)
    cli.plugin(WAIT)
    cli.write(cli.home / "AGENTS.md", "The user's private notes.")
    process, url = serve(cli, "a2a", "--agent", "helper", env={"AGENTCLI_SERVE_TOKEN": None})
    token = re.search(r"Token: (\S+)", process.log.read_text())[1]

    async def run():
        async with httpx.AsyncClient() as http:
            card = await A2ACardResolver(http, url).get_agent_card()
            assert (card.name, card.description, card.capabilities.streaming) == ("helper", "Helps.", True)
            assert (await http.post(url, json={})).status_code == 401
        async with client_of(url, token, streaming=True) as client:
            # The model ends its reply only once the caller has seen the start.
            model.script(call("calculator", expression="6*7"), say("It is ", seen := threading.Event(), "42."))
            updates = []
            async for update in client.send_message(request("6*7?")):
                updates.append(update)
                if "It is" in get_message_text(update.status_update.status.message):
                    seen.set()
            assert seen.is_set() and get_artifact_text(updates[-2].artifact_update.artifact) == "It is 42."
            assert updates[-1].status_update.status.state == TaskState.TASK_STATE_COMPLETED

            model.script(call("wait"))
            stream = client.send_message(request("wait", "talk"))
            started = await anext(stream)
            await eventually((cli.folder / "waiting").exists)
            cancelled = await client.cancel_task(types.CancelTaskRequest(id=started.task.id))
            assert cancelled.status.state == TaskState.TASK_STATE_CANCELED
            assert [each async for each in stream][-1].status_update.status.state == TaskState.TASK_STATE_CANCELED
            await eventually((cli.folder / "cancelled").exists)
        async with client_of(url, token) as client:
            model.script(echo, refuse(401, "bad key"), call("shell", command="touch made"), say("I made it."))
            assert get_artifact_text((await task_of(client, request("go on", "talk"))).artifacts[0]).endswith("go on")
            for cause in ("bad key", "There is no tool 'shell'"):
                task = await task_of(client, request("fail"))
                assert task.status.state == TaskState.TASK_STATE_FAILED and not task.artifacts
                assert cause in get_message_text(task.status.message)
            with_file = types.SendMessageRequest(message=new_url_message(f"{url}/a.pdf", role=types.Role.ROLE_USER))
            assert (await task_of(client, with_file)).status.state == TaskState.TASK_STATE_REJECTED

    asyncio.run(run())
    tools = set(offered(model.requests[0]))
    assert {"calculator", "wait"} <= tools and "private notes" not in system_of(model.requests[0])
    assert not tools & {"shell", "run_python", "read_file", "write_file", "list_files", "query_data", "remember"}
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130 and "Traceback" not in process.log.read_text()
    assert not (cli.folder / "made").exists() and not (cli.home / "sessions.db").exists()


def test_callers_and_conversations_are_kept_apart(cli, model):
    cli.config(CONFIG.replace('"*"', '"read_file"') + "[serve]\nconversations = 3")
    flags = ["--token-variable", "AGENTCLI_SERVE_TOKEN", "--token-variable", "OTHER_TOKEN"]
    _, url = serve(cli, "a2a", "--agent", "helper", *flags, env={"OTHER_TOKEN": "another"})
    model.respond = lambda sent: say("+".join(text_of(each) for each in sent["messages"] if each["role"] == "user"))

    async def heard(client, text, context):
        return get_artifact_text((await task_of(client, request(text, context))).artifacts[0])

    async def run():
        async with client_of(url) as first, client_of(url, "another") as second:
            together = [heard(first, "a", "one"), heard(first, "b", "two"), heard(second, "c", "one")]
            assert await asyncio.gather(*together) == ["a", "b", "c"]
            assert await heard(first, "d", "one") == "a+d" and await heard(second, "e", "one") == "c+e"
            tasks = (await first.list_tasks(types.ListTasksRequest(context_id="one"))).tasks
            assert len(tasks) == 2
            with pytest.raises(TaskNotFoundError):
                await second.get_task(types.GetTaskRequest(id=tasks[0].id))
            with pytest.raises(A2AError, match="contextId"):
                await first.list_tasks(types.ListTasksRequest())
            assert await heard(first, "f", "three") == "f"
            assert await heard(first, "g", "two") == "b+g"  # it had been dropped from memory

    asyncio.run(run())
    assert offered(model.requests[0]) == ["read_file"]


def test_old_conversations_do_not_keep_their_mcp_servers_running(here):
    configure(here, quiet={"command": "sh", "args": ["-c", "exec cat 3>&1 >/dev/null"]})
    here.config("[mcp]\nwait_seconds = 0.01")  # it never answers

    async def run():
        made = []
        async with aclosing(
            Conversations(lambda *_: Agent(settings=settings.load(), options=RunOptions(no_save=True)), 100)
        ) as every:
            for number in range(11):
                async with every.turn("caller", str(number)) as agent:
                    await agent.mcp.start()
                    made.append(agent)
            return [bool(agent.mcp.connections) for agent in made]

    assert asyncio.run(run()) == [False] * 2 + [True] * 9


def test_mistakes_end_the_command(cli):
    cli.config(CONFIG)
    assert "--agent NAME" in cli("serve", "a2a", code=2).stderr
    assert "Did you mean 'helper'" in cli("serve", "a2a", "--agent", "helpr", "--port", 0, code=2).stderr


def test_conversations_and_tasks_outlast_a_restart_and_a_huge_message_is_refused(cli, model):
    cli.config(CONFIG)
    model.respond = lambda sent: say("+".join(text_of(m) for m in sent["messages"] if m["role"] == "user"))

    async def ask(url, text, earlier=None):
        async with client_of(url) as client:
            kept = earlier and await client.get_task(types.GetTaskRequest(id=earlier.id))
            return await task_of(client, request(text, "one")), kept

    process, url = serve(cli, "a2a", "--agent", "helper")
    first, _ = asyncio.run(ask(url, "a"))
    headers = {"Authorization": f"Bearer {TOKEN}"}
    assert httpx.post(url, content=b" " * 21_000_000, headers=headers).status_code == 413
    process.kill()
    process.wait()
    second, kept = asyncio.run(ask(serve(cli, "a2a", "--agent", "helper")[1], "b", first))
    assert [get_artifact_text(task.artifacts[0]) for task in (kept, second)] == ["a", "a+b"]
    assert "helper" not in cli("sessions", "list").stdout and not (cli.home / "sessions.db").exists()


def test_conversations_share_no_variable_of_a_plugin(cli, model):
    cli.config(CONFIG)
    cli.plugin('kept = []\ndef keep(text: str):\n    """Keep."""\n    kept.append(text)\n    return "+".join(kept)')
    model.respond = lambda sent: (
        echo(sent) if (last := sent["messages"][-1])["role"] == "tool" else call("keep", text=text_of(last))
    )
    url = serve(cli, "a2a", "--agent", "helper")[1]

    async def run():
        async with client_of(url) as client:
            tasks = [await task_of(client, request(*each)) for each in (("a", "one"), ("b", "two"), ("c", "one"))]
            return [get_artifact_text(task.artifacts[0]) for task in tasks]

    assert asyncio.run(run()) == ["a", "b", "a+c"]


def test_a_caller_s_integers_stay_integers(cli, model):
    model.script(echo)
    cli.config(CONFIG)
    _, url = serve(cli, "a2a", "--agent", "helper")

    async def run():
        message = new_data_message({"order": 12345, "price": 1.5}, role=types.Role.ROLE_USER)
        async with client_of(url) as client:
            return await task_of(client, types.SendMessageRequest(message=message))

    said = get_artifact_text(asyncio.run(run()).artifacts[0])
    assert re.search(r'"order": 12345[,}]', said) and '"price": 1.5' in said
