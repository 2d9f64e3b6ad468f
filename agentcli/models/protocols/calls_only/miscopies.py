"""Puts back a value that a small model changed as it copied it from the question."""

import math
import re
from dataclasses import replace

from agentcli.messages import Call
from agentcli.models.protocols.calls_only.request import Request
from agentcli.plugins.base import ToolSpec

_PERCENTAGE = re.compile(r"(?<![\d.])(\d+(?:\.\d+)?) ?(?:%|percent)")
_WANTS_PERCENT = re.compile(r"\b(?:in|as an?) percent", re.I)
_WANTS_FRACTION = re.compile(r"decimal|fraction|\b0\.\d", re.I)
_HOME_PATH = re.compile(r"(?<![\w/])~(/\S*[\w/])")


def mended(call: Call, tool: ToolSpec, request: Request) -> Call:
    args, question = dict(call.args), request.question
    for name, value in call.args.items():
        if isinstance(value, str):
            args[name] = _path_as_typed(value, question)
        elif isinstance(value, float):
            args[name] = _percentage_as_wanted(value, str(tool.schema_of(name).get("description")), question)
    return replace(call, args=args)


def _path_as_typed(value: str, question: str) -> str:
    """It spells out ~ as a home folder of its own invention."""
    path = re.fullmatch(r"(/(?:home|Users)/[^/]+)(/.+)", value)
    return f"~{path[2]}" if path and path[1] not in question and path[2] in _HOME_PATH.findall(question) else value


def _percentage_as_wanted(value: float, description: str, question: str) -> float:
    """It writes 5% as 0.05, even for a parameter that is in percent."""
    is_as_typed = value in map(float, re.findall(r"\d*\.?\d+", question))
    if is_as_typed or not _WANTS_PERCENT.search(description) or _WANTS_FRACTION.search(description):
        return value
    asked = map(float, _PERCENTAGE.findall(question))
    return next((each for each in asked if math.isclose(each / 100, value)), value)
