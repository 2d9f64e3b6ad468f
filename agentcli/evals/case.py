"""What a case holds. docs/testing.md describes its file."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agentcli.evals.document import Node
from agentcli.evals.patterns import Pattern
from agentcli.events import Json

VERSION = 1
FOLDER = "cases"


@dataclass(eq=False)
class Recorded:
    """One call, with what it gave."""

    tool: str
    args: Json
    text: str
    ok: bool
    node: Node  # the call's place in the file
    volatile: list[Pattern]
    run: bool  # false keeps it from running, though its tool is listed
    steps: list[list[Recorded]]  # what an agent did for it
    args_have: dict[str, Pattern]
    optional: bool


@dataclass
class CaseTurn:
    """A question, and all that followed up to its answer."""

    user: str
    steps: list[list[Recorded]]
    answer_has: list[Pattern]
    never: list[str]


@dataclass
class Case:
    path: Path
    text: str  # of the file, as it was read
    run: list[str]
    turns: list[CaseTurn]
    agent: str | None
    settings: Json  # values of the [agentcli] table
    schema: Json | None
    env: dict[str, str]

    @property
    def calls(self) -> list[Recorded]:
        return [call for turn in self.turns for call in calls_in(turn.steps)]


@dataclass
class CaseResult:
    """How one run of a case ended."""

    name: str
    model: str = ""  # with its prompt, if several are compared; "" for a replay
    problems: list[str] = field(default_factory=list)
    broken: bool = False  # its file or its settings are wrong, so it could not run
    changes: list[Change] = field(default_factory=list)
    updated: bool = False
    ran: int = 0  # calls that really ran
    recorded: int = 0  # calls that got their recorded result
    steps: int = 0
    seconds: float = 0.0
    tokens: int = 0
    cost: float | None = None  # US dollars, where the price is known

    @property
    def passed(self) -> bool:
        return not self.problems and (self.updated or not self.changes)


@dataclass
class Change:
    call: Recorded
    text: str
    ok: bool
    difference: str


@dataclass(frozen=True)
class Placeholders:
    """Folders that differ from one machine or run to the next, by the word that stands for each in a case."""

    folders: dict[str, Path]

    def filled(self, value: Any) -> Any:
        return _replaced(value, [(f"${{{word}}}", str(path)) for word, path in self.folders.items()])

    def blanked(self, value: Any) -> Any:
        """The root folder is left alone, as every slash would pass for it."""
        paths = sorted(self.folders.items(), key=lambda each: -len(str(each[1])))
        return _replaced(value, [(str(path), f"${{{word}}}") for word, path in paths if path.name])


def calls_in(steps: list[list[Recorded]]) -> Iterator[Recorded]:
    for step in steps:
        for call in step:
            yield call
            yield from calls_in(call.steps)


def _replaced(value: Any, pairs: list[tuple[str, str]]) -> Any:
    if isinstance(value, dict):
        return {name: _replaced(each, pairs) for name, each in value.items()}
    if isinstance(value, list):
        return [_replaced(each, pairs) for each in value]
    for old, new in pairs if isinstance(value, str) else ():
        value = value.replace(old, new)
    return value
