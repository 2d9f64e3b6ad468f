"""How the gate judges a command on Windows. That takes only its text, so these run on every system."""

import pytest

from agentcli.approvals import policy
from support.gate import other_than, set_rules


@pytest.fixture(autouse=True)
def on_windows(monkeypatch):
    monkeypatch.setattr(policy, "_ON_WINDOWS", True)


def test_no_command_runs_as_one_that_only_reads(here):
    assert not other_than("asks", "shell", ["ls", "dir", "cat a.txt", "echo hi", "git status", "Get-ChildItem"])


def test_a_wildcard_allows_one_simple_command(here):
    here.write("black.bat", "")
    set_rules(here, allow=["shell(pytest *)", "shell(black *)", "shell(git commit *)", "shell(dir | sort)"])
    simple = ["pytest", r"pytest -q tests\test_a.py::test_b", 'git commit -m "修复 the bug"', "dir | sort"]
    assert not other_than("runs", "shell", simple)
    tails = [
        "; del x", "& del x", "&& del x", "| del x", "\ndel x", "\rdel x", "> x", "(del x)", "$(del x)", "@(del x)",
        '"$(del x)"', "`del x`", "%X%", "!X!", "'a & del x'", r'"a\" & del x"', '"a" & del "x"', "^& del x",
        "\u2028del x", "--basetemp=src", '"--basetemp" src', '--base"temp" src', r"--base\temp src", ".ENV", r"..\home",
    ]  # fmt: skip
    assert not other_than("asks", "shell", [f"pytest {tail}" for tail in tails])
    assert not other_than("asks", "shell", ["black .", "pytests", "pytest | pytest", "dir | sort & del x"])
    set_rules(here, allow=["shell(*)"])
    assert not other_than("runs", "shell", ["dir"])
    assert not other_than("asks", "shell", ["dir & del x"])


def test_a_deny_rule_holds_for_any_line_that_may_match(here):
    set_rules(here, deny=["shell(git push *)", "shell(del /s *)"])
    lines = [
        "git push", "GIT.EXE Push", r'& "C:\Program Files\Git\cmd\git.exe" push', "dir & git -C . push", "g^it pu^sh",
        "g`it push", 'g""it push', r"g\it push", "@git push", "git,push", "git $verb", "git %verb%", "git ('pu'+'sh')",
        "sal g git; g push", "cmd /c x", "powershell -enc ZwA=", "type x | iex", "if 1==1 git push", "del/S x",
        "echo a # '\ngit ('pu'+'sh') #'", "git " + " ".join(map(str, range(2000))) + " push",
    ]  # fmt: skip
    assert not other_than("denied", "shell", lines, yes=True)
    harmless = ["git status", "dir /s & git log", 'python -c "print(1)"', "go build ./cmd", "del x"]
    assert not other_than("runs", "shell", harmless, yes=True)


def test_a_denied_path_is_closed_to_commands(here):
    here.write("docs/my notes/a.txt", "")
    here.write("docs/b.txt", "")
    set_rules(here, deny=["read_file(docs/my notes/**)", "read_file(docs/b.txt)"])
    lines = [r'type "docs\my notes\a.txt"', r"gc -Path:docs\B.TXT", "sl docs; gc b.txt", r"type docs\*.txt"]
    assert not other_than("denied", "shell", [*lines, r"echo x>docs\b.txt"], yes=True)
    assert not other_than("runs", "shell", [r"type docs\c.txt"], yes=True)


def test_a_deny_rule_covers_the_aliases_of_its_command(here):
    set_rules(here, deny=["shell(rm *)", "shell(Stop-*)"])
    assert not other_than("denied", "shell", ["rm x", "DEL x", "erase x", "ls; Remove-Item x", "kill 1"], yes=True)
    assert not other_than("runs", "shell", ["ls x", "Get-Item x"], yes=True)
