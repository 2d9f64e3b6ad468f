"""What is retried, what is not, and what the user is told."""

import itertools
import threading

import pytest

from agentcli.config.endpoint import Endpoint
from agentcli.models.failures import classify
from support.model import DONE, Plain, ScriptedModel, call, chunk, end, refuse, say
from support.program import KEY
from support.turn import converse

QUICK = "[network]\nbackoff_seconds = 0.001\nretries = 2\n"
TRANSIENT = {
    "throttled": refuse(429, "slow down"),
    "server error": Plain(502, "Bad Gateway"),
    "no finish reason": [chunk(content="hal"), DONE],
    "error in the stream": [chunk(content="hal"), {"error": {"message": "upstream died"}}],
    "error in a choice": [{"choices": [{"delta": {}, "error": {"message": "lost"}, "finish_reason": "error"}]}],
    "network_error": [chunk(content="hal"), *end("network_error")],
    "garbled": ["data: {oops\n\n"],
    "empty": say(""),
}


@pytest.mark.parametrize("fault", TRANSIENT)
def test_a_transient_fault_is_retried_without_repeating_the_tool(here, model, fault):
    here.config(QUICK)
    model.script(call("calculator", expression="1"), TRANSIENT[fault], say("whole"))
    events = converse("q")
    assert events.texts("answer") == ["whole"] and len(events.of("retry")) == len(events.of("observation")) == 1
    assert model.requests[1] == model.requests[2]


def test_piped_stdout_gets_the_answer_once_after_a_broken_try(cli, model):
    model.script(
        [chunk(content="The answer"), 0.05], refuse(429, "wait", headers={"Retry-After": "0"}), say("The answer")
    )
    assert cli("ask", "q").stdout == "The answer\n"


def test_retries_are_one_bounded_layer_that_honours_retry_after(here, model):
    here.config(QUICK)
    model.respond = lambda request: refuse(503, "busy", headers={"Retry-After": "0.02"})
    events = converse("q")
    assert [retry["seconds"] for retry in events.of("retry")] == [0.02, 0.02] and len(model.requests) == 3
    assert "Gave up after 3 tries" in events.texts("failure")[0]
    model.respond = lambda request: refuse(429, "busy", headers={"Retry-After": "3600"})
    assert "3600 s" in converse("q").texts("failure")[0]


@pytest.mark.parametrize(
    "reply",
    [
        refuse(401, f"Incorrect API key provided: {KEY}"),
        refuse(429, "You exceeded your quota", "insufficient_quota"),
        refuse(429, "no package", "1113"),
        refuse(402, "Insufficient Balance"),
        Plain(400, [{"error": {"message": "API key not valid."}}]),
        Plain(200, {"status": "434", "msg": "Invalid apiKey"}),
    ],
)
def test_key_and_billing_errors_are_not_retried_and_name_the_key_s_source(here, model, reply):
    model.script(reply)
    (failure,) = converse("q").texts("failure")
    assert "AGENTCLI_API_KEY in the environment" in failure and KEY not in failure and len(model.requests) == 1


@pytest.mark.parametrize(
    "message",
    [
        "Range of input length should be [1, 129024]",
        "This model's maximum context length is 65536 tokens",
        "Your request exceeded model token limit: 8192",
        "Prompt too long",
        "The input token count (9) exceeds the maximum number of tokens allowed (8)",
        "the request exceeds the available context size",
        "The number of tokens to keep is greater than the context length",
        "Cannot truncate prompt with n_keep (9) >= n_ctx (8)",
        "You passed 9 input tokens. However, the model's context length is only 8 tokens",
    ],
)
def test_each_provider_s_overflow_is_recognised(message):
    endpoint = Endpoint("", "m", "http://localhost/v1", preset={"billing_codes": []})
    assert classify(endpoint, 400, {"error": {"message": message}}).kind == "overflow"


@pytest.mark.parametrize(
    "message",
    [
        "Function calling is not enabled for models/gemma",
        'Unknown name "tools"',
        "该模型不支持工具调用",
        "不支持tools参数",
    ],
)
def test_a_refusal_of_tools_is_recognised(message):
    endpoint = Endpoint("", "m", "http://localhost/v1", preset={"billing_codes": []})
    assert classify(endpoint, 400, {"error": {"message": message}}).kind == "unsupported"


def test_a_key_that_the_server_echoes_is_in_no_event(here, model):
    here.config(QUICK)
    errors = [refuse(429, f"{'x' * padding} {KEY}") for padding in (0, 585)]
    model.script(*errors, call("calculator", expression="1", thought=KEY), say(KEY))
    assert KEY[:10] not in str(converse("q"))


def test_a_silent_server_times_out(here, model):
    here.config("[network]\nlocal_silence_seconds = 0.05\nretries = 0")
    model.script([never := threading.Event()])
    assert "local_silence_seconds" in converse("q").texts("failure")[0]
    never.set()


def test_the_fallback_model_takes_over_and_gets_no_key_of_the_first(here, model):
    with ScriptedModel() as spare:
        here.config(f"{QUICK}[agentcli]\nfallback_model = 'spare:m'\n[presets.spare]\nbase_url = '{spare.url}'")
        model.respond = lambda request: refuse(500, "down")
        spare.respond = lambda request: say("from the spare")
        assert converse("q").texts("answer") == ["from the spare"]
        model.respond = lambda request: refuse(404, "The model `scripted` does not exist")
        assert converse("q").texts("answer") == ["from the spare"]
    assert spare.headers[0]["Authorization"] is None


def test_auto_moves_on_when_tools_are_refused_but_a_named_protocol_does_not(here, model):
    refusal = refuse(400, "this model does not support tools")
    model.script(refusal, say("Action: calculator\nAction Input: 6*7"), say("Thought: hm"), say("Final Answer: 42"))
    events = converse("q")
    assert events.texts("observation") == events.texts("answer") == ["42"]
    assert "tools" not in model.requests[1] and "malformed" in model.requests[3]["messages"][-1]["content"]
    model.script(refusal)
    assert "--protocol react" in converse("q", protocol="native").texts("failure")[0]


def test_ollama_s_silent_cut_of_a_prompt_is_noticed(here, model):
    model.pages["/v1/models"] = {"data": [{"id": "scripted", "owned_by": "library"}]}
    usage = {"choices": [], "usage": {"prompt_tokens": 2048, "completion_tokens": 1}}
    model.respond = lambda request: [chunk("stop", content="a guess"), usage, DONE]
    events = converse("word " * 8000)
    assert not events.of("answer") and "OLLAMA_CONTEXT_LENGTH" in events.texts("failure")[0]
    usage["usage"]["prompt_tokens"] = 4500  # all of it, to a tokenizer that was made for Chinese
    assert converse("汉字" * 4000).of("answer")


def test_a_reply_that_never_ends_fails_the_run_with_no_retry(cli, model):
    model.respond = lambda request: itertools.repeat(chunk(content="word " * 200 + "\n\n"))
    ran = cli("ask", "q", code=1)
    assert (ran.stdout, len(model.requests)) == ("", 1) and "size limit" in ran.stderr
