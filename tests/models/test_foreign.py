"""Other providers' real LangChain packages, against loopback servers."""

import asyncio
import base64
import json
import os
import struct
import zlib

import pytest
from langchain.agents.middleware import wrap_model_call
from langchain_core.language_models import GenericFakeChatModel

from agentcli import Agent
from agentcli.errors import AgentError
from support.model import Plain, call, chunk, end, fragment, refuse, response_events, say
from support.turn import converse

pytestmark = pytest.mark.slow  # the packages take seconds to import

KEY = "sk-ant-0123456789"
AWS = {"AWS_ACCESS_KEY_ID": "AKIA0123", "AWS_SECRET_ACCESS_KEY": KEY, "AWS_REGION": "us-east-1"}
AWS["AWS_EC2_METADATA_DISABLED"] = "true"
THINKING = {"type": "thinking", "thinking": "Let me see.", "signature": "sealed"}
IMAGE = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}
IMAGE_PLUGIN = f'def 拍照() -> list:\n    "Take a photo."\n    return [{IMAGE}]'


def claude(*blocks, stop="end_turn", **usage):
    """Each block is a text, THINKING, or a call's (name, raw arguments)."""
    usage = {"input_tokens": 100, "output_tokens": 10} | usage
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude-sonnet-4-6", "content": []}
    events = [{"type": "message_start", "message": message | {"usage": usage}}]
    for index, block in enumerate(blocks):
        if isinstance(block, str):
            start, deltas = {"type": "text", "text": ""}, [{"type": "text_delta", "text": block}]
        elif isinstance(block, tuple):
            start = {"type": "tool_use", "id": f"toolu_{index}", "name": block[0], "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": block[1]}]
        else:
            start = {"type": "thinking", "thinking": "", "signature": ""}
            deltas = [{"type": f"{key}_delta", key: block[key]} for key in ("thinking", "signature")]
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}, {"type": "message_stop"}]
    return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]


def error(status, kind, message, **headers):
    return Plain(status, {"type": "error", "error": {"type": kind, "message": message}}, headers)


def blocks_of(request, kind):
    contents = [message["content"] for message in request["messages"] if isinstance(message["content"], list)]
    return [block for content in contents for block in content if block["type"] == kind]


@pytest.fixture
def only(here, model):
    """Leaves these variables as the only way to a model."""

    def use(**variables):
        for name in ("AGENTCLI_MODEL", "AGENTCLI_BASE_URL", "AGENTCLI_API_KEY"):
            del os.environ[name], here.env[name]
        os.environ.update(variables)
        here.env.update(variables)
        here.config(
            f"[network]\nbackoff_seconds = 0.0\n[presets.other]\nbase_url = '{model.url}'\nwants_reasoning = true"
        )

    return use


@pytest.fixture
def anthropic(only, model):
    only(ANTHROPIC_API_KEY=KEY, ANTHROPIC_BASE_URL=model.url.removesuffix("/v1"))
    return model


def test_anthropic_thinks_calls_caches_and_resumes_with_only_its_key(anthropic, cli):
    step = claude(THINKING, "I will add.", ("calculator", '{"expression": "6*7"}'), stop="tool_use")
    anthropic.script(
        step, claude("42", cache_read_input_tokens=1000, cache_creation_input_tokens=1000), claude("again")
    )
    ran = cli("ask", "--json", "--session", "s", "--reasoning-effort", "high", "q")
    assert [each["text"] for each in ran.events("thought")] == ["Let me see.", "I will add."]
    assert ran.events("observation")[0]["text"] == ran.events("answer")[0]["text"] == "42"
    done = ran.events("done")[0]
    assert (done["input_tokens"], done["output_tokens"]) == (2200, 20)
    assert done["cost"] == pytest.approx((200 * 3 + 1000 * 0.3 + 1000 * 3.75 + 20 * 15) / 1e6)
    assert cli("ask", "--session", "s", "more").stdout == "again\n"
    assert KEY in str(anthropic.headers[0]) and anthropic.requests[0]["output_config"] == {"effort": "high"}
    for request in anthropic.requests[1:]:
        assert request["messages"][1]["content"][0] == THINKING and len(blocks_of(request, "tool_use")) == 1
        assert request["cache_control"] == request["system"][-1]["cache_control"] == {"type": "ephemeral"}


def test_reasoning_and_signatures_never_go_to_another_model(anthropic):
    calling = fragment(
        '{"expression": "1"}', "calculator", index=0, id="functions.calculator:0", extra_content="signed"
    )
    anthropic.script(
        claude(THINKING, ("calculator", '{"expression": "2"}'), stop="tool_use"), claude(THINKING, "one"),
        [chunk(reasoning_content="private"), calling, *end("tool_calls")], say("two"), claude("three"), claude("four"),
    )  # fmt: skip
    switch = lambda name: lambda agent: agent.switch_model(name)  # noqa: E731
    events = converse("a", switch("other"), "b", switch("anthropic:claude-opus-5"), "c", switch("anthropic"), "d")
    assert events.texts("answer") == ["one", "two", "three", "four"], events
    words = ("sealed", "Let me see", "private", "signed")
    found = [{word for word in words if word in json.dumps(request)} for request in anthropic.requests[3:]]
    assert found == [{"private", "signed"}, set(), {"sealed", "Let me see"}]
    assert all(block["id"].replace("_", "").isalnum() for block in blocks_of(anthropic.requests[-1], "tool_use"))


def test_several_calls_in_one_step_all_run(anthropic):
    sums = [("calculator", json.dumps({"expression": text})) for text in ("1+1", "2+2")]
    anthropic.script(claude(*sums, stop="tool_use"), claude("ok"))
    assert sorted(converse("q").texts("observation")) == ["2", "4"]
    assert [block["content"] for block in blocks_of(anthropic.requests[1], "tool_result")] == ["2", "4"]


@pytest.mark.parametrize("stop", ["max_tokens", "tool_use"])
def test_a_cut_call_never_runs(anthropic, stop):
    anthropic.script(claude(("calculator", '{"expression": "6*7'), stop=stop), claude("sorry"))
    events = converse("q")
    assert events.texts("answer") == ["sorry"] and [each["ok"] for each in events.of("observation")] == [False]
    assert [block["input"] for block in blocks_of(anthropic.requests[1], "tool_use")] == [{}]


OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}


@pytest.mark.parametrize(
    "fault",
    [
        error(529, "overloaded_error", "Overloaded"),
        error(429, "rate_limit_error", "Slow down", **{"retry-after": "0"}),
        claude("half")[:-2],
        [*claude("half")[:3], f"event: error\ndata: {json.dumps(OVERLOADED)}\n\n"],
        claude(),
    ],
)
def test_a_transient_failure_is_retried_by_one_layer(anthropic, fault):
    anthropic.script(fault, claude("whole"), *[fault] * 20)
    events = converse("q", "again")
    assert events.texts("answer") == ["whole"] and "Gave up after 5 tries" in events.texts("failure")[0], events
    assert len(anthropic.requests) == 2 + 5


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (error(401, "authentication_error", "invalid x-api-key"), "ANTHROPIC_API_KEY in the environment"),
        (error(400, "invalid_request_error", "Your credit balance is too low"), "Top up"),
        (error(404, "not_found_error", "model: claude-0"), "Check the model's name"),
        (claude("half", stop="max_tokens"), "cut off"),
        (claude(stop="refusal"), "content filter"),
    ],
)
def test_a_lasting_failure_is_explained_at_once(anthropic, fault, said):
    anthropic.script(fault)
    assert said in converse("q").texts("failure")[0] and len(anthropic.requests) == 1


def test_an_overflow_compacts(anthropic):
    too_long = error(400, "invalid_request_error", "prompt is too long: 9 tokens > 8 maximum")
    anthropic.script(claude("word " * 50), too_long, claude("the notes"), claude("two"))
    events = converse("a", "b")
    assert events.texts("answer")[1:] == ["two"] and "the notes" in str(anthropic.requests[-1]), events.texts("failure")


def test_an_image_arrives_and_a_tool_that_is_refused_is_left_out(anthropic, here):
    here.plugin(IMAGE_PLUGIN)
    invalid = error(400, "invalid_request_error", "tools.0.custom.input_schema: JSON schema is invalid")
    anthropic.script(invalid, lambda request: claude((request["tools"][0]["name"], ""), stop="tool_use"), claude("ok"))
    events = converse("q", tools=["calculator", "拍照"])
    assert events.texts("answer") == ["ok"] and "without the tool calculator" in events.texts("notice")[0], events
    assert blocks_of(anthropic.requests[-1], "image")[0]["source"]["data"] == "AAAA"


@pytest.mark.parametrize("name", ["claude-sonnet-4-6", "claude-fable-5", "claude-sonnet-5-6"])
def test_reasoning_off_works_whether_or_not_the_model_allows_it(anthropic, name):
    anthropic.script(claude("ok"))
    assert converse("q", model=f"anthropic:{name}", reasoning="off", temperature=0.2).texts("answer") == ["ok"]


def test_a_stale_signature_is_dropped(anthropic):
    stale = error(400, "invalid_request_error", "messages.1.content.0: Invalid `signature` in `thinking` block")
    anthropic.script(claude(THINKING, "one"), stale, claude("two"))
    assert converse("a", "b").texts("answer") == ["one", "two"] and "sealed" not in str(anthropic.requests[-1])


def test_a_preset_s_headers_body_and_query_reach_a_package_s_requests(anthropic, here):
    os.environ["ALL_PROXY"] = "socks://127.0.0.1:1"  # which httpx by itself refuses, and loopback does not use
    here.config(f"""
        [presets.work]
        langchain = "anthropic"
        base_url = "{anthropic.url}?team=1"
        headers = {{ X-Team = "blue" }}
        extra_body = {{ mine = 1, thinking = {{ type = "enabled", budget_tokens = 1024 }} }}
    """)
    anthropic.script(claude("ok"))
    assert converse("q", model="work:claude-haiku-4-5").texts("answer") == ["ok"]
    assert (anthropic.paths, anthropic.headers[0]["X-Team"]) == (["/v1/messages?team=1"], "blue")
    assert anthropic.requests[0]["mine"] == 1 and anthropic.requests[0]["thinking"]["budget_tokens"] == 1024
    assert KEY not in str(anthropic.headers[0])


def test_doctor_and_the_fallback_work_with_a_package(anthropic, cli):
    anthropic.script(claude("OK"), claude(("locker_code", '{"locker": "B"}'), stop="tool_use"))
    anthropic.script(lambda request: claude(str(blocks_of(request, "tool_result")[0]["content"])))
    assert "FAILED" not in cli("doctor").stdout
    anthropic.script(refuse(401, "no"), claude("instead"))
    assert converse("q", model="other", fallback_model="anthropic").texts("delta") == ["instead"]


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_a_given_model_has_one_retry_layer_and_middleware_sees_it_as_it_is(anthropic, provider):
    from langchain.chat_models import init_chat_model

    url, reply = (anthropic.url, say("ok")) if provider == "openai" else (None, claude("ok"))
    given, seen = init_chat_model(f"{provider}:m", api_key=KEY, **({"base_url": url} if url else {})), []
    before = given.max_retries

    @wrap_model_call
    def note(request, handler):
        seen.append(request.model)
        return handler(request)

    anthropic.script(reply, reply, *[error(503, "api_error", "busy")] * 20)
    with Agent(model=given, middleware=[note]) as agent:
        assert agent.ask("q").text == "ok"
        assert agent.graph().invoke({"messages": ["q"]})["messages"][-1].text == "ok"
        with pytest.raises(AgentError, match="Gave up after 5 tries"):
            agent.ask("q")
    assert len(anthropic.requests) == 2 + 5 and seen[0] is given and given.max_retries == before


def test_one_agent_serves_several_event_loops(anthropic):
    anthropic.script(claude("one"), claude("two"))
    with Agent() as agent:
        assert [asyncio.run(agent.aask("q")).text for _ in range(2)] == ["one", "two"]


def test_a_model_with_no_tool_calling_is_explained(here):
    with pytest.raises(AgentError, match="takes no tools"):
        Agent(model=GenericFakeChatModel(messages=iter(["a"]))).ask("q")


@pytest.mark.parametrize(
    "address", ["/", "/openai/v1/", "/openai/deployments/mine/chat/completions?api-version=2030-01-01"]
)
def test_azure_works_with_only_its_variables(only, model, address):
    named = {} if "mine" in address else {"AZURE_OPENAI_DEPLOYMENT": "mine", "AZURE_OPENAI_API_VERSION": "2030-01-01"}
    only(AZURE_OPENAI_API_KEY=KEY, AZURE_OPENAI_ENDPOINT=model.url.removesuffix("/v1") + address, **named)
    os.environ["OPENAI_ORG_ID"] = "org-private"
    usage = {"choices": [], "model": "gpt-4o", "usage": {"prompt_tokens": 1000, "completion_tokens": 0}}
    answer = [chunk(role="assistant", content="42"), chunk("stop") | {"model": "gpt-4o"}, usage]
    model.script(
        refuse(429, "Slow down"), [chunk(role="assistant", content="4")], call("calculator", expression="6*7"), answer
    )
    events = converse("q")
    assert events.texts("observation") == events.texts("answer") == ["42"] and len(events.of("retry")) == 2, events
    assert set(model.paths) == {"/openai/deployments/mine/chat/completions?api-version=2030-01-01"}
    assert model.headers[0]["api-key"] == KEY and "org-private" not in str(model.headers[0])
    assert events.of("done")[0]["cost"] == pytest.approx(0.0025)


@pytest.mark.parametrize("address", ["/openai/responses?api-version=1", "/openai/deployments/mine?api-version=1"])
def test_azure_s_responses_route_is_used_if_the_address_or_a_refusal_names_it(only, model, address):
    named = {} if "mine" in address else {"AZURE_OPENAI_DEPLOYMENT": "mine"}
    only(AZURE_OPENAI_API_KEY=KEY, AZURE_OPENAI_ENDPOINT=model.url.removesuffix("/v1") + address, **named)
    refusal = refuse(400, "The chatCompletion operation does not work with the specified model, gpt-5-codex.")
    message = {"type": "message", "id": "msg_1", "role": "assistant", "content": []}
    model.script(*[refusal] * (not named), response_events(message, text="42"))
    assert (events := converse("q")).texts("answer") == ["42"], events
    assert (model.paths[-1], model.requests[-1]["model"]) == ("/openai/responses?api-version=1", "mine")


def test_a_gateway_s_token_and_headers_go_to_that_gateway_alone(only, model, here):
    gateway = {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_CUSTOM_HEADERS": "X-Gateway-Key: private"}
    only(ANTHROPIC_AUTH_TOKEN=KEY, **gateway)
    here.config(f"[presets.work]\nlangchain = 'anthropic'\nbase_url = '{model.url.replace('127.0.0.1', 'localhost')}'")
    model.script(claude("one"), claude("two"))
    assert converse("q").texts("answer") + converse("q", model="work:m").texts("answer") == ["one", "two"]
    own, other = model.headers
    assert (own["Authorization"], own["X-Gateway-Key"]) == (f"Bearer {KEY}", "private")
    assert KEY not in str(other) and "private" not in str(other)


def test_azure_s_token_is_sent_as_one(only, model):
    only(AZURE_OPENAI_AD_TOKEN=KEY, AZURE_OPENAI_ENDPOINT=model.url.removesuffix("/v1"))
    model.script([chunk(role="assistant"), *say("ok")])
    assert (events := converse("q", model="mine")).texts("answer") == ["ok"], events.texts("failure")
    assert model.headers[0]["Authorization"] == f"Bearer {KEY}"


def test_google_s_package_waits_as_told_and_keeps_its_signature(only, model):
    pytest.importorskip("langchain_google_genai")
    only(GOOGLE_API_KEY=KEY, GOOGLE_GEMINI_BASE_URL=model.url.removesuffix("/v1"))

    def gemini(*parts):
        return [{"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]}]

    slow = {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "Slow down", "details": [{"retryDelay": "0.01s"}]}
    calling = {"functionCall": {"name": "calculator", "args": {"expression": "6*7"}}, "thoughtSignature": "c2VhbGVk"}
    model.script(Plain(429, {"error": slow}), gemini({"text": "Hm.", "thought": True}, calling), gemini({"text": "42"}))
    events = converse("q", model="google_genai")
    assert events.texts("observation") == events.texts("answer") == ["42"] and events.texts("thought") == ["Hm."], (
        events
    )
    assert [each["seconds"] for each in events.of("retry")] == [0.01] and "c2VhbGVk" in str(model.requests[-1])


def test_bedrock_s_errors_become_ours(only, model, here):
    pytest.importorskip("langchain_aws")
    only(AWS_ENDPOINT_URL=model.url.removesuffix("/v1"), **AWS)
    here.config("[network]\nbackoff_seconds = 0.0\n[presets.bedrock_converse.options]\ndisable_streaming = true")

    def bedrock(stop, block):
        usage = {"inputTokens": 5, "outputTokens": 2, "totalTokens": 7}
        output = {"message": {"role": "assistant", "content": [block]}}
        return Plain(200, {"output": output, "stopReason": stop, "usage": usage, "metrics": {"latencyMs": 1}})

    throttled = Plain(429, {"message": "Too many requests"}, {"x-amzn-ErrorType": "ThrottlingException"})
    calling = {"toolUse": {"toolUseId": "t1", "name": "calculator", "input": {"expression": "6*7"}}}
    model.script(
        throttled, bedrock("max_tokens", calling), bedrock("tool_use", calling), bedrock("end_turn", {"text": "42"})
    )
    events = converse("q", model="bedrock_converse:us.anthropic.claude-sonnet-4-6")
    assert events.texts("answer") == ["42"] and len(events.of("retry")) == 1, events
    assert [each["ok"] for each in events.of("observation")] == [False, True] and events.of("done")[0]["cost"]


def aws_frame(kind, body, is_error=False):
    """One message of AWS's binary event stream."""
    sort = "exception" if is_error else "event"
    fields = {f":{sort}-type": kind, ":message-type": sort}
    head = b"".join(b"%c%s\7\0%c%s" % (len(k), k.encode(), len(v), v.encode()) for k, v in fields.items())
    payload = json.dumps(body).encode()
    frame = struct.pack(">II", 16 + len(head) + len(payload), len(head))
    frame += struct.pack(">I", zlib.crc32(frame)) + head + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


def test_bedrock_streams_and_allows_a_long_reply(only, model):
    pytest.importorskip("langchain_aws")
    only(AWS_ENDPOINT_URL=model.url.removesuffix("/v1"), **AWS)

    def streamed(events):
        return [aws_frame("chunk", {"bytes": base64.b64encode(e.split("data: ")[1].encode()).decode()}) for e in events]

    half, throttled = streamed(claude("half")[:3]), aws_frame("throttlingException", {"message": "Slow"}, True)
    step = streamed(claude(THINKING, ("calculator", '{"expression": "6*7"}'), stop="tool_use"))
    model.script([*half, throttled], half, step, streamed(claude("42")))
    events = converse("q", model="bedrock:us.anthropic.claude-sonnet-4-6")
    assert events.texts("observation") == events.texts("answer") == ["42"] and len(events.of("retry")) == 2, events
    assert blocks_of(model.requests[-1], "thinking") == [THINKING] and model.requests[-1]["max_tokens"] > 4096


def test_a_package_s_own_log_shows_no_traceback(only, model, cli):
    pytest.importorskip("langchain_aws")
    only(AWS_ENDPOINT_URL=model.url.removesuffix("/v1"), **AWS)
    model.script(Plain(403, {"message": "No access"}, {"x-amzn-ErrorType": "AccessDeniedException"}))
    assert "No access" in cli("ask", "--model", "bedrock:us.anthropic.claude-sonnet-4-6", "q", code=1).stderr


def test_a_model_with_bound_arguments_may_be_given(anthropic):
    from langchain_anthropic import ChatAnthropic

    anthropic.script(claude("ok"))
    assert Agent(model=ChatAnthropic(model="m").bind(max_tokens=7), tools=[]).ask("q").text == "ok"


def test_a_missing_package_names_its_install_line(cli):
    assert (
        "install" in (said := cli("ask", "--model", "upstage:solar", "q", code=2).stderr)
        and "langchain-upstage" in said
    )


def test_each_of_langchain_s_providers_can_be_named(here):
    from langchain.chat_models.base import _BUILTIN_PROVIDERS

    from agentcli.config import settings

    loaded = settings.load()
    assert set(_BUILTIN_PROVIDERS) <= {*loaded["providers.langchain"], *loaded.table("presets")}
