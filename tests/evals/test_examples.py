"""Every example's cases."""

import pytest
import yaml

from support.cases import verdicts
from support.examples import enter_example
from support.model import calls, say
from support.program import ROOT

EXAMPLES = pytest.mark.parametrize("name", sorted(path.parent.name for path in ROOT.glob("examples/*/cases")))


@EXAMPLES
def test_the_cases_replay(here, model, name):
    enter_example(here, name)
    files = sorted(here.folder.rglob("*"))
    assert f"\n{len(list(here.folder.glob('cases/*')))} passed." in here("test", "--yes").stdout
    assert not model.requests and sorted(here.folder.rglob("*")) == files


def replies(steps):
    for step in steps:
        yield calls(*((each["tool"], each["args"]) for each in step["calls"]))
        for each in step["calls"]:
            yield from replies(each.get("steps", []))
            if "steps" in each and "error" in each:  # a specialist's tool that fails does not end its turn
                yield say("FAILED: it did not work")


@EXAMPLES
def test_a_model_that_does_what_a_case_shows_passes_it_live(here, model, name):
    enter_example(here, name)
    for path in sorted(here.folder.glob("cases/*")):
        for turn in yaml.safe_load(path.read_text("utf-8"))["turns"]:
            model.script(*replies(turn["steps"]), say(turn["answer"]))
    assert [each.said for each in verdicts(live=True, yes=True) if not each.passed] == []
    assert not model.replies
