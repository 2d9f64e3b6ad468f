"""Proxies, prices and OpenAI's /responses route."""

import os
import select
import socket
import socketserver
import threading

import pytest

from agentcli.config import endpoint, settings
from agentcli.models.prices import cost_of
from support.model import refuse, response_events, say
from support.turn import converse


@pytest.fixture
def socks(model):
    """A SOCKS5 proxy that notes each name it is asked for, and leads them all to the scripted model."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            client = self.request
            client.recv(16)
            client.sendall(b"\x05\x00")
            proxy.asked.append(client.recv(300)[5:-2].decode())
            client.sendall(b"\x05\x00\x00\x01" + bytes(6))
            with socket.create_connection(model.server_address) as server:
                while data := (source := select.select([client, server], [], [])[0][0]).recv(1 << 16):
                    (server if source is client else client).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.asked, proxy.daemon_threads = [], True
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        yield proxy
        proxy.shutdown()


def test_a_socks_proxy_is_used_as_desktop_tools_write_it_but_not_for_loopback(here, model, socks):
    os.environ["ALL_PROXY"] = f"socks://127.0.0.1:{socks.server_address[1]}"
    model.script(say("direct"), say("by proxy"))
    assert converse("q").texts("answer") == ["direct"] and not socks.asked
    assert converse("q", base_url="http://model.invalid/v1").texts("answer") == ["by proxy"]
    assert set(socks.asked) == {"model.invalid"}


def test_an_http_proxy_is_used(here, model):
    os.environ["http_proxy"] = model.url.removesuffix("/v1")
    model.script(say("by proxy"))
    assert converse("q", base_url="http://model.invalid/v1").texts("answer") == ["by proxy"]
    assert model.headers[0]["Host"] == "model.invalid"


def test_a_listed_price_gives_a_cost_and_an_unknown_one_none(here):
    os.environ["OPENAI_API_KEY"] = "sk-unused-0123456789"
    million = {"input_tokens": 1_000_000, "output_tokens": 0}
    assert cost_of(endpoint.resolve(settings.load(), "openai:gpt-4o-mini"), million) == pytest.approx(0.15)
    assert cost_of(endpoint.resolve(settings.load(), "openai:no-such-model"), million) is None
    assert cost_of(endpoint.resolve(settings.load(), "gpt-4o-mini"), million) == pytest.approx(0.15)  # by a gateway
    assert cost_of(endpoint.resolve(settings.load(), "deepseek-r1:7b"), million) is None


def test_only_openai_itself_gets_the_responses_route(here, model):
    model.script(say("by chat"))
    assert converse("q", model="gpt-5-pro").texts("answer") == ["by chat"]
    here.config(f"[presets.openai]\nbase_url = '{model.url}'")
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
    called = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "calculator"}
    message = {"type": "message", "id": "msg_1", "role": "assistant", "content": []}
    model.script(
        response_events(reasoning, called | {"arguments": '{"expression": "6*7"}'}), response_events(message, text="42")
    )
    events = converse("q", model="openai:gpt-5-pro", tools=["calculator"])
    assert events.texts("observation") == events.texts("answer") == ["42"], events
    sent = {item.get("type"): item for item in model.requests[-1]["input"]}
    assert sent["reasoning"]["encrypted_content"] == "sealed" and sent["function_call_output"]["output"] == "42"
    assert events.of("done")[0]["input_tokens"] == 10


def test_openai_s_refusal_moves_a_model_to_the_responses_route_where_a_cut_call_never_runs(here, model):
    here.config(f"[presets.openai]\nbase_url = '{model.url}'")
    called = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "calculator"}
    message = {"type": "message", "id": "msg_1", "role": "assistant", "content": []}
    model.script(
        refuse(400, "Function tools are not supported for this model. Use /v1/responses instead."),
        response_events(called | {"arguments": '{"expression": "6*7'}),
        response_events(message, text="sorry"),
    )
    events = converse("q", model="openai:new", tools=["calculator"])
    assert events.texts("answer") == ["sorry"] and not any(each["ok"] for each in events.of("observation"))
    assert "JSON" in model.requests[-1]["input"][-1]["output"]


def test_a_gateway_s_refusal_is_followed_too_with_its_preset_s_additions(here, model):
    os.environ["OPENAI_ORG_ID"] = "org-private"
    here.config(f"[presets.work]\nbase_url = '{model.url}?v=1'\nheaders = {{ X-Team = 'a' }}\nextra_body = {{ b = 1 }}")
    message = {"type": "message", "id": "msg_1", "role": "assistant", "content": []}
    model.script(refuse(400, "Use /v1/responses instead."), response_events(message, text="ok"))
    assert converse("q", model="work:new", reasoning_effort="low").texts("answer") == ["ok"]
    assert (model.paths[1], model.headers[1]["X-Team"], model.requests[1]["b"]) == ("/v1/responses?v=1", "a", 1)
    assert model.requests[1]["reasoning"]["effort"] == "low" and "org-private" not in str(model.headers[1])
