"""A model family's own way of writing tools, calls and results. The families are data, in formats.toml."""

import functools
import json
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from string import Template

from agentcli.events import Json
from agentcli.messages import Call
from agentcli.models.call_fragments import JSON_DECODER
from agentcli.models.protocols.base import ServerFacts
from agentcli.models.protocols.grammar import Grammar, literal
from agentcli.plugins.base import ToolSpec

MOST_CALLS = 12  # in one step; it ends a model that has fallen into a loop

dump = json.JSONEncoder(ensure_ascii=False).encode


@dataclass(frozen=True)
class Format:
    models: str
    style: str
    system: str
    tool_separator: str
    opening: str
    separator: str
    closing: str
    result: str
    general_tools: Sequence[str] = ()
    request: Json = field(default_factory=dict)

    def system_text(self, configured: str, tools: Sequence[ToolSpec]) -> str:
        functions = ({"name": t.name, "description": t.description, "parameters": t.parameters} for t in tools)
        listing = self.tool_separator.join(dump({"type": "function", "function": each}) for each in functions)
        return Template(self.system).substitute(system=configured, tools=listing).lstrip()

    def calls_text(self, calls: Sequence[Call]) -> str:
        written = (dump({"name": call.name, "arguments": call.args}) for call in calls)
        return self.opening + self.separator.join(written) + self.closing

    def result_text(self, call: Call, text: str) -> str:
        # Only the start of each argument, since the model would copy a long one into its next call or its answer.
        starts = {name: v.partition("\n")[0] if isinstance(v, str) else v for name, v in call.args.items()}
        arguments = ", ".join(f"{name}={dump(value)[:200]}" for name, value in starts.items())
        return Template(self.result).substitute(call=f"{call.name}({arguments})", text=text)

    def calls_rule(self, grammar: Grammar, tools: Sequence[ToolSpec]) -> str:
        heads = [literal(f'{{"name": {dump(tool.name)}, "arguments": ') for tool in tools]
        arguments = [grammar.value(closed(tool.parameters)) for tool in tools]
        call = grammar.rule(" | ".join(f'{head} {rule} "}}"' for head, rule in zip(heads, arguments, strict=True)))
        more = f"({literal(self.separator)} {call}){{0,{MOST_CALLS - 1}}}"
        return grammar.rule(f"{literal(self.opening)} {call} {more} {literal(self.closing)}")

    def read_calls(self, text: str) -> list[Call]:
        """Raises ValueError unless all the text is calls, as where a reply was cut or a server ignored the grammar."""
        calls, marker = [], self.opening
        while text.startswith(marker):
            value, end = JSON_DECODER.raw_decode(text, len(marker))
            calls.append(as_call(value))
            text, marker = text[end:], self.separator
        if text.rstrip() != self.closing:
            raise ValueError(f"the calls must stand between {self.opening!r} and {self.closing!r}")
        return calls


def as_call(value: object) -> Call:
    match value:
        case {"name": str(name), "arguments": dict(args)}:
            return Call("", name, args)
    raise ValueError('a call must be {"name": ..., "arguments": {...}}')


def closed(parameters: Json) -> Json:
    """A tool that names no parameters takes none, unless it says otherwise."""
    return {"type": "object", "additionalProperties": False} | parameters


def format_for(facts: ServerFacts) -> Format:
    """Only llama.cpp takes the grammar that a family's own tags need."""
    name = facts.model if facts.software == "llamacpp" else ""
    return next(each for each in _formats() if re.search(each.models, name, re.I))


@functools.cache
def _formats() -> list[Format]:
    families = tomllib.loads(Path(__file__).with_name("formats.toml").read_text(encoding="utf-8"))
    return [Format(**family) for family in families.values()]
