"""Failures that a user can act on. Their text names the cause and the remedy, and is shown with no traceback."""

from collections.abc import Iterable


class AgentError(Exception):
    """The run failed or hit a limit."""

    exit_code = 1


class UsageError(AgentError):
    """Wrong usage or configuration."""

    exit_code = 2


class MissingKey(UsageError):
    """The chosen provider has no key that could be sent."""

    kind = "key"  # as a server's refusal of one has


def suggestion(word: str, valid: Iterable[str]) -> str:
    """A sentence, with a space before it, that names the nearest valid word or else lists a few."""
    import difflib

    names = sorted(valid)
    if nearest := difflib.get_close_matches(word, names, n=1, cutoff=0.5):
        return f" Did you mean '{nearest[0]}'?"
    return f" Choose from: {', '.join(names[:30])}{', …' if len(names) > 30 else ''}." if names else ""


def command_line(words: list[str]) -> str:
    """A command for the user to type, with the quotes that their system's shell takes."""
    import os
    import shlex
    import subprocess

    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def install_hint(extra: str) -> str:
    """The command that adds an extra to this installation, from wherever it was installed."""
    import json
    from importlib.metadata import distribution

    # Installing by bare name could fetch an unrelated package, so name the recorded source (PEP 610).
    source = json.loads(distribution("agentcli").read_text("direct_url.json") or "{}")
    wanted = f"agentcli[{extra}]"
    if "url" in source:
        wanted += f" @ {source['vcs_info']['vcs'] + '+' if 'vcs_info' in source else ''}{source['url']}"
    editable = ["-e"] if source.get("dir_info", {}).get("editable") else []
    return install_line(*editable, wanted)


def install_line(*wanted: str) -> str:
    """The command that adds a package to this installation."""
    import sys
    from importlib.metadata import distribution

    if (distribution("agentcli").read_text("INSTALLER") or "").strip() == "uv":
        return command_line(["uv", "pip", "install", "-p", sys.executable, *wanted])
    return command_line([sys.executable, "-m", "pip", "install", *wanted])
