"""Puts a sum to the model one operation at a time, where it has a tool for each operation.

Given the whole sum, it works from left to right, whatever the brackets say.
"""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace

from agentcli.messages import Message
from agentcli.models.protocols.base import Prompt
from agentcli.models.protocols.calls_only.request import Request, leaves

# It must hold all the question's digits, or it may be only a part of what is asked.
_SUM = re.compile(r"[^\d(]*?(-?[\d(][\d.()+*/×÷ -]{3,200}(?<=[\d)]))(?![%!])\D*")
_DATE_OR_ID = re.compile(r"[\d/.-]+")
# The names that a tool for it may have, and how it is asked for.
_OPERATIONS: dict[type[ast.operator], tuple[str, str]] = {
    ast.Add: ("add|plus|sum", "Add {0} and {1}"),
    ast.Sub: ("sub|subtract|minus", "Subtract {1} from {0}"),
    ast.Mult: ("mul|multiply|times", "Multiply {0} by {1}"),
    ast.Div: ("div|divide", "Divide {0} by {1}"),
}


def one_operation(prompt: Prompt, request: Request) -> Prompt | None:
    """The prompt for a sum's next operation, or with no tools for it once it is done. None if there is no such sum."""
    operations = _sum_in(request.question)
    tools = {
        kind: tool.name
        for kind, (names, _) in _OPERATIONS.items()
        for tool in prompt.tools
        if re.fullmatch(f"({names})(_two)?(_numbers)?", tool.name, re.I) and len(tool.required) == 2
    }
    has_calculator = any(tool.name == "calculator" for tool in prompt.tools)  # which takes the sum whole
    if has_calculator or len(operations) < 2 or any(type(each.op) not in tools for each in operations):
        return None
    values: dict[ast.expr, str] = {}
    for place, operation in enumerate(operations):
        operands = [values.get(side) or ast.unparse(side) for side in (operation.left, operation.right)]
        if place == len(request.results):
            question = _OPERATIONS[type(operation.op)][1].format(*operands)
            return replace(prompt, messages=[Message("user", question)])
        call, result = request.results[place]
        is_as_asked = call.name == tools[type(operation.op)] and set(leaves(call.args)) == set(map(float, operands))
        if not (is_as_asked and result.ok and re.fullmatch(r"-?\d+(\.\d+)?", result.text)):
            break
        values[operation] = result.text
    return replace(prompt, tools=[tool for tool in prompt.tools if tool.name not in tools.values()])


def _sum_in(question: str) -> list[ast.BinOp]:
    """The operations of the question's sum, in the order in which they are worked out."""
    found = _SUM.fullmatch(question)
    if not found or _DATE_OR_ID.fullmatch(found[1]):
        return []
    try:
        return list(_in_order(ast.parse(found[1].replace("×", "*").replace("÷", "/"), mode="eval").body))
    except (SyntaxError, ValueError):
        return []


def _in_order(node: ast.expr) -> Iterator[ast.BinOp]:
    if isinstance(node, ast.BinOp):
        yield from _in_order(node.left)
        yield from _in_order(node.right)
        yield node
    else:
        float(ast.unparse(node))  # raises for anything but a number
