import json
import math
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from safetensors.numpy import save_file
from sentencepiece import SentencePieceTrainer

from agentcli.errors import AgentError
from agentcli.knowledge.embeddings import DEFAULT_MODEL
from agentcli.knowledge.embeddings.download import model_folder
from agentcli.knowledge.embeddings.encoder import Encoder
from support.documents import found, ignore, index, library
from support.program import KEY

TOPICS = [("holiday", "年假"), ("laptop", "电脑"), ("salary", "工资")]


class Embeddings(BaseHTTPRequestHandler):
    """A vector has one place for each topic. The reply is out of order, which its indexes allow."""

    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        vectors = [[0.1, *(float(any(word in text for word in topic)) for topic in TOPICS)] for text in texts]
        data = [{"index": n, "embedding": vector} for n, vector in enumerate(vectors)][::-1]
        status, body = (self.server.faults.pop(0) if self.server.faults else None) or (200, {"data": data})
        self.server.texts += texts * (status == 200)
        self.server.keys.add(self.headers["Authorization"])
        self.send_response(status if self.path == "/v1/embeddings" else 404)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(here):
    with ThreadingHTTPServer(("127.0.0.1", 0), Embeddings) as server:
        server.texts, server.faults, server.keys = [], [], set()
        os.environ["AGENTCLI_BASE_URL"] = f"http://127.0.0.1:{server.server_port}/v1"
        here.config("[network]\nbackoff_seconds = 0.0\nretries = 1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_meaning_crosses_languages_and_keywords_still_find_codes(here, server):
    for name, text in {"a.md": "年假十五天", "b.md": "电脑三年一换", "c.md": "Form XK-9", "d.md": "工资"}.items():
        docs = here.write(f"docs/{name}", text).parent
    index(docs, "embedder")
    assert [found(query, 1) for query in ("holiday", "my laptop", "XK-9")] == [["a.md"], ["b.md"], ["c.md"]]
    assert server.keys == {f"Bearer {KEY}"}


def test_only_new_text_is_embedded_and_an_open_chat_sees_it(here, server):
    docs = here.write("docs/a.md", "# One\n年假\n# Two\n电脑").parent
    index(docs, "embedder")
    open_library = library()
    open_library.search("salary", 1)
    here.write("docs/a.md", "# One\n年假\n# Two\n工资")
    server.texts.clear()
    index(docs, "embedder")
    assert server.texts == ["a > Two\n工资"]
    assert open_library.search("salary", 1).excerpts[0].text == "工资"


def test_a_file_that_was_added_or_renamed_is_found_by_meaning_too(here, server):
    docs = here.write("docs/a.md", "年假").parent
    here.write("docs/other.md", "其他")
    index(docs, "embedder")
    (docs / "a.md").rename(docs / "b.md")
    here.write("docs/c.md", "工资")
    assert (found("holiday", 1), found("salary", 1)) == (["b.md"], ["c.md"])


def test_a_failed_run_keeps_its_work_and_keywords_answer_meanwhile(here, server):
    docs = here.write("docs/a.md", "".join(f"# {n}\nitem{n}\n" for n in range(25))).parent
    server.faults += [(429, {}), None, (401, {"error": f"bad key {KEY}"})]
    with pytest.raises(AgentError, match=r"401.*bad key \[masked"):
        index(docs, "embedder")
    assert len(server.texts) == 10
    for fault in [(503, {}), (200, {"data": []}), (200, {"data": [{"embedding": [1, 2]}]}), (200, "page")]:
        server.faults.append(fault)
        result = library().search("item24", 1)
        assert result.excerpts[0].text == "item24"
        assert "keywords alone" in result.notes[0]
    assert library().search("item24", 1).excerpts[0].text == "item24"
    server.texts.clear()
    index(docs, "embedder")
    assert len(server.texts) == 15


def test_the_encoder_agrees_with_a_textbook_bert(tmp_path):
    random, width = np.random.default_rng(0), 8
    shapes = {f"embeddings.{name}_embeddings.weight": (9, width) for name in ("word", "position", "token_type")}
    dense = ["attention.self.query", "attention.self.key", "attention.self.value", "attention.output.dense"]
    for name in [*dense, "intermediate.dense", "output.dense"]:
        shapes |= {f"encoder.layer.0.{name}.weight": (width, width), f"encoder.layer.0.{name}.bias": (width,)}
    for name in ("embeddings", "encoder.layer.0.attention.output", "encoder.layer.0.output"):
        shapes |= {f"{name}.LayerNorm.weight": (width,), f"{name}.LayerNorm.bias": (width,)}
    weights = {name: random.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
    save_file(weights, tmp_path / "model.safetensors")
    with (tmp_path / "sentencepiece.bpe.model").open("wb") as file:  # its pieces: unknown, start, end, a and b
        options = {"model_type": "word", "vocab_size": 5, "minloglevel": 2}
        SentencePieceTrainer.train(sentence_iterator=iter(["a a b"]), model_writer=file, **options)
    (tmp_path / "1_Pooling").mkdir()

    def linear(x, name):
        return x @ weights[f"encoder.layer.0.{name}.weight"].T + weights[f"encoder.layer.0.{name}.bias"]

    def norm(x, name):
        standard = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
        return standard * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    for kind, pooling, offset in (("bert", "mean_tokens", 0), ("xlm-roberta", "cls_token", 2)):
        config = {"model_type": kind, "hidden_act": "gelu", "num_attention_heads": 2, "num_hidden_layers": 1}
        (tmp_path / "config.json").write_text(json.dumps(config | {"layer_norm_eps": 1e-12, "pad_token_id": 1}))
        (tmp_path / "1_Pooling/config.json").write_text(json.dumps({f"pooling_mode_{pooling}": True}))
        word, position, token_type = (weights[name] for name in list(shapes)[:3])
        x = norm(word[[0, 5, 3, 4, 2]] + position[offset : offset + 5] + token_type[0], "embeddings")
        heads = []
        for query, key, value in zip(*(np.split(linear(x, name), 2, 1) for name in dense[:3]), strict=True):
            shares = np.exp(query.astype(float) @ key.T / 2)
            heads.append(shares / shares.sum(1, keepdims=True) @ value)
        x = norm(x + linear(np.hstack(heads), dense[3]), "encoder.layer.0.attention.output")
        inner = np.vectorize(lambda v: v * (1 + math.erf(v / 2**0.5)) / 2)(linear(x, "intermediate.dense"))
        x = norm(x + linear(inner, "output.dense"), "encoder.layer.0.output")
        short, _ = Encoder(tmp_path)(["b c a", "a b " * 99])
        assert np.allclose(short, x[0] if offset else x.mean(0), atol=0.01)
    (tmp_path / "model.safetensors").write_bytes(b"cut")
    with pytest.raises(AgentError, match="Cannot load the embedding model"):
        Encoder(tmp_path)


@pytest.mark.real_model
def test_the_default_model_matches_across_languages():
    encoder = Encoder(model_folder(DEFAULT_MODEL.removeprefix("local:"), ignore))
    english = encoder(["The cat sleeps.", "Salaries are paid monthly.", "It will rain tomorrow."])
    chinese = encoder(["猫在睡觉。", "工资按月发放。", "明天会下雨。"])
    assert (english @ (chinese / np.linalg.norm(chinese, axis=1, keepdims=True)).T).argmax(1).tolist() == [0, 1, 2]
