"""Asks one question in a conversation that PostgreSQL keeps, so that any process on any machine can go on with it."""

import os
import sys
from pathlib import Path

from langgraph.checkpoint.postgres import PostgresSaver

from agentcli import Agent

thread, question = sys.argv[1:]
with PostgresSaver.from_conn_string(os.environ["DATABASE_URL"]) as checkpointer, Agent(Path(__file__).parent) as agent:
    checkpointer.setup()
    graph = agent.graph(checkpointer=checkpointer)
    state = graph.invoke({"messages": [("user", question)]}, {"configurable": {"thread_id": thread}})
print(state["messages"][-1].text)
