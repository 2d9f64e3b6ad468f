"""Every example's cases, and the tutorial's commands."""

import re
import subprocess
from pathlib import Path

import pytest
import yaml

from support.cases import verdicts
from support.examples import enter_example
from support.model import call, calls, results, say
from support.program import PROGRAM, ROOT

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


def test_the_tutorial(cli, model):
    """Runs each `$` line, and checks the lines shown under it. A Python block's first line names its file."""
    model.script(call("shipping", kilograms=3), lambda request: say(f"It costs {results(request)[0]} yuan."))
    env = cli.environment({"PATH": f"{Path(PROGRAM).parent}:{cli.env['PATH']}"})
    page, folder, commands = (ROOT / "docs/tutorial.md").read_text("utf-8"), cli.folder, 0
    for kind, block in re.findall(r"^```(\w+)\n(.*?)^```", page, re.M | re.S):
        if kind == "python":
            (folder / block.splitlines()[0].removeprefix("# ")).write_text(block, "utf-8")
        elif kind == "yaml":
            assert block in (folder / "cases/parcel.yaml").read_text("utf-8")
        for command, *shown in (part.splitlines() for part in re.split(r"^\$ ", block, flags=re.M)[1:]):
            commands += 1
            if command.startswith("cd "):
                folder /= command[3:]
                continue
            ran = subprocess.run(
                command, shell=True, cwd=folder, env=env, text=True, start_new_session=True,
                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            )  # fmt: skip
            assert ran.returncode == any(line.startswith("FAIL") for line in shown), ran.stdout
            assert not [line for line in shown if line not in ran.stdout.splitlines()], ran.stdout
    assert commands > 8
