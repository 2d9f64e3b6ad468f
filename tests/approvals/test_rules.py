"""The rules of [approvals], and the answers that stand in for them."""

import pytest

from agentcli.errors import UsageError
from agentcli.events import Decision
from agentcli.plugin import Traits
from support.gate import Tools, other_than, outcomes, set_rules
from support.model import call, calls, results, say
from support.program import KEY


def test_deny_beats_ask_and_ask_beats_allow(here):
    set_rules(here, allow=["write_file(src/**)"], ask=["write_file(src/api/*)"], deny=["write_file(*.lock)"])
    cases = ["src/a.py", "src/deep/a.py", "src/api/a.py", "src/api/a.lock", "a.py", "src/../a.py", "srcs/a.py"]
    assert outcomes("write_file", cases) == ["runs", "runs", "asks", "denied", "asks", "asks", "asks"]
    assert outcomes("write_file", cases[2:5], yes=True) == ["runs", "denied", "runs"]


def test_rules_by_argument(here):
    set_rules(here, allow=["mail(to: *@example.com)"], deny=["mail(body: *salary*)", "drop_*"])
    cases = [{"to": "a@example.com"}, {"to": ["a@example.com", "b@example.org"]}, {"body": "a@example.com"}]
    cases += [{"to": "a@example.com", "body": "Your SALARY"}]
    assert outcomes("mail", cases, Traits(approval=True)) == ["runs", "asks", "asks", "denied"]
    assert outcomes("drop_table", [{}], Traits(), yes=True) == ["denied"]
    assert outcomes("server__drop_table", [{}], Traits(), yes=True) == ["denied"]
    assert outcomes("server__mail", cases[:1], Traits(approval=True)) == ["asks"]


def test_a_denied_path_is_closed_to_every_tool(here):
    set_rules(here, deny=["read_file(private/**)"])
    here.write("private/a.txt", "needle")
    here.write("public/a.txt", "needle")
    (here.folder / "link").symlink_to("private")
    assert not other_than("denied", "read_file", ["private/a.txt", "PRIVATE/a.txt", "link/a.txt"], yes=True)
    commands = ["cat private/a.txt", "cat pri*/a.txt", "cd private; cat a.txt", "grep -rn needle", "grep -R needle ."]
    assert not other_than("denied", "shell", commands, yes=True)
    assert outcomes("shell", ["grep -r needle public"]) == ["runs"]
    with Tools() as tools:
        assert "private" not in tools("search_files", pattern="needle").text


def test_a_denied_command_is_found_wherever_it_stands(here):
    set_rules(here, allow=["shell"], deny=["shell(git push *)", "shell(rm *)"])
    commands = ["git push", "git  'push' -f", "git -C . push", "/usr/bin/git push", "ls && git push", "ls\ngit push"]
    commands += ["echo $(git push)", "(git push)", "A=1 git push", "env git push", "bash -c 'git push'", r"\rm a"]
    commands += ["git $verb", "find . -exec rm {} +", "ls | xargs rm", "if true; then rm a; fi", "echo rm a | sh"]
    assert not other_than("denied", "shell", [*commands, f"nice {'-n 1 ' * 150}rm a"], yes=True)
    assert not other_than("runs", "shell", ["git pull", "echo git push", "rmdir a", "echo $HOME > a"])


def test_an_allowed_command_allows_nothing_beside_it(here):
    set_rules(here, allow=["shell(pytest *)", "shell(grep *)", "shell(make && make install)"])
    here.write(".env", "A=1")
    here.write("src/a.py", "")
    allowed = ["pytest", "pytest -q tests/a.py", "pytest 2>&1 | tail -5", "make && make install", "grep -rz a src"]
    assert not other_than("runs", "shell", allowed)
    beside = ["pytest; rm a", "pytest $(rm a)", "pytest > a", "pytest\nrm a", "pytest-evil", "A=1 pytest", "make"]
    assert not other_than("asks", "shell", [*beside, "pytest .env", "pytest ../other", "grep -r A ."])


def test_allowing_the_whole_shell_still_asks_for_secrets(here):
    set_rules(here, allow=["shell"])
    here.write(".env", "A=1")
    assert outcomes("shell", ["touch a", "base64 .env", "cat .e*", "grep -ri a"]) == ["runs", "asks", "asks", "asks"]


@pytest.mark.parametrize("rule", ["", "shell(", "shell()", "a, b", "read_file（a）", "shell(git push:*)", 3])
def test_a_rule_that_could_never_match_is_an_error(here, rule):
    set_rules(here, deny=[rule])
    with pytest.raises(UsageError, match=r"approvals\.deny"):
        outcomes("shell", [])


def test_always_is_narrow_and_an_edit_is_judged_again(here):
    set_rules(here, deny=["shell(rm *)"])
    with Tools() as tools:
        tools.decide = lambda approval: Decision("always")
        for command in ("echo > a*", "echo > a*", "echo > ab"):
            tools("shell", command=command)
        for number, path in enumerate(["../x.txt", "./../x.txt", "../y.txt", "config.toml", "config.toml"]):
            assert tools("write_file", path=path, content=f"# {number}").ok
        patterns = [
            "shell(echo > a[*])",
            "shell(echo > ab)",
            *(f"write_file({here.folder.parent}/{n}.txt)" for n in "xy"),
            "",
            "",
        ]
        assert [approval.pattern for approval in tools.asked] == patterns
        tools.decide = lambda approval: Decision("edit", args={"command": "rm ../x.txt"})
        assert "denies" in tools("shell", command="touch b").text
    assert (here.folder / "../x.txt").exists()


def test_with_no_terminal_an_ask_is_a_refusal_and_yes_approves(cli, model):
    cli.config('[approvals]\ndeny = ["shell(touch denied)"]')
    cli.write(".env", f"OTHER={KEY}")
    cli.plugin('''
        from agentcli.plugin import tool

        @tool
        def plain() -> str:
            """Runs unasked."""
            return "plain ran"

        @tool(approval=True)
        def careful() -> str:
            """Asks."""
            return "careful ran"
    ''')
    step = calls(
        ("plain", {}), ("careful", {}), ("write_file", {"path": "a", "content": "a"}), ("read_file", {"path": ".env"}),
        ("run_python", {"code": "print(1)"}), ("shell", {"command": "touch denied"}),
    )  # fmt: skip
    model.script(step, say("refused"), step, say("approved"))
    assert "--yes" in cli("ask", "go").stderr
    plain, *asked, denied = results(model.requests[-1])
    assert plain == "plain ran" and "denies" in denied and all("needs the user's approval" in each for each in asked)
    assert not (cli.folder / "a").exists()
    ran = cli("ask", "--yes", "go")
    *approved, denied = results(model.requests[-1])
    assert approved == ["plain ran", "careful ran", "Wrote a (1 B).", "OTHER=[masked AGENTCLI_API_KEY]", "1\n"]
    assert "denies" in denied and not (cli.folder / "denied").exists()
    stored = b"".join(path.read_bytes() for path in cli.home.rglob("*") if path.is_file())
    assert b"masked AGENTCLI_API_KEY" in stored and KEY.encode() not in stored and KEY not in ran.stderr


def test_a_project_cannot_allow_until_trusted_nor_lift_a_denial(cli, model):
    cli.config('[approvals]\ndeny = ["shell(touch b)"]')
    cli.write("config.toml", '[agentcli]\n[approvals]\nallow = ["shell"]\ndeny = []')
    model.script(*[call("shell", command="touch a"), call("shell", command="touch b"), say("done")] * 2)
    cli("ask", "go")
    assert not (cli.folder / "a").exists()
    cli("trust")
    cli("ask", "go")
    assert (cli.folder / "a").exists() and not (cli.folder / "b").exists()


def test_the_usual_words_in_a_tool_s_metadata_ask_for_approval():
    cases = [{"approval": True}, {"requires_approval": True}, {"needs_confirmation": 1}, {"needs_approval": False}, {}]
    assert [Traits.of(case).approval for case in cases] == [True, True, True, False, False]
