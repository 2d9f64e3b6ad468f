"""Tells uv of the package mirror that the user set up for pip, since uv reads only its own settings."""

from __future__ import annotations

import configparser
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

import platformdirs

from agentcli.errors import UsageError
from agentcli.text import read_text

# pip's name: uv's variable, and what separates several values in it.
_VARIABLES = {
    "index-url": ("UV_DEFAULT_INDEX", " "), "extra-index-url": ("UV_INDEX", " "), "find-links": ("UV_FIND_LINKS", ","),
    "trusted-host": ("UV_INSECURE_HOST", " "), "cert": ("SSL_CERT_FILE", " "),
}  # fmt: skip
_UV_DEFAULT = re.compile(r"^[^#\n]*(?<![\w-])(index-url\s*=|(default|no-index)\s*=\s*true)", re.M)


def mirror_settings(folder: Path) -> tuple[dict[str, str], list[str]]:
    """Variables and options for a uv that runs in `folder`. Where the user has told uv of a mirror, that one holds."""
    pip = _pip_settings()
    if os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL") or _uv_files_name_one(folder):
        pip = {name: pip[name] for name in pip.keys() - {"index-url", "no-index"}}
    if "find-links" in pip:  # uv fails on a missing folder, which pip passes over
        places = [each if "://" in each else os.path.abspath(os.path.expanduser(each)) for each in pip["find-links"]]
        pip["find-links"] = [each for each in places if "://" in each or os.path.exists(each)]
    variables = {
        variable: separator.join(pip[name])
        for name, (variable, separator) in _VARIABLES.items()
        if pip.get(name) and not os.environ.get(variable)
    }
    no_index = "".join(pip.get("no-index", ())).lower() in ("1", "true", "yes", "on")
    return variables, ["--no-index"] * no_index


def _pip_settings() -> dict[str, list[str]]:
    name, home = ("pip.ini", "~/pip") if sys.platform == "win32" else ("pip.conf", "~/.pip")
    folders = platformdirs.PlatformDirs("pip", appauthor=False, roaming=True, multipath=True)
    system = [*folders.site_config_dir.split(os.pathsep), "/etc"]
    user = [os.path.expanduser(home), os.path.expanduser("~/.config/pip"), folders.user_config_dir]
    files = [Path(folder, name) for folder in (*system, *user, sys.prefix)]
    if named := os.environ.get("PIP_CONFIG_FILE"):
        files = [] if named == os.devnull else [*files, Path(named)]
    parser = configparser.RawConfigParser(strict=False)
    for file in filter(os.path.isfile, files):
        try:
            parser.read_string(read_text(file), str(file))
        except configparser.Error:  # going on would fetch from somewhere that the user may have ruled out
            raise UsageError(f"{file} is not a valid pip config file. Fix it, as it may name your mirror.") from None
    found = [item for section in ("global", "install") if section in parser for item in parser.items(section)]
    found += [(key[4:], value) for key, value in os.environ.items() if key.startswith("PIP_") and value]
    return {key.lower().replace("_", "-"): value.split() for key, value in found}


def _uv_files_name_one(folder: Path) -> bool:
    user = os.environ.get("APPDATA") or os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    files = [Path(user, "uv", "uv.toml"), Path("/etc/uv/uv.toml"), Path(os.environ.get("UV_CONFIG_FILE", ""))]
    files += [each / name for each in (folder, *folder.parents) for name in ("uv.toml", "pyproject.toml")]
    for file in filter(os.path.isfile, files):
        with suppress(UsageError):
            text = read_text(file)
            if _UV_DEFAULT.search(text.partition("tool.uv")[2] if file.name == "pyproject.toml" else text):
                return True
    return False
