"""The chat model by itself, as LangChain code uses it."""

import asyncio
import gc
import itertools
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage, ChatMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool
from pydantic import BaseModel

from agentcli import events
from agentcli.config import endpoint, settings
from agentcli.errors import AgentError
from agentcli.models import embedded, wire
from agentcli.models.chat import chat_model
from agentcli.models.embedded import EmbeddedServer
from support.model import DONE, Plain, ScriptedModel, call, chunk, echo, end, fragment, refuse, results, say

IMAGE = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}
IMAGE_SENT = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


@tool
def double(n: int) -> int:
    """Double a number."""
    return 2 * n


class City(BaseModel):
    """A city."""

    name: str


class Chunks(BaseCallbackHandler):
    def __init__(self):
        self.seen = []

    def on_llm_new_token(self, token, *, chunk, **_):
        self.seen.append(chunk.message)


@pytest.fixture
def make(here):
    def one(**flags):
        loaded = settings.load(flags=flags)
        return chat_model(endpoint.resolve(loaded), loaded)

    return one


@pytest.fixture
def emitted():
    token = events.LISTENER.set((seen := []).append)
    yield seen
    events.LISTENER.reset(token)


def asking(name="double", call_id="c"):
    return AIMessage("", tool_calls=[{"name": name, "args": {"n": 1}, "id": call_id}])


@pytest.mark.parametrize("is_async", [False, True])
def test_it_runs_under_a_plain_agent_and_its_chunks_add_up_to_its_replies(make, model, is_async):
    model.script(call("double", thought="Let me see.", n=21), say("It is ", "42 [", "\n"))
    agent, question = create_agent(make(), [double]), {"messages": "q"}

    async def collect():
        return [each async for each in agent.astream(question, stream_mode="messages")]

    streamed = asyncio.run(collect()) if is_async else list(agent.stream(question, stream_mode="messages"))
    first, result, last = (
        sum(rest, start) for _, (start, *rest) in itertools.groupby((m for m, _ in streamed), lambda m: m.id)
    )
    assert (first.content, first.tool_calls[0]["args"]) == ("Let me see.", {"n": 21})
    assert (result.content, last.content, last.usage_metadata["output_tokens"]) == ("42", "It is 42 [", 10)


def test_many_tasks_and_loops_share_one_model_and_one_probe(make, model, monkeypatch):
    model.respond, chat, probes = echo, make(), []
    model.socket.listen(256)
    listed = chat.client.list_models
    monkeypatch.setattr(chat.client, "list_models", lambda: probes.append(1) or listed())

    async def many(count):
        replies = await asyncio.gather(*(chat.ainvoke(str(n)) for n in range(count)))
        assert [reply.content for reply in replies] == [str(n) for n in range(count)]

    asyncio.run(many(50))
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda count: asyncio.run(many(count)), [5, 5, 5]))
    assert len(probes) == 1


def test_a_script_that_never_closes_it_prints_nothing_and_loads_no_sdk(here, model):
    model.respond = echo
    script = """if True:
        import asyncio, sys
        from agentcli.config import endpoint, settings
        from agentcli.models.chat import chat_model
        chat = chat_model(endpoint.resolve(loaded := settings.load()), loaded)
        print(asyncio.run(chat.ainvoke("a")).text, asyncio.run(chat.ainvoke("b")).text, chat.invoke("c").text)
        print(chat.get_num_tokens("four"), {"openai", "langchain_openai", "tiktoken"} & set(sys.modules))
    """
    ran = subprocess.run([sys.executable, "-Wdefault", "-c", script], env=os.environ, capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("a b c\n1 set()\n", "")


def test_the_window_comes_from_config_before_the_server(make, model):
    model.pages["/v1/models"] = {"data": [{"id": "scripted", "max_model_len": 900}]}
    for flags, window in (({}, 900), ({"context_window": 50}, 50)):
        asyncio.run((chat := make(**flags)).connect())
        assert (chat.profile["max_input_tokens"], chat.protocol) == (window, "native")


def test_one_read_gives_one_chunk_and_a_late_tag_is_announced(make, model):
    def together(*texts):
        return "".join(f"data: {json.dumps(chunk(content=text))}\n\n" for text in texts)

    class Waking(Chunks):
        def on_llm_new_token(self, token, **fields):
            super().on_llm_new_token(token, **fields)
            heard.set()

    heard, chunks = threading.Event(), Waking()
    model.script([together(*"why"), heard, together("</think>", *"so"), *end("stop")])
    reply = make().invoke("q", {"callbacks": [chunks]})
    seen = [(each.content, each.response_metadata.get("was_reasoning")) for each in chunks.seen]
    assert seen == [("why", None), ("", True), ("so", None), ("", None)]
    assert (reply.content, reply.additional_kwargs["reasoning_content"]) == ("so", "why")


def test_a_step_that_was_only_thought_of_is_not_streamed_as_the_answer(make, model):
    model.script(say("Final Answer: 1\n", "</think>", "Thought: no\nFinal Answer: 2"))
    chat, chunks = make(protocol="react").bind_tools([double]), Chunks()
    assert chat.invoke("q", {"callbacks": [chunks]}).content == "2"
    after = itertools.dropwhile(lambda each: not each.response_metadata, chunks.seen)
    assert "".join(each.content for each in after) == "2"


def test_a_cut_call_is_invalid_and_the_conversation_can_go_on(make, model):
    model.script([fragment('{"n": 1', "double", index=0), *end("length")], say("ok"))
    chat = make().bind_tools([double])
    reply = chat.invoke("q", {"callbacks": [Chunks()]})
    (cut,) = reply.invalid_tool_calls
    assert not reply.tool_calls and cut["id"] and "output limit" in cut["error"]
    chat.invoke(["q", reply, "again"])
    assert results(model.requests[1]) == [cut["error"]]


def test_structured_output_works_where_tool_choice_is_refused_and_under_react(make, model):
    refusal = refuse(400, "Thinking mode does not support this tool_choice")
    model.script(call("City", name="a"), refusal, call("City", name="b"), say("Action: City\nAction Input: c"))
    chats = [make(), make(), make(protocol="react")]
    assert [chat.with_structured_output(City).invoke("q").name for chat in chats] == ["a", "b", "c"]
    assert [request.get("tool_choice") for request in model.requests] == ["required", "required", None, None]
    assert all("must reply by calling" in request["messages"][0]["content"] for request in model.requests[2:])
    assert chats[1].protocol == "native"


def test_bound_settings_reach_the_request_and_the_answer_schema_does_not(make, model):
    model.respond = echo
    described = {"name": "天气", "description": "d", "parameters": {"type": "object", "properties": {}}}
    options = {"tool_choice": "天气", "temperature": 0, "max_tokens": 5, "response_format": City, "answer_schema": {}}
    make(temperature=1.0, max_output_tokens=9).bind_tools([described], **options).invoke("q", stop=["x"])
    (sent,) = model.requests
    assert sent["tool_choice"]["function"]["name"] == sent["tools"][0]["function"]["name"] != "天气"
    assert (sent["temperature"], sent["max_tokens"], sent["stop"]) == (0, 5, ["x"]) and "answer_schema" not in sent
    assert sent["response_format"]["json_schema"]["schema"]["required"] == ["name"]


def test_any_message_is_sent_and_a_tool_s_image_follows_the_step_s_results(make, model):
    model.respond = lambda request: say("ok")
    step = AIMessage([{"type": "text", "text": "t"}], tool_calls=asking().tool_calls + asking(call_id="d").tool_calls)
    messages = [
        SystemMessage("one"), SystemMessage([{"type": "text", "text": "two"}]), ChatMessage("hi", role="user"),
        HumanMessage(["see", IMAGE]), step, ToolMessage([IMAGE], tool_call_id="c"), ToolMessage("2", tool_call_id="d"),
    ]  # fmt: skip
    make().invoke(messages)
    make(protocol="react").invoke(messages)
    native, react = (request["messages"] for request in model.requests)
    assert [each["role"] for each in native] == ["system", "user", "user", "assistant", "tool", "tool", "user"]
    assert [each["role"] for each in react] == ["system", "user", "assistant", "user"]
    assert native[0]["content"] == "one\n\ntwo"
    assert [each["content"][-1] for each in (native[2], native[-1], react[1], react[-1])] == [IMAGE_SENT] * 4


@pytest.mark.parametrize("protocol", ["native", "react"])
def test_history_is_encoded_once_unless_it_changes(make, model, monkeypatch, protocol):
    model.respond, chat, encoded, encode = (lambda request: say("ok")), make(protocol=protocol), [], wire.encode
    monkeypatch.setattr(wire, "encode", lambda value: encoded.append(str(value)) or encode(value))
    messages = [HumanMessage("first"), asking(), ToolMessage("kept", tool_call_id="c")]
    chat.invoke(messages)
    messages[0].content, messages[1].tool_calls[0]["args"]["n"] = "second", 777
    chat.invoke(messages)
    assert sum("kept" in each for each in encoded) == 1
    assert "second" in str(model.requests[1]) and "777" in str(model.requests[1])
    messages.clear()
    gc.collect()
    assert all(len(table) == 0 for table in chat.message_cache._tables.values())


ENDLESS = {
    "text": chunk(content="word " * 200),
    "white space": chunk(content=" " * 1000),
    "steps": chunk(content='Thought: {"name": 1}\n' * 50),
    "reasoning": chunk(reasoning_content="word " * 200),
    "arguments": fragment("word " * 200, "double", index=0),
    "comments": f": {'x' * 1_000_000}\n\n",
    "one event": "x" * 1_000_000,
}


@pytest.mark.parametrize("protocol", ["native", "react"])
@pytest.mark.parametrize("kind", ENDLESS)
def test_a_reply_that_never_ends_is_stopped(here, make, model, emitted, kind, protocol):
    here.config("[network]\nreply_characters = 100_000")
    model.script(itertools.repeat(ENDLESS[kind]))
    with pytest.raises(AgentError, match=r"100,000 characters.*reply_characters"):
        make(protocol=protocol).bind_tools([double]).invoke("q")
    assert "size limit" in emitted[-1].describe()


def test_a_reply_stops_at_the_turn_s_token_cap_and_its_log_stays_small(make, model, emitted):
    model.script(itertools.repeat(ENDLESS["text"]))
    with pytest.raises(AgentError, match="max_turn_tokens"):
        make(max_turn_tokens=300_000).invoke("q")
    assert "chunks are left out" in (log := emitted[-1].describe()) and len(log) < 600_000


def test_stock_middleware_can_tell_the_failures_apart(make, model):
    model.script(Plain(502, "Bad Gateway"), [chunk("stop", content="ok"), DONE], refuse(401, "no"))
    agent = create_agent(make(), middleware=[ModelRetryMiddleware(initial_delay=0, on_failure="error")])
    assert agent.invoke({"messages": "q"})["messages"][-1].content == "ok"
    with pytest.raises(AgentError, match="key"):
        agent.invoke({"messages": "q"})
    model.script(refuse(400, "Prompt too long"))
    with pytest.raises(ContextOverflowError):
        agent.invoke({"messages": "q"})


def test_the_embedded_server_is_looked_for_at_each_request(make, model, monkeypatch):
    async def start(name, *_):
        return EmbeddedServer(addresses[0], "key", f"real {name}", 4096, "", None, None, "", 0)

    monkeypatch.setattr(embedded, "start", start)
    with ScriptedModel() as restarted:
        model.respond = restarted.respond = echo
        chat, addresses = make(model="local:tiny"), [model.url, restarted.url]
        chat.invoke("a")
        addresses.pop(0)
        chat.invoke("b")
    assert [each["model"] for each in model.requests] == [each["model"] for each in restarted.requests] == ["real tiny"]
    assert (chat.protocol, chat.profile["max_input_tokens"]) == ("constrained", 4096)


def test_a_cancelled_request_leaves_no_task(make, model):
    class Cancelling(BaseCallbackHandler):
        run_inline = True

        def on_llm_new_token(self, *_, **__):
            self.task.cancel()

    async def run():
        chat, handler = make(), Cancelling()
        handler.task = asyncio.create_task(chat.ainvoke("q", {"callbacks": [handler]}))
        await asyncio.wait([handler.task])
        await chat.aclose()
        await asyncio.sleep(0.01)  # for the generators that were reading
        return handler.task.cancelled(), len(asyncio.all_tasks())

    model.script(say("a", never := threading.Event()))
    assert asyncio.run(run()) == (True, 1)
    never.set()
