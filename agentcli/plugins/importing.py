"""Imports one plugin and collects its tools, so that nothing it does harms the run. A worker runs this too."""

from __future__ import annotations

import functools
import importlib
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from types import ModuleType, SimpleNamespace
from typing import Any

from agentcli.events import Json
from agentcli.plugins import capture
from agentcli.plugins.describe import collect, define, extensions_in
from agentcli.plugins.failures import Unloadable, author_line, is_editable, reason
from agentcli.plugins.namespace import Namespace, invalidate_import_caches
from agentcli.plugins.running import Definition
from agentcli.plugins.threads import Call, current
from agentcli.shutdown import PLUGIN_PACKAGE

# Modules that plugins brought in from outside their folders, and that someone may edit: name -> (file, its state).
_outside: dict[str, tuple[str, tuple[int, int] | None]] = {}
_generation = 0  # counts the times that they were forgotten
_importing: set[Call | None] = set()
_NO_DATA = ("/proc/", "/sys/", "/dev/")


class _ModelCalled(BaseException):
    """No `Exception`, so that neither a retry nor the plugin's own `except` goes on to the next call."""


@dataclass
class Imported:
    module: ModuleType
    tools: list[Definition] = field(default_factory=list)
    extensions: dict[str, list[Any]] = field(default_factory=dict)
    outside: list[str] = field(default_factory=list)  # editable files elsewhere that it depends on
    read: list[str] | None = None  # the data files that it read, if that was watched

    def tool(self, name: str) -> Definition:
        """Of two tools with one name, the later counts."""
        return next(each for each in reversed(self.tools) if each.spec.name == name)

    def to_json(self) -> Json:
        tools = [each.spec.to_json() for each in self.tools]
        return {"tools": tools, "defines": list(self.extensions), "outside": self.outside, "read": self.read}


def import_unit(
    call: Call, space: Namespace, name: str, versions: dict[str, str], files: dict[str, bytes], describe: bool = True
) -> Imported:
    def load() -> tuple[Imported, set[str]]:
        # A plugin that holds forgotten modules has to run again, though its own text is the same.
        current = {unit: f"{version}.{_generation}" for unit, version in versions.items()}
        space.after_import = _after_import
        module = space.load(name, current, files)
        others = (sys.modules.get(f"{space.name}.{unit}") for unit in versions if unit != name and unit[0] != "_")
        found = (
            Imported(module, collect(module, filter(None, others)), extensions_in(module))
            if describe
            else Imported(module)
        )
        return found, {each for unit in versions for each in space.imported.get(unit, ())}

    earlier = space.read.get(name, {})  # by another agent, whose import this one shares
    if any(_state(file) != state for file, state in earlier.items()):
        space.expire(name)
    found = _guarded(call, os.path.join(space.folder, name), load)
    if found.read is not None:
        found.read = sorted({*found.read, *earlier})
        space.read[name] = {file: _state(file) for file in found.read}
    return found


def import_entry_point(call: Call, target: str) -> Imported:
    """`target` names a module, or one tool or list of tools in it."""
    name, _, attribute = (part.strip() for part in target.partition("[")[0].partition(":"))

    def load() -> tuple[Imported, set[str]]:
        module = importlib.import_module(name)
        vars(module)["__agentcli_plugin__"] = True
        value = getattr(module, attribute) if attribute else module
        if isinstance(value, ModuleType):
            return Imported(value, collect(value), extensions_in(value)), {name.partition(".")[0]}
        tools = define(value if isinstance(value, list | tuple) else [value], module)
        return Imported(module, tools), {name.partition(".")[0]}

    return _guarded(call, name, load)


def _guarded(call: Call, label: str, load: Callable[[], tuple[Imported, set[str]]]) -> Imported:
    """Raises `Unloadable`, which names the file and line."""
    if any(_state(file) != state for file, state in list(_outside.values())):
        forget_outside_modules()
    invalidate_import_caches()
    known, outside_before = set(sys.modules), len(_outside)
    # Only an import that is there to describe the plugin pays for being watched.
    is_watched = capture.is_installed() and not call.tool
    with capture.captured(call), capture.files_opened(call) if is_watched else nullcontext() as opened:
        _importing.add(call)
        try:
            _after_import("")
            found, imported = load()
        except Unloadable:
            raise
        except _ModelCalled as error:
            raise Unloadable(f"{_outermost_line(error) or label}: {error}") from None
        except BaseException as error:
            place = author_line(error)
            files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
            files = [*filter(is_editable, files), *(place or ())[:1], *(file for file, _ in list(_outside.values()))]
            text = f"{f'{place[0]}:{place[1]}' if place else label}: {reason(error)}"
            if place and isinstance(error, FileNotFoundError) and isinstance(error.filename, str):
                files.append(os.path.abspath(error.filename))
                if os.path.exists(os.path.join(os.path.dirname(place[0]), error.filename)):
                    text += f". For the one beside this file, write Path(__file__).parent / {error.filename!r}"
            raise Unloadable(text, files) from None
        finally:
            _importing.remove(call)
            for name in set(sys.modules) - known:
                file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__") or ""
                if file.endswith(".py") and is_editable(file) and not name.startswith(PLUGIN_PACKAGE):
                    _outside[name] = file, _state(file)
    # Which of them import which is not known, so a plugin that uses one depends on all.
    uses_outside = len(_outside) > outside_before or any(name.partition(".")[0] in imported for name in list(_outside))
    found.outside = sorted(file for file, _ in list(_outside.values())) if uses_outside else []
    if opened is not None:  # its tools' descriptions may come from these
        found.read = sorted(f for f in opened if is_editable(f) and not (f.endswith(".pyc") or f.startswith(_NO_DATA)))
    return found


def _outermost_line(error: BaseException) -> str:
    """The last statement at the top level of one of the author's files that led to the error."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [f"{each.filename}:{each.lineno}" for each in frames if each.name == "<module>"]
    return lines[-1] if lines else ""


def _after_import(name: str) -> None:
    if name == "pdb" and capture.is_installed():
        importlib.import_module("agentcli.plugins.debugger").route_set_trace()
    if "langchain_core.language_models.base" in sys.modules:
        _guard_models()


@functools.cache
def _guard_models() -> None:
    """Stops a LangChain model that is called during an import, before it spends the user's money."""
    from langchain_core.callbacks import BaseCallbackHandler
    from langchain_core.tracers.context import register_configure_hook

    from agentcli.plugins.scan import CALLS_A_MODEL

    class Guard(BaseCallbackHandler):
        run_inline = True

        def on_llm_start(self, *args: Any, **options: Any) -> None:
            raise _ModelCalled(CALLS_A_MODEL)

        on_chat_model_start = on_llm_start

    # In place of a ContextVar, which would miss the threads that the plugin starts.
    guard = Guard()
    variable: Any = SimpleNamespace(get=lambda: guard if current() in _importing else None)
    register_configure_hook(variable, inheritable=False)


def forget_outside_modules() -> None:
    """So that the user's own modules run again when a plugin next imports them."""
    global _generation
    _generation += 1
    for name, (file, state) in list(_outside.items()):
        compiled = getattr(sys.modules.pop(name, None), "__cached__", None)
        if compiled and _state(file) != state and os.access(compiled, os.W_OK):
            os.unlink(compiled)  # Python would take it for current after an edit within the same second
    _outside.clear()


def _state(file: str) -> tuple[int, int] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_mtime_ns
