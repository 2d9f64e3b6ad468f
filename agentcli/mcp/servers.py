"""mcp.json: which servers there are, and how each is reached."""

from __future__ import annotations

import dataclasses
import io
import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from agentcli.approvals.rules import matches
from agentcli.config import files, paths
from agentcli.config.settings import Settings
from agentcli.errors import UsageError
from agentcli.events import Json
from agentcli.mcp import jsonc
from agentcli.network import is_web_address
from agentcli.saving import make_private, save
from agentcli.secrets import find_secrets
from agentcli.text import read_text

FILE = "mcp.json"
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+|/)(?::-([^}]*))?\}")
_BARE_VARIABLE = re.compile(r"\$([A-Z_][A-Z0-9_]*)")  # as Gemini CLI has them
_SECRET_HEADER = re.compile("key|token|secret|password|authorization", re.I)
_SWITCHES = {"disabled": False, "enabled": True, "isActive": True}  # each with the value that means on
_TRANSPORTS = {
    "stdio": "stdio",
    "local": "stdio",
    "http": "http",
    "streamablehttp": "http",
    "remote": "any",
    "sse": "sse",
}


@dataclass(frozen=True)
class OAuthOptions:
    client_id: str = ""
    client_secret: str = field(default="", repr=False)
    private_key: str = field(default="", repr=False)
    algorithm: str = ""
    client_metadata_url: str = ""
    issuer: str = ""
    redirect_uri: str = ""
    grant: str = ""
    scopes: list[str] = field(default_factory=list)
    check_issuer: bool = True


@dataclass(frozen=True)
class ServerConfig:
    name: str
    file: Path
    shown: str = ""  # its command or address, as written
    problem: str = ""  # why its entry cannot be used
    transport: str = "stdio"  # or "http", "sse", or "any" of those two
    command: str = ""
    args: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict, repr=False)
    cwd: str = ""
    url: str = field(default="", repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    allowed: list[str] = field(default_factory=list)  # tools that run without asking; * is the wildcard
    included: list[str] = field(default_factory=lambda: ["*"])
    excluded: list[str] = field(default_factory=list)
    oauth: OAuthOptions | None = None  # None if it has a credential of another kind
    disabled: bool = False

    def allows(self, tool: str) -> bool:
        return any(matches(pattern, tool) for pattern in self.allowed)

    def includes(self, tool: str) -> bool:
        return any(matches(p, tool) for p in self.included) and not any(matches(p, tool) for p in self.excluded)

    @property
    def secrets(self) -> dict[str, str]:
        given = {name: value.removeprefix("Bearer ") for name, value in (self.env | self.headers).items()}
        given |= {"CLIENT_SECRET": self.oauth.client_secret} if self.oauth else {}
        return find_secrets(given, [name for name in self.headers if _SECRET_HEADER.search(name)])


def configured(settings: Settings) -> dict[str, ServerConfig]:
    """The user's servers, and a trusted project's, which win a name."""
    found = [folder / FILE for folder in settings.own_folders]
    return {name: parse(name, entry, file, settings) for file in found for name, entry in entries(read(file)).items()}


def read(file: Path) -> Json:
    text = jsonc.strict(read_text(file)) if file.exists() else ""
    try:
        document = files.within_limits(json.loads, text if text.strip() else "{}", file)
    except json.JSONDecodeError as error:
        remedy = "JSON needs straight double quotes, doubled backslashes and a comma between items."
        raise UsageError(f"{file}, line {error.lineno}: {error.msg}. {remedy}") from None
    if not isinstance(document, dict) or not isinstance(entries(document), dict) or _is_unwrapped(document):
        raise UsageError(f'{file} must look like {{"mcpServers": {{"NAME": {{"command": "...", "args": []}}}}}}.')
    return document


@contextmanager
def editing(file: Path) -> Iterator[Json]:
    """The file's servers, saved on leaving with whatever else it holds. A new file is private: it may get tokens."""
    from filelock import FileLock

    with FileLock(make_private(paths.cache_folder()) / "mcp.lock"):
        document, text = read(file), read_text(file) if file.exists() else ""
        before = set(table := entries(document))
        yield table
        if (plain := jsonc.strict(text)) == text:
            text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
        else:  # its comments must stay
            text += "\n{}\n" * (not plain.strip())
            for name in before - table.keys():
                text = jsonc.without_member(text, _table_key(document), name)
            for name in table.keys() - before:
                text = jsonc.with_member(text, _table_key(document), name, table[name])
        save(file.resolve(), text.encode(errors="backslashreplace"), None if file.exists() else 0o600)


def entries(document: Json) -> Json:
    """The document's own table of servers, which is added if it has none."""
    table: Json = document.setdefault(_table_key(document), {})
    return table


def _table_key(document: Json) -> str:
    """VS Code calls it "servers"."""
    return "servers" if "servers" in document and "mcpServers" not in document else "mcpServers"


def _is_unwrapped(document: Json) -> bool:
    """Whether servers stand outside the table, where they would be passed over in silence."""
    outside = [document, *(each for each in document.values() if isinstance(each, dict))]
    misplaced = outside + [inner for each in outside[1:] for inner in each.values()]
    return not entries(document) and any(isinstance(e, dict) and e.keys() & {"command", "url"} for e in misplaced)


def parse(name: str, entry: Any, file: Path, settings: Settings) -> ServerConfig:
    """A fault in one entry is that server's alone."""
    if not isinstance(entry, dict):
        return ServerConfig(name, file, problem=f'its entry in {file} must be an object with a "command" or a "url".')
    args = entry.get("args")
    words = [entry.get("command") or _url(entry).partition("?")[0], *(args if isinstance(args, list) else [])]
    shown = " ".join(map(str, words))
    switches = [on if entry.get(key) is None else entry[key] for key, on in _SWITCHES.items()]
    if not all(isinstance(each, bool) for each in switches):
        problem = f'"disabled" and "enabled" take true or false, with no quotes. See {file}.'
        return ServerConfig(name, file, shown, problem)
    if switches != list(_SWITCHES.values()):
        return ServerConfig(name, file, shown, disabled=True)
    try:
        return ServerConfig(name, file, shown, **_fields(entry, file, settings))
    except UsageError as error:
        return ServerConfig(name, file, shown, problem=f"{error} See {file}.")


def _url(entry: Json) -> str:
    return str(next(filter(None, map(entry.get, ("url", "serverUrl", "httpUrl", "baseUrl"))), ""))


class _Reader:
    """The values of one object in mcp.json, with their variables filled in."""

    def __init__(self, entry: Json, settings: Settings) -> None:
        self._entry, self._settings = entry, settings

    def text(self, key: str) -> str:
        return self.filled(key, self._entry.get(key) or "").strip()

    def texts(self, *keys: str) -> list[str]:
        for key in keys:
            if not isinstance(self._entry.get(key) or [], list):
                raise UsageError(f'"{key}" must be a list, like ["a", "b"].')
        return [os.path.expanduser(self.filled(key, value)) for key in keys for value in self._entry.get(key) or []]

    def table(self, key: str) -> dict[str, str]:
        if not isinstance(values := self._entry.get(key) or {}, dict):
            raise UsageError(f'"{key}" must be an object, like {{"NAME": "value"}}.')
        return {
            name: self._bare(value) or self.filled(key, value) for name, value in values.items() if value is not None
        }

    def filled(self, key: str, value: Any) -> str:
        if not isinstance(value, str | int | float) or "\0" in str(value):
            raise UsageError(f'"{key}" must hold only text.')
        if "${input:" in str(value):
            raise UsageError(f'"{key}" asks for an input, and only ${{NAME}}, a variable, can be filled in.')
        return _VARIABLE.sub(self._lookup, value if isinstance(value, str) else json.dumps(value))

    def _bare(self, value: Any) -> str:
        """Only a whole value counts, since a password may hold a $."""
        found = _BARE_VARIABLE.fullmatch(str(value))
        return self._settings.variable(found[1]) if found else ""

    def _lookup(self, found: re.Match[str]) -> str:
        folder = self._settings.root
        editors = {"workspaceFolder": str(folder), "workspaceRoot": str(folder), "workspaceFolderBasename": folder.name}
        editors |= {"userHome": os.path.expanduser("~"), "pathSeparator": os.sep, "/": os.sep}
        value = editors.get(found[1]) or self._settings.variable(found[1])
        if not value and found[2] is None:
            raise UsageError(f"the variable {found[1]} is not set.")
        return value or found[2]


def _fields(entry: Json, file: Path, settings: Settings) -> Json:
    given = _Reader(entry, settings)
    url, command = given.filled("url", _url(entry)).strip(), given.text("command")
    if bool(url) == bool(command):
        raise UsageError('its entry needs either a "command" or a "url".')
    written = str(entry.get("type") or entry.get("transport") or ("remote" if url else "stdio"))
    transport = _TRANSPORTS.get(re.sub("[-_]", "", written.lower()))
    if not transport or (transport == "stdio") != bool(command):
        raise UsageError('"type" must be "stdio" with a command, and "http" or "sse" with a url.')
    fields: Json = {"transport": transport, "allowed": given.texts("autoApprove", "alwaysAllow")}
    fields["excluded"] = given.texts("disabledTools", "excludeTools")
    if lists := [key for key in ("includeTools", "enabledTools", "tools") if entry.get(key) is not None]:
        fields["included"] = given.texts(*lists)
    if url:
        if not is_web_address(url):
            raise UsageError('its "url" must be whole, like http://localhost:8000/mcp.')
        headers = {name.strip(): value.strip() for name, value in given.table("headers").items()}
        if bad := next((name for name, value in headers.items() if not re.fullmatch("[ -~]*", name + value)), ""):
            raise UsageError(f"the header {bad} may hold only printable ASCII.")
        has_credential = "authorization" in map(str.lower, headers) or "@" in urlsplit(url).netloc
        return fields | {"url": url, "headers": headers, "oauth": None if has_credential else _oauth(entry, settings)}
    cwd, env_file = (os.path.expanduser(given.text(key)) for key in ("cwd", "envFile"))
    fields["env"] = (_variables_in(file.parent / env_file) if env_file else {}) | given.table("env")
    fields["cwd"] = str(file.parent / cwd if cwd else settings.root)
    program, *args = _words(os.path.expanduser(command), fields["cwd"])
    return fields | {"command": program, "args": args + given.texts("args")}


def _words(command: str, cwd: str) -> list[str]:
    """Some clients take a whole line as the command. A program's path may have spaces too."""
    with suppress(ValueError):
        words = [word.strip('"') for word in shlex.split(command, posix=os.name != "nt")]
        if words[1:] and not os.path.exists(os.path.join(cwd, command)) and shutil.which(words[0]):
            return words
    return [command]


def _variables_in(file: Path) -> dict[str, str]:
    from dotenv import dotenv_values

    if not file.is_file():
        raise UsageError(f'its "envFile", {file}, is not there.')
    values = dotenv_values(stream=io.StringIO(read_text(file)))
    return {name: value for name, value in values.items() if value is not None}


def _oauth(entry: Json, settings: Settings) -> OAuthOptions | None:
    table = entry.get("oauth", entry.get("auth"))  # which is Cursor's name
    if table is False or (isinstance(table, dict) and table.get("enabled") is False):
        return None
    # Clients spell these as clientId, client_id and CLIENT_ID.
    table = {key.replace("_", "").lower(): value for key, value in table.items()} if isinstance(table, dict) else {}
    given, scopes = _Reader(table, settings), table.get("scopes") or table.get("scope") or []
    texts = {
        each.name: given.text(each.name.replace("_", ""))
        for each in dataclasses.fields(OAuthOptions)
        if each.type == "str"
    }
    if port := given.text("callbackport"):
        texts["redirect_uri"] = texts["redirect_uri"] or f"http://localhost:{port}/callback"
    scopes = scopes.split() if isinstance(scopes, str) else given.texts("scopes", "scope")
    options = OAuthOptions(**texts, scopes=scopes, check_issuer=table.get("checkissuer") is not False)
    if options.grant not in ("", "authorization_code", "client_credentials"):
        raise UsageError('its "grant" must be "authorization_code" or "client_credentials".')
    if options.grant == "client_credentials" and not (
        options.client_id and options.client_secret + options.private_key
    ):
        raise UsageError('"client_credentials" needs a "clientId", and a "clientSecret" or a "privateKey".')
    if options.client_metadata_url and not re.fullmatch(r"https://[^/@\s]+/[^#\s]+", options.client_metadata_url):
        raise UsageError('its "clientMetadataUrl" must be like https://example.com/client.json.')
    return options
