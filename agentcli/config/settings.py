"""The settings of one run. Flags beat the environment, then the project, the user and the defaults."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

from agentcli.config import files, paths, trust
from agentcli.config.files import Key, Table
from agentcli.errors import UsageError
from agentcli.text import read_text

_VARIABLES = {"AGENTCLI_MODEL": "model", "AGENTCLI_BASE_URL": "base_url"}
_SECRET_NAME = re.compile(r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD)(_ID)?$", re.I)
_PROJECT_PARTS = {"plugins/": "plugins/**/*.py", "mcp.json": "mcp.json", "AGENTS.md": "AGENTS.md"}
_PROJECT_PARTS |= {"skills/": "skills/*/SKILL.md", "commands/": "commands/*.md"}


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
    folder: Path  # the working folder, which is the project
    trusted: bool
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

    @property
    def own_folders(self) -> list[Path]:
        """Where the user's plugins, skills, commands and mcp.json may be, the later winning."""
        project = [self.folder] if self.trusted and self.folder != paths.SHIPPED else []
        return list(dict.fromkeys([paths.config_folder(), *project]))

    @property
    def secrets(self) -> dict[str, str]:
        """Known keys by variable name. Short values are left out: masking those would mangle ordinary text."""
        named = {name for key, found in self.values.items() if key[-1] == "key_variables" for name in found.value}
        named |= {found.value for key, found in self.values.items() if key[-1] == "token_variable"} | self.secret_names
        known = self.spare_keys | {name: str(found.value).strip() for name, found in self.environ.items()}
        named |= {name for name, value in known.items() if _SECRET_NAME.search(name) and not _is_ordinary(value)}
        return {name: value for name, value in known.items() if len(value) >= 8 and name in named}


def _is_ordinary(value: str) -> bool:
    """A stock password, or the path of a key's file. Neither is secret, and masking them would mangle ordinary text."""
    return value.lower() in ("password", "postgres", "changeme") or (os.path.isabs(value) and os.path.exists(value))


def load(config_file: Path | None = None, flags: Mapping[str, Any] | None = None) -> Settings:
    """`flags` are values of the [agentcli] table; None means not given."""
    folder = Path.cwd().resolve()
    settings = Settings(folder, trust.is_trusted(folder))
    defaults = files.parse(paths.SHIPPED / "config.toml")

    def apply(table: Table, origin: str, layer: Layer) -> None:
        for key, value in files.checked(table, defaults, origin):
            if key[0] == "approvals" and key[-1] in ("deny", "ask") and key in settings.values:
                value = [*settings.values[key].value, *value]  # a later layer cannot lift a restriction
            settings.values[key] = Value(value, origin, layer)

    apply(defaults, "default", Layer.DEFAULT)
    user_file, project_file = paths.config_folder() / "config.toml", folder / "config.toml"
    if user_file.exists():
        apply(files.parse(user_file), str(user_file), Layer.USER)
    is_named = config_file is not None and config_file.resolve() == project_file
    if folder not in (paths.SHIPPED, paths.config_folder()) and not is_named and files.is_ours(project_file):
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
    for name, value in (flags or {}).items():
        if value is not None:
            apply({"agentcli": {name: value}}, "--" + name.replace("_", "-"), Layer.FLAG)
    if not settings.trusted:
        settings.unapplied += project_parts(folder)
    return settings


def project_parts(folder: Path) -> list[str]:
    """What a folder holds, besides its settings, that applies only when it is trusted."""
    return [name for name, pattern in _PROJECT_PARTS.items() if any(folder.glob(pattern))]


def _load_environment(settings: Settings) -> None:
    settings.environ = {name: Value(value, "the environment", Layer.ENVIRONMENT) for name, value in os.environ.items()}
    for folder in reversed(settings.own_folders + [paths.SHIPPED] * (settings.folder == paths.SHIPPED)):
        for name, value in _read_dotenv(folder / ".env", trusted=True).items():
            if not settings.variable(name) and name != "AGENTCLI_HOME":
                settings.environ[name] = Value(value, str(folder / ".env"), Layer.ENVIRONMENT)
                with suppress(UnicodeEncodeError):  # the locale may lack one of its characters
                    os.environ[name] = value  # for tools, and for LangSmith
    if not settings.trusted:
        settings.spare_keys = _read_dotenv(settings.folder / ".env", trusted=False)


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
    if trusted and (bad := next((line for line in parse_stream(io.StringIO(text)) if line.error), None)):
        raise UsageError(f"{path}, line {bad.original.line}: write it as NAME=value, and close any quote.")
    # Expanding ${NAME} in a stranger's file could hand one provider's key to another.
    values = dotenv_values(stream=io.StringIO(text), interpolate=trusted)
    return {name: value for name, value in values.items() if value and "=" not in name}
