import io
import json

from agentcli.events import Action, Answer, Delta, Done, Observation, Retry, Table, Thought
from agentcli.render.plain import JsonView, PlainView


def test_steps_are_labelled_lines_that_a_result_cannot_imitate():
    view = PlainView(out := io.StringIO(), fold_lines=2, with_answer=False)
    for event in (
        Delta("Look"), Thought("Look\x1b[2J."), Action("a", "t", {"城市": 1}, 1, recovered=True),
        Thought("Inner.", parent="a"), Observation("a", "x\ny\nw\nz\nAction #2: rm", False, "t", 1, printed="hi\n"),
        Retry("Busy.", 2), Answer("Done."), Done(2, 1.0),
    ):  # fmt: skip
        view.show(event)
    assert out.getvalue().splitlines() == [
        "Thought: Look.",
        'Action #1 (recovered from text): t {"城市": 1}',
        "    Thought: Inner.",
        "Printed #1: hi",
        "Observation #1 (failed): x",
        "  … 2 more lines",
        "  z",
        "  Action #2: rm",
        "Busy. (next try in 2.0s)",
        "2 steps · 1.0s",
    ]


def test_json_is_strict_and_one_line_that_keeps_every_character():
    text = "北京\n\x1b[2J\x85\x9b\u2028\ud800"
    JsonView(out := io.StringIO()).show(Observation("a", text, True, display=Table(["n"], [[float("nan")]])))
    assert out.getvalue().removesuffix("\n").isprintable()
    event = json.loads(out.getvalue())
    assert (event["text"], event["display"]["rows"]) == (text, [[None]])
