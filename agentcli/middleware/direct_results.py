"""Ends the turn after tools with `return_direct`, unless the model still has to explain a failure or fit a schema.

LangChain ends it in those cases too. So the graph is given these tools without the mark, and this does its work.
"""

from collections.abc import Collection
from itertools import takewhile
from typing import Any

from langchain.agents.middleware import AgentMiddleware, hook_config
from langchain_core.tools import BaseTool

from agentcli.messages import is_result


def unmarked(tool: BaseTool) -> BaseTool:
    return tool.model_copy(update={"return_direct": False}) if tool.return_direct else tool


class DirectResults(AgentMiddleware[Any, Any, Any]):
    name = "agentcli.DirectResults"

    def __init__(self, tools: Collection[str]) -> None:
        self._tools = tools

    @hook_config(can_jump_to=["end"])
    def before_model(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        results: list[Any] = list(takewhile(is_result, reversed(state["messages"])))
        is_over = results and all(each.name in self._tools and each.status != "error" for each in results)
        return {"jump_to": "end"} if is_over else None

    async def abefore_model(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        return self.before_model(state, runtime)
