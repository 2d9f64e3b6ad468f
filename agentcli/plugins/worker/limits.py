"""Refuses, when a plugin is loaded, what cannot work in a worker because it needs the agent's own graph."""

from __future__ import annotations

import inspect
from collections.abc import Iterable

from agentcli.plugins.failures import Unloadable
from agentcli.plugins.running import Definition

_MARKS = ("ToolRuntime", "InjectedState", "InjectedStore")
_NAMES = ("Command", "interrupt", "get_stream_writer", "get_store", "get_runtime")


def check_tools(tools: Iterable[Definition]) -> None:
    for tool in tools:
        function = inspect.unwrap(tool.function)
        names, scope = (
            getattr(getattr(function, "__code__", None), "co_names", ()),
            getattr(function, "__globals__", {}),
        )
        used = [mark for mark, _, _ in tool.spec.injected.values() if mark in _MARKS]
        used += [
            n for n in _NAMES if n in names and str(getattr(scope.get(n), "__module__", "")).startswith("langgraph")
        ]
        if tool.graph:
            raise refusal(tool.spec.location, f"the graph {tool.spec.name}, whose calls must pass the approval gate,")
        if used:
            raise refusal(tool.spec.location, f"{used[0]}, which {tool.spec.name} uses,")


def refusal(place: str, what: str) -> Unloadable:
    return Unloadable(
        f"{place}: {what} cannot work in a worker process. Move it to a file with no `# /// script` header, in a "
        "folder with no plugins.toml, and install its libraries where agentcli is"
    )
