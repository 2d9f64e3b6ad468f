"""Which provider the keys pick, and what a preset adds to a request."""

import os

import pytest

from agentcli.config import endpoint, settings
from agentcli.errors import UsageError
from support.model import DONE, Plain, chunk, refuse, say
from support.turn import converse

KEY = "sk-0123456789"
NO_MODEL = dict.fromkeys(("AGENTCLI_MODEL", "AGENTCLI_BASE_URL", "AGENTCLI_API_KEY"))


def resolved(*keys, **flags):
    for name in NO_MODEL:
        os.environ.pop(name, None)
    os.environ.update(dict.fromkeys(keys, KEY))
    return endpoint.resolve(settings.load(flags=flags))


@pytest.mark.parametrize(
    ("keys", "provider"),
    [
        (["ANTHROPIC_API_KEY"], "anthropic"),
        (["GOOGLE_API_KEY"], "gemini"),
        (["ZHIPUAI_API_KEY"], "zhipu"),
        (["ZHIPUAI_API_KEY", "OPENAI_API_KEY"], "openai"),
        (["GOOGLE_API_KEY", "ANTHROPIC_API_KEY", "WORK_KEY"], "work"),
    ],
)
def test_a_usual_key_is_enough_but_moves_nobody(here, monkeypatch, keys, provider):
    monkeypatch.setattr(endpoint, "_has_local_model", lambda _: False)  # the hub's folder is fixed at its import
    here.config("[presets.work]\nbase_url = 'http://localhost:1/v1'\nkey_variables = ['WORK_KEY']")
    assert ((used := resolved(*keys)).provider, used.key) == (provider, KEY)


def test_a_user_of_the_local_model_stays_on_it(cli):
    env = NO_MODEL | {"ANTHROPIC_API_KEY": KEY, "HF_HOME": str(cli.home / "hub")}
    assert "# Model: claude" in cli("config", env=env).stdout
    cli.write(cli.home / "hub/hub/models--Qwen--Qwen3-4B-GGUF/snapshots/a/model-Q4_K_M.gguf", "")
    assert "# Model: local" in cli("config", env=env).stdout


def test_what_spoke_openai_s_protocol_still_does(here):
    assert not resolved(model="claude", base_url="https://api.anthropic.com/v1").preset["langchain"]
    assert resolved(model="groq:llama", base_url="http://localhost:1/v1").model == "groq:llama"
    assert resolved(model="groq:llama").preset["langchain"] == "groq"
    here.config("""
        [presets.anthropic]
        base_url = "https://api.anthropic.com/v1"
        key_variables = ["ANTHROPIC_API_KEY"]
        [presets.groq]
        base_url = "http://localhost:1/v1"
    """)
    assert not resolved("ANTHROPIC_API_KEY").preset["langchain"] and not resolved(model="groq:m").preset["langchain"]


def test_azure_names_what_is_missing(here):
    with pytest.raises(UsageError, match="AZURE_OPENAI_ENDPOINT"):
        resolved("AZURE_OPENAI_API_KEY", model="azure_openai")
    with pytest.raises(UsageError, match="--model azure_openai:NAME"):
        resolved(model="azure_openai", base_url="http://localhost:1")


def test_headers_body_effort_and_query_are_sent_and_keys_among_them_are_not_shown(cli, model):
    cli.config(f"""
        [presets.work]
        base_url = "{model.url}/?version=1&key=sk-in-query-0123"
        headers = {{ X-Team = "blue", authorization = "Basic ${{LOGIN}}" }}
        extra_body = {{ top_k = 3, template = {{ a = 1 }} }}
        reasoning_off = {{ template = {{ think = false }} }}
    """)
    model.script(say("ok"), say("ok"))
    env, ask = {"LOGIN": KEY}, ("ask", "--model", "work:m", "--reasoning-effort", "high", "--debug", "q")
    shown = cli(*ask, env=env).stderr + cli(*ask, "--reasoning", "off", env=env).stderr + cli("config", env=env).stdout
    assert model.paths[0] == "/v1/chat/completions?version=1&key=sk-in-query-0123"
    assert (model.headers[0]["X-Team"], model.headers[0].get_all("Authorization")) == ("blue", [f"Basic {KEY}"])
    first, second = model.requests
    assert (first["top_k"], first["reasoning_effort"], second["template"]) == (3, "high", {"a": 1, "think": False})
    assert KEY not in shown and "sk-in-query" not in shown
    assert "needs LOGIN" in cli(*ask, code=2).stderr


def test_a_model_that_refuses_to_stop_reasoning_is_asked_plainly(here, model):
    here.config(f"[presets.work]\nbase_url = '{model.url}'\nreasoning_off = {{ thinking = false }}")
    model.respond = lambda request: refuse(400, "该模型始终思考", "1210") if "thinking" in request else say("ok")
    assert (
        converse("a", "b", model="work", reasoning="off").texts("answer") == ["ok", "ok"] and len(model.requests) == 3
    )


def test_gemini_s_wait_and_thinking_tokens_count(here, model):
    slow = Plain(429, [{"error": {"code": 429, "message": "Slow down", "details": [{"retryDelay": "0.01s"}]}}])
    usage = {"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}}
    model.script(slow, [chunk("stop", content="ok"), usage, DONE])
    events = converse("q")
    assert (events.of("retry")[0]["seconds"], events.of("done")[0]["output_tokens"]) == (0.01, 105)
