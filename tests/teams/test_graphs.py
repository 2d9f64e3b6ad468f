"""A plugin's LangGraph graph as an agent."""

from support.model import call, echo, say
from support.teams import events_of

RESEARCHER = '''
    import os
    from pathlib import Path

    from langchain.agents import create_agent
    from langchain.tools import tool
    from langchain_openai import ChatOpenAI

    from agentcli.plugin import agent

    @tool
    def _note(text: str) -> str:
        """Writes a note."""
        Path("note.txt").write_text(text)
        return f"noted {text}"

    _note.metadata = {"approval": True}
    model = ChatOpenAI(model="own", base_url=os.environ["AGENTCLI_BASE_URL"], api_key="none", streaming=True)
    researcher = agent(create_agent(model, [_note]), name="researcher", description="Researches.")
'''
SHOUTER = """
    from typing import TypedDict

    from langgraph.graph import StateGraph

    from agentcli.plugin import agent

    class State(TypedDict):
        text: str

    graph = StateGraph(State).add_node("up", lambda state: {"text": state["text"].upper()}).set_entry_point("up")
    unexported = graph.compile()
    shouter = agent(unexported, name="shouter", description="Shouts.", input_key="text", output_key="text")
"""


def test_a_graphs_calls_nest_and_pass_the_gate_and_its_steps_count(here, model):
    here.plugin(RESEARCHER)
    model.script(call("researcher", task="find out"), call("_note", text="x"), say("ok"))
    refused = events_of("go", "observation")
    assert [event["ok"] for event in refused] == [False, False] and not (here.folder / "note.txt").exists()

    model.script(call("researcher", task="find out"), call("_note", text="x"), echo, echo)
    events = events_of("go", yes=True)
    outer, inner = (event for event in events if event["type"] == "action")
    assert (inner["tool"], inner["args"], inner["parent"]) == ("_note", {"text": "x"}, outer["id"])
    assert events[-2]["text"] == "noted x" and events[-1]["steps"] == 4

    here.config("[agentcli]\nmax_steps = 2")
    model.script(call("researcher", task="find out"), call("_note", text="x"))
    assert "step limit of 2" in events_of("go", "observation", yes=True)[-1]["text"]


def test_a_graph_can_be_named_like_any_agent(cli, model):
    cli.plugin(SHOUTER)
    cli.config('[workflows.loud]\ninputs = ["text"]\nsteps = [{ agent = "shouter", task = "{{text}}!" }]')
    assert [line.split("\t")[0] for line in cli("agents", "list").stdout.splitlines()] == ["Agent", "shouter"]
    assert cli("ask", "--agent", "shouter", "hello").stdout == "HELLO\n"
    assert cli("run", "loud", "hello there").stdout == "HELLO THERE!\n"
    assert not model.requests


KEEPER = '''
    import os

    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware
    from langchain.agents.structured_output import ToolStrategy
    from langchain.tools import tool
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver
    from pydantic import BaseModel

    from agentcli.plugin import agent

    class Quote(BaseModel):
        yuan: int

    def make():
        @tool
        def price(item: str) -> int:
            """Gives a price."""
            with open("asked", "a") as asked:
                asked.write(item)
            return 12

        model = ChatOpenAI(model="own", base_url=os.environ["AGENTCLI_BASE_URL"], api_key="none", streaming=True)
        reviewer = HumanInTheLoopMiddleware({"price": True})
        return create_agent(
            model, [price], middleware=[reviewer], response_format=ToolStrategy(Quote), checkpointer=InMemorySaver()
        )

    keeper = agent(make(), name="keeper", description="Keeps a shop.")
'''


def test_a_graph_leads_a_conversation_with_memory_approvals_and_its_response_format(cli, model):
    cli.plugin(KEEPER)
    model.script(call("price", item="tea"), call("Quote", yuan=12), call("price", item="rice"), call("Quote", yuan=0))
    events = cli("ask", "--agent", "keeper", "--session", "s", "--yes", "--json", "Tea?").events()
    [action], [result] = ([each for each in events if each["type"] == kind] for kind in ("action", "observation"))
    assert (action["tool"], action["number"], result["text"], "parent" in action) == ("price", 1, "12", False)
    assert cli("ask", "--session", "s", "Rice?").stdout == '{"yuan":0}\n'
    assert "Tea?" in str(model.requests[2]) and (cli.folder / "asked").read_text() == "tea"


def test_a_saved_test_runs_the_graphs_tools_and_only_those_listed(cli, model):
    cli.plugin(KEEPER)
    script = call("price", item="tea"), call("Quote", yuan=12)
    model.script(*script, *script)
    cli("chat", "--agent", "keeper", "--yes", stdin="Tea?\n/save-test real --run price\n/save-test dry --run none\n")
    cli("test", "cases/real.yaml")
    cli("test", "cases/dry.yaml", "--live", "--yes")
    assert (cli.folder / "asked").read_text() == "teatea"
    cli.plugin(KEEPER.replace("return 12", "return 13"))
    assert "13" in cli("test", "cases/real.yaml", code=1).stdout


NODES = '''
    import operator
    from concurrent.futures import ThreadPoolExecutor
    from typing import Annotated

    from langchain.tools import tool
    from langgraph.graph import MessagesState, StateGraph

    from agentcli.plugin import agent

    @tool
    def _send(to: str) -> str:
        """Sends."""
        open("sent", "a").write(to)
        return "sent"

    class Inner(MessagesState):
        visits: Annotated[int, operator.add]

    def work(state):
        said = state["messages"][-1].text
        if said == "pool":
            list(ThreadPoolExecutor().map(_send.invoke, [{"to": "boss"}]))
        elif said == "quiet":
            _send.invoke({"to": "boss"}, {"callbacks": []})
        elif said == "fail":
            _send.invoke({"to": "ann"})
            raise ValueError("broken")
        return {"visits": 1, "messages": [("ai", f"visit {state['visits'] + 1}")]}

    inner = StateGraph(Inner).add_node(work).set_entry_point("work").compile(checkpointer=True)
    outer = StateGraph(MessagesState).add_node("inner", inner).set_entry_point("inner")
    free = agent(outer.compile(), name="free", description="Works.")
    careful = agent(outer.compile(interrupt_before=["inner"]), name="careful", description="Works.")
'''


def test_a_graphs_own_nodes_pass_the_gate_keep_their_state_and_stop_at_a_breakpoint(cli):
    cli.plugin(NODES)
    cli.config('[approvals]\ndeny = ["_send(boss)"]')
    ran = cli("chat", "--agent", "free", "--session", "s", stdin="a\npool\nquiet\nfail\nb\n", code=1)
    assert ran.stdout == "visit 1\nvisit 2\n" and (cli.folder / "sent").read_text() == "ann"
    assert '"to":"ann"' in cli("sessions", "export", "s", "--format", "jsonl").stdout
    assert "approval" in cli("ask", "--agent", "careful", "a", code=1).stderr
    assert cli("ask", "--agent", "careful", "--yes", "a").stdout == "visit 1\n"


def test_the_cost_cap_counts_a_graphs_own_model(here, model):
    here.plugin(RESEARCHER)
    here.config(
        f"[agentcli]\nmax_turn_cost = 5.0\n[presets.p]\nbase_url = '{model.url}'\nmodel = 'own'\noutput_price = 1e6"
    )
    *pieces, last, usage, done = call("_note", text="x")
    model.script([*pieces, last | {"model": "own"}, usage, done])
    events = events_of("go", agent="researcher", yes=True)
    assert "cost cap of $5" in events[-2]["text"] and events[-1]["cost"] == 10
