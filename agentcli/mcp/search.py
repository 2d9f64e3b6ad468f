"""With hundreds of tools, the model is offered one that searches them, and then those that it found."""

from __future__ import annotations

import re
import sqlite3
from collections import Counter
from collections.abc import Iterable
from contextlib import closing

from agentcli.events import Json
from agentcli.tools import Tool, make_tool, parameters_of

_PER_SEARCH = 8
_MOST_LOADED = 48  # of those found, and again of those used
_PARAMETERS = {
    "type": "object",
    "properties": {"query": {"type": "string", "description": "A few keywords, or a tool's name."}},
    "required": ["query"],
}


class Search:
    def __init__(self) -> None:
        self._found: list[str] = []
        self._tools: dict[str, Tool] = {}
        self._search: Tool | None = None

    def offered(self, name: str, tools: dict[str, Tool], used: Iterable[str]) -> dict[str, Tool]:
        """What the conversation has called stays loaded, so a resumed session can call it again."""
        self._tools = tools
        counts = Counter(map(_server_of, tools.values()))
        servers = ", ".join(f"{name} ({count})" for name, count in counts.items())
        description = (
            f"Search {len(tools)} more tools, and load the best matches so that you can call them. "
            f"Use it before you say that you cannot do something. They come from: {servers}."
        )
        loaded = [*[name for name in used if name in tools][-_MOST_LOADED:], *self._found]
        if not self._search or self._search.description != description:
            self._search = make_tool(name, description, _PARAMETERS, self._run, kind="internal", changes=False)
        return {name: self._search} | {each: tools[each] for each in loaded if each in tools}

    async def _run(self, args: Json) -> str:
        tools = self._tools
        if not (best := ranked(tools, args["query"])):
            return f"Nothing matches. Search for one of these names: {', '.join(tools)}"
        self._found = [*(name for name in self._found if name not in best), *best][-_MOST_LOADED:]
        lines = [f"{name}: {' '.join(tools[name].description.split())[:200]}" for name in best]
        return "\n".join(["You can now call these tools.", *lines])


def _server_of(tool: Tool) -> str:
    return str((tool.metadata or {})["source"]).removeprefix("mcp ")


def ranked(tools: dict[str, Tool], query: str) -> list[str]:
    """Tools that the query names come first, and then the best by BM25."""
    named = [word for word in re.findall(r"[\w.-]+", query) if word in tools]
    if not (terms := _terms(query[:1000])):
        return named
    texts = [
        (name, f"{_server_of(tool)} {tool.description} {list(parameters_of(tool)['properties'])}")
        for name, tool in tools.items()
    ]
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("CREATE VIRTUAL TABLE tools USING fts5(key UNINDEXED, name, text, tokenize=porter)")
        rows = [(name, " ".join(_terms(name)), " ".join(_terms(text))) for name, text in texts]
        index.executemany("INSERT INTO tools VALUES (?, ?, ?)", rows)
        best = index.execute(
            "SELECT key FROM tools WHERE tools MATCH ? ORDER BY bm25(tools, 0, 3, 1) LIMIT ?",
            [" OR ".join(f'"{term}"' for term in terms), _PER_SEARCH],
        )
        return list(dict.fromkeys([*named, *(name for (name,) in best)]))[:_PER_SEARCH]


def _terms(text: str) -> list[str]:
    """Words, with camelCase and snake_case taken apart. Chinese has no spaces, so it gives pairs of characters."""
    words = re.findall(r"[^\W_\u3400-\u9fff]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))
    return words + re.findall(r"(?=([\u3400-\u9fff]{2}))", text)
