"""The commands and code of the READMEs and tutorials. .ci/readme-installs runs the lines that install."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from support.model import call, results, say
from support.program import PROGRAM, ROOT

ENGLISH, CHINESE = "It costs {} yuan.", "运费是 {} 元。"


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S)


def follow(page, answer, cli, model):
    """Runs and counts the `$` lines, and checks the output shown. A Python block's first line names its file."""

    def respond(request):
        return say(answer.format(*results(request))) if results(request) else call("shipping", kilograms=3)

    model.respond = respond
    env = cli.environment({"PATH": f"{Path(PROGRAM).parent}:{cli.env['PATH']}"})
    folder, commands = cli.folder, 0
    for kind, block in blocks(page):
        if kind == "python":
            (folder / block.splitlines()[0].removeprefix("# ")).write_text(block, "utf-8")
        elif kind == "yaml":
            assert block in (folder / "cases/parcel.yaml").read_text("utf-8")
        else:
            assert kind == "console" or (kind == "sh" and "README" in page and "pip install" in block), (
                "nothing runs it"
            )
        for command, *shown in (part.splitlines() for part in re.split(r"^\$ ", block, flags=re.M)[1:]):
            commands += 1
            if command.startswith("cd "):
                folder /= command[3:]
                continue
            ran = subprocess.run(
                command, shell=True, cwd=folder, env=env, encoding="utf-8", start_new_session=True,
                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            )  # fmt: skip
            assert ran.returncode == any(line.startswith("FAIL") for line in shown), ran.stdout
            assert not [line for line in shown if line not in ran.stdout.splitlines()], ran.stdout
    return commands


@pytest.mark.parametrize(("page", "answer"), [("docs/tutorial.md", ENGLISH), ("docs/tutorial-zh.md", CHINESE)])
def test_the_tutorial(cli, model, page, answer):
    assert follow(page, answer, cli, model) > 8


@pytest.mark.parametrize(("page", "answer"), [("README.md", ENGLISH), ("docs/README-zh.md", CHINESE)])
def test_the_readme(cli, model, page, answer):
    assert follow(page, answer, cli, model) > 4
    sent = json.dumps(model.requests)
    assert "REDACTED_EMAIL" in sent and "li@example.com" not in sent


def test_both_readmes_install_in_the_same_way():
    """So that running the English lines is enough."""
    english, chinese = ([b for kind, b in blocks(page) if kind == "sh"] for page in ("README.md", "docs/README-zh.md"))
    assert english and english == chinese
