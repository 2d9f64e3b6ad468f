"""The embedded model, on llama.cpp's real server."""

import asyncio
import json
import os
import signal
import stat
import sys
import urllib.error
import urllib.request
from unittest.mock import Mock

import pytest
from huggingface_hub import constants

from agentcli import events
from agentcli.config import endpoint, settings
from agentcli.errors import AgentError, UsageError
from agentcli.models import embedded
from agentcli.models.chat import chat_model
from agentcli.models.embedded import launch
from support.program import wait_until
from support.tiny_model import write_gguf

pytestmark = pytest.mark.slow

NO_PROVIDER = {"AGENTCLI_MODEL": None, "AGENTCLI_BASE_URL": None, "AGENTCLI_API_KEY": None}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return write_gguf(tmp_path_factory.mktemp("tiny"))


def start(file):
    return embedded.start(str(file), settings.load(), lambda _: None, None)


def status(server, key):
    request = urllib.request.Request(server.url.replace("/v1", "/props"), headers={"Authorization": f"Bearer {key}"})
    try:
        with urllib.request.urlopen(request) as reply:
            return reply.status
    except urllib.error.HTTPError as error:
        return error.code
    except OSError:
        return None


def test_a_missing_extra_names_the_command_and_the_alternative(here, monkeypatch):
    monkeypatch.setattr(embedded, "find_spec", lambda _: None)
    with pytest.raises(UsageError, match=r"(?s)pip install.*agentcli\[local\].*hosted"):
        asyncio.run(start("a/b"))


def test_two_starts_share_one_private_server_until_it_is_stopped(here, tiny, monkeypatch):
    async def both():
        return await asyncio.gather(start(tiny), start(tiny))

    os.environ["AGENTCLI_WARM_SECONDS"] = "60"
    here.write("xllamacpp.py", "raise SystemExit(3)")  # the working folder is never imported from
    monkeypatch.setattr(launch, "_spawn", spawn := Mock(wraps=launch._spawn))
    try:
        first, second = asyncio.run(both())
        assert spawn.call_count == 1  # a spare one would outlive the stop
        assert first == second and (first.model, first.context_window) == ("tiny", 2048)
        assert (status(first, first.key), status(first, "wrong")) == (200, 401)
        [state] = here.home.rglob("state.json")
        assert stat.S_IMODE(state.stat().st_mode) == 0o600
        os.kill(json.loads(state.read_text())["pid"], signal.SIGKILL)
        wait_until(lambda: (again := asyncio.run(start(tiny))) != first and status(again, again.key) == 200)
        restarted = asyncio.run(start(tiny))
    finally:
        stopped = embedded.stop_all()
    assert (stopped, embedded.stop_all()) == (1, 0)
    wait_until(lambda: status(restarted, restarted.key) is None)


PROGRAM = """#!{python}
import json, os, sys
from http.server import BaseHTTPRequestHandler, HTTPServer

open({log!r}, "a").write("started\\n")
assert {speed} and os.environ["LLAMA_API_KEY"] not in sys.argv


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.end_headers()
        timings = dict(prompt_per_second={speed}, predicted_per_second={speed})
        self.wfile.write(json.dumps(dict(timings=timings, default_generation_settings=dict(n_ctx=99))).encode())

    do_POST = do_GET


HTTPServer(("127.0.0.1", int(sys.argv[sys.argv.index("--port") + 1])), Handler).serve_forever()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="the program is a script")
@pytest.mark.parametrize(("speed", "wins", "starts"), [(1e12, True, 3), (0.001, False, 1), (0, False, 2)])
def test_a_llama_server_on_the_path_is_timed_once_and_used_if_it_is_faster(here, tiny, speed, wins, starts):
    log = here.folder / "starts.log"
    program = here.write("bin/llama-server", PROGRAM.format(python=sys.executable, log=str(log), speed=speed))
    program.chmod(0o755)
    os.environ.update(PATH=f"{program.parent}{os.pathsep}{os.environ['PATH']}", AGENTCLI_WARM_SECONDS="60")
    for _ in range(2):
        try:
            server = asyncio.run(start(tiny))
            assert server.engine == (str(program) if wins else "xllamacpp") and status(server, server.key) == 200
        finally:
            embedded.stop_all()
        wait_until(lambda server=server: status(server, server.key) is None)
    assert len(log.read_text().split()) == starts


def test_a_configured_server_that_is_missing_is_named(here, tiny):
    (here.home / "config.toml").write_text('[local]\nserver = "/no/such/llama-server"\n')
    with pytest.raises(UsageError, match="/no/such/llama-server"):
        asyncio.run(start(tiny))


def test_a_new_server_takes_the_start_of_the_prompt_from_the_disk_but_never_a_question(here, tmp_path):
    def first_request():
        chat = chat_model(endpoint.resolve(loaded), loaded)
        try:
            return chat.bind_tools([function], max_tokens=1).invoke("my secret question").usage_metadata
        finally:
            embedded.stop_all()

    os.environ["AGENTCLI_WARM_SECONDS"] = "60"
    function = {"name": "f", "description": "F.", "parameters": {"type": "object", "properties": {}}}
    loaded = settings.load(flags={"model": f"local:{write_gguf(tmp_path, window=8192)}"})
    seen = []
    token = events.LISTENER.set(seen.append)
    try:
        first_request()
        reading = [each for each in seen if isinstance(each, events.Progress) and "Reading" in each.text]
        assert len(reading) > 2 and reading[-1].done == reading[-1].total
        seen.clear()
        usage = first_request()
    finally:
        events.LISTENER.reset(token)
    assert not [each for each in seen if isinstance(each, events.Progress) and "Reading" in each.text]
    assert usage["input_tokens"] > 1500 and usage["input_tokens"] - usage["input_token_details"]["cache_read"] < 100
    [saved] = here.home.glob("cache/local/prompts/*")
    assert as_tokens("Tools:") in saved.read_bytes() and as_tokens("secret") not in saved.read_bytes()


def as_tokens(text):
    """As llama.cpp stores the tiny model's, which are single characters."""
    return b"".join((ord(each) - 31).to_bytes(4, "little") for each in text)


def test_a_reply_that_never_ends_is_cut(here, tmp_path):
    loaded = settings.load(flags={"model": f"local:{write_gguf(tmp_path, window=8192)}"})
    try:
        reply = chat_model(endpoint.resolve(loaded), loaded).invoke("hi", ignore_eos=True, grammar="root ::= [a-z]+")
    finally:
        embedded.stop_all()
    assert reply.response_metadata["finish_reason"] == "length" and reply.usage_metadata["output_tokens"] == 2048


def test_a_damaged_file_is_named(here, tiny):
    (here.folder / "cut.gguf").write_bytes(tiny.read_bytes()[:5000])
    with pytest.raises(AgentError, match=r"Cannot load .*cut\.gguf.*damaged"):
        asyncio.run(start("cut.gguf"))


@pytest.mark.parametrize("seconds", ["0", "1"])
def test_the_server_exits_after_the_run(cli, tiny, seconds):
    """Even random weights can only give a valid value under the grammar."""
    cli.write("schema.json", json.dumps({"properties": {"n": {"enum": [1, 2]}}, "required": ["n"], "type": "object"}))
    options = ["--model", f"local:{tiny}", "--schema", "schema.json", "--tools", "none"]
    ran = cli("ask", *options, "hi", env=NO_PROVIDER | {"AGENTCLI_WARM_SECONDS": seconds})
    assert "Loading tiny" in ran.stderr and json.loads(ran.stdout)["n"] in (1, 2)
    wait_until(lambda: not list(cli.home.rglob("state.json")))


@pytest.mark.real_model
def test_a_real_model_answers_through_the_cli(cli):
    network = {name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_", "REQUESTS_"))}
    network |= {name: value for name, value in os.environ.items() if name.lower().endswith("_proxy")}
    env = NO_PROVIDER | network | {"HF_HOME": constants.HF_HOME}
    options = ["--model", "local:HuggingFaceTB/SmolLM2-135M-Instruct", "--json"]
    ran = cli("ask", *options, "What is the capital of France?", env=env, timeout=900)
    assert "Paris" in ran.events("answer")[0]["text"]
    ran = cli("ask", *options, "--dry-run", "--tools", "calculator", "What is 17 * 23?", env=env, timeout=900)
    assert ran.events("done")[0]["output_tokens"] > 0
    assert all(action["args"].keys() == {"expression"} for action in ran.events("action"))
