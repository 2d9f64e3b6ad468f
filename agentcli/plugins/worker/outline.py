"""Describes a plugin's tools before its environment exists, so that it is built only when one of them is called.

Only the file's declarations are run, and only with libraries that describe tools. The first real import corrects this.
"""

from __future__ import annotations
import __future__

import ast
import re
import sys
from contextlib import suppress
from types import ModuleType
from typing import Any

from agentcli.events import Json
from agentcli.plugins.describe import collect
from agentcli.plugins.scan import parse, source_text
from agentcli.plugins.worker.limits import check_tools

_LIBRARIES = re.compile(
    r"(agentcli\.plugin|langchain(_core)?\.tools|pydantic|typing(_extensions)?|collections|dataclasses|datetime|decimal"
    r"|enum|functools|pathlib|uuid)(\.|$)"
)
_MAKERS = re.compile(r"(\w+\.)*(tool|\w*Tool|from_function|Field|field|dataclass)")


def outline(path: str, data: bytes) -> list[Json]:
    module = ModuleType(f"outline_{id(data)}")
    module.__file__ = path
    scope = vars(module)
    sys.modules[module.__name__] = module  # where dataclasses and pydantic look up annotations
    try:
        for node in parse(source_text(data)).body:
            if _declares(node, scope):
                with suppress(Exception):
                    tree = ast.fix_missing_locations(ast.Module([node], []))
                    exec(compile(tree, path, "exec", __future__.annotations.compiler_flag, True), scope)
        check_tools(tools := collect(module))
        return [each.spec.to_json() for each in tools]
    finally:
        del sys.modules[module.__name__]


def _declares(node: ast.stmt, scope: dict[str, Any]) -> bool:
    """Whether to run it. A function is first stripped of what would need the environment."""
    if isinstance(node, ast.Import):
        node.names = [alias for alias in node.names if _LIBRARIES.match(alias.name)]
        return bool(node.names)
    if isinstance(node, ast.ImportFrom):
        return not node.level and all(_LIBRARIES.match(f"{node.module}.{alias.name}") for alias in node.names)
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        node.decorator_list = [each for each in node.decorator_list if _is_known(each, scope)]
        defaults: Any
        for defaults in (node.args.defaults, node.args.kw_defaults):
            defaults[:] = [each and (each if _is_known(each, scope) else ast.Constant(None)) for each in defaults]
        node.body = [ast.Expr(ast.Constant(ast.get_docstring(node, clean=False)))]
        return True
    if isinstance(node, ast.ClassDef):
        node.body = [each for each in node.body if _declares(each, scope)] or [ast.Pass()]
        return True
    return isinstance(node, ast.Assign | ast.AnnAssign | ast.Expr) and (not node.value or _is_known(node.value, scope))


def _is_known(value: ast.expr, scope: dict[str, Any]) -> bool:
    """Whether it can be worked out from what is declared, calling nothing but what makes tools."""
    for node in ast.walk(value):
        if isinstance(node, ast.Name) and node.id not in scope and node.id not in scope.get("__builtins__", ()):
            return False
        if isinstance(node, ast.Call):
            called = ast.unparse(node.func)
            if not (_MAKERS.fullmatch(called) or hasattr(scope.get(called), "model_fields")):
                return False
    return True
