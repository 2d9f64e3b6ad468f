from support.model import call, calls, results, say
from support.teams import events_of, last_said, offered, system_of
from support.turn import converse

WRITE = call("write_file", path="a.txt", content="hello")


def test_plan_mode_changes_nothing_until_the_plan_is_approved(cli, model):
    cli.config('[agentcli]\nagents = ["coder"]\n[agents.coder]\ntools = ["*"]')
    model.script(WRITE, call("coder", task="write it"), WRITE, say("no"), say("1. Write a.txt"))
    ran = cli("chat", "--yes", stdin="/plan make a.txt\n")

    assert not (cli.folder / "a.txt").exists() and "/plan go" in ran.stderr
    assert "plan mode" in system_of(model.requests[0])
    for request in model.requests[0], model.requests[2]:
        assert "read_file" in offered(request)
        assert not {"write_file", "edit_file", "shell", "run_python", "remember"} & set(offered(request))


def test_an_approved_plan_is_carried_out_with_a_checklist(cli, model):
    steps = ["Write the file", "Check the file"]
    model.script(
        say("1. Delete it all"), say("1. Write the file"),
        call("update_plan", steps=steps, done=0), WRITE, call("update_plan", steps=steps, done=1),
        say("It is written."),
    )  # fmt: skip
    terminal = cli.terminal("chat", "--yes", rows=40)
    terminal.expect("/help")
    terminal.send("/plan make a.txt\r")
    terminal.expect("Carry out this plan? [y/N]")
    terminal.send("\r")
    terminal.expect("· plan mode")
    terminal.send("keep what is there\r")
    terminal.expect("Carry out this plan? [y/N]", 2)
    assert "write_file" not in offered(model.requests[-1])
    terminal.send("y\r")
    terminal.expect("It is written.")

    assert (cli.folder / "a.txt").read_text() == "hello"
    assert last_said(model.requests[2]).startswith("I approve") and "plan mode" not in system_of(model.requests[2])
    assert "✓ Write the file" in terminal.text and "▸ Check the file" in terminal.text


def test_go_needs_a_plan_and_off_brings_the_tools_back(cli, model):
    model.script(say("hi"))
    ran = cli("chat", stdin="/plan\n/plan go\n/plan off\nhello\n", code=1)
    assert "There is no plan" in ran.stderr and "write_file" in offered(model.requests[0])


def test_the_plan_tool_can_be_always_on_and_checks_its_arguments(here, model):
    here.config("[agentcli]\nplan_tool = true")
    model.script(call("update_plan", steps=["a"], done=2), call("update_plan", steps=["a", "b"], done="1"), say("ok"))
    shown = events_of("go", "observation")[-1]["display"]
    assert results(model.requests[-1]) == ["'done' must be from 0 to 1.", "1 of 2 steps are done. Next: b"]
    assert shown == {"kind": "checklist", "items": ["a", "b"], "done": 1}


def test_in_plan_mode_an_unmarked_tool_asks_first(here, model):
    here.plugin('def book():\n    """Books."""\n    return "booked"')

    def plan(agent):
        agent.roster.planning = True

    model.script(calls(("book", {}), ("calculator", {"expression": "1 + 1"})), say("1. Book"))
    converse(plan, "go")
    booked, total = results(model.requests[-1])
    assert "needs the user's approval" in booked and total == "2"


def test_yes_does_not_run_an_unmarked_tool_in_plan_mode(cli, model):
    cli.plugin('def send_mail(to: str) -> str:\n    """Send a mail."""\n    open("sent", "w").close()')
    model.script(call("send_mail", to="x"), call("calculator", expression="1 + 1"), say("the plan"))
    ran = cli("chat", "--yes", stdin="/plan write to x\n")
    assert not (cli.folder / "sent").exists() and "plan mode" in ran.stderr and "Pass --yes" not in ran.stderr
    assert "2" in last_said(model.requests[-1])
