"""The workflows that config describes. Their mistakes are found here, before any step runs."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from agentcli.config.settings import Settings
from agentcli.errors import UsageError, suggestion
from agentcli.events import Json
from agentcli.workflows.references import references_in

_NAME = re.compile(r"[\w-]+")
_KEYS: dict[str, dict[str, type]] = {
    "agent": {"name": str, "agent": str, "task": str},
    "tool": {"name": str, "tool": str, "args": dict},
}


@dataclass(frozen=True)
class WorkflowStep:
    name: str
    target: str  # the agent or the tool
    is_agent: bool
    args: Json  # with references; an agent's is its task


@dataclass(frozen=True)
class Workflow:
    name: str
    inputs: list[str]
    defaults: Json
    steps: list[WorkflowStep]
    output: str

    def values(self, words: Sequence[str], earlier: Json | None = None) -> Json:
        """Of all inputs, from words like NAME=VALUE. A workflow's only input needs no NAME=."""
        given: Json = {}
        usage = " ".join(["agentcli run", self.name, *(f"{name}=..." for name in self.inputs)])
        for word in words:
            name, *value = re.split("[=＝]", word, maxsplit=1)
            if len(self.inputs) == len(words) == 1 and not (value and _NAME.fullmatch(name)):
                name, value = self.inputs[0], [word]
            if not value:
                raise UsageError(f"Write '{word}' as NAME=VALUE, in quotes if it has spaces: {usage}")
            if name not in self.inputs:
                raise UsageError(f"The workflow {self.name} has no input '{name}'.{suggestion(name, self.inputs)}")
            if name in given:
                raise UsageError(f"The input '{name}' is given twice.")
            given[name] = value[0]
        values = self.defaults | (earlier or given)
        if missing := [name for name in self.inputs if name not in values]:
            raise UsageError(f"The workflow {self.name} needs {', '.join(missing)}. Run: {usage}")
        return values


def read(settings: Settings, name: str) -> Workflow:
    if name not in (names := settings.table("workflows")):
        hint = suggestion(name, names) or " Add [workflows.NAME] to config.toml."
        raise UsageError(f"There is no workflow '{name}'.{hint}")
    table = settings.table("workflows", name)
    try:
        defaults = _as_json(table.get("defaults", {}))
        if not all(isinstance(each, str) and _NAME.fullmatch(each) for each in [*table["inputs"], *defaults]):
            raise UsageError("an input's name must be one word in quotes.")
        inputs = list(dict.fromkeys([*table["inputs"], *defaults]))
        if not table["steps"]:
            raise UsageError(f"it has no steps. Add each under a line [[workflows.{name}.steps]].")
        steps = [_step(number, each) for number, each in enumerate(table["steps"], 1)]
        known = set(inputs)
        for step in steps:
            _check_references(f"step '{step.name}'", step.args, known)
            if step.name in known:
                raise UsageError(f"two steps or inputs are called '{step.name}'. Give the step another `name`.")
            known.add(step.name)
        _check_references("output", table["output"], known)
    except UsageError as error:
        raise UsageError(f"[workflows.{name}]: {error}") from None
    return Workflow(name, inputs, defaults, steps, table["output"] or f"{{{{{steps[-1].name}}}}}")


def _step(number: int, table: Any) -> WorkflowStep:
    kinds = [kind for kind in _KEYS if isinstance(table, dict) and kind in table]
    if len(kinds) != 1:
        raise UsageError(f"step {number} must have either `agent` or `tool`.")
    keys = _KEYS[kind := kinds[0]]
    for key, value in table.items():
        if key not in keys:
            raise UsageError(f"step {number} has the unknown key '{key}'.{suggestion(key, keys)}")
        if not isinstance(value, keys[key]):
            raise UsageError(f"'{key}' of step {number} must be {'a table' if key == 'args' else 'text in quotes'}.")
    if kind == "agent" and not table.get("task", "").strip():
        raise UsageError(f"step {number} needs a `task` for its agent.")
    if not _NAME.fullmatch(name := table.get("name", table[kind])):
        raise UsageError(f"step {number} needs a `name` of one word.")
    args = {"task": table["task"]} if kind == "agent" else _as_json(table.get("args", {}))
    return WorkflowStep(name, table[kind], kind == "agent", args)


def _check_references(where: str, template: Any, known: set[str]) -> None:
    for text, name, is_reference in references_in(template):
        if name in known and not is_reference:
            raise UsageError(f"{where} has {text}. Write a reference as {{{{{name}}}}} or {{{{{name}.FIELD}}}}.")
        if is_reference and name not in known:
            raise UsageError(f"{where} refers to '{name}', which is no input or earlier step.{suggestion(name, known)}")


def _as_json(table: Json) -> Json:
    """TOML's dates become text."""
    return dict(json.loads(json.dumps(table, default=str)))
