import pytest

from agentcli.events import (
    Action,
    Answer,
    Approval,
    Chart,
    Checklist,
    Code,
    Delta,
    Diff,
    Done,
    Draft,
    Failure,
    Notice,
    Observation,
    Output,
    Progress,
    Question,
    Retry,
    Step,
    Table,
    Thought,
    Typing,
)  # fmt: skip
from support.drawing import drawn, inside, scene_of, texts, widths

FOREIGN = "[/path] [red]x 北京🙂 \x1b[2J\x1b]0;t\x07\x9b1m\x08\u202e\tend " + "长" * 50 + "w" * 90
DISPLAYS = [
    None,
    Table([FOREIGN, "n"], [[FOREIGN, 1], [None]], FOREIGN),
    Diff(f"-{FOREIGN}\n+b"),
    Code(FOREIGN, "python"),
    Chart("bar", [FOREIGN, "b"], {FOREIGN: [1, -2], "c": [None, float("nan")]}, FOREIGN),
    Chart("line", [FOREIGN, "北京"], {FOREIGN: [1, 2]}, FOREIGN),
    Checklist([FOREIGN, "b"], 1),
    Table(["a"], 7),
]


def live(scene, height=10):
    return "\n".join(texts(scene.under_way(height)))


@pytest.mark.parametrize("width", [20, 40, 81])
@pytest.mark.parametrize("display", DISPLAYS)
@pytest.mark.parametrize("compact", [True, False])
def test_every_panel_is_square_and_holds_no_control_character(width, display, compact):
    lines = drawn(
        Thought(FOREIGN), Thought(FOREIGN, reasoning=True), Action("a", FOREIGN, {FOREIGN: FOREIGN, "b": [1]}, 1, True),
        Observation("a", FOREIGN, False, FOREIGN, 1, 2.0, "p" + FOREIGN, f"{FOREIGN}\n{FOREIGN}", display),
        Action("b", "t", {}), Observation("b", "x", True, summary=FOREIGN), width=width, compact=compact,
    )  # fmt: skip
    assert widths(lines) == {width}
    assert all(line.isprintable() for line in lines)


def test_an_action_spells_out_control_characters_that_could_hide_a_command():
    assert inside(drawn(Action("a", "shell", {"command": "rm x\rls"}), Failure("")))[:1] == [
        r"shell  command: rm x\rls"
    ]


def test_a_long_result_keeps_both_ends_and_says_how_to_see_it():
    result = Observation("a", "\n".join(f"row {n}" for n in range(100)), True, "t", 7)
    assert inside(drawn(result)) == ["row 0", "row 1", "row 2", "… 92 more lines", *result.text.split("\n")[-5:]]
    assert "/show 7" in drawn(result)[-1]
    assert inside(drawn(result, fold=0)) == result.text.split("\n")


def test_a_replayed_question_folds_its_attachment():
    lines = drawn(Question("look\n" + "line\n" * 500))
    assert (lines[0], lines[9], len(lines)) == ("> look", "  … 477 more lines", 25)


def test_text_before_a_call_streams_and_then_becomes_a_thought():
    scene = scene_of(Step(1), Delta("I will "), Delta("add."))
    assert not scene.take_finished(10)
    assert "I will add." in live(scene)
    scene.add(Thought("I will add."))
    lines = texts(scene.take_finished(10))
    assert "Thought" in lines[0]
    assert inside(lines) == ["I will add."]
    assert "add" not in live(scene)


def test_no_thought_is_invented():
    assert "Thought" not in "".join(drawn(Step(1), Delta("\n"), Action("a", "t", {}), Observation("a", "x", True)))


def test_reasoning_streams_in_a_panel_and_stays_out_of_the_answer():
    scene = scene_of(Step(1), *(Delta(f"idea {n}\n", reasoning=True) for n in range(50)))
    assert "Thought" in live(scene)
    assert "idea 49" in live(scene)
    assert len(scene.under_way(10)) <= 11
    scene.add(Answer("Yes."))
    lines = texts(scene.take_finished(10))
    assert (inside(lines), lines[-1]) == ([f"idea {n}" for n in range(50)], "Yes.")


@pytest.mark.parametrize("ending", [Answer, Thought])
def test_text_that_outgrew_the_live_region_is_not_drawn_again(ending):
    parts = [f"Part {n}.\n\n" for n in range(40)]
    scene, lines = scene_of(Step(1)), []
    for part in parts:
        scene.add(Delta(part))
        lines += scene.take_finished(10)
    assert len(lines) > 70
    scene.add(ending("".join(parts).strip()))
    assert list(filter(None, texts(lines + scene.take_finished(10)))) == [part.strip() for part in parts]


def test_a_failed_try_is_marked_and_counted_down():
    scene = scene_of(Step(1), Delta("It is fo"), Retry("Rate limit.", 600))
    assert texts(scene.take_finished(10))[:2] == ["It is fo", "The text above was interrupted."]
    assert "Trying again in " in live(scene)


def test_a_running_call_shows_its_output_and_says_when_it_was_stopped():
    scene = scene_of(Action("a", "build", {}, 1), Output("a", "10%\r90%\n"))
    assert "90%" in live(scene)
    assert "10%" not in live(scene)
    assert "Running " in live(scene)
    scene.add(Failure("Interrupted.", 130))
    assert inside(texts(scene.take_finished(10)))[1:] == ["90%", "Stopped before it gave a result."]
    assert not live(scene)


def test_many_running_calls_fit_the_live_region():
    shown = live(scene_of(*(Action(str(n), "t", {}, n + 1) for n in range(30)))).split("\n")
    assert (len(shown), shown[-1]) == (10, "… and 21 more")


def test_sub_agents_nest_under_their_calls():
    scene = scene_of(
        Action("a", "flights", {}, 1), Action("b", "hotels", {}, 2), Action("c", "search", {}, parent="a"),
        Delta("Two are free", parent="b"),
    )  # fmt: skip
    shown = live(scene, 16)
    assert shown.index("flights #1") < shown.index("│ ├─ Observation") < shown.index("Two are free")
    for event in (Observation("c", "CA123", True, parent="a"), Answer("Take it", parent="a")):
        scene.add(event)
    scene.add(Observation("a", "Take it", True, number=1))
    lines = texts(scene.take_finished(10))
    assert [line.partition(" ─")[0] for line in lines if "╭" in line or "├" in line] == [
        "╭─ Action #1",
        "│ ╭─ Action · in flights #1",
        "│ ├─ Observation",
        "╭─ Observation #1 · flights",
    ]
    assert widths(lines) == {60}
    assert "".join(lines).count("Take it") == 1


def test_a_sub_agent_that_timed_out_leaves_nothing_running():
    events = Action("a", "agent", {}), Action("b", "slow", {}, parent="a"), Observation("a", "timed out", False)
    assert not live(scene_of(*events))


def test_the_plans_current_step_stays_in_sight_until_all_are_done():
    steps = ["Read", "Fix", "Test"]
    scene = scene_of(Observation("a", "", True, display=Checklist(steps, 1)), Action("b", "edit", {}))
    assert inside(texts(scene.take_finished(10)))[:3] == ["✓ Read", "▸ Fix", "○ Test"]
    assert "✓▸○ 2/3 Fix" in live(scene)
    scene.add(Observation("c", "", True, display=Checklist(steps, 3)))
    assert "/3" not in live(scene)


def test_progress_shows_until_it_is_done():
    scene = scene_of(Progress("Downloading", 50_000_000, 200_000_000, "bytes"))
    assert live(scene).endswith("50/200 MB")
    scene.add(Progress("Downloading", 200_000_000, 200_000_000, "bytes"))
    assert "Downloading" not in live(scene)


def test_marks_and_footer():
    assert "recovered from text" in drawn(Action("a", "t", {}, recovered=True), Failure(""))[0]
    assert drawn(Notice("Reloaded [a].py"), Done(2, 61, 1200, 30, 0.0123)) == [
        "· Reloaded [a].py",
        "2 steps · 1m 01s · 1,200 tokens in, 30 out · $0.0123",
    ]
    assert drawn(Answer("a_b *c*", literal=True), Done(1, 0.5)) == ["a_b *c*", "", "1 step · 0.5s"]


def test_a_step_is_one_panel_unless_the_full_view_is_set():
    read = Observation("a", "x\n" * 40, True, "read_file", 1, summary="Read 40 lines")
    step = Thought("Look."), Action("a", "read_file", {"path": "a.py"}, 1), read
    assert drawn(*step, width=50) == [
        "╭─ Thought ──────────────────────────────────────╮",
        "│ Look.                                          │",
        "├─ Action #1 ────────────────────────────────────┤",
        "│ read_file  path: a.py                          │",
        "╰─ Observation #1 · Read 40 lines · /show 1 ─────╯",
    ]
    assert len(drawn(*step, compact=False)) == 17
    assert inside(drawn(*step, fold=0)).count("x") == 40


def test_a_thought_is_closed_whatever_follows_it():
    scene = scene_of(Thought("Look."))
    assert live(scene).startswith("╰")
    scene.add(Action("a", "shell", {"command": "make"}, 1))
    assert live(scene).startswith("├─ Action #1") and "command: make" in live(scene)
    for ending in (Notice("Hm."), Answer("Yes."), Failure("No."), Done(0, 0)):
        assert drawn(Thought("Look."), ending)[2].startswith("╰")


@pytest.mark.parametrize("asks", [True, False])
def test_an_edit_is_shown_once(asks):
    args, diff = (
        {"path": "a.py", "old": "x = 1", "new": "x = 2"},
        Diff("--- a.py\n+++ a.py\n@@ -1 +1 @@\n-x = 1\n+x = 2\n"),
    )
    approval = [Approval("edit", args, "", diff, "", True, print)] * asks  # the prompt draws this one
    result = Observation("a", "Edited.", True, display=diff, summary="Edited.")
    shown = "\n".join(drawn(Action("a", "edit", args, 1), *approval, result))
    assert (shown.count("x = 1"), shown.count("x = 2")) == (not asks, not asks)
    assert "path: a.py" in shown and "/show 1" in shown
    assert "old: x = 1" in "".join(drawn(Action("a", "edit", args), Observation("a", "It is not there.", False)))


def test_arguments_show_while_they_are_written():
    scene = scene_of(
        Step(1), Draft("write_file", '{"content": "'), *(Draft("write_file", f"\\u884c {n}\\n") for n in range(900))
    )
    assert "Action · write_file" in live(scene) and "行 899" in inside(live(scene).split("\n"))
    assert len(scene.under_way(10)) <= 12
    scene.add(Action("a", "write_file", {}))
    assert "899" not in live(scene)


def test_long_typed_text_fits_and_shows_its_end():
    shown = live(scene_of(Typing("长" * 500 + "end", ("long " * 50,)), width=30)).split("\n")
    assert shown[1].endswith("… (waiting)") and shown[-1].endswith("end ")
    assert len(shown) == 5 and max(widths(shown)) <= 30
