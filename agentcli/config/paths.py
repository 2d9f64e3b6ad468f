"""Where agentcli's files are."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
# Holds config.toml and plugins/: inside the package when installed from a wheel, and beside it in a checkout.
SHIPPED = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent


def config_folder() -> Path:
    """Holds what the user edits: config.toml, .env, mcp.json, plugins/, skills/ and commands/."""
    return _folder("user_config_dir", "")


def data_folder() -> Path:
    """Holds what agentcli stores and cannot make again."""
    return _folder("user_data_dir", "")


def cache_folder() -> Path:
    return _folder("user_cache_dir", "cache")


def home() -> Path:
    return Path(os.path.realpath(os.path.expanduser("~")))


def _folder(kind: str, inside_home: str) -> Path:
    if home := os.environ.get("AGENTCLI_HOME"):
        return Path(os.path.realpath(os.path.expanduser(home)), inside_home)
    import platformdirs

    return Path(os.path.realpath(getattr(platformdirs, kind)("agentcli", appauthor=False)))
