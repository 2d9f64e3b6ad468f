"""The embedded model, as it is fetched from a hub on loopback."""

import asyncio
import hashlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from gguf import GGUFReader
from huggingface_hub import constants
from safetensors.numpy import load, save

from agentcli.errors import AgentError, UsageError
from agentcli.events import Notice, Progress
from agentcli.models.embedded.convert import convert
from agentcli.models.embedded.obtain import obtain
from agentcli.models.embedded.source import Repository, parse
from support.tiny_model import checkpoint

pytestmark = pytest.mark.slow

GGUF = b"GGUF" + bytes(2_000_000)


class HubHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        parts = self.path.partition("?")[0].removeprefix("/api/models").split("/")[1:]
        self.server.asked.append(name := "/".join(parts[:2]))
        files = self.server.repositories.get(name, 404)
        if isinstance(files, int):
            return self.send_error(files)
        listing = [{"type": "file", "path": path, "size": len(data), "oid": "0"} for path, data in files.items()]
        body = json.dumps(listing).encode() if parts[2] == "tree" else files["/".join(parts[4:])]
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", "c" * 40)
        self.end_headers()
        if self.command == "GET" and parts[2] != "tree" and self.server.stalls:
            self.wfile.write(body[:1000])
            self.server.stalled.set()
            self.rfile.read(1)
        elif self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET


@pytest.fixture
def hub(here, tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), HubHandler)
    server.repositories, server.asked, server.stalls, server.stalled = {}, [], False, threading.Event()
    server.cache = tmp_path / "hf"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    os.environ.update(HF_ENDPOINT=f"http://127.0.0.1:{server.server_port}", HF_HOME=str(server.cache))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(server.cache / "hub"))
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(server.cache / "assets"))
    yield server
    server.shutdown()
    server.server_close()


async def yes(_):
    return True


def get(names, confirm=yes):
    events = []
    return asyncio.run(obtain(names, Path.cwd(), events.append, confirm))[0], events


def test_the_first_model_served_is_announced_converted_and_then_needs_no_network(hub):
    hub.repositories = {"a/closed": 403, "a/small": checkpoint(), "a/last": {"m.gguf": GGUF}}
    names = ["a/closed", "a/missing", "a/small", "a/last"]
    file, events = get(names)
    assert file.read_bytes()[:4] == b"GGUF" and "a/last" not in hub.asked
    closed, missing, offer = (event.text for event in events if isinstance(event, Notice))
    assert "403" in closed and "404" in missing
    assert all(part in offer for part in ("a/small", "4 MB", os.environ["HF_ENDPOINT"], "hosted"))
    ended = [event.text for event in events if isinstance(event, Progress) and event.done == event.total]
    assert ended == ["Downloading small", "Converting small"]
    hub.asked.clear()
    assert get(names) == (file, []) and not hub.asked


def test_a_sharded_checkpoint_is_converted_to_4_bits_with_its_added_tokens_and_template(tmp_path):
    files = dict(checkpoint(288))
    config, tokenizer = json.loads(files["config.json"]), json.loads(files["tokenizer.json"])
    tokenizer["added_tokens"].append({"id": 288, "content": "<think>", "special": False})
    files["config.json"] = json.dumps(config | {"model_type": "smollm3", "vocab_size": 289}).encode()
    files |= {"tokenizer.json": json.dumps(tokenizer).encode(), "chat_template.jinja": b"{{ tools[:] }}"}
    weights = list(load(files.pop("model.safetensors")).items())
    files |= {f"model-0000{n + 1}-of-00002.safetensors": save(dict(weights[n::2])) for n in range(2)}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    convert(tmp_path, tmp_path / "m.gguf", "Q4_0", lambda *_: None)
    reader = GGUFReader(tmp_path / "m.gguf")
    kinds = {tensor.name: tensor.tensor_type.name for tensor in reader.tensors}
    assert len(kinds) == len(weights) and (kinds["blk.0.ffn_up.weight"], kinds["token_embd.weight"]) == ("Q4_0", "Q8_0")
    assert reader.fields["tokenizer.ggml.tokens"].contents(-1) == "<think>"
    assert reader.fields["tokenizer.chat_template"].contents() == "{{ tools }}"


@pytest.mark.parametrize(("code", "words"), [(401, "HF_TOKEN"), (400, "HF_ENDPOINT")])
def test_other_errors_do_not_move_on(hub, code, words):
    hub.repositories = {"a/first": code, "a/second": {"m.gguf": GGUF}}
    with pytest.raises(AgentError, match=f"{code}.*{words}"):
        get(["a/first", "a/second"])
    assert "a/second" not in hub.asked


def test_a_no_downloads_nothing(hub):
    async def no(_):
        return False

    hub.repositories = {"a/b": {"m.gguf": GGUF}}
    with pytest.raises(UsageError, match=r"Nothing was downloaded.*hosted"):
        get(["a/b"], no)
    assert not list(hub.cache.rglob("blobs/*"))


def test_an_interrupted_download_leaves_nothing_and_the_next_is_whole(hub):
    async def interrupted():
        task = asyncio.create_task(obtain(["a/b"], Path.cwd(), lambda _: None, yes))
        assert await asyncio.to_thread(hub.stalled.wait, 60)
        task.cancel()
        await task

    hub.repositories, hub.stalls = {"a/b": {"m.gguf": GGUF}}, True
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(interrupted())
    assert Repository("a/b").on_disk() is None
    hub.stalls = False
    assert get(["a/b"])[0].read_bytes() == GGUF


FILES = ["m-F16.gguf", "m-Q4_K_M.gguf", "m-Q8_0.gguf", "mmproj-Q8_0.gguf", "Q6_K/m-Q6_K-00001-of-00002.gguf"]
FILES += ["Q6_K/m-Q6_K-00002-of-00002.gguf", "m-Q5_0-00001-of-00002.gguf", "m-BF16.gguf", "README.md"]


@pytest.mark.parametrize(
    ("name", "picked"),
    [
        ("a/b", ["m-Q4_K_M.gguf"]),
        ("a/b:q8_0", ["m-Q8_0.gguf"]),
        ("a/b:F16", ["m-F16.gguf"]),
        ("a/b/m-BF16.gguf", ["m-BF16.gguf"]),
        ("a/b:Q6_K", FILES[4:6]),
        ("a/b:Q5_0", []),  # a shard is missing
        ("a/b:Q4", []),
    ],
)
def test_a_name_picks_a_file(name, picked, tmp_path):
    assert parse(name, tmp_path).pick(FILES) == picked


@pytest.mark.parametrize(
    ("name", "words"), [("notes.txt", "not a GGUF"), ("models/gone.gguf", "neither a file"), ("qwen", "OWNER/NAME")]
)
def test_a_wrong_name_is_explained(name, words, tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    with pytest.raises(UsageError, match=words):
        parse(name, tmp_path)


def test_a_crash_of_the_fetching_child_is_quoted(hub, here):
    os.environ["PYTHONPATH"] = str(here.write("broken/huggingface_hub.py", "raise ImportError('no such part')").parent)
    with pytest.raises(AgentError, match="ImportError: no such part"):
        get(["a/b"])
