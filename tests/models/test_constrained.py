"""The constrained protocol in each family's format, against a scripted server."""

import json

import jsonschema
import pytest

from support.constrained import (
    CALLS,
    actions,
    serve,
    written,
)
from support.model import chunk, end, say


@pytest.mark.parametrize("size", [1, 3, 7, 1000])
def test_qwen_streams_its_thought_but_never_its_tags(here, model, size):
    calls = "\n".join(f"<tool_call>\n{written('calculator', expression=e)}\n</tool_call>" for e in ("1+1", "2+2"))
    text = f"If a <b, add.\n{calls}"
    model.script(say(*(text[n : n + size] for n in range(0, len(text), size))), say("2 and 4 <t"))
    events = serve(model, "Qwen3-4B-GGUF")("q", tools=["calculator"])
    assert actions(events) == [("calculator", "1+1"), ("calculator", "2+2")]
    assert events.texts("thought") == ["If a <b, add."] and events.texts("answer") == ["2 and 4 <t"]
    assert "tool_call" not in "".join(events.texts("delta"))
    *_, called, results = model.requests[1]["messages"]
    assert called["content"] == text and results["content"].startswith("<tool_response>\n2\n</tool_response>")


@pytest.mark.parametrize(
    ("name", "cut", "rest"),
    [
        ("smollm2", '<tool_call>[{"name": "calculator", "arguments": {"expression": "1"}}, {"na', [say("no")]),
        ("qwen3-4b", '<tool_call>\n{"name": "calculator", "arguments": {"expression": "1', [say("no")]),
        (
            "other",
            '{"calls": [{"name": "calculator", "arguments": {"expression": "1',
            [say('{"calls": []}'), say("no")],
        ),
    ],
)
def test_a_cut_call_never_runs(here, model, name, cut, rest):
    model.script(*[CALLS] * (name == "smollm2"), [chunk(content=cut), *end("length")], *rest)
    events = serve(model, name)("1 + 1", tools=["calculator"])
    assert not actions(events) and "output limit" in events.texts("retry")[0] and events.texts("answer") == ["no"]


def test_any_other_server_gets_json_schemas_for_the_step_and_the_answer(cli, model):
    cli.plugin('''
        from pydantic import BaseModel

        class Node(BaseModel):
            size: int
            children: list["Node"] = []

        def measure(tree: Node) -> int:
            """Measures a tree."""
            return tree.size
    ''')
    step = {"thought": "Measuring.", "calls": [{"name": "measure", "arguments": {"tree": {"size": 3}}}]}
    serve(model, "qwen3-4b", "vllm")
    model.script(say(json.dumps(step)), say('{"thought": "", "calls": []}'), say('{"size": 3}'))
    options = ["--model", "qwen3-4b", "--protocol", "constrained", "--schema", "size int"]
    assert json.loads(cli("ask", *options, "q").stdout) == {"size": 3}
    first, _, last = (request["response_format"]["json_schema"]["schema"] for request in model.requests)
    assert last["required"] == ["size"] and "returned: 3" in model.requests[-1]["messages"][-1]["content"]
    jsonschema.validate(step, first)
    for call in (written("measure", tree={"size": 1, "children": [{}]}), written("gone"), written("calculator")):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(step | {"calls": [json.loads(call)]}, first)
