"""/save-test and `sessions export --as-test`."""

from pathlib import Path

import yaml
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from agentcli.evals.recording import Recording
from agentcli.messages import note
from support.cases import TOOLS, verdict
from support.model import call, calls, say
from support.program import KEY

BOTH = calls(("price", {"item": "tea"}), ("send_mail", {"to": "me"}), thought="Two things.")


def test_the_user_confirms_each_tool_and_the_mail_is_sent_once(here, model):
    here.plugin(TOOLS)
    model.script(BOTH, say("Tea costs 12."))
    terminal = here.terminal("chat", "--tools", "price,send_mail")
    terminal.enter("Mail me the price of tea")
    terminal.send("/save-test tea\r")
    terminal.expect("Really run price(item='tea')? [y/N]")
    terminal.send("y\r")
    terminal.expect("Really run send_mail(to='me')? [y/N]")
    terminal.send("\r")
    terminal.expect("agentcli test cases/tea.yaml")
    assert "already exists" in terminal.enter("/save-test tea")
    case = yaml.safe_load((here.folder / "cases/tea.yaml").read_text())
    assert (case["run"], case["tools"], case["source"]) == (
        ["price"],
        ["price", "send_mail"],
        "Recorded from scripted.",
    )
    assert case["turns"][0]["answer_has"] == ["12"] and case["turns"][0]["steps"][0]["thought"] == "Two things."
    assert verdict().passed and (here.folder / "outbox").read_text() == "me\n"


def test_export_lists_only_the_named_tools_and_a_refused_call_stays_unrun(here, model):
    here.plugin(TOOLS)
    here.write("stored", f"{here.folder}/file and {KEY}")
    model.script(BOTH, call("shell", command="touch made"), call("shell", command="echo hi"), call("stored"), say("Ok"))
    here("ask", "--session", "s", "Go")
    ran = here("sessions", "export", "--as-test")
    assert yaml.safe_load(ran.stdout)["run"] == [] and "--run" in ran.stderr
    assert "Did you mean 'price'" in here("sessions", "export", "--as-test", "--run", "prize", code=2).stderr
    here("sessions", "export", "s", "--as-test", "--run", "price，shell, stored", "-o", "cases/s.yaml")
    assert "${FOLDER}/file and [masked" in (here.folder / "cases/s.yaml").read_text()
    assert (found := verdict(yes=True)).passed and (found.ran, found.recorded) == (3, 2)
    assert not (here.folder / "made").exists()


def test_only_whole_calls_are_kept_and_an_edited_one_does_not_run():
    messages = [
        HumanMessage("one"),
        AIMessage("", tool_calls=[{"id": "a", "name": "t", "args": {}}, {"id": "b", "name": "t", "args": {"n": 1}}]),
        ToolMessage("cut off", tool_call_id="a", status="error", response_metadata={"invalid": True}),
        ToolMessage(
            "The user changed the arguments to {'n': 2}.\ndone", tool_call_id="b", response_metadata={"edited": True}
        ),
        AIMessage("not JSON"),
        note("Reply with only the JSON."),
        AIMessage("{}"),
        note("so far", "summarization"),
        HumanMessage("two"),
        AIMessage("", tool_calls=[{"id": "c", "name": "t", "args": {}}]),
    ]
    recording = Recording(messages, Path("/project"))
    first, second = yaml.safe_load(recording.text([], {}))["turns"]
    assert [(each["args"], each["run"]) for each in first["steps"][0]["calls"]] == [({"n": 1}, False)]
    assert (first["answer"], second, recording.runnable([])) == ("{}", {"user": "two"}, {})
