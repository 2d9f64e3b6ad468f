"""The stored format, which docs/chat.md describes. What one release has stored, every later one must read.

Entries form a tree. A session's history is the chain of parents from its newest entry, so a rewind or a fork is one
more entry, with no role, that points at the last entry kept. Empty fields of a message are left out, and those that a
reader does not know are ignored. The format is our own, so that it outlasts changes to LangChain's classes.
"""

from __future__ import annotations

import base64
import functools
import json
import logging
import zlib
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from agentcli.database import Format
from agentcli.events import Json
from agentcli.messages import SUMMARY, calls_of, images_of, is_reply, is_result, question, text_of

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage
    from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

Columns = tuple[str, str | None, str | None, str | None]  # role, text, calls, rest
Secrets = Mapping[str, str]
CHANGE = "change"  # the role of an entry that is no message
_NO_SECRETS: Secrets = {}
_SHORTEST_STAND_IN = 8  # which still tells one key from another

_SCHEMA = """
CREATE TABLE sessions (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE);
CREATE TABLE folders (id INTEGER PRIMARY KEY, session INTEGER NOT NULL, path BLOB NOT NULL, UNIQUE (session, path));
CREATE TABLE entries (
    id INTEGER PRIMARY KEY, session INTEGER NOT NULL, parent INTEGER, length INTEGER NOT NULL, time REAL NOT NULL,
    role TEXT, text TEXT, calls TEXT, rest TEXT
);
CREATE INDEX entries_by_session ON entries (session);
CREATE TABLE files (
    id INTEGER PRIMARY KEY, question INTEGER NOT NULL, moment TEXT NOT NULL, time REAL NOT NULL, path BLOB NOT NULL,
    digest TEXT, mode INTEGER, new_folders INTEGER, content BLOB
);
CREATE INDEX files_by_question ON files (question);
"""
FORMAT = Format(
    int.from_bytes(b"agcs"), 2, _SCHEMA, "Move or rename it to start over; `sqlite3 FILE .recover` may rescue its text."
)

# The newest entry of the session `sessions.id`.
HEAD = "(SELECT max(id) FROM entries WHERE session = sessions.id)"
# The entries from ?1 back to the first, newest first. Ids fall along a chain, so even a damaged one ends.
CHAIN = """
WITH RECURSIVE chain(link) AS (
    VALUES (?1) UNION ALL SELECT parent FROM entries JOIN chain ON id = link WHERE parent < id
) SELECT {} FROM chain CROSS JOIN entries ON id = link WHERE role IS NOT NULL
"""

# The keys of `additional_kwargs` and of `response_metadata` that have fields of their own.
_KWARGS = {"agent": "agent", "reasoning_content": "reasoning", "provider_fields": "extra"}
_METADATA = ("provider", "seconds", "printed", "location", "display")
_SOURCES = {"note": "note", "summary": SUMMARY}


def to_json(message: BaseMessage) -> Json:
    kwargs, metadata, text = dict(message.additional_kwargs), dict(message.response_metadata), text_of(message)
    record: Json = {"role": "system", "text": text}
    if message.type == "human":
        source = kwargs.pop("lc_source", "")
        record["role"] = "summary" if source == SUMMARY else "note" if source else "user"
    elif is_reply(message):
        fields, recovered = kwargs.pop("call_fields", {}), metadata.pop("recovered", False)
        usage: Json = dict(message.usage_metadata or {})
        record["role"], record["calls"] = "assistant", [
            {"id": call["id"], "name": call["name"], "args": call["args"]}
            | _filled({"recovered": recovered, "extra": fields.get(call["id"])})
            for call in calls_of(message)
        ]  # fmt: skip
        record |= {name: usage.get(name) for name in ("input_tokens", "output_tokens")}
    elif is_result(message):
        record |= {"role": "tool", "call_id": message.tool_call_id, "artifact": _packed_artifact(message.artifact)}
    record |= {field: kwargs.pop(key, None) for key, field in _KWARGS.items()}
    record |= {key: metadata.pop(key, None) for key in _METADATA}
    if not isinstance(message.content, str):
        is_usual = message.content == question(text, images := images_of(message)).content
        record |= {"images": images} if is_usual else {"content": message.content}
    record = _filled(record | {"id": message.id, "name": message.name, "kwargs": kwargs, "metadata": metadata})
    return record | {"ok": False} if is_result(message) and message.status == "error" else record


def from_json(record: Json) -> BaseMessage:
    from langchain_core import messages

    role, text = record["role"], record.get("text", "")
    kwargs = {key: record[field] for key, field in _KWARGS.items() if field in record} | record.get("kwargs", {})
    metadata = {key: record[key] for key in _METADATA if key in record} | record.get("metadata", {})
    content = record.get("content") or (question(text, record["images"]).content if "images" in record else text)
    given = {"id": record["id"], "name": record.get("name"), "additional_kwargs": kwargs, "response_metadata": metadata}
    if role == "assistant":
        calls = record.get("calls", [])
        kwargs |= _filled({"call_fields": {call["id"]: call["extra"] for call in calls if "extra" in call}})
        metadata |= _filled({"recovered": any("recovered" in call for call in calls)})
        usage = {name: record.get(name, 0) for name in ("input_tokens", "output_tokens")}
        given["usage_metadata"] = usage | {"total_tokens": total} if (total := sum(usage.values())) else None
        given["tool_calls"] = [{"id": call["id"], "name": call["name"], "args": call["args"]} for call in calls]
        return messages.AIMessage(content, **given)
    if role == "tool":
        given["artifact"] = unpack(record["artifact"]) if "artifact" in record else None
        status = "success" if record.get("ok", True) else "error"
        return messages.ToolMessage(content, tool_call_id=record.get("call_id", ""), status=status, **given)
    kwargs |= _filled({"lc_source": _SOURCES.get(role)})
    return (messages.SystemMessage if role == "system" else messages.HumanMessage)(content, **given)


def to_columns(record: Json) -> Columns:
    rest = dict(record)
    role, text, calls = rest.pop("role"), rest.pop("text", ""), rest.pop("calls", None)
    return role, None if role == CHANGE else dump(text), dump(calls) if calls else None, dump(rest) if rest else None


def from_columns(entry: int, role: str, text: str | None, calls: str | None, rest: str | None) -> Json:
    record: Json = json.loads(rest) if rest else {}
    if role != CHANGE and "id" not in record:  # format 1, which also had none of these marks
        record["id"] = f"entry-{entry}"
        was_edited = (text or "").startswith('"The user changed the arguments to')
        marks = {"stopped": "ok" in record and "seconds" not in record, "edited": was_edited}
        record["metadata"] = _filled(marks) if role == "tool" else {}
    return record | {"role": role, "text": json.loads(text or '""'), "calls": json.loads(calls) if calls else []}


def dump(value: Any) -> str:
    """JSON that is valid UTF-8 with no NUL: a lone surrogate becomes its JSON escape."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
    return text.encode("utf-8", "backslashreplace").decode("utf-8")


def pack(value: Any, secrets: Secrets = _NO_SECRETS) -> str:
    """Any value that LangGraph's checkpointers can store, without these keys. Raises TypeError for others."""
    kind, data = _serializer().dumps_typed(value)
    for key, stand_in in _stand_ins(secrets):
        data = data.replace(key, stand_in)
    return f"{kind}:{base64.b64encode(data).decode()}"


def unpack(packed: str, secrets: Secrets = _NO_SECRETS) -> Any:
    """Each key that is still known is put back."""
    kind, _, text = packed.partition(":")
    data = base64.b64decode(text)
    for key, stand_in in _stand_ins(secrets):
        data = data.replace(stand_in, key)
    # The serializer warns of each class that it does not know. The file is the user's own, and so are the classes.
    logger = logging.getLogger("langgraph.checkpoint.serde.jsonplus")
    logger.addFilter(quiet := logging.Filter("nothing"))
    try:
        return _serializer().loads_typed((kind, data))
    finally:
        logger.removeFilter(quiet)


def _stand_ins(secrets: Secrets) -> Iterator[tuple[bytes, bytes]]:
    """Longest first. Each is as long as its key, so it can take the key's place at any depth of a packed value."""
    for name, value in sorted(secrets.items(), key=lambda secret: -len(secret[1])):
        if len(key := value.encode(errors="replace")) >= _SHORTEST_STAND_IN:
            label = f"[{zlib.crc32(name.encode(errors='replace')) >> 8:06x} masked {name}".encode("ascii", "replace")
            yield key, label.ljust(len(key), b"*")[: len(key) - 1] + b"]"


def _packed_artifact(artifact: Any) -> str:
    """One that cannot be stored, such as an open connection, lasts only for the run."""
    try:
        return "" if artifact is None else pack(artifact)
    except TypeError:
        return ""


@functools.cache
def _serializer() -> JsonPlusSerializer:
    from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

    return JsonPlusSerializer()


def _filled(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value}
