import asyncio
import json
import signal
import threading

from agentcli.agent.agent import Agent, RunOptions
from agentcli.config import settings
from agentcli.events import Notice
from support.model import call, calls, echo, refuse, results, say
from support.program import wait_until
from support.servers import configure, sample
from support.teams import events_of, offered, system_of

TEAM = """
    [agents.boss]
    prompt = "You are the boss."
    agents = ["maths", "poet"]
    [agents.maths]
    description = "Does sums."
    prompt = "@maths.md"
    model = "small"
    tools = ["calc*"]
    schema = "result int"
    [agents.poet]
    prompt = "You are a poet."
"""


def team(cli):
    cli.config(TEAM)
    cli.write(cli.home / "maths.md", "You do maths.")


def test_a_coordinator_calls_a_specialist_that_has_its_own_context(cli, model):
    team(cli)
    model.script(
        call("maths", task="6 * 7"), call("calculator", expression="6 * 7"),
        lambda request: say(f'```json\n{{"result": {results(request)[0]}}}\n```'), echo,
    )  # fmt: skip
    ran = cli("ask", "--agent", "boss", "--json", "a private question")

    first, second, _, last = model.requests
    assert (system_of(first), offered(first), first["model"]) == ("You are the boss.", ["maths", "poet"], "scripted")
    assert first["tools"][0]["function"]["description"] == "Does sums."
    assert (offered(second), second["model"]) == (["calculator"], "small")
    assert system_of(second).startswith("You do maths.") and "private" not in json.dumps(second)
    assert results(last) == ['{"result": 42}'] and "calculator" not in json.dumps(last)
    outer, inner = ran.events("action")
    assert "parent" not in outer and inner["parent"] == outer["id"]
    assert [event["text"] for event in ran.events("answer")] == ['{"result": 42}']
    assert ran.events("done")[0]["steps"] == 4


def test_independent_specialists_run_together_and_one_may_fail(cli, model):
    team(cli)
    both = threading.Barrier(2, timeout=60)

    def specialist(request):
        both.wait()
        return refuse(400, "no such model") if request["model"] == "small" else say("a poem")

    model.script(
        calls(("maths", {"task": "a"}), ("poet", {"task": "b"})), specialist, specialist, say("All went well.")
    )
    ran = cli("ask", "--agent", "boss", "--quiet", "go")

    failure, poem = results(model.requests[-1])
    assert "The agent maths failed." in failure and "no such model" in failure and poem == "a poem"
    assert "The agent maths failed, so its part is not done." in ran.stderr


def test_the_step_limit_counts_the_steps_of_specialists(cli, model):
    team(cli)
    model.script(call("maths", task="a"), *(call("calculator", expression=f"{n}") for n in range(9)))
    ran = cli("ask", "--agent", "boss", "--max-steps", "3", "go", code=1)
    assert len(model.requests) == 3 and "step limit of 3" in ran.stderr and not ran.stdout


def test_flags_beat_the_agent(cli, model):
    team(cli)
    model.script(say('{"word": "hi"}'))
    cli(
        "ask",
        "--agent",
        "maths",
        "-m",
        "big",
        "--system",
        "Be brief.",
        "--tools",
        "read_file",
        "--schema",
        "word",
        "hi",
    )
    (request,) = model.requests
    assert (request["model"], offered(request)) == ("big", ["read_file"]) and system_of(request).startswith("Be brief.")


def test_nothing_is_offered_until_it_is_used(cli, model):
    team(cli)
    model.script(say("hello"))
    cli("ask", "hi")
    assert not {"boss", "maths", "update_plan", "load_skill"} & set(offered(model.requests[0]))
    assert "skill" not in system_of(model.requests[0])


def test_agents_are_listed_and_switched(cli, model):
    team(cli)
    listed = json.loads(cli("agents", "list", "--json").stdout)
    assert [(each["name"], each["agents"]) for each in listed] == [
        ("boss", ["maths", "poet"]),
        ("maths", []),
        ("poet", []),
    ]

    model.script(say("a poem"), say("prose"))
    ran = cli("chat", stdin="/agent\n/agent poit\n/agent poet\nhi\n/agent default\nhi\n", code=1)
    assert "Does sums." in ran.stdout and "Did you mean 'poet'?" in ran.stderr
    poet, default = model.requests
    assert (system_of(poet), offered(poet)) == ("You are a poet.", []) and "calculator" in offered(default)


def test_a_resumed_session_keeps_its_agent(here, model):
    async def ask(**options):
        async with Agent(settings=settings.load(), options=RunOptions(session="s", **options)) as agent:
            return [event.text async for event in agent.stream("hi") if isinstance(event, Notice)]

    team(here)
    model.script(*[say("ok")] * 5)
    for options in ({"agent": "poet"}, {}, {"agent": "boss"}, {}):
        assert not asyncio.run(ask(**options))
    assert [system_of(each) for each in model.requests] == ["You are a poet."] * 2 + ["You are the boss."] * 2
    here.config("")
    assert asyncio.run(ask()) == ["This session's agent, boss, is gone. Going on as default."]


def test_a_server_offers_only_what_is_named_and_nothing_of_the_users(here, model):
    here.config('[agents.a]\ntools = ["*", "read_file"]')
    here.write(here.home / "memory.md", "- lives in Hangzhou")
    here.write(here.home / "skills/pdf/SKILL.md", "Fill PDF forms.")
    model.script(say("hi"))
    events_of("hi", agent="a", unnamed=lambda spec: spec.name == "calculator")
    assert offered(model.requests[0]) == ["calculator", "read_file"]
    assert "Hangzhou" not in system_of(model.requests[0]) and "pdf" not in system_of(model.requests[0])


def test_a_specialist_uses_mcp_tools_and_a_dead_server_fails_only_its_own(here, model):
    agents = '[agents]\nboss.agents = ["adder", "other"]\nadder.tools = ["add"]\nother.tools = ["of_the_dead"]'
    configure(here, agents, sample=sample(), dead={"command": "no-such-program"})
    model.script(call("adder", task="2 + 3"), call("add", a=2, b=3), echo, call("other", task="x"), say("ok"))
    events_of("go", agent="boss", yes=True)
    total, failure = results(model.requests[-1])
    assert "5" in total and offered(model.requests[1]) == ["add"] and "no tool 'of_the_dead'" in failure


def test_a_specialists_answer_is_drawn_once(cli, model):
    team(cli)
    model.script(call("poet", task="a poem"), say("Roses ", "are red."), say("Enjoy."))
    terminal = cli.terminal("ask", "--agent", "boss", "go")
    assert terminal.wait() == 0
    assert terminal.text.count("Roses are red.") == 1 and "interrupted" not in terminal.text


def test_ctrl_c_ends_every_running_specialist(cli, model):
    team(cli)
    release = threading.Event()
    model.script(calls(("maths", {"task": "a"}), ("poet", {"task": "b"})), say("x", release), say("y", release))
    process = cli.start("ask", "--agent", "boss", "go")
    wait_until(lambda: len(model.requests) == 3)
    process.send_signal(signal.SIGINT)
    out, err = process.communicate(timeout=50)
    release.set()
    assert (process.returncode, out, len(model.requests)) == (130, "", 3) and "Traceback" not in err
