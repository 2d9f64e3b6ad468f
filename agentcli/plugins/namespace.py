"""Imports a folder's plugins and helpers as modules of a package of its own. A worker runs this too.

The folder is never on sys.path. So its calendar.py shadows nothing, two folders can each have a helpers.py, and a
helper runs once however it is imported. Code comes from the bytes that were described, never from a stale .pyc.
"""

from __future__ import annotations

import builtins
import gc
import hashlib
import importlib
import importlib.util
import linecache
import os
import sys
import threading
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from importlib.util import decode_source
from types import ModuleType
from typing import Any

from agentcli.shutdown import PLUGIN_PACKAGE, flush_files

_invalidating = threading.Lock()
_in_use: dict[str, Namespace] = {}  # by name
_in_use_lock = threading.RLock()  # the garbage collector may close one at any moment


def invalidate_import_caches() -> None:
    with _invalidating:  # Python's own raises KeyError if two threads are in it, as a step's first calls are
        importlib.invalidate_caches()


class Namespace:
    """Its name is the same in every run, since LangGraph stores an instance with the name of its class's module.

    So all agents of a process that use a folder at one time share its modules, as they share any other. One that
    serves a stranger has a `scope` of its own.
    """

    @classmethod
    def open(cls, folder: str, scope: str = "") -> Namespace:
        name = PLUGIN_PACKAGE + hashlib.sha256(os.fsencode(folder + scope)).hexdigest()[:16]
        with _in_use_lock:
            space = _in_use.setdefault(name, cls(folder, name))
            space._users += 1
            return space

    def __init__(self, folder: str, name: str) -> None:
        self.folder, self.name = folder, name
        self.after_import: Callable[[str], None] = lambda name: None  # of a module from elsewhere
        self._users = 0
        self.imported: dict[str, set[str]] = {}  # by unit, the modules from elsewhere that it has imported
        self.read: dict[str, dict[str, object]] = {}  # by unit, the data files that it read, and their states then
        self._versions: dict[str, str] = {}
        self._siblings: dict[str, set[str]] = {}  # by unit, the names that mean a file of this folder
        self._files: dict[str, bytes] = {}
        self._lock = threading.Lock()
        self._builtins = vars(builtins) | {"__import__": self._import}
        self._package = importlib.util.module_from_spec(ModuleSpec(self.name, None, is_package=True))

    def close(self) -> None:
        """The last user drops the modules, so that the next one imports them afresh."""
        if self._versions:
            _flush_files_of(self._modules(self.name))
        with _in_use_lock:
            self._users -= 1
            if self._users:
                return
            del _in_use[self.name]
            sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not self]
            for name in self._modules(self.name):
                del sys.modules[name]

    def load(self, name: str, versions: dict[str, str], files: dict[str, bytes]) -> ModuleType:
        """Imports a unit (a file or package). `versions` and `files` are its own and those of the helpers it needs.

        Units imported at another version are dropped first, and put back if the import fails.
        """
        with self._lock:
            if self.name not in sys.modules:
                sys.modules[self.name] = self._package
                sys.meta_path.insert(0, self)
            stale = {unit: self._versions.get(unit) for unit in versions if self._versions.get(unit) != versions[unit]}
            siblings = {unit: self._siblings.get(unit, set()) for unit in stale}
            before = {unit: self._swap(unit, {}, self._files_of(unit, files)) for unit in stale}
            self._versions |= versions
            self._siblings |= {unit: set(versions) for unit in stale}
        try:
            return importlib.import_module(f"{self.name}.{name}")
        except BaseException:
            with self._lock:
                for unit, version in stale.items():
                    if version is not None:
                        self._swap(unit, *before[unit])
                        self._versions[unit] = version
                        self._siblings[unit] = siblings[unit]
            raise

    def expire(self, unit: str) -> None:
        """Makes the next `load` import it again."""
        self._versions[unit] = ""

    @staticmethod
    def _modules(package: str) -> list[str]:
        prefix = f"{package}."
        return [name for name in list(sys.modules) if name == package or name.startswith(prefix)]

    def _files_of(self, unit: str, files: dict[str, bytes]) -> dict[str, bytes]:
        return {path: data for path, data in files.items() if self._unit_of(path) == unit}

    def _unit_of(self, path: str) -> str:
        return unit_name(path.removeprefix(self.folder + os.sep).partition(os.sep)[0])

    def _swap(
        self, unit: str, modules: dict[str, ModuleType], files: dict[str, bytes]
    ) -> tuple[dict[str, ModuleType], dict[str, bytes]]:
        old_modules, old_files = {}, {}
        if unit in self._versions:
            _flush_files_of(names := self._modules(f"{self.name}.{unit}"))
            old_modules = {name: sys.modules.pop(name) for name in names}
            old_files = {path: self._files.pop(path) for path in self._files_of(unit, self._files)}
        vars(self._package).pop(unit, None)
        sys.modules.update(modules)
        self._files.update(files)
        for path, data in files.items():  # tracebacks and pdb show the code that runs, whatever is on disk by now
            linecache.cache[path] = (len(data), None, [f"{line}\n" for line in decode_source(data).split("\n")], path)
        return old_modules, old_files

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: Any = None) -> ModuleSpec | None:
        package, _, rest = name.partition(".")
        if package != self.name or not rest:
            return None
        base = os.path.join(self.folder, *rest.split("."))
        loader: Any = self
        own = f"{base}.py"
        if own not in self._files:  # its name may have dots
            own = next(
                (file for file in self._files_of(rest, dict(self._files)) if os.path.dirname(file) == self.folder), own
            )
        for file, inside in ((os.path.join(base, "__init__.py"), [base]), (own, None)):
            if file in self._files:
                return importlib.util.spec_from_file_location(
                    name, file, loader=loader, submodule_search_locations=inside
                )
        is_folder = any(file.startswith(base + os.sep) for file in list(self._files))
        return ModuleSpec(name, None, is_package=True) if is_folder else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        file = str(module.__file__)
        vars(module)["__builtins__"] = self._builtins
        exec(compile(decode_source(self._files[file]), file, "exec", dont_inherit=True), vars(module))

    def _import(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        top = name.partition(".")[0]
        importer = (globals or {}).get("__name__", "").removeprefix(f"{self.name}.")
        # wikipedia.py may import the library of its own name.
        is_itself = importer == top and "__path__" not in globals
        unit = importer.partition(".")[0]
        if level or top not in self._siblings.get(unit, self._versions) or is_itself or not may_be_sibling(top):
            self.imported.setdefault(unit, set()).add(top)
            module = builtins.__import__(name, globals, locals, fromlist, level)
            self.after_import(name)
            return module
        module = builtins.__import__(f"{self.name}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{self.name}.{top}"]


def _flush_files_of(modules: list[str]) -> None:
    """Before they are dropped, as the garbage collector may close a file before its buffer is written."""
    # The search stops at other modules, which stay. Going through all of a process's objects is much slower.
    loaded = [each for each in list(sys.modules.values()) if type(each) is ModuleType]
    seen = {*map(id, loaded), *map(id, map(vars, loaded))}
    inner = gc.get_referents(*(getattr(sys.modules.get(name), "__dict__", None) for name in modules))
    while found := {id(each): each for each in filter(gc.is_tracked, inner) if id(each) not in seen}:
        seen.update(found)
        flush_files(list(found.values()))
        inner = gc.get_referents(*found.values())


def may_be_sibling(name: str) -> bool:
    return name not in sys.stdlib_module_names and name != "agentcli"


def unit_name(file_name: str) -> str:
    return file_name.removesuffix(".py").replace(".", "_")
