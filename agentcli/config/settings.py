"""The settings of one run. Flags beat the environment, then the project, the user and the defaults."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from agentcli.config import files, paths, trust
from agentcli.config.files import Key, Table
from agentcli.config.root import find_root, parts_below, project_parts
from agentcli.errors import UsageError
from agentcli.secrets import find_secrets
from agentcli.text import read_text

_VARIABLES = {"AGENTCLI_MODEL": "model", "AGENTCLI_BASE_URL": "base_url"}
_OWN_ENVIRONMENT = "the environment"
_FULL_WIDTH_EQUALS = re.compile(r"\A(\s*(?:export\s+)?[\w.-]+\s*)＝")  # as a Chinese input method types it


class Layer(IntEnum):
    DEFAULT = 0
    USER = 1
    PROJECT = 2
    NAMED_FILE = 3
    ENVIRONMENT = 4
    FLAG = 5


class Value(NamedTuple):
    value: Any
    origin: str
    layer: Layer


@dataclass
class Settings:
    folder: Path  # the working folder
    root: Path  # the project's: the working folder or one above it
    trusted: bool  # the root is
    values: dict[Key, Value] = field(default_factory=dict)
    # The environment as it was before any plugin ran, with the .env files that apply.
    environ: dict[str, Value] = field(default_factory=dict, repr=False)
    # An untrusted project's .env. It may only supply a missing key for a provider that the user chose.
    spare_keys: dict[str, str] = field(default_factory=dict, repr=False)
    unapplied: list[str] = field(default_factory=list)  # what the project holds that waits for trust
    secret_names: set[str] = field(default_factory=set)  # variables that an option says are secret

    def __getitem__(self, dotted: str) -> Any:
        return self.values[tuple(dotted.split("."))].value

    def table(self, *at: str) -> Table:
        """A table with its defaults filled in, such as `table("presets", "qwen")`. Inner tables are nested in it."""
        table: Table = {}
        for prefix in ((*at[:-1], "*"), at):
            for key, found in self.values.items():
                if key[: len(at)] == prefix and "*" not in (rest := key[len(at) :]) and rest:
                    inner = table
                    for name in rest[:-1]:
                        inner = inner.setdefault(name, {})
                    inner[rest[-1]] = found.value
        return table

    def folder_of(self, *key: str) -> Path:
        """What a path in this setting is relative to: the folder of the file that set it."""
        found = self.values.get(key)
        return Path(found.origin).parent if found and Layer.DEFAULT < found.layer < Layer.ENVIRONMENT else self.folder

    def variable(self, name: str) -> str:
        return str(self.environ[name].value) if name in self.environ else ""

    def first_set(self, variables: list[str]) -> str:
        return next((name for name in variables if self.variable(name).strip()), "")

    @property
    def own_folders(self) -> list[Path]:
        """Where the user's plugins, skills, commands and mcp.json may be, the later winning."""
        project = [self.root] if self.trusted and self.root != paths.SHIPPED else []
        return list(dict.fromkeys([paths.config_folder(), *project]))

    @property
    def dotenv(self) -> dict[str, str]:
        """The variables that come from the .env files that apply."""
        return {name: found.value for name, found in self.environ.items() if found.origin != _OWN_ENVIRONMENT}

    def export_dotenv(self) -> None:
        """For plugins and LangSmith, which read os.environ. Only a program that owns its process may call this."""
        for name, value in self.dotenv.items():
            with suppress(ValueError):  # a null, or a character that the locale lacks
                os.environ[name] = value

    @property
    def secrets(self) -> dict[str, str]:
        """Known keys, by the name that their mask shows."""
        return self._secrets | find_secrets({n: self.variable(n) for n in self.secret_names}, self.secret_names)

    @cached_property
    def _secrets(self) -> dict[str, str]:
        named = {name for key, found in self.values.items() if key[-1] == "key_variables" for name in found.value}
        named |= {found.value for key, found in self.values.items() if key[-1] == "token_variable"}
        headers = {key[-1]: str(found.value) for key, found in self.values.items() if key[2:3] == ("headers",)}
        named |= {name for value in headers.values() for name in re.findall(r"\$\{(\w+)\}", value)}
        urls = {".".join(key): found.value for key, found in self.values.items() if key[-1] == "base_url"}
        written = {name: value for name, value in headers.items() if "${" not in value} | {
            name: url for name, url in urls.items() if "?" in str(url)
        }
        return find_secrets(written | self.spare_keys | {n: found.value for n, found in self.environ.items()}, named)


def load(
    config_file: Path | None = None,
    flags: Mapping[str, Any] | None = None,
    folder: Path | None = None,
    trusted: bool = False,
) -> Settings:
    """Changes nothing in the process. `flags` are values of the [agentcli] table; None means not given."""
    folder = (folder or Path.cwd()).resolve()
    root = folder if trusted else find_root(folder)
    settings = Settings(folder, root, trusted or trust.is_trusted(root))
    defaults = files.parse(paths.SHIPPED / "config.toml")

    def apply(table: Table, origin: str, layer: Layer) -> None:
        for key, value in files.checked(table, defaults, origin):
            if key[0] == "approvals" and key[-1] in ("deny", "ask") and key in settings.values:
                value = [*settings.values[key].value, *value]  # a later layer cannot lift a restriction
            settings.values[key] = Value(value, origin, layer)

    apply(defaults, "default", Layer.DEFAULT)
    user_file, project_file = paths.config_folder() / "config.toml", root / "config.toml"
    if user_file.exists():
        apply(files.parse(user_file), str(user_file), Layer.USER)
    is_named = config_file is not None and config_file.resolve() == project_file
    if root not in (paths.SHIPPED, paths.config_folder()) and not is_named and files.is_ours(project_file):
        if settings.trusted:
            apply(files.parse(project_file), str(project_file), Layer.PROJECT)
        else:
            settings.unapplied.append("config.toml")
    if config_file:
        apply(files.parse(config_file), str(config_file), Layer.NAMED_FILE)
    _load_environment(settings)
    for variable, name in _VARIABLES.items():
        if value := settings.variable(variable).strip():
            apply({"agentcli": {name: value}}, f"{variable} in {settings.environ[variable].origin}", Layer.ENVIRONMENT)
    for preset, table in settings.table("presets").items():
        if variable := settings.first_set(table.get("base_url_variables", [])):
            origin = f"{variable} in {settings.environ[variable].origin}"
            apply({"presets": {preset: {"base_url": settings.variable(variable).strip()}}}, origin, Layer.ENVIRONMENT)
    for name, value in (flags or {}).items():
        if value is not None:
            apply({"agentcli": {name: value}}, "--" + name.replace("_", "-"), Layer.FLAG)
    settings.unapplied += parts_below(root, folder) if settings.trusted else project_parts(root)
    return settings


def _load_environment(settings: Settings) -> None:
    settings.environ = {name: Value(value, _OWN_ENVIRONMENT, Layer.ENVIRONMENT) for name, value in os.environ.items()}
    for folder in reversed(settings.own_folders + [paths.SHIPPED] * (settings.folder == paths.SHIPPED)):
        for name, value in _read_dotenv(folder / ".env", trusted=True).items():
            name = name.upper() if os.name == "nt" else name  # as os.environ has it there
            if not settings.variable(name) and name != "AGENTCLI_HOME":
                settings.environ[name] = Value(value, str(folder / ".env"), Layer.ENVIRONMENT)
    for folder in dict.fromkeys((settings.root, settings.folder)):
        if not (settings.trusted and folder == settings.root):
            settings.spare_keys |= _read_dotenv(folder / ".env", trusted=False)


def _read_dotenv(path: Path, trusted: bool) -> dict[str, str]:
    if not path.is_file():
        return {}
    import logging

    from dotenv import dotenv_values
    from dotenv.parser import parse_stream

    logging.getLogger("dotenv.main").disabled = True
    try:
        text = read_text(path)
    except UsageError:
        if trusted:
            raise
        return {}
    lines = (line.original.string for line in parse_stream(io.StringIO(text)))
    text = "".join(_FULL_WIDTH_EQUALS.sub(r"\1=", line) for line in lines)
    for line in parse_stream(io.StringIO(text)) if trusted else ():
        # A bare NAME is valid. Anything else that has no = would be dropped in silence.
        if line.error or (line.key and line.value is None and not line.key.isidentifier()):
            number = line.original.line + line.original.string.removesuffix(line.original.string.lstrip()).count("\n")
            raise UsageError(f"{path}, line {number}: write it as NAME=value, and close any quote.")
    # Expanding ${NAME} in a stranger's file could hand one provider's key to another.
    values = dotenv_values(stream=io.StringIO(text), interpolate=trusted)
    return {name: value for name, value in values.items() if value and "=" not in name}
