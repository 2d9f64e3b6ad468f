"""What a Python file's text says, found without running it. The result is JSON, and is cached by the file's content."""

from __future__ import annotations

import ast
import importlib.util
import re
import warnings
from collections.abc import Iterable, Iterator

from agentcli.events import Json
from agentcli.plugins.spec import EXTENSIONS

_HEADER = re.compile(r"^# /// script[ \t]*\n((?:#(?: .*)?\n)*?)# ///[ \t]*$", re.M)  # PEP 723
# Providers' own clients. A LangChain model is stopped when it is called: see `importing.py`.
_CLIENT = re.compile(r"(\.(completions|responses|messages)\.(create|parse)|Generation\.call|ollama\.chat)$")
_AS_SCRIPT = re.compile(r"(__name__ == '__main__'|'__main__' == __name__|__name__ in \S*'__main__'.*?)( and .*)?")
CALLS_A_MODEL = 'this would call a model each time the file is imported. Put it under `if __name__ == "__main__":`'


def scan(data: bytes) -> Json:
    """Its `imports` as [level, name], the `variables` that it reads at import, which of `EXTENSIONS` it `defines`, its
    PEP 723 `header`, and a `problem` as [line, text].
    """
    guessed = [name for name in EXTENSIONS if re.search(rf"(?m)^[\w, ]*\b{name}\b[\w, ]*[:=]".encode(), data)]
    facts: Json = {"imports": [], "variables": [], "defines": guessed, "header": None, "problem": None}
    try:
        text = source_text(data)
        tree = parse(text)
        statements = list(_statements(tree))
        executed = list(_executed(tree.body))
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
    bound = {node.id for node in executed if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    bound |= {node.asname or node.name for node in executed if isinstance(node, ast.alias)}
    facts["defines"] = sorted(bound.intersection(EXTENSIONS))
    if "environ" in text or "getenv" in text:
        reads = (ast.unparse(node) for node in executed if isinstance(node, ast.Call | ast.Subscript | ast.Compare))
        pattern = r"(?:getenv\(|environ\.get\(|environ\[)'(\w+)'|'(\w+)' (?:not )?in (?:os\.)?environ"
        facts["variables"] = sorted({"".join(found) for each in reads for found in re.findall(pattern, each)})
    if header := _HEADER.search(text):
        facts["header"] = [text.count("\n", 0, header.start()) + 1, re.sub(r"^# ?", "", header[1], flags=re.M)]
    elif opened := re.search(r"^# /// script[ \t]*$", text, re.M):
        line = text.count("\n", 0, opened.start()) + 1
        facts["problem"] = [line, 'begin each line of this header with "# ", and end it with a line "# ///"']
    functions = {
        each.name: each.body for each in statements if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef)
    }
    for node in executed:  # which grows by each of the file's own functions that is called
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            executed += _executed(functions.pop(node.func.id, ()))
        elif isinstance(node, ast.Call) and _CLIENT.search(ast.unparse(node.func)):
            return facts | {"problem": [node.lineno, CALLS_A_MODEL]}
    return facts


def _executed(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes that can run with these: not functions' bodies, nor what is kept for running the file as a script."""
    waiting = list(nodes)[::-1]
    while waiting:
        yield (node := waiting.pop())
        inner: list[ast.AST] = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            inner = [*getattr(node, "decorator_list", ()), node.args]
        elif isinstance(node, ast.If) and _AS_SCRIPT.fullmatch(ast.unparse(node.test)):
            inner = list(node.orelse)
        elif isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ != '__main__'":
            inner = list(node.body)
        waiting += inner[::-1]


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """At any depth. Leaving out expressions makes this several times as fast as ast.walk."""
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        for inner in getattr(node, field, ()):
            yield inner
            yield from _statements(inner)


def source_text(data: bytes) -> str:
    """By Python's own rules: UTF-8, unless the file declares another encoding."""
    try:
        text = importlib.util.decode_source(data)
    except (SyntaxError, UnicodeDecodeError, LookupError):
        text = "\0"
    if "\0" in text:
        raise SyntaxError("Python cannot read this file's encoding. Save it as UTF-8")
    return text


def parse(text: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # such as an invalid escape, which would be printed over the display
        return ast.parse(text)
