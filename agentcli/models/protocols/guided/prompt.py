"""What the model reads: the rules, one worked example, the tools as signatures, and the conversation as ReAct text.

The parts come in the order of how seldom they change, and a reply is written back as the model wrote it, so that the
server reads no token twice.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage, ToolCall
from langchain_core.tools import BaseTool

from agentcli.events import Json
from agentcli.messages import calls_of, is_result, reasoning_of, text_of
from agentcli.models import tokens, wire
from agentcli.models.wire import dump
from agentcli.tools import kind_of, parameters_of

RULES = """\
You carry out the user's request with tools, step by step. Write a Thought, then an Action or the Answer.
- A name is not an id or a code. Get those from a tool that finds or lists things. Never invent one.
- Copy names as the user typed them, without translating.
- Go on until the whole request is done. If a lookup fails, try another way.
- Change only what the user asked for. If a change is refused, do not try other values."""

# It is given as real turns, since a small model hardly follows an example in the system prompt.
EXAMPLE = """\
User: Tools:
find_book(title: str) - Give a book's id.
list_books() - List the books.
get_book(book_id: int) - Give a book's pages and its translator's id.
get_person(person_id: int) - Give a person's name.
reserve(book_id: int, copies: int) - Reserve a book.

Who translated Emma?
Thought: The user gave the title "Emma", and wants a name. Plan: find_book for the id, get_book, get_person.
Action: [find_book(title="Emma")]
Observation: 71
Thought: Found. The book's id is 71. I still need its translator.
Action: [get_book(book_id=71)]
Observation: {"title": "Emma", "translator_id": 9}
Thought: Found. The translator's id is 9. I still need the name, from the tool that takes an id.
Action: [get_person(person_id=9)]
Observation: {"name": "Li Wen"}
Thought: Found. I have the name.
Answer in English: Li Wen translated Emma.

User: 帮我预约5本钱钟书的小说。
Thought: The user gave the name "钱钟书", and wants 5 copies. Plan: find_book for the id, reserve.
Action: [find_book(title="钱钟书")]
Observation: No book has that title.
Thought: Not found. Another tool that may find it is list_books.
Action: [list_books()]
Observation: [{"id": 88, "title": "围城", "author": "钱钟书"}]
Thought: Found. The book's id is 88. I still need to reserve.
Action: [reserve(book_id=88, copies=5)]
Observation: Error: at most 3 copies
Thought: Refused. The user asked for 5, not 3, so I stop.
Answer in Chinese: 没有预约成功：围城最多只能预约3本。

User: Reserve books 12 and 15 if they have under 500 pages together.
Thought: The user gave the ids 12 and 15. Plan: get_book for each, add the pages, reserve only if under 500.
Action: [get_book(book_id=12), get_book(book_id=15)]
Observation: {"pages": 350}
Observation: {"pages": 240}
Thought: Found. 350 + 240 = 590, which is not under 500. So I do not reserve.
Answer in English: They have 590 pages together, so I did not reserve them.

User: 取消我的预约。
Thought: The user gave a reservation, and wants it cancelled. Plan: none, since no tool cancels.
Answer in Chinese: 抱歉，我没有能取消预约的工具。"""

_SHORT_TYPES = {"string": "str", "integer": "int", "boolean": "bool"}
_DEEPEST = 4  # a schema may refer to itself


class Part(NamedTuple):
    """A piece of the conversation. Its role is "system", "user", "assistant" or "tool"."""

    role: str
    text: str
    images: Sequence[Json] = ()


def preamble(instructions: str, tools: Sequence[BaseTool], budget: int) -> tuple[list[Part], set[str]]:
    """All that comes before the conversation, and the tools that it lists by name alone.

    Every tool is offered and the model chooses, which works in any language and keeps the prompt the same. The user's
    own tools come first: beside them, the built-in ones are only named. Signatures get shorter to fit `budget` tokens.
    """
    described = [tool for tool in tools if kind_of(tool) not in ("built-in", "internal")]
    described = [tool for tool in tools if not described or kind_of(tool) != "built-in"]
    while True:
        listings = ("\n".join(map(form, described)) for form in (signature, _brief))
        if (listing := next((each for each in listings if tokens.estimate(each) <= budget), None)) is not None:
            break
        described = described[: len(described) * 3 // 4]
    shown = {tool.name for tool in described}
    named = {tool.name: _name(tool) for tool in tools if tool.name not in shown}
    others = f"Only if none of the tools below fits: {', '.join(named.values())}" if named else ""
    texts = ["A new conversation starts here, with new tools.", others, f"Tools:\n{listing or 'none'}", instructions]
    texts.append("Here is my request.")  # or the instructions are taken for a part of it
    parts = [Part("system", RULES)]
    for exchange in EXAMPLE.split("User: ")[1:]:
        question, label, steps = exchange.strip().partition("\nThought:")
        parts += [Part("user", question), Part("assistant", label.lstrip() + steps)]
    return [*parts, Part("user", "\n\n".join(filter(None, texts)))], set(named)


def signature(tool: BaseTool) -> str:
    schema = parameters_of(tool)
    notes = [
        f"\n  {name}: {_one_line(each['description'])}"
        for name, each in schema.get("properties", {}).items()
        if isinstance(each, dict) and each.get("description")
    ]
    return f"{tool.name}({_fields(schema, schema, 0)}) - {_one_line(tool.description)}{''.join(notes)}"


def _brief(tool: BaseTool) -> str:
    sentence = re.split(r"(?<=\.) |(?<=。)", _one_line(tool.description))[0]
    return f"{_name(tool)} - {sentence[:120]}"


def _name(tool: BaseTool) -> str:
    return f"{tool.name}({', '.join(parameters_of(tool).get('required', []))})"


def _fields(schema: Json, document: Json, depth: int) -> str:
    required = schema["required"] if isinstance(schema.get("required"), list) else []
    return ", ".join(
        f"{name}{'' if name in required else '?'}: {_type(each, document, depth + 1)}"
        for name, each in schema.get("properties", {}).items()
    )


def _type(schema: Any, document: Json, depth: int) -> str:
    if not isinstance(schema, dict) or depth > _DEEPEST:
        return "any"
    if "$ref" in schema:
        return _type(document.get("$defs", {}).get(str(schema["$ref"]).rpartition("/")[2]), document, depth + 1)
    if choices := [schema["const"]] if "const" in schema else schema.get("enum"):
        return "|".join(map(dump, choices))
    kind = schema.get("type", "any")
    kinds = [schema | {"type": each} for each in kind] if isinstance(kind, list) else []
    if options := kinds or schema.get("anyOf") or schema.get("oneOf"):
        return "|".join(filter("null".__ne__, (_type(each, document, depth) for each in options)))
    if kind == "array":
        return f"list[{_type(schema.get('items'), document, depth + 1)}]"
    return f"{{{_fields(schema, document, depth)}}}" if schema.get("properties") else _SHORT_TYPES.get(kind, str(kind))


def _one_line(text: str) -> str:
    return " ".join(str(text).split())


def call_text(call: ToolCall) -> str:
    return f"{call['name']}({', '.join(f'{key}={dump(value)}' for key, value in call['args'].items())})"


def part_of(message: BaseMessage) -> Part:
    if is_result(message):
        text = wire.result_text(message).strip() or "(no output)"
        label = "Error: " if message.status == "error" and not text.startswith("Error") else ""
        return Part("tool", f"Observation: {label}{text}", wire.image_parts(message))
    text = text_of(message)
    if wire.role_of(message) != "assistant":
        return Part("user", text, wire.image_parts(message))
    if calls := calls_of(message):
        thought, lines = text, [f"Action: [{', '.join(map(call_text, calls))}]"]
    else:
        language = message.additional_kwargs.get("language")
        thought = reasoning_of(message) if language else ""  # another model's reasoning may be pages long
        lines = [f"Answer in {language}: {text}" if language else f"Answer: {text}"]
    return Part("assistant", "\n".join([f"Thought: {_one_line(thought)}"] * bool(thought) + lines))
