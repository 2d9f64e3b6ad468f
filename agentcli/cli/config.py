"""`agentcli config` and `agentcli trust`."""

from pathlib import Path
from typing import Annotated

import typer

from agentcli.cli.options import MODEL_FLAGS, Flags, with_flags


@with_flags(*MODEL_FLAGS, "system", "temperature", "max_steps")
def config(
    flags: Flags, everything: Annotated[bool, typer.Option("--all", help="Include the presets not in use.")] = False
) -> None:
    """Show each setting and where it came from.

    Example: agentcli config --model qwen
    """
    import json

    from agentcli.approvals import saved
    from agentcli.config import endpoint, paths
    from agentcli.errors import UsageError
    from agentcli.render.text import printable
    from agentcli.secrets import mask

    settings = flags.settings()
    lines = [f"# Your config file: {paths.config_folder() / 'config.toml'}", f"# Stored data: {paths.data_folder()}"]
    lines.append(f"# Project: {settings.root}")
    if rules := saved.read(settings.root):
        lines.append(f"# Allowed in it, by {saved.file_of(settings.root)}: {', '.join(map(str, rules))}")
    provider = ""
    try:
        used = endpoint.resolve(settings)
        provider = used.provider
        lines.append(f"# Model: {used.label}" + (f" at {used.base_url}" if used.base_url else ""))
        lines.append(f"# Key: ******** from {used.key_origin}" if used.key else "# Key: none")
    except UsageError as error:
        lines.append(f"# Model: {error}")
    tables: dict[str, list[str]] = {}
    for key, (value, origin, _) in settings.values.items():
        if "*" not in key and (everything or key[0] != "presets" or key[1] == provider or origin != "default"):
            shown = json.dumps(_hidden(key[-1], value), ensure_ascii=False, default=str)
            tables.setdefault(".".join(key[:-1]), []).append(f"{f'{key[-1]} = {shown}':<44}  # {origin}")
    for name, rows in tables.items():
        lines += ["", f"[{name}]", *rows]
    print(printable(mask("\n".join(lines), settings.secrets)))


def _hidden(name: str, value: object) -> object:
    """A plugin's table may hold a key, at any depth."""
    if value and name.lower().endswith(("key", "token", "secret", "password", "authorization")):
        return "********"
    if isinstance(value, dict):
        return {inner: _hidden(inner, each) for inner, each in value.items()}
    return [_hidden("", each) for each in value] if isinstance(value, list) else value


def trust(
    folder: Annotated[
        Path | None, typer.Argument(exists=True, file_okay=False, help="By default, the project that you are in.")
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Remove the trust and the saved approvals.")] = False,
) -> None:
    """Let a folder's own plugins and settings apply.

    They can run code as you, so read them first. Example: agentcli trust
    """
    from agentcli.approvals import saved
    from agentcli.config import root
    from agentcli.config import trust as marks
    from agentcli.render.text import printable

    folder = folder or (root.find_root if remove else root.to_trust)(Path.cwd().resolve())
    if remove:
        marks.distrust(folder)
        saved.file_of(folder).unlink(missing_ok=True)
    else:
        marks.trust(folder)
    print(printable(f"{'No longer trusted' if remove else 'Trusted'}: {folder.resolve()}"))
