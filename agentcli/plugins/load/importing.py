"""Imports one plugin and collects its tools, so that nothing it does harms the run. A worker runs this too."""

from __future__ import annotations

import importlib
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from types import ModuleType

from agentcli.events import Json
from agentcli.plugins.describe.collect import Undescribable, collect, define
from agentcli.plugins.describe.definition import Action, Definition
from agentcli.plugins.load.namespace import Namespace
from agentcli.plugins.load.reads import files_read
from agentcli.plugins.run.call import Call
from agentcli.plugins.run.capture import captured
from agentcli.plugins.run.failures import Unloadable, author_line, is_editable, reason
from agentcli.shutdown import PLUGIN_PACKAGE

# Modules that plugins brought in from outside their folders, and that someone may edit: name -> (file, its state).
_outside: dict[str, tuple[str, tuple[int, int] | None]] = {}
_generation = 0  # counts the times that they were forgotten


@dataclass
class Imported:
    tools: list[Definition]
    outside: list[str] = field(default_factory=list)  # editable files elsewhere that it depends on
    read: list[str] | None = None  # the data files that it read, if that was watched

    def action(self, tool: str, part: str) -> Action:
        """Of two tools with one name, the later counts."""
        action: Action = getattr(next(each for each in reversed(self.tools) if each.spec.name == tool), part)
        return action

    def to_json(self) -> Json:
        return {"tools": [each.to_json() for each in self.tools], "outside": self.outside, "read": self.read}


def import_file(call: Call, space: Namespace, name: str, versions: dict[str, str], files: dict[str, bytes]) -> Imported:
    def load() -> tuple[list[Definition], set[str]]:
        # A plugin that holds forgotten modules has to run again, though its own text is the same.
        current = {unit: f"{version}.{_generation}" for unit, version in versions.items()}
        module = space.load(name, current, files)
        others = (sys.modules.get(f"{space.name}.{unit}") for unit in versions if unit != name and unit[0] != "_")
        tools = collect(module, filter(None, others))
        return tools, {each for unit in versions for each in space.imported.get(unit, ())}

    return _guarded(call, os.path.join(space.folder, name), load)


def import_entry_point(call: Call, target: str) -> Imported:
    """`target` names a module, or one tool or list of tools in it."""
    name, _, attribute = (part.strip() for part in target.partition("[")[0].partition(":"))

    def load() -> tuple[list[Definition], set[str]]:
        module = importlib.import_module(name)
        vars(module)["__agentcli_plugin__"] = True
        value = getattr(module, attribute) if attribute else module
        if isinstance(value, ModuleType):
            return collect(value), {name.partition(".")[0]}
        return define(value if isinstance(value, list | tuple) else [value], module), {name.partition(".")[0]}

    return _guarded(call, name, load)


def _guarded(call: Call, label: str, load: Callable[[], tuple[list[Definition], set[str]]]) -> Imported:
    """Raises `Unloadable`, which names the file and line."""
    if any(_state(file) != state for file, state in list(_outside.values())):
        forget_outside_modules()
    importlib.invalidate_caches()
    known, outside_before = set(sys.modules), len(_outside)
    # Only an import that is there to describe the plugin pays for being watched.
    with captured(call), nullcontext() if call.tool else files_read(call) as read:
        try:
            tools, imported = load()
        except Undescribable as error:
            raise Unloadable(f"{error.args[1] or label}: {error.args[0]}") from None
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
            for name in set(sys.modules) - known:
                file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__") or ""
                if file.endswith(".py") and is_editable(file) and not name.startswith(PLUGIN_PACKAGE):
                    _outside[name] = file, _state(file)
    # Which of them import which is not known, so a plugin that uses one depends on all.
    uses_outside = len(_outside) > outside_before or any(name.partition(".")[0] in imported for name in list(_outside))
    outside = sorted(file for file, _ in list(_outside.values())) if uses_outside else []
    return Imported(tools, outside, read)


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
