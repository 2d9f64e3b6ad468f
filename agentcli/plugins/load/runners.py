"""Where a plugin's code runs. Nothing is imported or started until it is asked for."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from agentcli.events import Json
from agentcli.plugin import Context
from agentcli.plugins.base import Outcome
from agentcli.plugins.functions import Part
from agentcli.plugins.run.call import Call

if TYPE_CHECKING:
    from agentcli.plugins.load.importing import Imported


class Runner(Protocol):
    """Its methods block, and raise `ToolError`."""

    def is_ready(self) -> bool:
        """Whether it can be loaded without asking the user."""

    def outline(self) -> list[Json] | None:
        """The tools as the source shows them, while the plugin may not be loaded unasked. None once it may."""

    def load(self, call: Call, context: Context | None) -> Json:
        """`tools`, as `Definition.to_json` gives them, and the `outside` files. It may ask through `context`."""

    def perform(self, call: Call, tool: str, part: Part, args: Json, context: Context) -> Outcome: ...


class InProcess:
    def __init__(self, importer: Callable[[Call], Imported]) -> None:
        self._importer = importer
        self._imported: Imported | None = None
        self._description: Json = {}

    def is_ready(self) -> bool:
        return True

    def outline(self) -> None:
        return None

    def load(self, call: Call, context: Context | None) -> Json:
        if self._imported is None:
            own = Call(call.write, call.tool, call.console)  # a call is over once its code has run
            imported = self._importer(own)
            self._description, self._imported = imported.to_json(), imported
        return self._description

    def perform(self, call: Call, tool: str, part: Part, args: Json, context: Context) -> Outcome:
        from agentcli.plugins.run.perform import perform

        assert self._imported
        return perform(call, self._imported.action(tool, part), args, context)
