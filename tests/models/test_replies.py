"""The shapes in which providers send calls and reasoning."""

import json
import random

import pytest

from support.model import DONE, USAGE, Plain, call, chunk, end, fragment, refuse, results, say
from support.turn import converse

NOTE = 'def note(text: str) -> str:\n    """Note a text."""\n    return "noted " + text'
A, B = '{"text": "a"}', '{"text": "b"}'


@pytest.fixture(autouse=True)
def note(here):
    here.plugin(NOTE)


def ran(events):
    return [event["text"].removeprefix("noted ") for event in events.of("observation") if event["ok"]]


def both(cut):
    """Two calls with the name, index and id in each piece."""
    return [fragment(piece, "note", index=n, id=str(n)) for n, args in enumerate((A, B)) for piece in cut(args)]


TWO_CALLS = {
    "no index": [fragment(A, "note", id="1"), fragment(B, "note", id="2")],
    "one index": [fragment(A, "note", index=0, id="1"), fragment(B, "note", index=0, id="2")],
    "no ids": [fragment(A, "note", index=0), fragment(B, "note", index=1)],
    "one id": [fragment(A, "note", index=0, id="x"), fragment(B, "note", index=1, id="x")],
    "interleaved": [
        fragment(A[:5], "note", index=0, id="1"), fragment(B[:5], "note", index=1, id="2"),
        fragment(A[5:], index=0), fragment(B[5:], index=1),
    ],
    "name in each piece": both(lambda a: (a[:4], a[4:])),
    "no index or id": [fragment(*piece) for a in (A, B) for piece in (("", "note"), (a[:4],), (a[4:],))],
    "run together": [fragment(A + B, "note", index=0, id="1")],
    "echoed at the end": both(lambda a: (a[:4], a[4:], a)),
    "all so far in each": both(lambda a: (a[:4], a)),
    "{} first": both(lambda a: ("{}", a)),
    "objects": [fragment(json.loads(A), "note", index=0, id="1"), fragment(json.loads(B), "note", index=1, id="2")],
    "encoded twice": both(lambda a: [json.dumps(a)]),
}  # fmt: skip


@pytest.mark.parametrize("shape", TWO_CALLS)
def test_two_calls_run_once_each_however_they_are_streamed(model, shape):
    model.script([*TWO_CALLS[shape], *end("stop")], say("done"))
    assert sorted(ran(converse("q"))) == ["a", "b"]


@pytest.mark.parametrize(
    ("arguments", "finish", "told"),
    [('{"text": "a', "length", "output limit"), ('{"text": "a"', "tool_calls", "JSON"), ("[1]", "tool_calls", "JSON")],
)
def test_a_call_that_is_not_whole_never_runs_and_the_model_is_told(model, arguments, finish, told):
    model.script([fragment(arguments, "note", index=0, id="1"), *end(finish)], call("note", text="b"), say("done"))
    assert ran(converse("q")) == ["b"]
    assert told in results(model.requests[1])[0]
    assert model.requests[1]["messages"][-2]["tool_calls"][0]["function"]["arguments"] == "{}"


def test_an_emoji_cut_between_chunks_is_whole_again(model):
    halves = [fragment('{"text": "\ud83d', "note", index=0, id="1"), fragment('\ude00"}', index=0)]
    model.script([*halves, *end("tool_calls")], say("a\ud83d", "\ude00"))
    events = converse("q")
    assert ran(events) == ["😀"] and events.texts("answer") == ["".join(events.texts("delta"))] == ["a😀"]


def test_a_cut_answer_is_no_answer(model):
    model.script([chunk("length", content="The sum is 1"), *end("stop")])
    events = converse("q")
    assert not events.of("answer") and "cut off" in events.texts("failure")[0]


def test_a_reply_is_read_however_it_is_framed(model):
    body = {"choices": [{"message": {"content": "whole"}, "finish_reason": "stop"}]}
    for reply in (Plain(200, body), [json.dumps(body)], ["data: ping\n\n", f"data: {json.dumps(body)}"]):
        model.script(reply)
        assert converse("q").texts("answer") == ["whole"]


def test_a_server_that_refuses_to_count_tokens_is_not_asked_to(model):
    model.script(refuse(400, "Unrecognized request argument: stream_options"), say("ok"))
    assert converse("q").texts("answer") == ["ok"] and "stream_options" not in model.requests[1]


def test_usage_that_each_chunk_repeats_counts_once(model):
    usage = [{"usage": {"prompt_tokens": 7, "completion_tokens": n}} for n in (1, 2)]
    model.script([chunk(content="a") | usage[0], chunk("stop", content="b") | usage[1], DONE])
    (done,) = converse("q").of("done")
    assert (done["input_tokens"], done["output_tokens"]) == (7, 2)
    assert model.requests[0]["stream_options"] == {"include_usage": True}


def test_a_name_that_providers_refuse_is_sent_as_an_alias(here, model):
    here.plugin('from agentcli.plugin import tool\n@tool(name="天气.查询", description="d")\ndef f(): return 1', "w.py")
    model.script(lambda request: call(request["tools"][0]["function"]["name"]), say("done"))
    assert converse("q", tools=["天气.查询"]).of("observation")[0]["tool"] == "天气.查询"


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>{"name": "note", "arguments": {"text": "a"}}</tool_call>',
        'I will note it.\n<tool_call>\n[{"name": "note", "arguments": {"text": "a"}}]\n</tool_call>',
        '{"name": "note", "arguments": {"text": "a"}}</tool_call>',
        "<tool_call><function=note><parameter=text>\na\n</parameter></function></tool_call>",
        "<function=note><parameter=text>a</parameter></function></tool_call>",
    ],
)
def test_a_call_written_as_text_is_recovered_and_marked(model, text):
    model.script(say(*text), say("done"))
    events = converse("q")
    assert ran(events) == ["a"] and events.of("action")[0]["recovered"]
    assert "note" not in "".join(events.texts("delta")).replace("I will note it.", "")


def test_a_call_in_xml_may_have_a_parameter_that_allows_anything(here, model):
    source = """
        from langchain_core.tools import StructuredTool

        schema = {"type": "object", "properties": {"a": True}}
        keep = StructuredTool(name="keep", description="Keeps.", args_schema=schema, func=lambda **_: "ok")
    """
    here.plugin(source, "keep.py")
    model.script(say("<tool_call><function=keep><parameter=a>[1]</parameter></function></tool_call>"), say("done"))
    assert converse("q").of("action")[0]["args"] == {"a": [1]}


@pytest.mark.parametrize(
    "form", ["For example:\n{}", "```\n{}\n```", "Write `{}` to call it.", "{}\nis how a call looks."]
)
def test_a_quoted_call_stays_text(model, form):
    text = form.format('<tool_call>{"name": "note", "arguments": {"text": "a"}}</tool_call>')
    model.script(say(text))
    events = converse("q")
    assert events.texts("answer") == [text] and not events.of("action")


def test_a_recovered_call_passes_the_gate(here, model):
    model.script(
        say('<tool_call>{"name": "write_file", "arguments": {"path": "a", "content": ""}}</tool_call>'), say("no")
    )
    assert not converse("q").of("observation")[0]["ok"] and not (here.folder / "a").exists()


@pytest.mark.parametrize(
    ("pieces", "returned"),
    [
        ([{"reasoning_content": "wh"}, {"reasoning_content": "y"}], {"reasoning_content": "why"}),
        ([{"reasoning": "why"}], {"reasoning": "why"}),
        (
            [{"reasoning_details": [{"type": "reasoning.text", "index": 0, **part}]}
             for part in ({"text": "wh"}, {"text": "y", "signature": "s"})],
            {"reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "why", "signature": "s"}]},
        ),
        ([{"content": "<think>why</think>"}], {}),
        ([{"content": "why</think>"}], {}),
        ([{"content": "<think>wh</think>\n<think>y</think>"}], {}),
    ],
)  # fmt: skip
def test_reasoning_is_shown_and_goes_back_as_it_came(model, pieces, returned):
    model.script([*(chunk(**piece) for piece in pieces), *call("note", text="a")], say("done"))
    assert converse("q").texts("thought") == ["why"]
    sent = model.requests[1]["messages"][-2]
    assert {name: sent[name] for name in sent.keys() - {"role", "content", "tool_calls"}} == returned


def test_after_a_switch_each_provider_gets_the_history_as_it_wants(here, model):
    presets = "".join(f"[presets.{name}]\nbase_url = '{model.url}'\n" for name in ("gemini", "kimi"))
    here.config(presets)
    signature = {"google": {"thought_signature": "signed"}}
    signed = [fragment(A, "note", id="1", extra_content=signature), chunk("stop"), USAGE, DONE]
    model.script(
        signed, say("one"), [chunk(reasoning_content="why"), *call("note", text="b")], say("two"), say("three")
    )
    to = lambda name: lambda runtime: runtime.switch_model(name)  # noqa: E731
    converse(to("gemini"), "q", to("kimi"), "q", to("gemini"), "q", temperature=0.5, max_output_tokens=9)
    to_kimi, to_gemini = ([m for m in r["messages"] if m.get("tool_calls")] for r in model.requests[3:])
    assert [m["reasoning_content"] for m in to_kimi] == [" ", "why"] and "signed" not in str(to_kimi)
    signatures = [m["tool_calls"][0]["extra_content"]["google"]["thought_signature"] for m in to_gemini]
    assert signatures == ["signed", "skip_thought_signature_validator"] and "why" not in str(to_gemini)
    assert [(r.get("temperature"), r["max_tokens"]) for r in model.requests[3:]] == [(None, 9), (0.5, 9)]


def test_reasoning_can_be_turned_off(here, model):
    model.script(say("ok"))
    here.config(f"[presets.qwen]\nbase_url = '{model.url}'")
    converse("q", model="qwen", reasoning="off")
    assert model.requests[0]["enable_thinking"] is False


STREAMS = [
    ("native", "<think>a < b</think>\n\nUse `</think>` and List<String> {\"name\": 1}."),
    ("native", '想一想</think>好的。\n<tool_call>{"name": "note", "arguments": {"text": "汉字 </tool"}}</tool_call>'),
    ("react", 'Thought: note it\nAction: note\nAction Input: {"text": "a"}\nObservation: invented\nFinal Answer: no'),
    ("react", "<think>hm</think>**Thought:** easy\n**Final Answer:** a\n\nObservation: this is the answer's own line"),
    ("react", 'Action:\n```json\n{"action": "note", "action_input": {"text": "Action: b"}}\n```'),
]  # fmt: skip


@pytest.mark.parametrize(("protocol", "text"), STREAMS)
def test_any_cutting_of_a_reply_gives_the_same_turn(model, protocol, text):
    def outcome(cuts):
        model.replies[:] = [say(*(text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True))), say("done")]
        events = converse("q", protocol=protocol, tools=["note"])
        return events.texts("thought"), [event["args"] for event in events.of("action")], events.texts("answer")

    rng, whole = random.Random(text), outcome([])
    assert whole[2]
    for count in (2, 5, 9, 20, 30, len(text) - 1):
        assert outcome(sorted(rng.sample(range(1, len(text)), count))) == whole
