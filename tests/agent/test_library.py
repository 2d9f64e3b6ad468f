"""`Agent` and `load_tools` in a program of the user's own."""

import asyncio
import gc
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware, after_agent
from langchain.tools import ToolRuntime
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentcli import Agent, AgentError
from support.model import call, calls, echo, refuse, results, say, text_of
from support.program import KEY

SCRIPT = """
import builtins, getpass, logging, os, subprocess, sys, threading, psutil

def host():
    return [threading.Thread.start, subprocess.Popen.__init__, os.system, getpass.getpass, sys.stdout, sys.stderr,
            sys.stdin, sys.breakpointhook, builtins.input, dict(os.environ), os.getcwd(), list(sys.path),
            list(logging.root.handlers)]

before = host()
from agentcli import Agent, load_tools
assert "langchain_core" not in sys.modules
assert Agent("project").ask("go").text == "42"
assert load_tools("project/plugins")[0].invoke({"n": 2}) in (4, "4")
assert host() == before and not psutil.Process().children()
"""


def double(n: int) -> int:
    """Double a number."""
    return 2 * n


def doubling(request):
    last = request["messages"][-1]
    return echo(request) if last["role"] == "tool" else call("double", n=int(text_of(last)))


def said(request):
    return [text_of(each) for each in request["messages"] if each["role"] == "user"]


def test_a_script_is_left_as_it_was_and_nothing_is_printed_or_stored(cli, model):
    cli.write("project/plugins/double.py", 'def double(n: int) -> int:\n    """Double."""\n    return 2 * n')
    cli.write("project/.env", "PROJECT_SETTING=1")
    model.script(call("double", n=21), echo)
    ran = subprocess.run([sys.executable, "-c", SCRIPT], env=cli.env, cwd=cli.folder, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, "", "")
    assert not (cli.home / "sessions.db").exists()


def test_fifty_callers_share_one_agent_and_nothing_else(here, model):
    model.respond = doubling
    agent = Agent(tools=[double])

    async def together():
        return await asyncio.gather(*(agent.aask(str(n)) for n in range(50)))

    expected = [str(2 * n) for n in range(50)]
    assert [answer.text for answer in asyncio.run(together())] == expected
    with ThreadPoolExecutor(50) as pool:
        assert list(pool.map(lambda n: agent.ask(str(n)).text, range(50))) == expected
    assert all(len(said(request)) == 1 for request in model.requests)


@pytest.mark.parametrize("approve", [None, lambda approval: False])
def test_a_caller_reaches_the_folder_s_ordinary_files_and_nothing_of_the_user_s(here, model, approve):
    here.write("notes.txt", "for everyone")
    here.write(".env", "NOTE=private-setting")
    here.write("../outside.txt", "private-outside")
    here.write(here.home / "memory.md", "- private-fact one\n- private-fact two\n")
    closed = [".env", "../outside.txt", str(here.home / "memory.md"), str(here.home / "sessions.db")]
    refused = [
        each for path in closed for each in (("read_file", {"path": path}), ("shell", {"command": f"cat {path}"}))
    ]
    refused += [("write_file", {"path": "new.txt", "content": "x"}), ("run_python", {"code": "print(1)"})]
    refused += [("remember", {"fact": "x"}), ("forget", {"fact": "fact"})]
    model.script(say("noted"))
    model.script(calls(*refused, ("search_files", {"pattern": "private|everyone"})), say("done"))

    async def outcomes():
        async with Agent(approve=approve) as agent:
            await agent.aask("private-question", session="web-a")
            return [event.ok async for event in agent.stream("go", session="web-b") if event.type == "observation"]

    assert sorted(asyncio.run(outcomes())) == [False] * len(refused) + [True]
    assert "for everyone" in results(model.requests[-1])[-1]
    assert "private-" not in json.dumps(model.requests[1:]) and not (here.folder / "new.txt").exists()


def test_a_config_s_list_of_tools_is_all_that_is_offered(here, model):
    here.write("service/config.toml", '[agentcli]\ntools = ["calculator", "double"]')
    model.script(say("hi"))
    Agent("service", tools=[double]).ask("hi")
    assert [tool["function"]["name"] for tool in model.requests[0]["tools"]] == ["calculator", "double"]


def test_questions_in_one_session_wait_their_turn_and_the_cli_can_resume_it(here, model):
    model.respond = lambda request: say("+".join(said(request)))
    agent = Agent()

    async def notebook():
        await asyncio.gather(agent.aask("a", session="s"), agent.aask("b", session="s"), agent.aask("x", session="t"))
        return agent.ask("c", session="s").text, [event.type async for event in Agent(session="t").stream("y")]

    assert asyncio.run(notebook()) == ("a+b+c", ["step", "delta", "answer", "done"])
    assert here("ask", "--session", "t", "z").stdout == "x+y+z\n"


def test_what_would_ask_is_refused_unless_approve_says_yes(here, model):
    async def only_b(approval):
        return approval.args["path"] == "b"

    for path, approve in (("a", None), ("a", only_b), ("a", lambda approval: "no"), ("b", only_b)):
        model.script(call("write_file", path=path, content="x"), echo)
        Agent(approve=approve).ask("go")
    assert [each.name for each in here.folder.iterdir()] == ["b"]


def test_a_failure_is_an_exception(here, model):
    model.script(refuse(401, "bad key"))
    with pytest.raises(AgentError, match="bad key"):
        Agent().ask("go")
    with pytest.raises(AgentError, match="no folder"):
        Agent("nowhere")


def test_any_chat_model_may_be_given_and_streams(here):
    here.config('[agentcli]\ntools = ["none"]')

    async def events():
        return [event async for event in Agent(model=GenericFakeChatModel(messages=iter(["a b c"]))).stream("go")]

    found = asyncio.run(events())
    assert "".join(e.text for e in found if e.type == "delta") == found[-2].text == "a b c"


def test_an_agent_for_each_request_leaves_no_modules_behind(here, model):
    here.plugin('def double(n: int) -> int:\n    """Double."""\n    return 2 * n')
    model.respond, counts = doubling, []
    for n in range(6):
        assert Agent().ask(str(n)).text == str(2 * n)
        gc.collect()
        counts.append(len(sys.meta_path))
    assert counts[-1] <= counts[1] + 1


def test_the_graph_has_the_agents_context_and_asks_on_the_callers_loop(here, model):
    def who(runtime: ToolRuntime) -> str:
        """Name the user."""
        return runtime.context["user"]

    @after_agent
    def sign(state, runtime):
        return {"messages": [("ai", f"{state['messages'][-1].text} for {runtime.context['user']}")]}

    async def run():
        answer = asyncio.get_running_loop().create_future()
        asyncio.get_running_loop().call_later(0.01, answer.set_result, True)
        graph = Agent(tools=[who], middleware=[sign], context={"user": "Li"}, approve=lambda _: answer).graph()
        return await graph.ainvoke({"messages": [("user", "go"), *[("ai", "another agent")] * 30]})

    model.script(call("write_file", path="a", content="x"), call("who"), echo)
    assert asyncio.run(run())["messages"][-1].text == "Li for Li" and (here.folder / "a").exists()


@pytest.mark.parametrize("blocking", [True, False])
def test_the_graph_runs_alone_with_our_gate_masks_and_limits(here, model, blocking):
    here.config("[agentcli]\nmax_steps = 3")
    here.write("notes.txt", f"the key is {KEY}")
    graph = Agent(tools=[double], middleware=[HumanInTheLoopMiddleware({"double": True})]).graph(InMemorySaver())

    def run(given):
        config = {"configurable": {"thread_id": "t"}}
        return graph.invoke(given, config) if blocking else asyncio.run(graph.ainvoke(given, config))

    both = calls(("write_file", {"path": "a", "content": "x"}), ("read_file", {"path": "notes.txt"}))
    model.script(both, call("double", n=4), echo)
    assert "__interrupt__" in run({"messages": [("user", "go")]})
    messages = run(Command(resume={"decisions": [{"type": "approve"}]}))["messages"]
    assert messages[-1].text == "8" and "approval" in messages[2].text and not (here.folder / "a").exists()
    assert "the key is [masked" in messages[3].text

    model.respond = lambda request: call("calculator", expression=str(len(request["messages"])))
    with pytest.raises(AgentError, match="step limit of 3"):
        run({"messages": [("user", "again")]})
