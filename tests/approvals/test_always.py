"""What "always" allows, for a chat or for a project."""

import os
import shutil

from agentcli.events import Decision
from support.gate import Tools, other_than, outcomes, set_rules
from support.model import call, say


def offers(commands):
    with Tools() as tools:
        tools.decide = lambda approval: Decision("no")
        for command in commands:
            tools("shell", command=command)
        return [approval.pattern for approval in tools.asked]


def test_a_prefix_is_offered_for_known_commands(here):
    here.write("src/a.py", "")
    cases = {
        "pytest -q tests/a.py::test_b": "pytest",
        "cd src && pytest -x 2>&1 | tail -5": "pytest",
        "python3 -m pytest": "python3 -m pytest",
        "uv run pytest -k 'a or b'": "uv run pytest",
        ".venv/bin/ruff check .": ".venv/bin/ruff check",
        "cargo test parse": "cargo test",
        "go test -v ./...": "go test",
        "git commit -m 'a; b'": "git commit",
    }
    assert offers(cases) == [f"shell({prefix} *)" for prefix in cases.values()]
    assert offers(["git add . && git commit -m a"]) == ["shell(git add *), shell(git commit *)"]


def test_any_other_command_is_offered_only_as_it_stands(here):
    commands = ["python a.py", "python -c pytest", "python -m pip list", "bash -c pytest", "node a.js", "awk 1 a"]
    commands += ["sudo pytest", "env pytest", "timeout 5 pytest", "xargs pytest", "uv run python", "npx cowsay", "make"]
    commands += [
        "git -c a=b commit",
        "git rebase main",
        "git diff",
        "npm run env",
        "rm a",
        "unheard-of a",
        "A=1 pytest",
    ]
    commands += [
        "pytest; rm a",
        "pytest | sh",
        "pytest $(id)",
        "pytest > a",
        "pytest id_rsa",
        "pytest ../a",
        "pytest &",
    ]
    commands += [
        "go test -exec sh",
        "npm test --script-sh=a",
        "prettier --plugin data:text/javascript,1",
        "'uv run' a b pytest",
        "python -m 'pytest ' a",
    ]
    assert offers(commands) == [f"shell({command})" for command in commands]


def test_a_wildcard_does_not_stand_for_an_option_that_runs_a_program(here):
    set_rules(
        here, allow=["shell(go test *)", "shell(pytest *)", "shell(cargo *)", "shell(mypy --python-executable *)"]
    )
    risky = ["go test --toolexec=sh", "pytest --basetemp src", "pytest -o addopts=--tx=a", "cargo test --config a=b"]
    assert not other_than("asks", "shell", risky)
    assert not other_than("runs", "shell", ["go test -v -count=1", "pytest --tb=short", "mypy --python-executable a"])


def test_allowing_commits_does_not_allow_replacing_one(here):
    set_rules(here, allow=["shell(git commit *)"])
    assert not other_than("asks", "shell", ["git commit --amend -m a", "git commit -a --am"])
    assert not other_than("runs", "shell", ["git commit -am a", "git commit --all -m amend"])


def test_edits_in_this_folder_leave_out_what_is_protected_secret_outside_or_ruled(here):
    set_rules(here, ask=["edit_file(api/**)"], deny=["write_file(*.lock)"])
    (here.folder / "link").symlink_to("..")
    with Tools() as tools:
        tools.decide = lambda approval: Decision("project")
        assert tools("write_file", path="a.py", content="one").ok
        assert tools("edit_file", path="a.py", old="one", new="two").ok
        assert tools("write_file", path="deep/b.py", content="").ok
        assert [approval.pattern for approval in tools.asked] == ["edits in this folder"]
    assert outcomes("write_file", ["c.py", "a.lock"]) == ["runs", "denied"]
    closed = ["plugins/a.py", ".git/config", "a/AGENTS.md", "a/.env", "id_rsa", "../a", "link/a", "api/a.py"]
    assert not other_than("asks", "write_file", closed)


def test_edits_in_the_home_folder_leave_out_its_settings(here):
    os.environ["HOME"] = str(here.folder)
    with Tools() as tools:
        tools.decide = lambda approval: Decision("always")
        for number, path in enumerate(["a.txt", "b.txt", ".bashrc", ".bashrc", ".config/a"]):
            assert tools("write_file", path=path, content=str(number)).ok
    assert [each.pattern for each in tools.asked][1:] == ["write_file(.bashrc)", "write_file(.config/a)"]


def test_a_saved_answer_holds_for_that_project_alone(here, model):
    root = here.write("project/.git/HEAD", "").parents[1]
    here.folder = here.write("project/src/a.py", "").parent
    model.script(call("shell", command="touch one"), call("write_file", path="b.py", content=""), say("done"))
    terminal = here.terminal("ask", "go")
    for count in (1, 2):
        terminal.expect("Allow? [y/a/p/e/n]", count)
        terminal.send("p\r")
    assert terminal.wait() == 0
    assert "shell(touch *), edit_file(src/**)" in here("config").stdout
    assert outcomes("shell", ["touch two"]) == ["asks"]
    os.chdir(root)
    assert outcomes("shell", ["touch two"]) + outcomes("write_file", ["src/c.py", "c.py"]) == ["runs", "runs", "asks"]
    (saved := next((here.home / "allowed").iterdir())).write_text(saved.read_text()[:-5])
    assert str(saved) in here("ask", "go", code=2).stderr
    shutil.rmtree(root)
    root.mkdir()
    os.chdir(root)
    assert outcomes("shell", ["touch two"]) == ["asks"]
