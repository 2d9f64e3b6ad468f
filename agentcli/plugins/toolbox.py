"""Every plugin's tools, by name, kept current. A later source wins a name."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from agentcli.config import paths
from agentcli.config.settings import Settings
from agentcli.errors import UsageError, install_hint
from agentcli.events import Emit, Notice
from agentcli.plugins.base import Tool, ToolSpec
from agentcli.plugins.load.cache import Cache, installed
from agentcli.plugins.load.contents import Contents
from agentcli.plugins.load.folder import is_installed
from agentcli.plugins.load.plugin import Shared
from agentcli.plugins.load.sources import FolderSource, PackageSource, Source, listed


class Toolbox:
    def __init__(
        self,
        settings: Settings,
        extra_folders: Sequence[Path] = (),
        pdb: bool = False,
        emit: Emit = lambda event: None,
        build: bool = False,
    ) -> None:
        """With `build`, plugins' own environments are built at once and unasked, rather than at their first call."""
        self.tools: dict[str, Tool] = {}
        self.clashes: list[tuple[ToolSpec, ToolSpec]] = []  # the one in use, and the one that it hides
        self.sources: list[Source] = []
        self._settings, self._pdb, self._emit, self._build = settings, pdb, emit, build
        self._places = _places(settings, extra_folders)
        self._search_path = list(sys.path)  # as it is before plugins add to it
        self._packages = ""
        self._found: list[Tool] = []
        self._lacking: list[ToolSpec] = []

    def refresh(self) -> None:
        """Loads what is new or has changed, and says so."""
        is_first, packages = not self._packages, installed(self._search_path)
        new_packages = packages != self._packages
        if not self.sources:
            contents = Contents()
            self.sources = [self._source(path, label, contents, packages) for path, label in self._places.items()]
        elif new_packages:
            importlib.invalidate_caches()
            for source in self.sources:
                source.shared.cache = Cache(source.key, packages)
        changed = [path for source in self.sources for path in source.refresh(new_packages)]
        self._packages = packages  # only now, as Ctrl-C may have ended a slow import
        if changed and not is_first:
            names = [os.path.basename(path.removesuffix(f"{os.sep}__init__.py")) for path in changed]
            self._emit(Notice(f"Reloaded {listed(names)}."))
        found = [tool for source in self.sources for plugin in source.plugins.values() for tool in plugin.tools]
        if new_packages or list(map(id, found)) != list(map(id, self._found)):
            self._found = found
            self._choose()

    @property
    def unavailable(self) -> list[tuple[ToolSpec, str]]:
        """The tools that lack a library, and how to enable each."""
        return [(spec, self._remedy(spec)) for spec in self._lacking]

    @property
    def problems(self) -> list[str]:
        """Why each broken plugin did not load."""
        return list(dict.fromkeys(text for source in self.sources for text in source.problems.values()))

    @property
    def idle_files(self) -> list[str]:
        """The plugins that have no tool, and that no other imports."""
        return [
            plugin.path
            for source in self.sources for name, plugin in source.plugins.items()
            if not plugin.tools and name not in source.helpers and name not in source.problems
        ]  # fmt: skip

    def close(self) -> None:
        for source in self.sources:
            source.close()

    async def aclose(self) -> None:
        self.close()

    def _source(self, path: str, label: str, contents: Contents, packages: str) -> Source:
        shared = Shared(label, Cache(path, packages), contents, self._emit, self._pdb, self._build)
        return FolderSource(path, shared, self._settings.variable) if path else PackageSource(path, shared)

    def _choose(self) -> None:
        told = {(winner.name, winner.file, hidden.file) for winner, hidden in self.clashes}
        tools: dict[str, Tool] = {}
        lacking, self.clashes = [], []
        for tool in self._found:
            spec = tool.spec
            if not all(map(is_installed, spec.traits.needs)):
                lacking.append(spec)
                continue
            if spec.name in tools and (hidden := tools[spec.name].spec).location != spec.location:
                self.clashes.append((spec, hidden))
                if (spec.name, spec.file, hidden.file) not in told:
                    other = "the built-in one" if hidden.source == "built-in" else f"the one in {hidden.file}"
                    self._emit(Notice(f"The tool {spec.name} in {spec.file} replaces {other}."))
            tools[spec.name] = tool
        self.tools, self._lacking = tools, [spec for spec in lacking if spec.name not in tools]

    def _remedy(self, spec: ToolSpec) -> str:
        if not (extra := spec.traits.extra):
            return f"install the package that has {', '.join(spec.traits.needs)}"
        cache = self.sources[0].shared.cache  # working the command out takes longer than all the rest of `tools list`
        if (hint := cache.get(f"hint for {extra}", "")) is None:
            cache.put(f"hint for {extra}", "", hint := install_hint(extra))
            cache.save()
        return str(hint)


def _places(settings: Settings, extra_folders: Sequence[Path]) -> dict[str, str]:
    """Each folder's label, in the order in which they apply. The empty path stands for installed packages."""
    for folder in extra_folders:
        if not folder.expanduser().is_dir():
            raise UsageError(
                f"--plugins takes a folder, and {folder} is {'a file' if folder.exists() else 'not there'}."
            )
    user, *project = (folder / "plugins" for folder in settings.own_folders)
    named = [(folder, "project") for folder in project] + [(each.expanduser(), "--plugins") for each in extra_folders]
    places = {os.path.realpath(paths.SHIPPED / "plugins"): "built-in"}
    places.setdefault(os.path.realpath(user), "user")
    places[""] = "package"
    for folder, label in named:
        places.setdefault(os.path.realpath(folder), label)
    return places
