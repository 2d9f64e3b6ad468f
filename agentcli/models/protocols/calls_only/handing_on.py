"""Hands on text that the model cannot copy: a whole result to the tool that takes it, and the facts to a specialist."""

from dataclasses import replace

from agentcli.messages import Call
from agentcli.models.protocols.calls_only.request import Request
from agentcli.tools.base import ToolSpec


def handed_on(call: Call, tool: ToolSpec, request: Request) -> Call:
    results = [(each, result.text) for each, result in request.results if result.ok]
    if tool.source == "agent":  # not a remote one, which is sent only what the model chose to send
        facts = [f"{each.name} reported: {text}" for each, text in results]
        task = [str(call.args.get("task", "")), f"It is one part of this request: {request.question}", *facts]
        return replace(call, args={"task": "\n".join(task)})
    args = dict(call.args)
    for name, value in call.args.items():  # a parameter that is named after a tool takes that tool's result
        if isinstance(value, str) and value.strip():
            sources = [text for each, text in results if each.name == name and "\n" in text and value in text]
            args[name] = sources[0] if len(sources) == 1 else value
    return replace(call, args=args)
