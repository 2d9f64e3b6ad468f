import json
import re
import signal

import pytest

from agentcli.config import settings
from agentcli.errors import AgentError, UsageError
from agentcli.events import Decision
from agentcli.sessions.store import Store
from agentcli.workflows import definition
from agentcli.workflows.ledger import open_run
from agentcli.workflows.references import fill
from agentcli.workflows.run import Run
from support.model import call, echo, refuse, results, say
from support.program import ROOT, wait_until
from support.teams import events_of, last_said

TOOLS = '''
    import time
    from pathlib import Path

    def log(line: str):
        """Adds a line to the log, and waits while a file of that name exists."""
        with open("log", "a") as file:
            print(line, file=file)
        while Path(line).exists():
            time.sleep(0.01)
        return {"line": line, "sizes": [len(line)]}

    def add(a, b):
        """Adds."""
        return a + b
'''


def logged(cli):
    return (cli.folder / "log").read_text().split() if (cli.folder / "log").exists() else []


def run_here(store, *words, resume=False, restart=False, **options):
    def start(agent):
        workflow = definition.read(agent.settings, "w")
        ledger = open_run(store, agent.settings.folder, workflow, words, resume, restart)
        return agent.run(Run(agent, workflow, ledger).work)

    return events_of(start, **options)[-2]


def test_results_keep_their_types_and_inputs_stay_text(cli, model):
    cli.plugin(TOOLS)
    cli.config("""
        [workflows.w]
        description = "Counts."
        inputs = ["word"]
        defaults = { more = 10, day = 2030-05-01 }
        output = "{{log.line}} {{ sum }} {{again}} {{day}}"
        steps = [
            { tool = "log", args = { line = "{{word}}" } },
            { name = "sum", tool = "add", args = { a = "{{log.sizes[0]}}", b = "{{more}}" } },
            { name = "again", tool = "add", args = { a = "{{sum}}", b = 1 } },
        ]
    """)
    ran = cli("run", "w", "word={{day}}=$(x)", "--json")
    assert ran.events("answer")[0]["text"] == "{{day}}=$(x) 22 23 2030-05-01" and not model.requests
    assert "w\tCounts.\tword=... more=10 day=2030-05-01\tlog, sum, again" in cli("run").stdout
    assert "nothing to resume" in cli("run", "w", "--resume", code=2).stderr


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_was_cut_short_resumes_at_that_step(cli, how):
    cli.plugin(TOOLS)
    steps = ", ".join(f'{{ name = "{name}", tool = "log", args = {{ line = "{name}" }} }}' for name in "abc")
    cli.config(f"[workflows.w]\nsteps = [{steps}]")
    block = cli.write("b", "")
    process = cli.start("run", "w")
    wait_until(lambda: logged(cli) == ["a", "b"])
    if how == signal.SIGINT:
        assert "already running" in cli("run", "w", "--resume", code=1).stderr
    process.send_signal(how)
    report = process.communicate()[1]
    if how == signal.SIGINT:
        assert process.returncode == 130 and "b: was cut short" in report and "c: not started" in report

    block.unlink()
    assert "may or may not have taken effect" in cli("run", "w", "--resume").stderr
    assert logged(cli) == ["a", "b", "b", "c"]


def test_an_agents_second_attempt_knows_what_its_first_one_did(here, model):
    here.plugin(TOOLS)
    here.config('[agents.a]\ntools = ["log"]\n[workflows.w]\nsteps = [{ agent = "a", task = "Log it." }]')
    store = Store(here.home / "workflows.db")
    model.script(call("log", line="once"), refuse(400, "the model is gone"))
    assert "log gave" in run_here(store)["text"]
    assert "did not finish" in run_here(store)["text"]

    model.script(say("Logged."))
    assert run_here(store, resume=True)["text"] == "Logged."
    assert "once" in results(model.requests[-1])[0] and "do not repeat" in last_said(model.requests[-1])
    assert logged(here) == ["once"] and not store.names()


def test_restart_forgets_and_other_inputs_are_another_run(here, model):
    here.plugin(TOOLS)
    here.config("""
        [approvals]
        deny = ["add"]
        [workflows.w]
        inputs = ["x"]
        steps = [{ tool = "log", args = { line = "{{x}}" } }, { tool = "add", args = { a = 1, b = 2 } }]
    """)
    store = Store(here.home / "workflows.db")
    for words, more in (("a", {}), ("b", {}), ("a", {"restart": True}), ("b", {"resume": True})):
        assert "rule denies" in run_here(store, words, yes=True, **more)["text"]
    assert logged(here) == ["a", "b", "a"]


def test_a_later_step_gets_the_result_of_edited_arguments(here):
    here.plugin(TOOLS)
    here.config("""
        [approvals]
        ask = ["log(line: first)"]
        [workflows.w]
        output = "{{log.line}}"
        steps = [{ tool = "log", args = { line = "first" } }]
    """)
    assert run_here(Store(None), decide=lambda _: Decision("edit", args={"line": "edited"}))["text"] == "edited"


def test_a_commands_last_newline_stays_out_of_a_later_step(here):
    here.config("""
        [workflows.w]
        steps = [
            { tool = "shell", args = { command = "echo 2030" } },
            { tool = "write_file", args = { path = "{{shell}}.txt", content = "x" } },
        ]
    """)
    assert run_here(Store(None), yes=True)["type"] == "answer" and (here.folder / "2030.txt").exists()


def test_a_later_step_reads_the_fields_of_an_agents_schema(here, model):
    here.config("""
        [agents]
        a.schema = "city"
        b.prompt = "Repeat."
        [workflows.w]
        steps = [{ agent = "a", task = "Pick." }, { agent = "b", task = "Go to {{a.city}}" }]
    """)
    model.script(say('{"city": "杭州"}'), echo)
    assert run_here(Store(None))["text"] == "Go to 杭州"


@pytest.mark.parametrize(
    ("step", "told"),
    [
        ('"log"', "step 2 must have either"),
        ('{ tool = "log", agent = "a" }', "step 2 must have either"),
        ('{ tool = "add", arg = {} }', "Did you mean 'args'?"),
        ('{ agent = "a" }', "needs a `task`"),
        ('{ tool = "log" }', "two steps or inputs are called 'log'"),
        ('{ tool = "add", args = { a = "{{lg}}", b = 1 } }', "refers to 'lg'"),
        ('{ tool = "add", args = { a = "{{add}}", b = 1 } }', "no input or earlier step"),
        ('{ tool = "add", args = { a = "{{ log[\'line\'] }}", b = 1 } }', "as {{log}} or {{log.FIELD}}"),
        ('{ tool = "ad" }', "Did you mean 'add'?"),
        ('{ tool = "add", args = { a = 1 } }', "add needs b"),
        ('{ tool = "add", args = { a = 1, b = 2, c = 3 } }', "no parameter 'c'"),
        ('{ agent = "nobody", task = "x" }', "no agent 'nobody'"),
    ],
)
def test_a_mistake_in_the_last_step_is_found_before_the_first_runs(here, step, told):
    here.plugin(TOOLS)
    here.config(f'[workflows.w]\nsteps = [{{ tool = "log", args = {{ line = "a" }} }}, {step}]')
    try:
        said = run_here(Store(None))["text"]
    except UsageError as error:
        said = str(error)
    assert told in said and not logged(here)


@pytest.mark.parametrize(
    ("words", "told"),
    [(["a=1"], "needs b"), (["a=1", "c=2"], "no input 'c'"), (["1", "2"], "NAME=VALUE"), (["a=1", "a=2"], "twice")],
)
def test_wrong_inputs(here, words, told):
    here.config('[workflows.w]\ninputs = ["a", "b"]\nsteps = [{ tool = "t" }]')
    with pytest.raises(UsageError, match=told):
        definition.read(settings.load(), "w").values(words)


def test_references():
    known = {"r": json.dumps({"n": 1, "none": None, "rows": [{"名": "甲"}]}), "version": "1.10", "text": "plain"}
    assert fill({"a": ["{{r.n}}", "n={{r.n}}"], "b": "{{r.rows.0.名}}"}, known) == {"a": [1, "n=1"], "b": "甲"}
    assert (fill("{{version}}", known), fill("{{r.rows}}", known, ["string"])) == ("1.10", '[{"名": "甲"}]')
    assert fill('{"a": {"b": 1}} {{not one}}', known) == '{"a": {"b": 1}} {{not one}}'
    for path, told in {
        "r.row": "Did you mean 'rows'",
        "r.rows.1": "no '1'",
        "text.a": "plain",
        "r.none": "null",
    }.items():
        with pytest.raises(AgentError, match=told):
            fill("{{" + path + "}}", known)


def test_the_manuals_example_runs(here, model):
    tables = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/agents.md").read_text(encoding="utf-8"), re.S)
    here.config("".join(tables).replace("workflows.brief", "workflows.w").replace('"deepseek"', '"scripted"'))
    here.write(here.home / "prompts/researcher.md", "Research.")
    model.script(say('{"answer": "15 days", "files": ["leave.md"]}'))
    assert run_here(Store(None), "topic=annual leave", yes=True)["text"] == 'Wrote brief.txt from ["leave.md"].'
    assert (here.folder / "brief.txt").read_text() == "15 days"
