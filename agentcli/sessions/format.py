"""The stored format, which docs/sessions.md describes. What one release has stored, every later one must read.

Entries form a tree. A session's history is the chain of parents from its newest entry, so a rewind or a fork is one
more entry, with no role, that points at the last message kept. Fields of a message that have their default are left
out, so a default must never change. Fields that a reader does not know are ignored.
"""

import json
from dataclasses import MISSING, fields
from typing import Any

from agentcli.database import Format
from agentcli.events import Json
from agentcli.messages import Call, Message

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
    int.from_bytes(b"agcs"), 1, _SCHEMA, "Move it aside to start afresh; `sqlite3 FILE .recover` may rescue its text."
)

# The newest entry of the session `sessions.id`.
HEAD = "(SELECT max(id) FROM entries WHERE session = sessions.id)"
# The entries from ?1 back to the first, newest first. Ids fall along a chain, so even a damaged one ends.
CHAIN = """
WITH RECURSIVE chain(link) AS (
    VALUES (?1) UNION ALL SELECT parent FROM entries JOIN chain ON id = link WHERE parent < id
) SELECT {} FROM chain CROSS JOIN entries ON id = link WHERE role IS NOT NULL
"""

_DEFAULTS: dict[type, Json] = {
    kind: {
        each.name: each.default if each.default_factory is MISSING else each.default_factory() for each in fields(kind)
    }
    for kind in (Message, Call)
}


def to_json(item: Message | Call) -> Json:
    defaults = _DEFAULTS[type(item)].items()
    data = {name: value for name, default in defaults if (value := getattr(item, name)) != default}
    if "calls" in data:
        data["calls"] = [to_json(call) for call in data["calls"]]
    return data


def dump(value: Any) -> str:
    """JSON that is valid UTF-8 with no NUL: a lone surrogate becomes its JSON escape."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
    return text.encode("utf-8", "backslashreplace").decode("utf-8")


def to_columns(message: Message) -> tuple[str, str, str | None, str | None]:
    rest = to_json(message)
    role, text, calls = rest.pop("role"), rest.pop("text", ""), rest.pop("calls", None)
    return role, dump(text), dump(calls) if calls else None, dump(rest) if rest else None


def from_columns(role: Any, text: str, calls: str | None, rest: str | None) -> Message:
    made = [Call(**_known(call, Call)) for call in json.loads(calls)] if calls else []
    return Message(role, json.loads(text), calls=made, **(_known(json.loads(rest), Message) if rest else {}))


def _known(data: Json, kind: type) -> Json:
    return {name: value for name, value in data.items() if name in _DEFAULTS[kind]}
