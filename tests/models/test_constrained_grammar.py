"""Samples from our grammars on llama.cpp's real server. Its weights are random, so only the grammar keeps order."""

import asyncio
import json
import os
import urllib.request
from unittest.mock import patch

import jsonschema
import pytest

from agentcli.models import embedded
from agentcli.models.embedded.launch import running
from agentcli.models.protocols.grammar import Grammar, literal
from support.tiny_model import write_gguf

LINK = {"type": "object", "properties": {"next": {"anyOf": [{"$ref": "#/$defs/Link"}, {"type": "null"}]}}}
PARAMETERS = {
    "天气.查询": {"properties": {"城市": {"enum": ["北京", 'a"b\\']}, "on": {"type": "boolean"}}, "required": ["城市"]},
    "bare": {"properties": {}},
    "chain": {"properties": {"first": {"$ref": "#/$defs/Link"}}, "required": ["first"], "$defs": {"Link": LINK}},
    "pair": {"properties": {"of": {"type": "array", "items": {"const": 1}, "minItems": 2, "maxItems": 2}}},
    "wide": {"properties": {f"p{n}": {"type": "null"} for n in range(4)}, "required": ["p1", "p3"]},
}


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    def one(rules, seed=0, **fields):
        body = {"prompt": "a", "grammar": rules, "seed": seed, "temperature": 50, "n_predict": 1900} | fields
        headers = {"Authorization": f"Bearer {server.key}"}
        request = urllib.request.Request(server.url.replace("/v1", "/completion"), json.dumps(body).encode(), headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return json.load(reply)["content"]

    folder = tmp_path_factory.mktemp("grammar")
    with patch.dict(os.environ, AGENTCLI_HOME=str(folder)):
        server = asyncio.run(running(write_gguf(folder), "tiny", 1, 2048, 0, lambda _: None))
    yield one
    with patch.dict(os.environ, AGENTCLI_HOME=str(folder)):
        embedded.stop_all()


@pytest.mark.parametrize("name", PARAMETERS)
def test_every_value_is_valid(sample, name):
    schema = {"type": "object", "additionalProperties": False} | PARAMETERS[name]
    for seed in range(2):
        grammar = Grammar()
        jsonschema.validate(json.loads(sample(grammar.text(grammar.value(schema)), seed)), schema)


def test_prose_cannot_open_a_call(sample):
    """The model is pushed to write nothing but the tag's characters."""
    grammar = Grammar()
    rules = grammar.text(f"{literal('x')} {grammar.text_without('<ca')}")
    text = sample(rules, n_predict=300, temperature=100, min_p=0, top_p=1, logit_bias=[[c, 5000] for c in "<ca"])
    assert "<c" in text and "<<" in text and "ca" in text and "<ca" not in text
