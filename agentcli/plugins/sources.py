"""The places that plugins come from. Each keeps the last good version of every plugin that it holds.

A plugin is described from the cache where it can be, and imported when it is first needed.
"""

from __future__ import annotations

import contextvars
import importlib.util
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from agentcli.events import Emit, Json, Notice
from agentcli.plugin import Context, ToolError
from agentcli.plugins.cache import Cache, Contents
from agentcli.plugins.folder import Folder, Unit
from agentcli.plugins.namespace import Namespace
from agentcli.plugins.spec import BUILT_IN, ToolSpec
from agentcli.plugins.threads import Call, result_of, start

if TYPE_CHECKING:
    from agentcli.plugins.importing import Imported
    from agentcli.plugins.running import Request
    from agentcli.plugins.worker.runner import InWorker, Workers

ENTRY_POINTS = "agentcli.plugins"
IMPORT_SECONDS = 60.0


def listed(names: list[str]) -> str:
    return ", ".join(names[:5]) + f" and {len(names) - 5} more" * (len(names) > 5)


@dataclass
class Shared:
    """What all plugins of one source have in common."""

    source: str
    cache: Cache
    contents: Contents
    emit: Emit
    pdb: bool
    build: bool
    folder: str | None  # where workers start
    scope: str  # as in `Namespace`


class InProcess:
    """Runs a plugin here, as `InWorker` does in a worker. Their methods block."""

    def __init__(self, unit: Unit, space: Namespace | None) -> None:
        """An installed package has no `space`."""
        self._unit, self._space = unit, space
        self.imported: Imported | None = None
        self._description: Json = {}

    def is_ready(self) -> bool:
        """Whether it can be loaded without asking the user."""
        return True

    def outline(self) -> list[Json] | None:
        """The tools as the source shows them, while the plugin may not be loaded unasked. None once it may."""
        return None

    def load(self, call: Call, context: Context | None) -> Json:
        """As `Imported.to_json` gives it. It may ask through `context`."""
        if self.imported is None:
            own = Call(call.write, call.tool, call.console)  # a call is over once its code has run
            imported = contextvars.Context().run(self._import, own)  # an import is no part of the graph's run
            self._description, self.imported = imported.to_json(), imported
        return self._description

    def perform(self, call: Call, request: Request) -> tuple[Any, Any]:
        from agentcli.plugins.running import perform

        assert self.imported
        return perform(call, self.imported.tool(call.tool), request)

    def _import(self, call: Call) -> Imported:
        from agentcli.plugins.importing import import_entry_point, import_unit

        if self._space is None:
            return import_entry_point(call, self._unit.path)
        return import_unit(call, self._space, self._unit.name, self._unit.versions, self._unit.files)


class Plugin:
    """One version of one plugin."""

    def __init__(self, unit: Unit, runner: InProcess | InWorker, shared: Shared) -> None:
        """Raises `ToolError` if it cannot be described."""
        self.name, self.path, self.version = unit.name, unit.path, unit.version
        self.runner, self.shared = runner, shared
        self._source = f"package {unit.package}" if unit.package else shared.source
        self.specs: list[ToolSpec] = []
        self.defines: list[str] = []  # those of `EXTENSIONS`
        self.outside: dict[str, str] = {}  # files beyond its folder that it imports, and their digests
        # Data files, or None if unknown. An edit makes the cache invalid, but reloads nothing, as tools write them.
        self._read: dict[str, str] | None = {} if shared.source == BUILT_IN else None
        self._loaded: Json | None = None
        must_build = shared.build and not runner.is_ready()
        cached = None if must_build else shared.cache.get(f"tools of {unit.name}", unit.version)
        if cached and shared.contents.digests(files := cached["outside"] | cached["read"]) == files:
            self.outside, self._read, self.defines = cached["outside"], cached["read"], cached["defines"]
            self._offer(cached["tools"])
        elif (outline := runner.outline()) is not None:
            self._read = {}
            self._offer(outline)
        else:
            self._load_now()

    def imported(self) -> Imported:
        """Blocks, and raises `ToolError`. Only for a plugin that runs in this process."""
        assert isinstance(self.runner, InProcess)
        if not self.runner.imported:
            self._load_now()
        assert self.runner.imported
        return self.runner.imported

    def perform(self, offered: ToolSpec, call: Call, request: Request) -> tuple[Any, Any]:
        """Blocks. It loads the plugin if need be, and checks the arguments against what the code now says."""
        from agentcli.plugins.tool import checked

        if request.part == "preview" and not self.runner.is_ready():  # the gate cannot ask a second question meanwhile
            return "", None
        self._learn(self.runner.load(call, request.context))
        self.shared.cache.save()
        name = offered.name
        actual = next((each for each in reversed(self.specs) if each.name == name), None)
        if actual is None:
            raise ToolError(f"{self.path} no longer has a tool named {name}.")
        if (actual.traits, actual.has_preview) != (offered.traits, offered.has_preview):  # the gate judged those
            raise ToolError(f"{name} was not run, as its description changed when it was loaded. Call it again.")
        if call.abandoned:  # while it was being imported
            raise ToolError(f"{name} was not run.")
        return self.runner.perform(call, checked(actual, request))

    def _load_now(self) -> None:
        call = Call(lambda text: None)
        try:
            self._learn(result_of(start(lambda: self.runner.load(call, None)), IMPORT_SECONDS))
        except TimeoutError:
            call.abandon()
            remedy = "Do slow work inside a tool"
            raise ToolError(f"{self.path}: importing it took over {IMPORT_SECONDS:g} s. {remedy}") from None

    def _learn(self, loaded: Json) -> None:
        """What the code says of itself replaces what the cache or its source said."""
        if loaded is not self._loaded:
            self.outside, self.defines = self.shared.contents.digests(loaded["outside"]), loaded["defines"]
            if loaded["read"] is not None:
                self._read = self.shared.contents.digests(loaded["read"])
            if self._read is not None:
                entry = loaded | {"outside": self.outside, "read": self._read}
                self.shared.cache.put(f"tools of {self.name}", self.version, entry)
            self._offer(loaded["tools"])
            self._loaded = loaded

    def _offer(self, described: list[Json]) -> None:
        specs = [ToolSpec.from_json(each, self._source, self.name) for each in described]
        if specs != self.specs:
            self.specs = specs


class _Failure(NamedTuple):
    problem: str
    version: str
    files: dict[str, str]  # the digests of what it failed on


class Source(ABC):
    def __init__(self, key: str, shared: Shared) -> None:
        self.key, self.shared = key, shared
        self.plugins: dict[str, Plugin] = {}
        self._units: list[Unit] = []
        self._failed: dict[str, _Failure] = {}

    @property
    def problems(self) -> dict[str, str]:
        return {name: failure.problem for name, failure in self._failed.items()}

    @property
    def idle_files(self) -> list[str]:
        """The plugins that have no tool and no extension, and that no other imports."""
        used = {name for unit in self._units for name in unit.versions if name != unit.name} | self.problems.keys()
        return [each.path for name, each in self.plugins.items() if not (each.specs or each.defines or name in used)]

    @property
    def missing_middleware(self) -> list[str]:
        """Why each plugin that defines middleware has none in use."""
        wanted = {each.name for each in self._units if "middleware" in each.defines}
        wanted -= {name for name, plugin in self.plugins.items() if "middleware" in plugin.defines}
        return [problem for name, problem in self.problems.items() if name in wanted]

    @abstractmethod
    def changed_units(self, new_packages: bool) -> list[Unit] | None: ...

    @abstractmethod
    def runner(self, unit: Unit) -> InProcess | InWorker:
        """May raise `ToolError`."""

    def close(self) -> None:  # noqa: B027
        """Ends the processes that it started, and drops the modules that it imported."""

    def refresh(self, new_packages: bool) -> list[str]:
        """Gives the files that it loaded anew or dropped."""
        if (found := self.changed_units(new_packages)) is not None:
            self._units = found
        before, reported = self.plugins, self.problems
        now = {each.name: self._current(each, new_packages) for each in self._units}
        self._failed = {name: each for name, each in now.items() if isinstance(each, _Failure)}
        usable = {name: each if isinstance(each, Plugin) else before.get(name) for name, each in now.items()}
        self.plugins = plugins = {name: plugin for name, plugin in usable.items() if plugin}
        self._report(reported)
        dropped = [plugin for name, plugin in before.items() if plugins.get(name) is not plugin]
        self.shared.cache.save()
        fresh = [plugin for name, plugin in plugins.items() if before.get(name) is not plugin]
        return list(dict.fromkeys(plugin.path for plugin in (*fresh, *dropped) if plugin.specs or plugin.defines))

    def _report(self, reported: dict[str, str]) -> None:
        """One notice for each cause, as a broken helper breaks every plugin that needs it."""
        broken: dict[str, list[str]] = {}
        for name, problem in self.problems.items():
            if reported.get(name) != problem:
                broken.setdefault(problem, []).append(name)
        for problem, names in broken.items():
            kept = [name for name in names if (old := self.plugins.get(name)) and (old.specs or old.defines)]
            outcome = f"Kept the last good version of {listed(kept)}" if kept else f"Could not load {listed(names)}"
            self.shared.emit(Notice(f"{outcome}: {problem}", warning=True))

    def _current(self, unit: Unit, new_packages: bool) -> Plugin | _Failure:
        name, version = unit.name, unit.version
        old, failure, digests = self.plugins.get(name), self._failed.get(name), self.shared.contents.digests
        if old and old.version == version and digests(old.outside) == old.outside:
            return old
        if failure and not new_packages and (failure.version, failure.files) == (version, digests(failure.files)):
            return failure
        try:
            return Plugin(unit, self.runner(unit), self.shared)
        except ToolError as error:
            files = [*getattr(error, "files", ()), *(old.outside if old else ())]
            return _Failure(str(error), version, digests(files))


class FolderSource(Source):
    def __init__(self, path: str, shared: Shared, variable: Callable[[str], str]) -> None:
        super().__init__(path, shared)
        self._folder = Folder(path, shared.contents, variable)
        self._space: Namespace | None = None
        self._workers: Workers | None = None

    def close(self) -> None:
        for each in (self._space, self._workers):
            if each:
                each.close()
        self._space = None

    def changed_units(self, new_packages: bool) -> list[Unit] | None:
        return self._folder.changed_units(self.shared.cache)

    def runner(self, unit: Unit) -> InProcess | InWorker:
        if unit.problem:
            raise ToolError(unit.problem)
        if unit.header or self._folder.settings.digest:
            from agentcli.plugins.worker.runner import Workers

            self._workers = self._workers or Workers(self.key, self.shared)
            return self._workers.runner(unit)
        self._space = self._space or Namespace.open(self.key, self.shared.scope)

        return InProcess(unit, self._space)


class PackageSource(Source):
    def changed_units(self, new_packages: bool) -> list[Unit] | None:
        if not new_packages:
            return None
        if (found := self.shared.cache.get("entry points", "")) is None:
            from importlib.metadata import entry_points

            points = entry_points(group=ENTRY_POINTS)
            found = sorted([each.name, each.value, each.dist.name if each.dist else ""] for each in points)
            found = [[*each, _defined_in(each[1])] for each in found]
            self.shared.cache.put("entry points", "", found)
        units: dict[str, Unit] = {}
        for name, target, package, defines in found:
            name = f"{package}.{name}" if name in units else name  # two packages may both say "tools"
            units[name] = Unit(name, target, version=target, defines=defines, package=package)
        return list(units.values())

    def runner(self, unit: Unit) -> InProcess:
        return InProcess(unit, None)


def _defined_in(target: str) -> Any:
    """Those of `EXTENSIONS` that the text of an entry point's module shows. It imports nothing."""
    from agentcli.plugins.scan import scan

    top, *inner = target.partition("[")[0].strip().split(".")
    with suppress(ImportError, OSError, ValueError):
        if ":" not in target and (spec := importlib.util.find_spec(top)) and spec.origin:
            path = Path(spec.origin).parent.joinpath(*inner) if inner else Path(spec.origin)
            return scan((path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_bytes())["defines"]
    return []
