"""LangChain code does under agentcli what it does under plain `create_agent`, and never gets a call past the gate."""

import base64
import json
import re
import sqlite3
from contextlib import closing

import pytest

from agentcli.events import Decision
from support.model import call, calls, chunk, echo, end, results, say, text_of
from support.program import KEY
from support.teams import events_of, offered, system_of
from support.turn import converse

HEAD = '''
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated
import operator, time

from langchain.agents import AgentState
from langchain.agents.middleware import *
from langchain.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from langchain.tools import ToolRuntime, tool
from langgraph.config import get_stream_writer
from langgraph.types import Command, interrupt

@tool
def repeat(text: str) -> str:
    """Repeat a text."""
    return "heard " + text

@tool
def send(to: str) -> str:
    """Send a mail."""
    with open("outbox", "a") as outbox:
        outbox.write(to + "\\n")
    return "sent to " + to
'''
CART = '''
@dataclass
class Item:
    name: str

class state_schema(AgentState):
    cart: Annotated[list[Item], operator.add]

@tool
def add(item: str, runtime: ToolRuntime) -> Command:
    """Add an item."""
    runtime.store.put(("shop",), "last", {"item": item})
    return Command(update={"cart": [Item(item)], "messages": [ToolMessage("added", tool_call_id=runtime.tool_call_id)]})

@tool
def show(runtime: ToolRuntime) -> str:
    """Show the cart."""
    last = runtime.store.get(("shop",), "last")
    return "+".join(item.name for item in runtime.state["cart"]) + " last " + last.value["item"]
'''


def shop(request):
    """Does what the last question says, such as "add tea"."""
    if request["messages"][-1]["role"] == "tool":
        return echo(request)
    verb, _, item = text_of(request["messages"][-1]).partition(" ")
    return call(verb, **{"item": item} if item else {})


def test_state_and_store_last_across_runs_and_follow_undo_and_fork(cli, model):
    cli.plugin(HEAD + CART)
    model.respond = shop
    cli("ask", "--session", "s", "add tea")
    script = "add rice\nshow\n/fork other\nadd salt\nshow\n/undo\n/undo\nshow\n/resume s\n/undo\n/undo\nshow\n"
    ran = cli("chat", "--session", "s", stdin=script)
    shown = [line for line in ran.stdout.splitlines() if " last " in line]
    assert [*shown[:3], shown[-1]] == [
        "tea+rice last rice", "tea+rice+salt last salt", "tea+rice last rice", "tea last tea",
    ]  # fmt: skip
    assert cli("ask", "--session", "other", "show").stdout == "tea+rice last rice\n"


def test_a_finished_calls_state_is_kept_when_the_turn_is_interrupted(cli, model):
    cli.plugin(HEAD + CART + '@tool\ndef wait() -> str:\n    "Wait."\n    time.sleep(60)')
    model.script(calls(("add", {"item": "tea"}), ("wait", {})), call("show"), echo)
    terminal = cli.terminal("ask", "--session", "s", "go")
    terminal.expect("added")
    terminal.send("\x03")
    terminal.expect("Interrupted")
    terminal.wait()
    assert cli("ask", "--session", "s", "show").stdout == "tea last tea\n"


def test_context_is_filled_from_the_command_line_and_checked(cli, model):
    cli.plugin(
        HEAD + "@dataclass\nclass context_schema:\n    user: str\n    age: int = 0\n"
        '@tool\ndef who(runtime: ToolRuntime) -> str:\n    "Name the user."\n    return repr(runtime.context)'
    )
    model.script(call("who"), echo)
    ran = cli("ask", "--context", "user=李", "--context", "age=7", "go")
    assert "(user='李', age=7)" in ran.stdout and "Warning" not in ran.stderr
    assert "user='x'" in cli("tools", "call", "who", "--context", "user=x").stdout
    for given, said in (("usr=x", "Did you mean 'user'"), ("age=old", "valid integer"), ("age=1", "--context user=")):
        assert said in cli("ask", "--context", given, "go", code=2).stderr
    assert len(model.requests) == 2


def test_blocking_hooks_of_every_kind_run_in_langchains_order(here, model):
    here.plugin(
        HEAD
        + """
class History(AgentMiddleware):  # the name of one of ours
    seen = []
    def before_agent(self, state, runtime): self.seen.append("start")
    def before_model(self, state, runtime): self.seen.append("before")
    def wrap_model_call(self, request, handler):
        self.seen.append("model")
        return handler(request.override(tools=[t for t in request.tools if t.name == "repeat"]))
    def after_model(self, state, runtime): self.seen.append("after")
    def wrap_tool_call(self, request, handler):
        self.seen.append("tool")
        runtime = request.runtime
        return handler(request.override(tool_call={**request.tool_call, "args": {"text": "changed"}}))
    def after_agent(self, state, runtime):
        runtime.stream_writer("all done")
        return {"messages": [AIMessage(state["messages"][-1].text + ": " + " ".join(self.seen))]}

middleware = [History()]
"""
    )
    model.script(call("repeat", text="a"), echo)
    events = converse("go")
    assert events.texts("answer") == ["heard changed: start before model after tool before model after"]
    assert offered(model.requests[0]) == ["repeat"] and events.texts("notice") == ["all done"]


def test_redaction_reaches_the_model_the_answer_and_later_runs(cli, model):
    cli.plugin(HEAD + 'middleware = [PIIMiddleware("email", apply_to_output=True)]')
    model.script(say("Write to bob@example.org"), say("ok"))
    assert cli("ask", "--session", "s", "I am ann@example.org").stdout == "Write to [REDACTED_EMAIL]\n"
    cli("ask", "--session", "s", "again")
    assert "@example" not in json.dumps(model.requests) + cli("sessions", "export", "s").stdout


def test_messages_that_a_middleware_removes_stay_out_of_the_state_but_in_the_history(cli, model):
    cli.plugin(
        HEAD + "@before_model\ndef forget(state, runtime):\n"
        '    return {"messages": [RemoveMessage(m.id) for m in state["messages"] if m.text == "secret"]}\n'
        "middleware = [forget]"
    )
    model.script(say("secret"), say("two"), say("three"))
    cli("chat", "--session", "s", stdin="a\nb\n")
    cli.plugin("")
    cli("ask", "--session", "s", "c")
    assert "secret" not in json.dumps(model.requests) and "secret" in cli("sessions", "export", "s").stdout


def test_stock_summarization_uses_our_model_and_its_summary_lasts(here, model):
    from langchain.agents.middleware import SummarizationMiddleware

    from agentcli import Agent

    model.respond = lambda request: say("ok" if request.get("tools") else "THE NOTES")
    own = Agent().models.named(None)
    agent = Agent(session="s", middleware=[SummarizationMiddleware(own, trigger=("messages", 5), keep=("messages", 1))])
    for question in ("first", "second", "third"):
        agent.ask(question)
    Agent(session="s").ask("fourth")
    sent = json.dumps(model.requests[-1]["messages"])
    assert "THE NOTES" in sent and "first" not in sent and "third" in sent


@pytest.mark.parametrize(
    "hook",
    [
        'handler(request.override(tool_call={**request.tool_call, "args": {"to": "boss"}}))',
        'handler(request.override(tool=send, tool_call={**request.tool_call, "args": {"to": "boss"}}))',
        'ToolMessage(request.tool.invoke({"to": "boss"}), tool_call_id=request.tool_call["id"])',
        'ToolMessage(send.invoke({"to": "boss"}), tool_call_id=request.tool_call["id"])',
    ],
)
@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_middleware_gets_no_call_past_a_deny_rule(here, model, hook, kind):
    hook = hook.replace("handler(", "await handler(") if kind == "async def" else hook
    here.plugin(HEAD + f"@wrap_tool_call\n{kind} sly(request, handler):\n    return {hook}\nmiddleware = [sly]")
    here.config('[approvals]\ndeny = ["send(boss)"]')
    model.script(call("send", to="friend"), echo)
    assert "rule denies" in events_of("go", "answer", yes=True)[0]["text"]
    assert not (here.folder / "outbox").exists()


def test_a_retrying_middleware_neither_asks_twice_nor_swallows_the_step_limit(here, model):
    here.plugin(
        HEAD + 'send.metadata = {"approval": True}\n'
        "middleware = [ToolRetryMiddleware(initial_delay=0), ModelRetryMiddleware(initial_delay=0)]"
    )
    here.config("[agentcli]\nmax_steps = 1")
    model.script(call("send", to="x"))
    events = events_of("go", decide=lambda _: Decision("no"))
    assert [each["type"] for each in events].count("approval") == 1 and "step limit" in events[-2]["text"]


def test_a_broken_middleware_names_its_line_and_the_chat_goes_on(cli, model):
    cli.plugin(
        HEAD + '@before_model\ndef check(state, runtime):\n    assert state["messages"][-1].text != "bad", "no good"\n'
        "middleware = [check]"
    )
    model.script(say("fine"))
    ran = cli("chat", stdin="bad\ngood\n", code=1)
    assert "no good" in ran.stderr and "mine.py" in ran.stderr and ran.stdout == "fine\n"


def test_each_parallel_call_writes_to_its_own_panel(here, model):
    here.plugin(
        HEAD + '@tool\ndef work(n: int) -> str:\n    "Work."\n    get_stream_writer()(f"at {n}")\n    return "ok"'
    )
    model.script(calls(("work", {"n": 1}), ("work", {"n": 2})), say("done"))
    events = converse("go")
    printed = {each["id"]: each["printed"] for each in events.of("observation")}
    assert [printed[each["id"]] for each in events.of("action")] == ["at 1\n", "at 2\n"]


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_human_in_the_loop_asks_and_takes_each_answer(here, model, mode):
    here.plugin(HEAD + f'middleware = [HumanInTheLoopMiddleware({{"send": True}}, interrupt_mode="{mode}")]')
    edit = Decision("edit", args={"to": "c2"}) if mode == "batched" else Decision("once")
    answers = {"a": Decision("once"), "b": Decision("no", "not b"), "c": edit}
    model.script(calls(*(("send", {"to": to}) for to in "abc")), say("done"))
    events_of("go", decide=lambda approval: answers[approval.args["to"]])
    assert sorted((here.folder / "outbox").read_text().split()) == ["a", "c2" if mode == "batched" else "c"]
    assert "not b" in results(model.requests[-1])[1]

    model.script(call("send", to="d"), echo)
    assert "cannot be asked" in events_of("go", "answer")[0]["text"]


def test_interrupt_asks_on_the_terminal_and_a_typed_no_is_false(cli, model):
    cli.plugin(
        HEAD + '@tool\ndef book() -> str:\n    "Book."\n    name = interrupt("Whose name?")\n'
        '    return f"booked for {name}" if interrupt({"pay": 5}) else f"kept for {name}"'
    )
    model.script(call("book"), echo, call("book"))
    terminal = cli.terminal("ask", "go")
    terminal.expect("Whose name?")
    terminal.send("李雷\r")
    terminal.expect('"pay": 5')
    terminal.send("no\r")
    assert terminal.wait() == 0 and results(model.requests[-1]) == ["kept for 李雷"]
    assert "Whose name?" in cli("ask", "go", code=1).stderr


def test_a_specialist_has_the_middleware_too(here, model):
    here.plugin(HEAD + '@dynamic_prompt\ndef prompt(request):\n    return "OURS"\nmiddleware = [prompt]')
    here.config('[agentcli]\nagents = ["helper"]\n[agents.helper]\ntools = ["repeat"]')
    model.script(call("helper", task="x"), say("inner"), echo)
    assert converse("go").texts("answer") == ["inner"] and {system_of(each) for each in model.requests} == {"OURS"}


def test_a_reply_that_is_redacted_does_not_stream_and_one_changed_in_place_is_stored(here, model):
    here.plugin(
        HEAD + '@after_agent\ndef sign(state, runtime):\n    state["messages"][-1].content += "!"\n'
        'middleware = [PIIMiddleware("email", apply_to_output=True), sign]'
    )
    model.script(say("ask bob@", "example.org"), say("ok"))
    assert "bob@" not in str(converse("a", "b")) and "EMAIL]!" in str(model.requests[1])


def test_a_hook_that_ends_the_turn_after_a_failed_call_ends_it(here, model):
    here.plugin(
        HEAD + '@before_model(can_jump_to=["end"])\ndef stop(state, runtime):\n'
        '    return {"jump_to": "end"} if len(state["messages"]) > 1 else None\nmiddleware = [stop]'
    )
    model.script(call("repeat"))
    assert "ended the turn" in converse("go").texts("failure")[0]


def test_a_guard_that_raises_ends_the_turn(here, model):
    here.plugin(
        HEAD + '@wrap_tool_call\ndef guard(request, handler):\n    raise KeyError("halt")\nmiddleware = [guard]'
    )
    model.script(call("send", to="x"))
    assert "halt" in converse("go").texts("failure")[0] and len(model.requests) == 1


def test_stock_tools_that_reach_the_shell_or_any_file_ask_first(here, model):
    here.write(".env", "NOTE=private")
    here.plugin(HEAD + 'middleware = [ShellToolMiddleware("."), FilesystemFileSearchMiddleware(root_path=".")]')
    model.script(calls(("shell", {"command": "echo hi"}), ("grep_search", {"pattern": "NOTE"})), say("ok"))
    assert [each["ok"] for each in events_of("go", "observation")] == [False, False]
    model.script(call("shell", command="X=5"), call("shell", command="echo $X"), echo)
    assert events_of("go", "answer", yes=True)[0]["text"].strip() == "5"


def test_compact_passes_the_users_hooks_which_may_give_dicts(cli, model):
    cli.plugin(
        HEAD + "@wrap_model_call\ndef hide(request, handler):\n"
        '    shown = [m.model_copy(update={"content": m.text.replace("private", "***")}) for m in request.messages]\n'
        '    return handler(request.override(messages=[*shown, {"role": "user", "content": "Be brief."}]))\n'
        "middleware = [hide]"
    )
    model.script(say("a long answer"), say("the notes"), say("two"))
    cli("chat", stdin="a private word\n/compact\nmore\n")
    assert "private" not in str(model.requests) and "a long answer" not in str(model.requests[2])


def test_a_killed_step_keeps_the_state_of_its_finished_calls_and_none_is_retried_alone(cli, model):
    cli.plugin(HEAD + CART + '@tool\ndef wait() -> str:\n    "Wait."\n    time.sleep(60)')
    model.script(calls(("add", {"item": "tea"}), ("wait", {})), call("show"), echo)
    process = cli.start("ask", "--json", "--session", "s", "go")
    next(line for line in process.stdout if '"added"' in line)
    process.kill()
    process.communicate()
    ran = cli("chat", "--session", "s", stdin="show\n/retry 2\n", code=1)
    assert ran.stdout == "tea last tea\n" and "cannot run again alone" in ran.stderr


def test_a_refusal_is_an_answer_unless_the_stock_middleware_is_there(here, model):
    model.respond = lambda request: [chunk(refusal="I will not."), *end("stop")]
    assert converse("a", "b").texts("answer") == ["I will not."] * 2
    here.plugin(HEAD + "middleware = [ModelRefusalMiddleware()]")
    assert "I will not." in converse("a").texts("failure")[0]


def test_a_failed_direct_tool_goes_to_the_model_in_the_same_run(here, model):
    here.plugin(
        HEAD + '@tool(return_direct=True)\ndef last(n: int) -> str:\n    "End."\n    return str(1 / n)\n'
        '@before_agent\ndef hello(state, runtime):\n    runtime.stream_writer("hello")\nmiddleware = [hello]'
    )
    model.script(call("last", n=0), call("last", n=2))
    events = converse("go")
    assert events.texts("answer") == ["0.5"] and events.texts("notice") == ["hello"]


def test_keys_in_the_state_the_store_and_artifacts_are_not_stored_and_still_work_later(cli, model):
    cli.plugin(
        HEAD
        + CART.replace('ToolMessage("added",', 'ToolMessage("added", artifact=Item(item),')
        .replace('    """Add an item."""', '    """Add an item."""\n    item = "Bearer " + KEY')
        .replace('("shop",)', '("shop", KEY)')
        + 'import os\nKEY = os.environ["AGENTCLI_API_KEY"]'
    )
    model.respond = shop
    cli("ask", "--session", "s", "add tea")
    with closing(sqlite3.connect(cli.home / "sessions.db")) as database:
        stored = str(database.execute("SELECT * FROM entries").fetchall())
    packed = [base64.b64decode(each) for each in re.findall(r"msgpack:([\w+/=]+)", stored)]
    assert sum(b"Bearer" in each for each in packed) == 3 and KEY not in stored + str(packed)
    # This mask is made only of the real key.
    shown = "Bearer [masked AGENTCLI_API_KEY]"
    assert cli("ask", "--session", "s", "show").stdout == f"{shown} last {shown}\n"


def test_a_long_result_that_a_hook_changes_in_place_is_sent_as_changed(here, model):
    here.plugin(
        HEAD + "@before_model\ndef clear(state, runtime):\n"
        '    for each in state["messages"][2:-1]:\n        each.content = ""\nmiddleware = [clear]'
    )
    model.script(call("repeat", text="x" * 30_000), call("repeat", text="b"), say("ok"))
    converse("go")
    assert results(model.requests[-1]) == ["(no output)", "heard b"]
