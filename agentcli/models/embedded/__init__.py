"""The embedded model: llama.cpp's server on loopback, behind a random key, for a model that is fetched once."""

from __future__ import annotations

import math
import os
import shutil
from collections.abc import Awaitable, Callable
from importlib.util import find_spec
from pathlib import Path

from agentcli.config.settings import Settings
from agentcli.errors import UsageError, install_hint
from agentcli.events import Emit
from agentcli.models.embedded.launch import EmbeddedServer, running
from agentcli.models.embedded.obtain import HOSTED, obtain
from agentcli.models.embedded.source import parse
from agentcli.models.embedded.state import stop_all

__all__ = ["EmbeddedServer", "is_on_disk", "start", "stop_all"]

_NEEDS = ("xllamacpp", "huggingface_hub", "gguf", "safetensors", "ml_dtypes")


async def start(name: str, settings: Settings, emit: Emit, confirm: Callable[[str], Awaitable[bool]]) -> EmbeddedServer:
    """The server for `name` ("" is the configured default), which stays at least as long as this process."""
    if not all(map(find_spec, _NEEDS)):
        raise UsageError(f"The local model is not installed. Add it with:\n  {install_hint('local')}\n{HOSTED}")
    idle_seconds = _idle_seconds(settings)
    options = {name: settings[f"local.{name}"] for name in ("threads", "context_window")}
    options["program"] = _program(settings)
    file, label = await obtain([name] if name else settings["local.models"], settings.folder, emit, confirm)
    return await running(file, label, options, idle_seconds, emit)


def is_on_disk(name: str, settings: Settings) -> bool:
    if not all(map(find_spec, _NEEDS)):
        return False
    sources = (parse(str(each), settings.folder) for each in ([name] if name else settings["local.models"]))
    return any(isinstance(source, Path) or source.on_disk() for source in sources)


def _program(settings: Settings) -> str:
    """The llama-server to try beside the wheel, or "" for none."""
    name = settings["local.server"]
    found = name and shutil.which(os.path.expanduser(name), path=settings.variable("PATH"))
    if found and os.path.isabs(found):  # never one in the working folder, which may be someone else's
        return str(found)
    if name not in ("", "llama-server"):
        raise UsageError(f"'local.server' is '{name}', which is no program. Give the full path of a llama-server.")
    return ""


def _idle_seconds(settings: Settings) -> float:
    written = settings.variable("AGENTCLI_WARM_SECONDS").strip()
    try:
        seconds = float(written or settings["local.idle_seconds"])
    except ValueError:
        seconds = math.nan
    if not seconds >= 0:
        raise UsageError(f"AGENTCLI_WARM_SECONDS must be a number of seconds, 0 or more, not '{written}'.")
    return seconds
