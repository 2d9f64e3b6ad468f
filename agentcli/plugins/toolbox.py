"""Every plugin's tools, by name, kept current. A later source wins a name."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from agentcli.config import paths
from agentcli.config.settings import Settings
from agentcli.errors import UsageError, install_hint
from agentcli.events import Emit, Notice
from agentcli.plugin import ToolError
from agentcli.plugins.cache import Cache, Contents, installed
from agentcli.plugins.folder import Folder, is_installed
from agentcli.plugins.namespace import Namespace, invalidate_import_caches, unit_name
from agentcli.plugins.sources import FolderSource, PackageSource, Plugin, Shared, Source, listed
from agentcli.plugins.spec import BUILT_IN, EXTENSIONS, ToolSpec
from agentcli.plugins.threads import Call, start

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool


class Extensions(NamedTuple):
    middleware: list[Any]
    state_schemas: list[type]
    context_schemas: list[type]


class Toolbox:
    def __init__(
        self,
        settings: Settings | None,
        extra_folders: Sequence[Path] = (),
        pdb: bool = False,
        emit: Emit = lambda event: None,
        build: bool = False,
        scope: str = "",
    ) -> None:
        """With `build`, plugins' own environments are built at once and unasked, rather than at their first call.

        With no `settings`, it holds only the `extra_folders`.
        """
        self.specs: dict[str, ToolSpec] = {}  # of `tools`, to be read without importing LangChain
        self.clashes: list[tuple[ToolSpec, ToolSpec]] = []  # the one in use, and the one that it hides
        self.sources: list[Source] = []
        self._pdb, self._emit, self._build, self._scope = pdb, emit, build, scope
        self._variable = settings.variable if settings else lambda name: os.environ.get(name, "")
        self._folder = str(settings.folder) if settings else None
        self._places = _places(settings, extra_folders)
        self._search_path = list(sys.path)  # as it is before plugins add to it
        self._packages = ""
        self._found: list[tuple[Plugin, ToolSpec]] = []
        self._made: dict[int, BaseTool] = {}  # by the id of its spec, which the tool keeps alive
        self._lacking: list[ToolSpec] = []

    def refresh(self) -> None:
        """Loads what is new or has changed, and says so."""
        is_first, packages = not self._packages, installed(self._search_path)
        new_packages = packages != self._packages
        if not self.sources:
            contents = Contents()
            self.sources = [self._source(path, label, contents, packages) for path, label in self._places.items()]
        elif new_packages:
            invalidate_import_caches()
            for source in self.sources:
                source.shared.cache = Cache(source.key, packages)
        changed = [path for source in self.sources for path in source.refresh(new_packages)]
        self._packages = packages  # only now, as Ctrl-C may have ended a slow import
        if changed and not is_first:
            names = [os.path.basename(path.removesuffix(f"{os.sep}__init__.py")) for path in changed]
            self._emit(Notice(f"Reloaded {listed(names)}."))
        found = [(plugin, spec) for plugin in self._plugins() for spec in plugin.specs]
        if new_packages or [id(spec) for _, spec in found] != [id(spec) for _, spec in self._found]:
            self._found = found
            self._choose()

    @functools.cached_property
    def tools(self) -> dict[str, BaseTool]:
        """Each stays the same object until its plugin changes."""
        from agentcli.plugins.tool import plugin_tool

        def make(plugin: Plugin, spec: ToolSpec) -> BaseTool:
            job = functools.partial(plugin.perform, spec)
            return plugin_tool(spec, job, lambda: plugin.imported().tool(spec.name).graph, self._emit, self._pdb)

        self._made = {id(spec): self._made.get(id(spec)) or make(plugin, spec) for plugin, spec in self._found}
        return {name: self._made[id(spec)] for name, spec in self.specs.items()}

    def extensions(self) -> Extensions:
        """Imports the plugins that define any. Raises `UsageError` if middleware is missing, as it may be a guard."""
        problems = [problem for source in self.sources for problem in source.missing_middleware]
        found: dict[str, dict[int, Any]] = {name: {} for name in EXTENSIONS}  # once each, as one may import another's
        for plugin in self._plugins():
            try:
                for name, values in plugin.imported().extensions.items() if plugin.defines else ():
                    found[name] |= {id(each): each for each in values}
            except ToolError as error:
                problems.append(str(error))
        if problems:
            raise UsageError(f"Nothing was run, as a plugin with middleware or a schema did not load: {problems[0]}")
        return Extensions(*(list(found[name].values()) for name in EXTENSIONS))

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
        return [path for source in self.sources for path in source.idle_files]

    def close(self) -> None:
        for source in self.sources:
            source.close()

    def _plugins(self) -> list[Plugin]:
        return [plugin for source in self.sources for plugin in source.plugins.values()]

    def _source(self, path: str, label: str, contents: Contents, packages: str) -> Source:
        shared = Shared(
            label, Cache(path, packages), contents, self._emit, self._pdb, self._build, self._folder, self._scope
        )
        return FolderSource(path, shared, self._variable) if path else PackageSource(path, shared)

    def _choose(self) -> None:
        told = {(winner.name, winner.file, hidden.file) for winner, hidden in self.clashes}
        specs: dict[str, ToolSpec] = {}
        lacking, self.clashes = [], []
        for _, spec in self._found:
            if not all(map(is_installed, spec.traits.needs)):
                lacking.append(spec)
                continue
            if spec.name in specs and (hidden := specs[spec.name]).location != spec.location:
                self.clashes.append((spec, hidden))
                if (spec.name, spec.file, hidden.file) not in told:
                    other = "the built-in one" if hidden.source == BUILT_IN else f"the one in {hidden.file}"
                    self._emit(Notice(f"The tool {spec.name} in {spec.file} replaces {other}."))
            specs[spec.name] = spec
        self.specs, self._lacking = specs, [spec for spec in lacking if spec.name not in specs]
        vars(self).pop("tools", None)

    def _remedy(self, spec: ToolSpec) -> str:
        if not (extra := spec.traits.extra):
            return f"install the package that has {', '.join(spec.traits.needs)}"
        cache = self.sources[0].shared.cache  # working the command out takes longer than all the rest of `tools list`
        if (hint := cache.get(f"hint for {extra}", "")) is None:
            cache.put(f"hint for {extra}", "", hint := install_hint(extra))
            cache.save()
        return str(hint)


def load_tools(folder: str | os.PathLike[str]) -> list[BaseTool]:
    """The tools of a plugin folder. Raises `UsageError` if one of its plugins is broken."""

    if not (path := Path(folder).expanduser()).is_dir():
        raise UsageError(f"load_tools takes a folder, and {path} is {'a file' if path.exists() else 'not there'}.")
    toolbox = Toolbox(None, [path])
    toolbox.refresh()
    if toolbox.problems:
        toolbox.close()
        raise UsageError("\n".join(toolbox.problems))
    return list(toolbox.tools.values())


def as_tool(value: Any) -> BaseTool:
    """A function as a tool that runs as a plugin's does. A `BaseTool` is returned as it is."""
    from langchain_core.tools import BaseTool

    from agentcli.plugins.describe import define
    from agentcli.plugins.running import perform
    from agentcli.plugins.tool import checked, plugin_tool

    if isinstance(value, BaseTool):
        return value
    if not callable(value):
        raise UsageError(f"A tool is a function or a BaseTool, not {type(value).__name__}.")
    try:
        [found] = define([value])
    except ToolError as error:
        raise UsageError(str(error)) from None
    return plugin_tool(
        found.spec,
        lambda call, request: perform(call, found, checked(found.spec, request)),
        lambda: found.graph,
    )


def graph_of(tool: BaseTool) -> tuple[Any, str, str] | None:
    """For a tool that `plugin.agent` made: its graph, input key and output key. It may block to import the plugin."""
    from agentcli.plugins.tool import PluginTool

    return tool.graph() if isinstance(tool, PluginTool) and tool.spec.is_graph else None


def import_file(path: str | os.PathLike[str]) -> ModuleType:
    """Imports a file as its folder's plugins are, so it finds what is beside it by plain name. Raises `UsageError`."""

    from agentcli.plugins.importing import import_unit

    file = Path(path).expanduser()
    if not (file.is_file() and file.suffix == ".py" and not file.name.startswith((".", "__"))):
        raise UsageError(f"{path} is not a Python file that can be imported.")
    folder = os.path.realpath(file.parent)
    listing = Folder(folder, Contents(), lambda name: os.environ.get(name, ""))
    [unit] = listing.changed_units(Cache(folder, installed(sys.path)), only=unit_name(file.name)) or []
    if unit.problem:
        raise UsageError(unit.problem)
    call, space = Call(lambda text: None, tool=unit.name), Namespace.open(folder)
    try:
        return start(lambda: import_unit(call, space, unit.name, unit.versions, unit.files, False)).result().module
    except ToolError as error:
        raise UsageError(str(error)) from None


def _places(settings: Settings | None, extra_folders: Sequence[Path]) -> dict[str, str]:
    """Each folder's label, in the order in which they apply. The empty path stands for installed packages."""
    for folder in extra_folders:
        if not folder.expanduser().is_dir():
            raise UsageError(
                f"--plugins takes a folder, and {folder} is {'a file' if folder.exists() else 'not there'}."
            )
    if settings is None:
        return {os.path.realpath(folder): "--plugins" for folder in extra_folders}
    user, *project = (folder / "plugins" for folder in settings.own_folders)
    named = [(folder, "project") for folder in project] + [(each.expanduser(), "--plugins") for each in extra_folders]
    places = {os.path.realpath(paths.SHIPPED / "plugins"): BUILT_IN}
    places.setdefault(os.path.realpath(user), "user")
    places[""] = "package"
    for folder, label in named:
        places.setdefault(os.path.realpath(folder), label)
    return places
