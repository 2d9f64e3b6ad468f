"""The places that plugins come from. Each keeps the last good version of every plugin that it holds."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from agentcli.events import Notice
from agentcli.plugin import ToolError
from agentcli.plugins.load.folder import Folder, Unit
from agentcli.plugins.load.namespace import Namespace
from agentcli.plugins.load.plugin import Plugin, Shared
from agentcli.plugins.load.runners import InProcess, Runner
from agentcli.plugins.run.call import Call

if TYPE_CHECKING:
    from agentcli.plugins.load.importing import Imported
    from agentcli.plugins.worker.runner import Workers

ENTRY_POINTS = "agentcli.plugins"


def listed(names: list[str]) -> str:
    return ", ".join(names[:5]) + f" and {len(names) - 5} more" * (len(names) > 5)


class Candidate(NamedTuple):
    name: str
    path: str
    version: str
    source: str
    runner: Callable[[], Runner]  # may raise ToolError


class _Failure(NamedTuple):
    problem: str
    version: str
    files: dict[str, str]  # the digests of what it failed on


class Source(ABC):
    def __init__(self, key: str, shared: Shared) -> None:
        self.key, self.shared = key, shared
        self.plugins: dict[str, Plugin] = {}
        self.helpers: set[str] = set()  # the plugins that another imports
        self._candidates: list[Candidate] = []
        self._failed: dict[str, _Failure] = {}

    @property
    def problems(self) -> dict[str, str]:
        return {name: failure.problem for name, failure in self._failed.items()}

    @abstractmethod
    def changed_candidates(self, new_packages: bool) -> list[Candidate] | None: ...

    def close(self) -> None:  # noqa: B027
        """Ends the processes that it started, and drops the modules that it imported."""

    def refresh(self, new_packages: bool) -> list[str]:
        """Gives the files that it loaded anew or dropped."""
        if (found := self.changed_candidates(new_packages)) is not None:
            self._candidates = found
        before, reported = self.plugins, self.problems
        now = {each.name: self._current(each, new_packages) for each in self._candidates}
        self._failed = {name: each for name, each in now.items() if isinstance(each, _Failure)}
        usable = {name: each if isinstance(each, Plugin) else before.get(name) for name, each in now.items()}
        self.plugins = plugins = {name: plugin for name, plugin in usable.items() if plugin}
        self._report(reported)
        dropped = [plugin for name, plugin in before.items() if plugins.get(name) is not plugin]
        self.shared.cache.save()
        fresh = [plugin for name, plugin in plugins.items() if before.get(name) is not plugin]
        return list(dict.fromkeys(plugin.path for plugin in (*fresh, *dropped) if plugin.tools))

    def _report(self, reported: dict[str, str]) -> None:
        """One notice for each cause, as a broken helper breaks every plugin that needs it."""
        broken: dict[str, list[str]] = {}
        for name, problem in self.problems.items():
            if reported.get(name) != problem:
                broken.setdefault(problem, []).append(name)
        for problem, names in broken.items():
            kept = [name for name in names if name in self.plugins and self.plugins[name].tools]
            outcome = f"Kept the last good version of {listed(kept)}" if kept else f"Could not load {listed(names)}"
            self.shared.emit(Notice(f"{outcome}: {problem}", warning=True))

    def _current(self, candidate: Candidate, new_packages: bool) -> Plugin | _Failure:
        name, path, version, source, runner = candidate
        old, failure, digests = self.plugins.get(name), self._failed.get(name), self.shared.contents.digests
        if old and old.version == version and digests(old.outside) == old.outside:
            return old
        if failure and not new_packages and (failure.version, failure.files) == (version, digests(failure.files)):
            return failure
        try:
            return Plugin(name, path, version, runner(), replace(self.shared, source=source))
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

    def changed_candidates(self, new_packages: bool) -> list[Candidate] | None:
        if (units := self._folder.changed_units(self.shared.cache)) is None:
            return None
        self.helpers = {name for unit in units for name in unit.versions if name != unit.name}
        source = self.shared.source
        return [
            Candidate(each.name, each.path, each.version, source, functools.partial(self._runner, each))
            for each in units
        ]

    def _runner(self, unit: Unit) -> Runner:
        if unit.problem:
            raise ToolError(unit.problem)
        if unit.header or self._folder.settings.digest:
            from agentcli.plugins.worker.runner import Workers

            self._workers = self._workers or Workers(self.key, self.shared)
            return self._workers.runner(unit)
        space = self._space = self._space or Namespace(self.key)

        def importer(call: Call) -> Imported:
            from agentcli.plugins.load.importing import import_file

            return import_file(call, space, unit.name, unit.versions, unit.files)

        return InProcess(importer)


class PackageSource(Source):
    def changed_candidates(self, new_packages: bool) -> list[Candidate] | None:
        if not new_packages:
            return None
        if (found := self.shared.cache.get("entry points", "")) is None:
            from importlib.metadata import entry_points

            points = entry_points(group=ENTRY_POINTS)
            found = sorted([each.name, each.value, each.dist.name if each.dist else ""] for each in points)
            self.shared.cache.put("entry points", "", found)
        candidates: dict[str, Candidate] = {}
        for name, target, package in found:
            name = f"{package}.{name}" if name in candidates else name  # two packages may both say "tools"
            runner = functools.partial(self._runner, target)
            candidates[name] = Candidate(name, target, target, f"package {package}", runner)
        return list(candidates.values())

    def _runner(self, target: str) -> Runner:
        def importer(call: Call) -> Imported:
            from agentcli.plugins.load.importing import import_entry_point

            return import_entry_point(call, target)

        return InProcess(importer)
