"""Reads a plugin folder: which plugins it holds, which helpers each needs, and a version that covers them all."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

from agentcli.events import Json
from agentcli.plugins.cache import Cache, Content, Contents, digest
from agentcli.plugins.namespace import may_be_sibling, unit_name

SETTINGS_FILE = "plugins.toml"


@dataclass
class Unit:
    """A file or a package. Its version changes with any file that it imports from the folder, however indirectly."""

    name: str
    path: str  # the file, the package's __init__.py, or an entry point's target
    version: str = ""
    versions: dict[str, str] = field(default_factory=dict)  # its own, and those of the units that it needs
    files: dict[str, bytes] = field(default_factory=dict)  # of all those units
    problem: str = ""  # why it must not be imported
    header: tuple[int, str] | None = None  # the line and text of its PEP 723 header
    defines: list[str] = field(default_factory=list)  # those of `EXTENSIONS` that its text shows
    package: str = ""  # the installed one whose entry point it is


class Folder:
    def __init__(self, path: str, contents: Contents, variable: Callable[[str], str]) -> None:
        self.path, self._contents, self._variable = path, contents, variable
        self.settings = Content(b"", "")
        self._seen: object = None
        self._plain_folders: set[str] = set()  # those without __init__.py that something imports

    def changed_units(self, cache: Cache, only: str = "") -> list[Unit] | None:
        """All the plugins, or `only` one file, which may be a helper. None if nothing changed since the last call."""
        listing, folders = self._list()
        if (listing, folders, self.settings) == self._seen:
            return None
        facts: dict[str, Json] = {}
        needs: dict[str, set[str]] = {}
        waiting = [name for name in listing if not name.startswith("_") and name not in self._plain_folders]
        waiting = [only] if only else waiting
        plugins, importable = list(waiting), listing.keys() | folders
        while waiting:
            if (name := waiting.pop()) in needs:
                continue
            needs[name] = set()
            for path, content in listing[name].items():
                facts[path] = _facts(path, content, cache)
                named = self._siblings(path, facts[path], importable) - {name}
                needs[name] |= {each for each in named if not _wraps_library(each, listing.get(each, {}), cache)}
            for other in [each for each in needs[name] if each not in listing]:
                self._plain_folders.add(other)
                listing[other] = self._tree(other)
            needs[name] = {other for other in needs[name] if listing[other]}
            waiting += needs[name]
        self._seen = listing, folders, self.settings
        reach = {name: _reachable(name, needs) for name in needs}
        own = {name: self._own_version(listing[name], facts) for name in needs}
        versions = {name: digest([own[each] for each in reach[name]]) for name in needs}
        # A file that only another's environment can import is just a helper.
        headed = {name for name in plugins if facts[next(iter(listing[name]))]["header"]}
        helpers = {
            other for name in headed for other in reach[name] if other not in headed
            if any(_lacks_library(facts[path], importable) for each in reach[other] for path in listing[each])
        }  # fmt: skip
        units = []
        # A plugin comes after those that it imports, so that a tool which it makes of their function wins the name.
        imported = set().union(*needs.values())
        for name in sorted((name for name in plugins if name not in helpers), key=lambda name: name not in imported):
            path = next(iter(listing[name]))
            files = {path: content.data for each in reach[name] for path, content in listing[each].items()}
            problems = (f"{file}:{found[0]}: {found[1]}" for file in files if (found := facts[file]["problem"]))
            version = digest(versions[name], self.settings.digest)
            needed = {each: versions[each] for each in reach[name]}
            header, defines = facts[path]["header"], facts[path]["defines"]
            units.append(Unit(name, path, version, needed, files, next(problems, ""), header, defines))
        return units

    def _own_version(self, files: dict[str, Content], facts: dict[str, Json]) -> str:
        """A variable that is read at import can change the tools, as an edit can."""
        variables = [self._variable(name) for path in files for name in facts[path]["variables"]]
        return digest([(path, each.digest) for path, each in files.items()], variables)

    def _list(self) -> tuple[dict[str, dict[str, Content]], set[str]]:
        """Each unit's files, its main one first, and the folders that are no packages."""
        listing: dict[str, dict[str, Content]] = {}
        folders = set()
        try:
            names = sorted(os.listdir(self.path))
        except (FileNotFoundError, NotADirectoryError):
            names = []
        has_settings = SETTINGS_FILE in names
        self.settings = (
            self._contents.read(os.path.join(self.path, SETTINGS_FILE)) if has_settings else Content(b"", "")
        )
        for name in names:
            path = f"{self.path}{os.sep}{name}"
            if name.startswith((".", "__")):
                continue
            if name.endswith(".py"):
                listing.setdefault(unit_name(name), {path: self._contents.read(path)})
            elif "." not in name and os.path.isfile(os.path.join(path, "__init__.py")):
                self._plain_folders.discard(name)
                listing[name] = self._tree(name)
            elif os.path.isdir(path):
                folders.add(name)
        self._plain_folders &= folders - listing.keys()
        return listing | {name: self._tree(name) for name in self._plain_folders}, folders

    def _tree(self, name: str) -> dict[str, Content]:
        files = []
        for folder, inner, names in os.walk(os.path.join(self.path, name)):
            inner[:] = sorted(each for each in inner if each.isidentifier() and each != "__pycache__")
            names.sort(key=lambda each: (each != "__init__.py", each))
            files += [os.path.join(folder, each) for each in names if each.endswith(".py") and each[0] != "."]
        return {file: self._contents.read(file) for file in files}

    def _siblings(self, path: str, facts: Json, names: set[str]) -> set[str]:
        depth = path.count(os.sep) - self.path.count(os.sep)
        return {
            name for level, name in facts["imports"]
            if name in names and (level == depth or (level == 0 and may_be_sibling(name)))
        }  # fmt: skip


def _facts(path: str, content: Content, cache: Cache) -> Json:
    if content.error:
        return {"imports": [], "variables": [], "defines": [], "header": None, "problem": [1, content.error]}
    if (facts := cache.get(path, content.digest)) is None:
        from agentcli.plugins.scan import scan

        cache.put(path, content.digest, facts := scan(content.data))
    return dict(facts)


def is_installed(module: str) -> bool:
    top = module.partition(".")[0]
    return sys.modules.get(top) is not None or importlib.util.find_spec(top) is not None


def _lacks_library(facts: Json, siblings: set[str]) -> bool:
    return not all(level or name in siblings or is_installed(name) for level, name in facts["imports"])


def _wraps_library(name: str, files: dict[str, Content], cache: Cache) -> bool:
    """A pandas.py that imports pandas is named after the library, which is then what the others mean too."""
    own = (_facts(path, content, cache) for path, content in files.items() if path.endswith(f"{os.sep}{name}.py"))
    return len(files) == 1 and any([0, name] in facts["imports"] for facts in own)


def _reachable(name: str, needs: dict[str, set[str]]) -> list[str]:
    found = {name: None}
    waiting = [name]
    while waiting:
        fresh = sorted(needs[waiting.pop()] - found.keys())
        found |= dict.fromkeys(fresh)
        waiting += fresh
    return list(found)
