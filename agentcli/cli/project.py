"""Loads the settings for a command, and tells the user what an untrusted project holds."""

import sys
from pathlib import Path
from typing import Any

from agentcli.config import endpoint, root, settings, trust
from agentcli.errors import UsageError


def load_settings(config: Path | None, flags: dict[str, Any], plugins: list[Path], may_ask: bool) -> settings.Settings:
    loaded = _load(config, flags, plugins, may_ask)
    loaded.export_dotenv()
    return loaded


def _load(config: Path | None, flags: dict[str, Any], plugins: list[Path], may_ask: bool) -> settings.Settings:
    loaded = settings.load(config, flags)
    waiting = [*loaded.unapplied, *[".env"] * _dotenv_waits(loaded)]
    holder = root.to_trust(loaded.folder) if waiting else loaded.folder
    if "plugins/" in waiting and (holder / "plugins").resolve() in [folder.resolve() for folder in plugins]:
        waiting.remove("plugins/")
    if not waiting:
        return loaded
    parts, name = ", ".join(waiting), "folder" if holder == loaded.folder else f"project ({str(holder)!r})"
    if may_ask and sys.stdin.isatty() and sys.stderr.isatty() and {"plugins/", "config.toml"} & set(waiting):
        from agentcli.repl.questions import confirm

        if confirm(f"This {name} has its own {parts}, which can run code as you. Trust it?", default=False):
            trust.trust(holder)
            return settings.load(config, flags)
    print(f"Not applied, as this {name} is not trusted: {parts}. Run `agentcli trust` to apply.", file=sys.stderr)
    return loaded


def _dotenv_waits(loaded: settings.Settings) -> bool:
    """Whether an untrusted .env sets something of ours, besides the one key that was taken from it."""
    if not loaded.spare_keys:
        return False
    try:
        taken = endpoint.resolve(loaded).key_origin.partition(" ")[0]
    except UsageError:
        taken = ""
    ours = ("AGENTCLI_", "LANGSMITH_", "LANGCHAIN_", "HF_", "OPENAI_")
    unused = (name.upper() for name in loaded.spare_keys if name != taken and not loaded.variable(name))
    return any(name.startswith(ours) or name.endswith(("_API_KEY", "_PROXY")) for name in unused)
