"""A tool whose code is imported, and the JSON form of its description."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from agentcli.events import Json
from agentcli.plugin import Context, Traits
from agentcli.plugins.base import ToolSpec

Action = Callable[[Json, Context], Any]  # takes checked arguments, and may return an awaitable


@dataclass(frozen=True)
class Definition:
    spec: ToolSpec
    run: Action
    preview: Action | None = None

    def to_json(self) -> Json:
        return describe(self.spec, self.preview is not None)


def describe(spec: ToolSpec, has_preview: bool) -> Json:
    traits = {name: list(value) if isinstance(value, tuple) else value for name, value in asdict(spec.traits).items()}
    return {
        "name": spec.name, "description": spec.description, "parameters": spec.parameters,
        "traits": traits, "location": spec.location, "preview": has_preview,
    }  # fmt: skip


def spec_from(data: Json, source: str, plugin: str) -> ToolSpec:
    traits = traits_from(data["traits"])
    return ToolSpec(data["name"], data["description"], data["parameters"], traits, source, plugin, data["location"])


def traits_from(values: Json) -> Traits:
    """Takes the keys that are traits. One name may stand for a list of one, as in `reads="path"`."""
    known = {name: value for name, value in values.items() if name in Traits.__dataclass_fields__}
    for name in known.keys() & {"reads", "writes", "needs"}:
        known[name] = (known[name],) if isinstance(known[name], str) else tuple(known[name])
    # Other frameworks' words for it. Ignoring one would run, unasked, a tool whose author wanted a question.
    if any(value and re.fullmatch(r"(require|need)s?_(approval|confirm.*)", name) for name, value in values.items()):
        known["approval"] = True
    return Traits(**known)


def location_of(function: Any) -> str:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return f"{code.co_filename}:{code.co_firstlineno}" if code else ""
