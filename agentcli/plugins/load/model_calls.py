"""Finds, without running a file, where importing it would call a model and so spend the user's money."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_ANY, _RUNS = re.compile(""), re.compile("agent|llm|chat|chain", re.I)
_STREAMS = re.compile("agent|llm|chat|chain|graph|model|workflow", re.I)
# Each method, and what its owner must look like. Other libraries use all of these names but invoke.
_METHODS = dict.fromkeys(("invoke", "ainvoke"), _ANY)
_METHODS |= dict.fromkeys(("stream", "astream", "astream_events", "batch", "abatch"), _STREAMS)
_METHODS |= dict.fromkeys(("run", "arun", "run_sync", "predict", "generate"), _RUNS)
_HARMLESS = re.compile(r"(Tool|Template|Parser|RunnableLambda|(\b|_)tools?)$")
_CLIENT = re.compile(r"(\.(completions|responses|messages)\.(create|parse)|Generation\.call|ollama\.chat)$")
_MENTION = re.compile(rf"\.\s*({'|'.join(_METHODS)}|completions|responses|messages|call|chat)\b")
_CALLS_ITS_ARGUMENT = re.compile(r"\b(map|submit|Thread)$")
_AS_SCRIPT = re.compile(r"(__name__ == '__main__'|'__main__' == __name__|__name__ in \S*'__main__'.*?)( and .*)?")


def first_model_call(tree: ast.Module, text: str) -> tuple[int, str] | None:
    """The line, and what is called there."""
    call = _File(tree).first_in(tree.body) if _MENTION.search(text) else None
    return (call.lineno, ast.unparse(call.func)[-60:]) if call else None


def executed(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes that can run with these: not functions' bodies, nor what is kept for running the file as a script."""
    waiting = list(nodes)[::-1]
    while waiting:
        yield (node := waiting.pop())
        inner: list[ast.AST] = list(ast.iter_child_nodes(node))
        if isinstance(node, _Function):
            inner = [*getattr(node, "decorator_list", ()), node.args]
        elif isinstance(node, ast.If) and _AS_SCRIPT.fullmatch(ast.unparse(node.test)):
            inner = list(node.orelse)
        elif isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ != '__main__'":
            inner = list(node.body)
        waiting += inner[::-1]


def _arguments(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(each.value for each in call.keywords)]


class _File:
    """Scopes are not told apart: a name may stand for anything that the file ever binds to it."""

    def __init__(self, tree: ast.Module) -> None:
        self._bound: dict[str, list[ast.AST]] = defaultdict(list)
        self._followed: set[ast.AST] = set()
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                self._bound[node.name].append(node)
            elif isinstance(node, ast.For | ast.comprehension):
                self._bound[ast.unparse(node.target)].append(node.iter)
            elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    self._bound[ast.unparse(target)].append(node.value)
        for listed in self._bound.get("tools", ()):  # what it imports and lists there is a tool too
            for name in getattr(listed, "elts", ()):
                self._bound.setdefault(ast.unparse(name), [ast.Name("tool")])

    def first_in(self, body: Iterable[ast.AST]) -> ast.Call | None:
        return next((node for node in executed(body) if isinstance(node, ast.Call) and self._calls_model(node)), None)

    def _calls_model(self, call: ast.Call) -> bool:
        called = ast.unparse(call.func)
        if _CALLS_ITS_ARGUMENT.search(called):
            return any(self._reaches(self._bound.get(getattr(arg, "id", ""), [arg])) for arg in _arguments(call))
        if not isinstance(call.func, ast.Attribute):
            return self._reaches(self._bound.get(called, ()), "__init__")
        method, owner = call.func.attr, ast.unparse(call.func.value)
        makers, own = self._origins(call.func.value)
        if _CLIENT.search(called) or self._reaches(self._bound.get(method, ()) if own or owner == "self" else ()):
            return True
        if method not in _METHODS:
            return False
        if (makers or own) and all(map(_HARMLESS.search, makers)):  # such as a tool that is being tried out
            return self._reaches(own, "_run")
        return bool(_METHODS[method].search(" ".join([owner, *makers])))

    def _reaches(self, definitions: Iterable[ast.AST], method: str = "") -> bool:
        """Whether one of these functions, or that method of one of these classes, calls a model."""
        for node in definitions:
            if isinstance(node, ast.ClassDef):
                if self._reaches(each for each in node.body if getattr(each, "name", None) == method):
                    return True
            elif isinstance(node, _Function) and node not in self._followed:
                self._followed.add(node)
                if self.first_in(node.body if isinstance(node.body, list) else [node.body]):
                    return True
        return False

    def _origins(self, value: ast.AST) -> tuple[set[str], list[ast.AST]]:
        """What may have made a value: names from elsewhere, and this file's own functions and classes."""
        makers: set[str] = set()
        own: list[ast.AST] = []
        waiting, seen = [value], set()
        while waiting:
            if (node := waiting.pop()) in seen:
                continue
            seen.add(node)
            if isinstance(node, ast.Name | ast.Attribute) and (name := ast.unparse(node)) in self._bound:
                waiting += self._bound[name]
            elif isinstance(node, ast.Name) or (isinstance(node, ast.Attribute) and _HARMLESS.search(node.attr)):
                makers.add(ast.unparse(node))
            elif isinstance(node, ast.ClassDef):
                own.append(node)
                waiting += node.bases
            elif isinstance(node, _Function):
                own.append(node)
                returns = [each.value for each in ast.walk(node) if isinstance(each, ast.Return) and each.value]
                waiting += getattr(node, "decorator_list", None) or returns
            elif isinstance(node, ast.Call):
                given = [each for arg in _arguments(node) for each in self._bound.get(getattr(arg, "id", ""), [arg])]
                own += [each for each in given if isinstance(each, _Function)]  # as in Tool(func=...)
                waiting.append(node.func)
            elif isinstance(node, ast.Attribute | ast.Subscript):
                waiting.append(node.value)
            else:
                waiting += ast.iter_child_nodes(node)
        return makers, own
