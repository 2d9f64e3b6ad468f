"""With hundreds of tools, the model is offered one that searches them, and then those that it found."""

from __future__ import annotations

import re
import sqlite3
from collections import Counter
from collections.abc import Iterable
from contextlib import closing

from agentcli.events import Json
from agentcli.plugin import Context
from agentcli.plugins import arguments
from agentcli.plugins.base import Outcome, Tool, ToolSpec

NAME = "search_tools"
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

    def offered(self, tools: dict[str, Tool], used: Iterable[str]) -> dict[str, Tool]:
        """What the conversation has called stays loaded, so a resumed session can call it again."""

        async def run(args: Json, context: Context) -> Outcome:
            best = ranked(tools, arguments.check(_PARAMETERS, args)["query"])
            if not best:
                return Outcome(f"Nothing matches. Search for one of these names: {', '.join(tools)}")
            self._found = [*(name for name in self._found if name not in best), *best][-_MOST_LOADED:]
            lines = [f"{name}: {' '.join(tools[name].spec.description.split())[:200]}" for name in best]
            return Outcome("\n".join(["You can now call these tools.", *lines]))

        counts = Counter(tool.spec.source.removeprefix("mcp ") for tool in tools.values())
        servers = ", ".join(f"{name} ({count})" for name, count in counts.items())
        description = (
            f"Search {len(tools)} more tools, and load the best matches so that you can call them. "
            f"Use it before you say that you cannot do something. They come from: {servers}."
        )
        loaded = [*[name for name in used if name in tools][-_MOST_LOADED:], *self._found]
        search = Tool(ToolSpec(NAME, description, _PARAMETERS, source="mcp"), run)
        return {NAME: search} | {name: tools[name] for name in loaded if name in tools}


def ranked(tools: dict[str, Tool], query: str) -> list[str]:
    """Tools that the query names come first, and then the best by BM25."""
    named = [word for word in re.findall(r"[\w.-]+", query) if word in tools]
    if not (terms := _terms(query[:1000])):
        return named
    specs = [tool.spec for tool in tools.values()]
    texts = [
        (spec.name, f"{spec.source[4:]} {spec.description} {list(spec.parameters['properties'])}") for spec in specs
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
