"""Picks the tools out of an imported plugin."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterable
from dataclasses import replace
from types import ModuleType
from typing import Any

from agentcli import plugin
from agentcli.plugin import Declaration
from agentcli.plugins.describe.definition import Definition, location_of
from agentcli.plugins.describe.functions import from_function


class Undescribable(Exception):
    """Its arguments are the reason and the function's file:line."""


def collect(module: ModuleType, plugins: Iterable[ModuleType] = ()) -> list[Definition]:
    """The tools that a module declares or, if it has none, its public documented functions.

    `plugins` are the others that it imports, which offer their own tools themselves.
    """
    theirs = {id(each) for other in plugins for each in _declared(other) if _was_made_in(other, each)}
    declared = define((each for each in _declared(module) if id(each) not in theirs), module)
    return [each for each in declared if not each.spec.name.startswith("_")] or define(
        function for name, function in dict(vars(module)).items()
        if not name.startswith("_") and _is_own(name, function, module) and inspect.getdoc(function)
    )  # fmt: skip


def define(tools: Iterable[Any], module: ModuleType | None = None) -> list[Definition]:
    definitions = []
    for each in {id(each): each for each in tools}.values():
        try:
            if _is_langchain(each):
                from agentcli.plugins.describe.langchain_tools import from_langchain

                definition = from_langchain(each)
            else:
                definition = from_function(each)
        except Exception as error:
            raise Undescribable(str(error).partition("\n")[0], location_of(getattr(each, "func", each))) from error
        if module and definition.spec.location.rpartition(":")[0] in ("", plugin.__file__):
            definition = replace(definition, spec=replace(definition.spec, location=f"{module.__file__}:1"))
        definitions.append(definition)
    return definitions


def _declared(module: ModuleType) -> list[Any]:
    members = dict(vars(module))
    lists = {name: value for name, value in members.items() if type(value) in (list, tuple) and name[0] != "_"}
    return [
        *filter(_is_declared, members.values()),
        *(each for value in lists.values() if value and _is_declared(value[0]) for each in filter(_is_declared, value)),
        *(each for each in lists.get("tools", ()) if inspect.isroutine(each) or _is_declared(each)),
    ]


def _was_made_in(module: ModuleType, tool: Any) -> bool:
    """Two plugins may import each other's tools, and each must keep its own."""
    code = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool
    return f"{getattr(code, '__module__', '')}.".startswith(f"{module.__name__}.")


def _is_langchain(value: Any) -> bool:
    base = getattr(sys.modules.get("langchain_core.tools.base"), "BaseTool", None)
    return base is not None and issubclass(type(value), base)


def _is_declared(value: Any) -> bool:
    function = value.__func__ if inspect.ismethod(value) else value
    return _is_langchain(value) or isinstance(inspect.getattr_static(function, "__agentcli__", None), Declaration)


def _is_own(name: str, value: Any, module: ModuleType) -> bool:
    """A decorator such as functools.cache may wrap it. A package names those of its other files in `__all__`."""
    if not inspect.isroutine(value):
        return False
    home = getattr(value, "__module__", None) or ""
    exported = name in getattr(module, "__all__", ()) and home.startswith(f"{module.__name__}.")
    return getattr(value, "__name__", "") == name and (home == module.__name__ or exported)
