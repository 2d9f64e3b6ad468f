"""`load_tools` and `as_tool` in a program of the user's own, with plain `create_agent` and no agentcli turn."""

import asyncio
import subprocess
import sys

import pytest
from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command

from agentcli import load_tools
from agentcli.errors import UsageError
from agentcli.plugin import Refused, Table, ToolError
from agentcli.plugins.toolbox import as_tool, graph_of, import_file

HEAD = """\
from typing import Annotated
from langchain.messages import ToolMessage
from langchain.tools import InjectedState, InjectedStore, InjectedToolArg, InjectedToolCallId, ToolRuntime, tool
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseToolkit
from langgraph.config import get_stream_writer
from langgraph.types import Command, interrupt
from pydantic import BaseModel, Field
from agentcli.plugin import Context, Result, Table
"""


class Model(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


@pytest.fixture
def load(here):
    def load(source):
        here.write("mine/shop.py", HEAD + source)
        return {tool.name: tool for tool in load_tools("mine")}

    return load


def agent_calling(tools, args, **options):
    """Its model calls the first tool once."""
    call = {"name": next(iter(tools)), "args": args, "id": "c1"}
    model = Model(messages=iter([AIMessage("", tool_calls=[call]), "done"]), disable_streaming=True)
    return create_agent(model, list(tools.values()), **options)


def result_of(tools, args, **options):
    return agent_calling(tools, args, **options).invoke({"messages": "hi"})["messages"][2]


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("form", ["def", "async def", "@tool\ndef", "@tool\nasync def"])
def test_injection_commands_interrupts_and_the_stream_writer_are_langgraphs_own(load, form, is_async):
    tools = load(f"""{form} buy(
    item: str, runtime: ToolRuntime, said: Annotated[list, InjectedState("messages")], config: RunnableConfig,
    store: Annotated[object, InjectedStore()], call_id: Annotated[str, InjectedToolCallId],
):
    "Buy."
    answer = interrupt("Sure?")
    get_stream_writer()("paying")
    store.put(("cart",), item, {{}})
    facts = [answer, said[0].text, runtime.state["messages"][0].text, config["configurable"]["thread_id"]]
    return Command(update={{"messages": [ToolMessage(" ".join(facts), tool_call_id=call_id)]}})
""")
    assert list(tools["buy"].args) == ["item"]
    store, config = InMemoryStore(), {"configurable": {"thread_id": "t"}}
    agent = agent_calling(tools, {"item": "tea"}, checkpointer=InMemorySaver(), store=store)

    async def gathered(given):
        return [each async for each in agent.astream(given, config, stream_mode="custom")]

    def run(given):
        return asyncio.run(gathered(given)) if is_async else list(agent.stream(given, config, stream_mode="custom"))

    assert run({"messages": "hi"}) == [] and agent.get_state(config).interrupts[0].value == "Sure?"
    assert run(Command(resume="yes")) == ["paying"]
    assert agent.get_state(config).values["messages"][2].text == "yes hi hi t" and store.get(("cart",), "tea")


def test_images_displays_and_artifacts_arrive_in_the_message(load):
    tools = load("""
@tool
def value(code: str):
    "Value."
    return eval(code)
@tool(response_format="content_and_artifact")
def both():
    "Both."
    return "text", {1, 2}
""")
    image = [{"type": "image", "base64": "AAAA", "mime_type": "image/png"}]
    assert result_of(tools, {"code": repr(image)}).content == image
    assert result_of(tools, {"code": "[{'type': 'file', 'size': 1}]"}).content == '[{"type": "file", "size": 1}]'
    shown = result_of(tools, {"code": "Result('one', Table(['a'], [[1]]))"})
    assert (shown.content, shown.artifact) == ("one", Table(["a"], [[1]]))
    assert result_of({"both": tools["both"]}, {}).artifact == {1, 2}


def test_a_direct_call_gives_the_value_or_the_tools_own_error(load):
    run = load("def run(code: str, context: Context):\n    'Run.'\n    return eval(code)")["run"]
    assert run.invoke({"code": "1 + 1"}) == run.invoke("2") == asyncio.run(run.ainvoke({"code": "2"})) == 2
    for code, kind in [("1 / 0", ZeroDivisionError), ("context.approve('it pays')", Refused)]:
        with pytest.raises(kind):
            run.invoke({"code": code})
    with pytest.raises(Exception, match="SystemExit"):
        run.invoke({"code": "__import__('sys').exit()"})
    with pytest.raises(ToolError, match="Missing argument 'code'"):
        run.invoke({})


def test_callbacks_hear_of_a_call_once_and_of_the_calls_inside_it(load):
    tools = load("""
@tool
def inner(): "Inner."
@tool
def outer():
    "Outer."
    inner.invoke({})
outer.metadata = {"approval": True, "team": "shop"}
""")
    heard = []

    class Listener(BaseCallbackHandler):
        def on_tool_start(self, serialized, text, **more):
            heard.append(more | {"name": serialized["name"]})

    tools["outer"].invoke({}, {"callbacks": [Listener()]})
    outer, inner = heard
    assert (outer["name"], outer["metadata"]["approval"], outer["metadata"]["team"]) == ("outer", True, "shop")
    assert (inner["name"], inner["parent_run_id"]) == ("inner", outer["run_id"])


@pytest.mark.parametrize(
    ("source", "args"),
    [
        (
            "class Kit(BaseToolkit):\n    def get_tools(self):\n"
            "        return [tool('f', description='F.')(lambda x: x)]\nkit = Kit()",
            {"x": "ok"},
        ),
        ("class Shop:\n    def f(self, x: str):\n        'F.'\n        return x\ntools = [Shop().f]", {"x": "ok"}),
        (
            "class A(BaseModel):\n    from_: str = Field(alias='from')\n"
            "@tool(args_schema=A)\ndef f(from_):\n    'F.'\n    return from_",
            {"from_": "ok"},
        ),
        (
            "def f(args: str, config: str, self: str, kwargs: str):\n    'F.'\n    return args + config + self",
            {"args": "o", "config": "k", "self": "", "kwargs": ""},
        ),
        ("@tool\ndef f(x: str, *args, **more):\n    'F.'\n    return x", {"x": "ok"}),
    ],
)
def test_unusual_forms_work(load, source, args):
    tools = load(source)
    assert tools["f"].args.keys() == args.keys() and result_of(tools, args).content == "ok"


@pytest.mark.parametrize(
    ("choice", "names"), [("", "ab"), ("tools = [kit]", "ab"), ("safe = kit.get_tools()[:1]", "a"), ("tools = []", "")]
)
def test_a_toolkit_offers_only_the_tools_that_its_file_chooses(load, choice, names):
    made = "[tool(name, description='F.')(lambda: 1) for name in 'ab']"
    source = f"class Kit(BaseToolkit):\n    def get_tools(self):\n        return {made}\nkit = Kit()\n{choice}"
    assert list(load(source)) == list(names)


@pytest.mark.parametrize(
    ("source", "remedy"),
    [
        ("class Shop:\n    @tool\n    def f(self, x: str): 'F.'", r"tools = \[Shop\(\).order\]"),
        *((f"@tool\ndef f(x, {n}: str): 'F.'", f"'{n}'.*Rename") for n in ("args", "kwargs", "config", "self")),
        ("middleware = [print]", "no middleware"),
        ("state_schema = {}", "must be a class"),
        ("1 / 0", r"shop.py:10: ZeroDivisionError"),
    ],
)  # fmt: skip
def test_what_cannot_work_is_refused_with_the_remedy(load, source, remedy):
    with pytest.raises(UsageError, match=remedy):
        load(source)


@pytest.mark.parametrize("file", ["myapp.py", "myapp/__init__.py", "src/myapp/core.py"])
def test_a_package_of_the_project_is_not_taken_for_one_to_install(here, load, file):
    here.write(file, "")
    with pytest.raises(UsageError, match=r"plugins\.toml") as error:
        load("import myapp")
    assert "dependencies" not in str(error.value)


def test_a_function_a_graph_and_a_file(here, load):
    def double(n: int):
        """Double."""
        return n * 2

    assert result_of({"double": (made := as_tool(double))}, {"n": "4"}).content == "8"
    assert as_tool(made) is made and graph_of(made) is None
    tools = load("""
from agentcli.plugin import agent
from langchain_core.runnables import RunnableLambda
echo = agent(RunnableLambda(lambda state: state), name="echo", description="Echo.", input_key="a", output_key="a")
""")
    assert graph_of(tools["echo"])[1:] == ("a", "a") and tools["echo"].invoke({"task": "hi"}) == "hi"
    here.write("mine/_sizes.py", "LARGE = 9")
    assert import_file(here.write("mine/_order.py", "from _sizes import LARGE")).LARGE == 9


def test_the_host_is_left_as_it_was_and_a_module_has_one_name_in_every_run(here):
    here.write("mine/shop.py", "import pdb\ndef name():\n    'Name.'\n    return __name__")
    program = """if True:
        import os, pdb, subprocess, sys, threading
        def look():
            return threading.Thread.start, subprocess.Popen.__init__, os.system, sys.stdout, sys.stdin, pdb.set_trace
        before, sys.addaudithook = look(), None
        from agentcli import load_tools
        print(load_tools("mine")[0].invoke({}))
        assert look() == before
    """
    first, second = (subprocess.run([sys.executable, "-c", program], capture_output=True, text=True) for _ in "12")
    assert (first.returncode, first.stderr) == (0, "") and first.stdout == second.stdout
