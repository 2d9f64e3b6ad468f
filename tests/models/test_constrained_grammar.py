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
from agentcli.models.protocols.grammar import Grammar
from agentcli.models.protocols.guided.form import read_calls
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

    options = {"threads": 1, "context_window": 2048, "program": ""}
    folder = tmp_path_factory.mktemp("grammar")
    with patch.dict(os.environ, AGENTCLI_HOME=str(folder)):
        server = asyncio.run(running(write_gguf(folder), "tiny", options, 0, lambda _: None))
    yield one
    with patch.dict(os.environ, AGENTCLI_HOME=str(folder)):
        embedded.stop_all()


@pytest.mark.parametrize("name", PARAMETERS)
def test_every_value_is_valid(sample, name):
    schema = {"type": "object", "additionalProperties": False} | PARAMETERS[name]
    for seed in range(2):
        grammar = Grammar()
        jsonschema.validate(json.loads(sample(grammar.text(grammar.value(schema)), seed)), schema)


@pytest.mark.parametrize("name", PARAMETERS)
def test_every_action_is_valid(sample, name):
    schema = {"type": "object", "additionalProperties": False} | PARAMETERS[name]
    for seed in range(2):
        grammar = Grammar()
        call = read_calls(f"{name}({sample(grammar.text(grammar.arguments(schema)), seed)})", 0)[0]
        assert call["name"] == name
        jsonschema.validate(call["args"], schema)
