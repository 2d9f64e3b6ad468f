"""Finds the project that a working folder is part of. Its plugins, settings and instructions are at its root."""

import os
import stat
import sys
from pathlib import Path

from agentcli.config import files, paths, trust

INSTRUCTION_NAMES = ("AGENTS.md", "CLAUDE.md")  # of a folder's, the first that is there counts
_PARTS = {"plugins/": "plugins/**/*.py", "mcp.json": "mcp.json"}
_PARTS |= {"skills/": "skills/*/SKILL.md", "commands/": "commands/*.md"}


def find_root(folder: Path) -> Path:
    """The nearest folder that is trusted, has our config.toml or is a repository. So a clone never inherits trust."""
    for each in (folder, *folder.parents):
        if each in (paths.SHIPPED, paths.config_folder()):  # which are no project's
            break
        if trust.is_trusted(each):
            return each
        if _is_marked(each):
            return folder if parts_below(each, folder) else each
    return folder


def to_trust(folder: Path) -> Path:
    """The folder whose trust would apply what is left out when agentcli runs here."""
    root = find_root(folder)
    waits = parts_below(root, folder) or ((folder / ".env").is_file() and trust.is_trusted(root))
    return folder if waits else root


def project_parts(folder: Path) -> list[str]:
    """What a folder holds, besides its settings, that applies only when it is trusted."""
    found = [name for name, pattern in _PARTS.items() if any(folder.glob(pattern))]
    return found + [file.name for file in instruction_files(folder, folder)]


def parts_below(root: Path, folder: Path) -> list[str]:
    """What the working folder holds that trust in a root above it does not apply."""
    covered = INSTRUCTION_NAMES if is_repository(root) else ()
    return [] if root == folder else [name for name in project_parts(folder) if name not in covered]


def instruction_files(root: Path, folder: Path) -> list[Path]:
    """The root's and, in a repository, those on the way down to the working folder."""
    below = [each for each in (*reversed(folder.parents), folder) if root in each.parents] * is_repository(root)
    choices = ([each / name for name in INSTRUCTION_NAMES if (each / name).is_file()] for each in (root, *below))
    return [found[0] for found in choices if found]


def is_repository(folder: Path) -> bool:
    return os.path.lexists(folder / ".git")


def _is_marked(folder: Path) -> bool:
    if files.is_ours(folder / "config.toml"):
        # Anyone may have left one in a folder like /tmp.
        return sys.platform == "win32" or not folder.stat().st_mode & stat.S_ISVTX
    # A repository of dotfiles does not make a project of all that is in the home folder.
    return is_repository(folder) and (folder != paths.home() or bool(project_parts(folder)))
