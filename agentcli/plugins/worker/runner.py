"""Runs one version of a plugin in a worker. The worker outlasts a reload, so that its libraries stay imported."""

from __future__ import annotations

import dataclasses
import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agentcli.events import Json, Notice
from agentcli.plugin import Context, ToolError
from agentcli.plugins.folder import SETTINGS_FILE, Unit
from agentcli.plugins.sources import Shared
from agentcli.plugins.threads import Call
from agentcli.plugins.worker.environment import Environment, named_in

if TYPE_CHECKING:
    from agentcli.plugins.running import Request
    from agentcli.plugins.worker.process import Process

_keys = itertools.count()
_spare: dict[object, Process] | None = None  # the workers of closed runs, by what each was made for


@contextmanager
def workers_kept() -> Iterator[None]:
    """For many short runs in a row: each takes over the workers of the last, as starting one costs more than a run."""
    global _spare
    spare: dict[object, Process] = {}
    _spare = spare
    try:
        yield
    finally:
        _spare = None
        for process in spare.values():
            process.retire()


class Workers:
    """Those of one folder: one for each file with a header, and one for all the others."""

    def __init__(self, folder: str, shared: Shared) -> None:
        self.folder, self.shared = folder, shared
        self._running: dict[str, tuple[object, Process]] = {}
        self._lock = threading.Lock()

    def runner(self, unit: Unit) -> InWorker:
        if unit.defines:
            from agentcli.plugins.worker.limits import refusal

            raise refusal(unit.path, f"`{unit.defines[0]}`")
        if unit.header:
            environment = Environment(unit.path, *unit.header)
            remedy = 'Add its package, likely "{package}", to `dependencies` at the top of the plugin file.'
            return InWorker(self, unit, environment.python, (), remedy, environment)
        python, paths = named_in(Path(self.folder, SETTINGS_FILE))
        remedy = f'Install its package, likely "{{package}}", for {python}, or add to `paths` in {SETTINGS_FILE}.'
        return InWorker(self, unit, python, paths, remedy)

    def process(self, name: str, python: str, paths: tuple[str, ...]) -> Process:
        from agentcli.plugins.worker.process import Process

        wanted = self.folder, name, python, paths, self.shared.folder
        with self._lock:
            made_for, process = self._running.get(name, (None, None))
            if process and not process.is_retired and made_for == wanted:
                return process
            if process:
                process.retire()
            if _spare and (process := _spare.pop(wanted, None)) and not process.is_retired:
                process.reset()
            else:
                process = Process(python, self.folder, paths, self.shared.folder)
            self._running[name] = wanted, process
            return process

    def close(self) -> None:
        for made_for, process in list(self._running.values()):
            if _spare is None or _spare.setdefault(made_for, process) is not process:
                process.retire()


@dataclasses.dataclass
class InWorker:
    workers: Workers
    unit: Unit
    python: str
    paths: tuple[str, ...]
    remedy: str  # for a missing import
    environment: Environment | None = None
    key: int = dataclasses.field(default_factory=_keys.__next__)

    def is_ready(self) -> bool:
        return not self.environment or self.environment.is_built

    def outline(self) -> list[Json] | None:
        shared, unit = self.workers.shared, self.unit
        if self.environment and shared.build and not self.is_ready():
            shared.emit(Notice(f"Building the environment of {unit.name}."))
            self.environment.build(Call(lambda text: None), None)
        if self.is_ready():
            return None
        if (tools := shared.cache.get(f"outline of {unit.name}", unit.version)) is None:
            from agentcli.plugins.worker.outline import outline

            tools = outline(unit.path, unit.files[unit.path])
            shared.cache.put(f"outline of {unit.name}", unit.version, tools)
        if not tools:
            raise ToolError(
                f"{unit.path}: its tools show only once its environment is built. Run `agentcli tools list --yes`"
            )
        return list(tools)

    def load(self, call: Call, context: Context | None) -> Json:
        if self.environment and not self.is_ready():
            with context.host.hold() if context else nullcontext():
                self.environment.build(call, context)
        return self._process(call).loaded[self.key]

    def perform(self, call: Call, request: Request) -> tuple[Any, Any]:
        context = request.context
        names = (each.name for each in dataclasses.fields(context) if each.name not in ("host", "state", "cancelled"))
        fields = {name: getattr(context, name) for name in names}
        sent = vars(request) | {"context": fields, "call_id": request.call_id or "call"}
        result: tuple[Any, Any] = self._process(call).request(call, context, "perform", self.key, sent)
        return result

    def _process(self, call: Call) -> Process:
        """One that has the plugin loaded."""
        unit = self.unit
        process = self.workers.process(unit.name if unit.header else "", self.python, self.paths)
        if self.key not in process.loaded:
            parts = unit.name, unit.versions, unit.files
            process.loaded[self.key] = process.request(call, None, "load", self.key, parts, self.remedy)
        return process
