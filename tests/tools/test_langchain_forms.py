"""Files as LangChain's tutorials write them load unchanged."""

import pytest

from support.model import calls, results, say

TUTORIAL = '''
    from __future__ import annotations

    import asyncio
    import logging
    from dataclasses import dataclass

    from dotenv import load_dotenv
    from langchain.tools import tool
    from langchain_core.tools import BaseTool, StructuredTool, Tool
    from langchain_core.tools import tool as core_tool
    from pydantic import BaseModel, Field

    load_dotenv()
    logging.basicConfig(level=logging.INFO)
    print("loading")

    @dataclass
    class Seat:
        row: int

    class Pair(BaseModel):
        a: int = Field(description="第一个数")
        b: int = Field(description="第二个数")

    @tool("CtripBookFlight", description="预订机票")
    def book(city: str):
        return Seat(7)

    @core_tool(description="Multiply", args_schema=Pair, return_direct=True)
    def multiply(a, b):
        print("multiplying")
        return a * b

    @tool
    def untyped(a, b=2):
        """加法

        :param a: 第一个数
        :param b: 第二个数
        """
        return a + b

    @tool("查询天气")
    async def weather_cn(city: str) -> dict:
        """查询天气

        Args:
            city: 城市名
        """
        await asyncio.sleep(0)
        return {"城市": city}

    @tool("notes.clear")
    def clear() -> None:
        """Clear."""

    def subtract(a: int, b: int) -> int:
        """Subtract."""
        return a - b

    class Shout(BaseTool):
        name: str = "shout"
        description: str = "Shout."

        def _run(self, text: str) -> str:
            return text.upper()

    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    double = StructuredTool.from_function(lambda n: n * 2, name="double", description="Double.", args_schema=schema)
    shout = Shout()
    tools = [book, multiply, StructuredTool.from_function(subtract), shout]
    MORE_TOOLS = [Tool("echo", lambda q: q, "Echo.")]
'''


@pytest.mark.parametrize("cached", [False, True])
def test_every_form_is_described_and_runs(here, new_bench, cached):
    here.plugin(TUTORIAL.replace("logging.basicConfig(level=logging.INFO)", ""))
    if cached:
        new_bench().specs()
    bench = new_bench()
    specs = bench.specs()
    assert specs.keys() == {
        "CtripBookFlight", "multiply", "untyped", "查询天气", "notes.clear", "subtract", "shout", "double", "echo",
    }  # fmt: skip
    assert specs["multiply"].traits.return_direct
    assert specs["multiply"].parameters["properties"]["a"] == {"type": "integer", "description": "第一个数"}
    assert specs["untyped"].parameters["properties"]["a"] == {"description": "第一个数"}
    assert (specs["查询天气"].description, specs["untyped"].description) == ("查询天气", "加法")
    assert specs["查询天气"].parameters["properties"]["city"]["description"] == "城市名"
    assert bench.text("CtripBookFlight", city="上海") == '{"row": 7}'
    assert bench.text("multiply", a="6", b=7) == "42"
    assert bench.call("multiply", a=1, b=1).printed == "multiplying\n"
    assert bench.text("untyped", a=1) == "3"
    assert bench.text("查询天气", city="北京") == '{"城市": "北京"}'
    assert bench.text("notes.clear") == "Done (no result)."
    assert bench.text("subtract", a=100, b=50) == "50"
    assert bench.text("shout", text="hi") == "HI"
    assert bench.text("double", n=4) == "8"
    assert bench.text("echo", tool_input="x") == "x"
    assert bench.notices() == []


def test_a_model_calls_them_and_prints_stay_out_of_stdout(cli, model):
    cli.plugin(TUTORIAL.replace(", return_direct=True", ""))

    def propose(request):
        names = {each["function"]["description"]: each["function"]["name"] for each in request["tools"]}
        return calls((names["查询天气"], {"city": "北京"}), ("multiply", {"a": 2, "b": 3}))

    model.script(propose, lambda request: say(" ".join(results(request))))
    ran = cli("ask", "go")
    assert ran.stdout == '{"城市": "北京"} 6\n'
    assert "查询天气" in ran.stderr and "multiplying" in ran.stderr and "INFO" not in ran.stderr


def test_injected_parameters_are_filled_in_and_hidden(here, bench):
    here.plugin('''
        from typing import Annotated
        from langchain.tools import ToolRuntime, tool
        from langchain_core.runnables import RunnableConfig
        from langchain_core.tools import InjectedToolCallId, ToolException

        @tool
        def note(text: str, runtime: ToolRuntime, config: RunnableConfig) -> str:
            """Note."""
            runtime.store.put(("notes",), text, {})
            return str(len(runtime.store.search(("notes",))))

        @tool
        def ident(call_id: Annotated[str, InjectedToolCallId]) -> str:
            """Id."""
            return call_id

        @tool(response_format="content_and_artifact")
        def both() -> tuple:
            """Both."""
            return "content", object()

        @tool
        def refuse() -> str:
            """Refuse."""
            raise ToolException("No such city.")
    ''')
    assert list(bench.specs()["note"].parameters["properties"]) == ["text"]
    assert [bench.text("note", text=text) for text in "ab"] == ["1", "2"]
    assert (ident := bench.call("ident")).text == ident.id
    assert bench.text("both") == "content"
    refused = bench.call("refuse")
    assert (refused.ok, refused.text, refused.location) == (False, "No such city.", "")


MODEL = """\
import asyncio, concurrent.futures
from langchain.agents import create_agent
from langchain_core.language_models import FakeListChatModel, FakeListLLM
from langchain_core.tools import tool

class Paid(FakeListChatModel):
    def _call(self, *args, **options):
        return open("paid", "w").close() or "hi"

llm = Paid(responses=["hi"], disable_streaming=True)
agent, question = create_agent(llm), {"messages": "hi"}
"""


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("result = agent.invoke(question)", 1),
        ("for chunk in agent.stream(question):\n    print(chunk)", 1),
        ("def main():\n    print(llm.invoke('hi'))\nmain()", 3),
        ("async def main():\n    await agent.ainvoke(question)\nasyncio.run(main())", 3),
        ("reply = client.chat.completions.create(model='x')", 1),
        ("def main():\n    client.messages.create(model='x')\nmain()", 2),
        ("(llm | str).batch(['a', 'b'])", 1),
        ("FakeListLLM(responses=['a']).invoke('hi')", 1),
        ("@tool\ndef ask(q):\n    'Ask.'\n    return llm.invoke(q)\nask.invoke('hi')", 5),
        ("try:\n    llm.with_retry().invoke('hi')\nexcept Exception:\n    pass", 2),
        ("list(concurrent.futures.ThreadPoolExecutor().map(llm.invoke, 'ab'))", 1),
    ],
)
def test_a_file_that_calls_a_model_when_imported_is_stopped_before_the_call(here, bench, code, line):
    file = here.plugin(f"{MODEL}{code}\n")
    [notice] = bench.notices()
    assert f"{file}:{len(MODEL.splitlines()) + line}:" in notice and 'if __name__ == "__main__":' in notice
    assert not (here.folder / "paid").exists()


def test_a_tool_may_call_a_model(here, bench):
    here.plugin(f"{MODEL}def ask():\n    'Ask.'\n    return llm.invoke('hi').text")
    assert bench.text("ask") == "hi"


def test_guarded_calls_and_trying_out_a_tool_are_no_model_calls(here, bench):
    here.plugin('''
        import subprocess
        from langchain_core.tools import tool

        @tool
        def add(a: int, b: int) -> int:
            """Add."""
            return a + b

        tools = [add]
        print(add.invoke({"a": 1, "b": 2}), tools[0].invoke({"a": 1, "b": 2}))
        for each in tools:
            each.invoke({"a": 1, "b": 2})
        by_name = {each.name: each for each in tools}
        by_name["add"].invoke({"a": 1, "b": 2})
        for one in (add, add):
            one.invoke({"a": 1, "b": 2})

        class Demo:
            def run(self):
                agent.invoke({})

        subprocess.run(["true"])

        import typer, typer.testing
        app = typer.Typer()
        app.command()(lambda: None)
        typer.testing.CliRunner().invoke(app)

        def main():
            agent.invoke({})

        if __name__ == "__main__":
            main()
    ''')
    assert bench.text("add", a=1, b=2) == "3"
