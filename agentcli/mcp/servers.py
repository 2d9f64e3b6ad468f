"""mcp.json: which servers there are, and how each is reached."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agentcli.config import files, paths
from agentcli.config.settings import Settings
from agentcli.errors import UsageError
from agentcli.events import Json
from agentcli.network import is_web_address
from agentcli.saving import make_private, save
from agentcli.secrets import find_secrets
from agentcli.text import read_text

FILE = "mcp.json"
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_SECRET_HEADER = re.compile("key|token|secret|password|authorization", re.I)
_TRANSPORTS = {"stdio": "stdio", "http": "http", "streamablehttp": "http", "sse": "sse"}


@dataclass(frozen=True)
class Server:
    name: str
    file: Path
    shown: str = ""  # its command or address, as written
    problem: str = ""  # why its entry cannot be used
    transport: str = "stdio"
    command: str = ""
    args: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict, repr=False)
    cwd: str = ""
    url: str = field(default="", repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    allowed: list[str] = field(default_factory=list)  # tools that run without asking; * is the wildcard
    disabled: bool = False

    @property
    def secrets(self) -> dict[str, str]:
        given = {name: value.removeprefix("Bearer ") for name, value in (self.env | self.headers).items()}
        return find_secrets(given, [name for name in self.headers if _SECRET_HEADER.search(name)])


def configured(settings: Settings) -> dict[str, Server]:
    """The user's servers, and a trusted project's, which win a name."""
    found = [folder / FILE for folder in settings.own_folders]
    return {name: parse(name, entry, file, settings) for file in found for name, entry in entries(read(file)).items()}


def read(file: Path) -> Json:
    text = read_text(file) if file.exists() else ""
    try:
        document = files.within_limits(json.loads, text if text.strip() else "{}", file)
    except json.JSONDecodeError as error:
        raise UsageError(
            f"{file}, line {error.lineno}: {error.msg}. JSON needs straight double quotes and doubled backslashes, "
            "and allows no comment and no comma after a last item."
        ) from None
    if not isinstance(document, dict) or not isinstance(entries(document), dict) or _is_unwrapped(document):
        raise UsageError(f'{file} must look like {{"mcpServers": {{"NAME": {{"command": "...", "args": []}}}}}}.')
    return document


@contextmanager
def editing(file: Path) -> Iterator[Json]:
    """The file's servers, saved on leaving with whatever else it holds. A new file is private: it may get tokens."""
    from filelock import FileLock

    with FileLock(make_private(paths.cache_folder()) / "mcp.lock"):
        document = read(file)
        yield entries(document)
        data = (json.dumps(document, indent=2, ensure_ascii=False) + "\n").encode(errors="backslashreplace")
        save(file.resolve(), data, None if file.exists() else 0o600)


def entries(document: Json) -> Json:
    """The document's own table of servers, which is added if it has none. VS Code calls it "servers"."""
    key = "servers" if "servers" in document and "mcpServers" not in document else "mcpServers"
    table: Json = document.setdefault(key, {})
    return table


def _is_unwrapped(document: Json) -> bool:
    """Whether servers stand outside the table, where they would be passed over in silence."""
    outside = [document, *(each for each in document.values() if isinstance(each, dict))]
    misplaced = outside + [inner for each in outside[1:] for inner in each.values()]
    return not entries(document) and any(isinstance(e, dict) and e.keys() & {"command", "url"} for e in misplaced)


def parse(name: str, entry: Any, file: Path, settings: Settings) -> Server:
    """A fault in one entry is that server's alone."""
    if not isinstance(entry, dict):
        return Server(name, file, problem=f'its entry in {file} must be an object with a "command" or a "url".')
    args = entry.get("args")
    words = [entry.get("command") or _url(entry).partition("?")[0], *(args if isinstance(args, list) else [])]
    shown = " ".join(map(str, words))
    if entry.get("disabled") is True or entry.get("enabled") is False:
        return Server(name, file, shown, disabled=True)
    try:
        return Server(name, file, shown, **_fields(entry, file, settings))
    except UsageError as error:
        return Server(name, file, shown, problem=f"{error} See {file}.")


def _url(entry: Json) -> str:
    return str(entry.get("url") or entry.get("serverUrl") or entry.get("httpUrl") or "")


def _fields(entry: Json, file: Path, settings: Settings) -> Json:
    def lookup(found: re.Match[str]) -> str:
        value = str(settings.root) if found[1] == "workspaceFolder" else settings.variable(found[1])
        if not value and found[2] is None:
            raise UsageError(f"the variable {found[1]} is not set.")
        return value or found[2]

    def text(key: str, value: Any) -> str:
        if not isinstance(value, str | int | float) or "\0" in str(value):
            raise UsageError(f'"{key}" must hold only text.')
        if "${input:" in str(value):
            raise UsageError(f'"{key}" asks for an input, and only ${{NAME}}, a variable, can be filled in.')
        return _VARIABLE.sub(lookup, value if isinstance(value, str) else json.dumps(value))

    def texts(key: str) -> list[str]:
        if not isinstance(values := entry.get(key) or [], list):
            raise UsageError(f'"{key}" must be a list, like ["a", "b"].')
        return [os.path.expanduser(text(key, value)) for value in values]

    def table(key: str) -> dict[str, str]:
        if not isinstance(values := entry.get(key) or {}, dict):
            raise UsageError(f'"{key}" must be an object, like {{"NAME": "value"}}.')
        return {name: text(key, value) for name, value in values.items()}

    url, command = text("url", _url(entry)).strip(), text("command", entry.get("command") or "").strip()
    if bool(url) == bool(command):
        raise UsageError('its entry needs either a "command" or a "url".')
    written = str(entry.get("type") or entry.get("transport") or ("http" if url else "stdio"))
    transport = _TRANSPORTS.get(re.sub("[-_]", "", written.lower()))
    if not transport or (transport == "stdio") != bool(command):
        raise UsageError('"type" must be "stdio" with a command, and "http" or "sse" with a url.')
    fields: Json = {"transport": transport, "allowed": texts("autoApprove") + texts("alwaysAllow")}
    if url:
        if not is_web_address(url):
            raise UsageError('its "url" must be whole, like http://localhost:8000/mcp.')
        headers = {name.strip(): value.strip() for name, value in table("headers").items()}
        if bad := next((name for name, value in headers.items() if not re.fullmatch("[ -~]*", name + value)), ""):
            raise UsageError(f"the header {bad} may hold only printable ASCII.")
        return fields | {"url": url, "headers": headers}
    cwd = os.path.expanduser(text("cwd", entry.get("cwd") or ""))
    folder = str(file.parent / cwd if cwd else settings.root)
    return fields | {"command": os.path.expanduser(command), "args": texts("args"), "env": table("env"), "cwd": folder}
