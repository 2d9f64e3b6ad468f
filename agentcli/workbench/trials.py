"""Counts what a model chose over several tries of one question."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from langchain_core.tools import BaseTool

from agentcli.events import Action
from agentcli.plugin import ToolError
from agentcli.tools import checked_arguments

NO_TOOL = "(no tool)"


class Choice(NamedTuple):
    tool: str
    argument: str  # "" on the row of the tool itself
    tries: int  # in how many it was chosen


def count(tries: Sequence[Sequence[Action]], tools: Mapping[str, BaseTool]) -> list[Choice]:
    """Each tool, the most chosen first, followed by its arguments and by what was wrong with them."""
    chosen_in: Counter[str] = Counter()
    details: dict[str, Counter[str]] = {}
    for calls in tries:
        names = list(dict.fromkeys(call.tool for call in calls)) or [NO_TOOL]
        chosen_in.update(names)
        for name in names:
            seen = (text for call in calls if call.tool == name for text in _details(call, tools.get(name)))
            details.setdefault(name, Counter()).update(dict.fromkeys(seen, 1))
    rows = []
    for name, chosen in chosen_in.most_common():
        ordered = sorted(details[name].most_common(), key=lambda row: (row[0][0] == "(", row[0].partition("=")[0]))
        rows += [Choice(name, "", chosen), *(Choice(name, text, times) for text, times in ordered)]
    return rows


def _details(call: Action, tool: BaseTool | None) -> list[str]:
    details = [f"{name}={json.dumps(value, ensure_ascii=False, sort_keys=True)}" for name, value in call.args.items()]
    if tool is None:
        return [*details, "(there is no such tool)"]
    try:
        checked_arguments(tool, call.args)
    except ToolError as error:
        details.append(f"(invalid: {error})")
    return details
