"""Puts a sum to the model one operation at a time, where it has a tool for each operation.

Given the whole sum, it works from left to right, whatever the brackets say.
"""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace

from agentcli.messages import Message
from agentcli.models.protocols.base import Prompt
from agentcli.models.protocols.calls_only.request import Request

# Any other word around the sum, such as "squared", may change what is asked.
_WORDS = "please|what's|what|is|how|much|work|out|calculate|compute|evaluate|solve|find|the|result|value|of"
_FILLER = rf"(?:\b(?:{_WORDS})\b|[请帮我求计算一下等于是多少的结果值\s?？。:：,，=])*+"
_QUESTION = re.compile(rf"{_FILLER} ([\d.()+*/×÷\ -]{{4,200}}[\d)]) \.? {_FILLER} \.?", re.A | re.I | re.X)
_DATE = re.compile(r"\d+([/-])\d+\1\d+")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
# The names that a tool for it may have, and how it is asked for.
_OPERATIONS: dict[type[ast.operator], tuple[str, str]] = {
    ast.Add: ("add|plus|sum", "Add: {} + {}"),
    ast.Sub: ("sub|subtract|minus", "Subtract: {} - {}"),
    ast.Mult: ("mul|multiply|times", "Multiply: {} * {}"),
    ast.Div: ("div|divide", "Divide: {} / {}"),
}


def one_operation(prompt: Prompt, request: Request) -> Prompt | None:
    """The prompt for a sum's next operation, or one with no tools once it is done. None leaves it to the model."""
    operations = _sum_in(request.question)
    tools = {
        kind: tool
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
            return replace(prompt, messages=[Message("user", _OPERATIONS[type(operation.op)][1].format(*operands))])
        (call, result), tool = request.results[place], tools[type(operation.op)]
        given, wanted = [call.args.get(name) for name in tool.required], [*map(float, operands)]
        is_as_asked = given == wanted or (given == wanted[::-1] and isinstance(operation.op, ast.Add | ast.Mult))
        if not (call.name == tool.name and is_as_asked and result.ok and (numbers := _NUMBER.findall(result.text))):
            return None
        values[operation] = numbers[-1]
    return replace(prompt, tools=[])


def _sum_in(question: str) -> list[ast.BinOp]:
    """The operations of a question that is only a sum, in the order in which they are worked out."""
    found = _QUESTION.fullmatch(question)
    if not found or _DATE.fullmatch(found[1]):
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
