"""What a Python file's text says, found without running it. The result is JSON, and is cached by the file's content."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator

from agentcli.events import Json
from agentcli.plugins.load.model_calls import executed, first_model_call
from agentcli.plugins.load.namespace import source_text

_HEADER = re.compile(r"^# /// script[ \t]*\n((?:#(?: .*)?\n)*?)# ///[ \t]*$", re.M)  # PEP 723


def scan(data: bytes) -> Json:
    """`imports` as [level, name], `variables` read at import, the PEP 723 `header`, and a `problem` as [line, text]."""
    facts: Json = {"imports": [], "variables": [], "header": None, "problem": None}
    try:
        text = source_text(data)
        tree = parse(text)
        statements = list(_statements(tree))
        model_call = first_model_call(tree, text)
    except SyntaxError as error:
        return facts | {"problem": [error.lineno or 1, f"{type(error).__name__}: {error.msg}"]}
    except (RecursionError, MemoryError):
        return facts | {"problem": [1, "it is nested too deeply for Python to read"]}
    imports = set()
    for node in statements:
        if isinstance(node, ast.Import):
            imports |= {(0, alias.name.partition(".")[0]) for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names = [node.module] if node.module else [alias.name for alias in node.names]
            imports |= {(node.level, name.partition(".")[0]) for name in names}
    facts["imports"] = sorted(map(list, imports))
    if "environ" in text or "getenv" in text:
        reads = (
            ast.unparse(node)
            for node in executed(tree.body)
            if isinstance(node, ast.Call | ast.Subscript | ast.Compare)
        )
        pattern = r"(?:getenv\(|environ\.get\(|environ\[)'(\w+)'|'(\w+)' (?:not )?in (?:os\.)?environ"
        facts["variables"] = sorted({"".join(found) for each in reads for found in re.findall(pattern, each)})
    if header := _HEADER.search(text):
        facts["header"] = [text.count("\n", 0, header.start()) + 1, re.sub(r"^# ?", "", header[1], flags=re.M)]
    elif opened := re.search(r"^# /// script[ \t]*$", text, re.M):
        line = text.count("\n", 0, opened.start()) + 1
        facts["problem"] = [line, 'begin each line of this header with "# ", and end it with a line "# ///"']
    if model_call:
        line, called = model_call
        remedy = 'Put it under `if __name__ == "__main__":`'
        facts["problem"] = [line, f"{called}(...) would call a model each time the file is imported. {remedy}"]
    return facts


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """At any depth. Leaving out expressions makes this several times as fast as ast.walk."""
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        for inner in getattr(node, field, ()):
            yield inner
            yield from _statements(inner)


def parse(text: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # such as an invalid escape, which would be printed over the display
        return ast.parse(text)
