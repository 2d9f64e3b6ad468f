"""Hands on text that the model cannot copy: a whole result to the tool that takes it, and the facts to a specialist."""

import re
from dataclasses import replace

from agentcli.messages import Call
from agentcli.models.protocols.calls_only.request import CHARACTERS, Request
from agentcli.models.protocols.transcript import BRIEF
from agentcli.plugins.base import ToolSpec

_TAKES_A_RESULT = re.compile(r"\b(tool|result|output|report)\b", re.I)


def handed_on(call: Call, tool: ToolSpec, request: Request) -> Call:
    results = [(each.name, result.text) for each, result in request.results if result.ok]
    if tool.source == "agent":  # one on another model or machine is sent only what the model chose to send
        facts = [f"{name} reported: {text[:CHARACTERS]}" for name, text in results]
        brief = "\n".join([request.question[:CHARACTERS], *facts])
        return replace(call, args={"task": f"{call.args.get('task', '')}{BRIEF}{brief}"})
    args = dict(call.args)
    for name, value in call.args.items():
        if isinstance(value, str) and _TAKES_A_RESULT.search(str(tool.schema_of(name).get("description"))):
            sources = [text for source, text in results if source == name and "\n" in text and value in text]
            args[name] = sources[0] if len(sources) == 1 else value
    return replace(call, args=args)
