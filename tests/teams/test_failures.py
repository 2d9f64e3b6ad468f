"""When a specialist counts as failed, and which mistakes in [agents] are refused."""

import pytest

from agentcli.approvals.gate import Gate
from agentcli.config import settings
from agentcli.errors import UsageError
from support.model import call, calls, results, say
from support.teams import events_of

TOOLS = '''
    from agentcli.plugin import ToolError, tool

    @tool
    def look(at: str):
        """Reads."""
        if at == "bad":
            raise ToolError("nothing there")
        return f"saw {at}"

    @tool(changes=True)
    def book(at: str):
        """Books."""
        if at == "bad":
            raise ToolError("it is full")
        return f"booked {at}"

    @tool(approval=True)
    def send(at: str):
        """Sends."""
'''
LIE = say("All is done.")
GOOD_LOOK, BAD_LOOK = call("look", at="a"), call("look", at="bad")
GOOD_BOOK, BAD_BOOK = call("book", at="a"), call("book", at="bad")


@pytest.mark.parametrize(
    ("more", "replies", "ok", "told"),
    [
        ("", [BAD_LOOK, LIE], False, "look failed: nothing there"),
        ("", [GOOD_LOOK, BAD_LOOK, LIE], True, "a call to look failed"),
        ("", [BAD_BOOK, GOOD_LOOK, LIE], False, "book failed: it is full"),
        ("", [BAD_BOOK, GOOD_BOOK, LIE], True, "All is done."),
        ("", [calls(("book", {"at": "a"}), ("book", {"at": "bad"})), LIE], False, "book gave: booked a"),
        ("", [call("send", at="a"), LIE], False, "needs the user's approval"),
        ("", [call("lok", at="a"), GOOD_LOOK, LIE], True, "All is done."),
        ("", [LIE], True, "called no tool, so it changed nothing"),
        ("", [say("**FAILED：** 没有日期")], False, "It says: 没有日期"),
        ("", [GOOD_LOOK, say("FAILED tests/test_a.py is the only one")], True, "the only one"),
        ('must_call = ["book"]', [GOOD_LOOK, LIE], False, "without a successful call to book"),
        ('schema = "hotel"', [say("FAILED: no date")], False, "It says: no date"),
        ('schema = "hotel"', [BAD_BOOK, say('{"hotel": "All is done."}')], False, "it is full"),
        ('model = "qwen"', [], False, "qwen needs a key"),
    ],
)
def test_what_the_coordinator_is_told(here, model, more, replies, ok, told):
    here.plugin(TOOLS)
    here.config(f'[agentcli]\nagents = ["clerk"]\n[agents.clerk]\ntools = ["look", "book", "send"]\n{more}')
    model.script(call("clerk", task="do it"), *replies, say("Noted."))
    result = events_of("go", "observation")[-1]
    assert results(model.requests[-1]) == [result["text"]]
    assert result["ok"] is ok and told in result["text"]
    assert ok or "All is done." not in result["text"]


def test_a_failure_passes_up_through_every_level(here, model):
    here.plugin(TOOLS)
    here.config('[agents]\na.agents = ["b"]\nb.agents = ["c"]\nc.tools = ["book"]')
    model.script(call("b", task="x"), call("c", task="x"), BAD_BOOK, LIE, LIE, LIE)
    events = events_of("go", agent="a")
    b, c, book = (event for event in events if event["type"] == "action")
    assert (c["parent"], book["parent"]) == (b["id"], c["id"])
    assert [event["ok"] for event in events if event["type"] == "observation"] == [False] * 3
    assert "it is full" in results(model.requests[-1])[0]


@pytest.mark.parametrize(
    ("agents", "told"),
    [
        ('a.agents = ["a"]', "cycle: a -> a"),
        ('a.agents = ["b"]\nb.agents = ["c"]\nc.agents = ["a"]', "cycle: a -> b -> c -> a"),
        ("\n".join(f'{x}.agents = ["{y}"]' for x, y in zip("abcd", "bcde", strict=True)), "4 deep: a -> b"),
        ("a.tools = [1]", "a list of texts in quotes"),
        ('a.tools = "shell"', "must be a list"),
        ('a.promt = "x"', "Did you mean 'prompt'?"),
        ('a.url = "localhost:9000"', "needs a whole url"),
        ('a.prompt = "x"\ndefault.prompt = "x"', "needs another name"),
        ('a.tools = ["b"]\na.agents = ["b"]', "both tools and agents"),
        ('aa.prompt = "x"', "no agent 'a'. Did you mean 'aa'?"),
    ],
)
def test_a_wrong_table_is_refused_at_the_start(here, agents, told):
    here.config(f"[agents]\n{agents}")
    with pytest.raises(UsageError) as error:
        events_of("go", agent="a")
    assert told in str(error.value)


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ('tools = ["calculater"]', "[agents.b]: There is no tool 'calculater'. Did you mean 'calculator'?"),
        ('agents = ["bb"]', "[agents.b]: There is no agent 'bb'."),
        ('prompt = "@gone.md"', "gone.md"),
        ('schema = "n integr"', "[agents.b]: The schema's field"),
        ('must_call = ["shell"]', "not among its tools"),
    ],
)
def test_a_specialists_mistake_is_found_before_any_request(here, model, line, told):
    here.config(f'[agents]\na.agents = ["b"]\nb.{line}')
    (failure,) = events_of("go", "failure", agent="a")
    assert told in failure["text"] and failure["exit_code"] == 2 and not model.requests


def test_an_agents_prompt_and_schema_files_are_protected(here):
    here.write("team/more.toml", '[agents.a]\nprompt = "@a.md"\nschema = "shapes.py:A"')
    protected = Gate(settings.load(here.folder / "team/more.toml"), False, False).protected()
    assert {here.folder / "team/a.md", here.folder / "team/shapes.py"} <= set(protected)


def test_a_command_that_finds_nothing_does_not_fail_its_specialist(here, model):
    here.write("a.txt", "hello")
    here.config('[agentcli]\nagents = ["finder"]\n[agents.finder]\ntools = ["shell"]')
    model.script(
        call("finder", task="x"), call("shell", command="grep TODO a.txt"), say("There is no TODO."), say("ok")
    )
    result = events_of("go", "observation")[-1]
    assert result["ok"] and result["text"].startswith("There is no TODO.")
