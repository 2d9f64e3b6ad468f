"""The SDK refuses a whole reply for one fault in it. This keeps the fault to the item that has it."""

import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from jsonschema import Draft7Validator
from jsonschema.exceptions import best_match
from mcp_types.methods import validate_server_result

from agentcli.events import Json
from agentcli.schemas import ODD_SCHEMA, compact

_LISTS = {
    "tools/list": "tools", "prompts/list": "prompts", "resources/list": "resources",
    "resources/templates/list": "resourceTemplates", "tools/call": "content",
}  # fmt: skip
_ANY_SCHEMA = Draft7Validator(Draft7Validator.META_SCHEMA)  # later drafts only add keywords, and it ignores those
_LONGEST_TEXT = 20_000


def bounded(text: str) -> str:
    """For a text that is sent at every step, where an endless one would make each question fail."""
    text = text.strip()
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}\n[The rest is left out.]"


def parameters(schema: Any) -> Json:
    """A tool's schema as a model gets it: short, and with no invalid keyword. The server has the last word."""
    schema = json.loads(json.dumps(schema)) if isinstance(schema, dict) else {}
    with suppress(*ODD_SCHEMA):
        schema = compact(schema, keep_null=True)
    while error := best_match(_ANY_SCHEMA.iter_errors(schema)):
        holders = [schema]
        for key in (path := list(error.absolute_path)):
            holders.append(holders[-1][key])
        last = max(n for n, key in enumerate(path) if isinstance(key, str))
        if error.schema == _ANY_SCHEMA.schema and last == len(path) - 1:  # a schema belongs here: allow any value
            holders[last][path[last]] = {}
        else:
            del holders[last][path[last]]
    if "properties" not in schema:  # JSON Schema then allows any, and providers want the key
        schema = {"properties": {}, "additionalProperties": True} | schema
    return dict(schema, type="object")


def middleware(left_out: Callable[[str], None]) -> Callable[[Any, Any], Awaitable[Json]]:
    """For the SDK's client. `left_out` is told of each item that cannot be used."""

    async def repair(message: Any, send: Callable[[Any], Awaitable[Json]]) -> Json:
        reply, key = await send(message), _LISTS.get(message.method, "")
        rest = {name: value for name, value in reply.items() if name != "structuredContent"}  # which may be large

        def is_valid(items: Any) -> bool:
            try:
                validate_server_result(message.method, message.context.protocol_version, rest | {key: items})
            except ValueError:
                return False
            return True

        items = reply.get(key) or []
        if not key or reply.get("resultType", "complete") != "complete" or not isinstance(items, list):
            return reply
        if not is_valid(items) and is_valid([]):
            if key == "content":
                items = [each if is_valid([each]) else _as_text(each) for each in items]
            else:
                repaired = [(each, _repaired(each, key, lambda item: is_valid([item]))) for each in items]
                for each in (each for each, usable in repaired if not usable):
                    left_out(f"lists an invalid item among its {key}, which is left out: {json.dumps(each)[:100]}")
                items = [usable for _, usable in repaired if usable]
        return reply | {key: items}

    return repair


def _as_text(block: Any) -> Json:
    return {"type": "text", "text": block if isinstance(block, str) else json.dumps(block, ensure_ascii=False)}


def _repaired(item: Any, kind: str, is_valid: Callable[[Any], bool]) -> Json | None:
    """Its name, with each other field that is valid."""
    if not isinstance(item, dict):
        return None
    if is_valid(item):
        return item
    kept = {key: item[key] for key in ("name", "uri", "uriTemplate") if key in item}
    if kind == "tools":
        kept["inputSchema"] = parameters(item.get("inputSchema"))
    if not is_valid(kept):
        return None
    return {key: value for key, value in item.items() if is_valid({key: value} | kept)} | kept
