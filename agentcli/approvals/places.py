"""What a path is to the gate: inside the working folder or not, secret, or protected.

A path is judged both as it was written and with its links followed, and the stricter finding counts.
"""

from __future__ import annotations

import os
import sysconfig
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import agentcli
from agentcli.approvals.secrets import is_secret
from agentcli.config import paths, trust
from agentcli.config.root import INSTRUCTION_NAMES, is_repository
from agentcli.config.settings import Layer, Settings
from agentcli.plugin import is_remote, resolve_path

Parts = tuple[str, ...]

_PROJECT_NAMES = ("plugins", "skills", "commands", "config.toml", "mcp.json", *INSTRUCTION_NAMES, ".env", ".git")
_GIT_NAMES = {".git", ".gitconfig", ".githooks", ".husky", ".pre-commit-config.yaml"}  # at any depth
_OBEYED_NAMES = _GIT_NAMES | {name.casefold() for name in INSTRUCTION_NAMES}


def folded(path: Path | str) -> Parts:
    """The parts of a path, without the differences in spelling that macOS and Windows ignore."""
    parts = unicodedata.normalize("NFC", str(path)).casefold().replace(os.sep, "/").split("/")
    if os.name == "nt":
        parts = [part.partition(":")[0].rstrip(". ") for part in parts]
    return tuple(filter(None, parts))


def is_under(parts: Parts, folder: Parts) -> bool:
    return parts[: len(folder)] == folder


class Place(NamedTuple):
    written: Path  # absolute
    real: Path

    @classmethod
    def of(cls, folder: Path, name: str) -> Place:
        written, real = os.path.normpath(os.path.join(folder, os.path.expanduser(name))), resolve_path(folder, name)
        return cls(real if written == str(real) else Path(written), real)


class Places:
    def __init__(self, settings: Settings, plugin_folders: Sequence[Path]) -> None:
        self.folder, self.root = settings.folder, settings.root
        self._settings = settings
        self._plugin_folders = plugin_folders
        self._folder_parts = folded(self.folder)
        self._start = os.path.normcase(os.path.join(self.folder, ""))
        self._tops = self._folder_parts, folded(self.root), ()
        self._dotenvs = {resolve_path(each, ".env") for each in (self.folder, self.root)}  # which may be links
        stores = (folded(paths.data_folder()), folded(paths.cache_folder()))
        self._stores = [store for store in stores if not is_under(self._folder_parts, store)]

    def is_inside(self, place: Place) -> bool:
        return os.path.normcase(f"{place.real}{os.sep}").startswith(self._start)  # pathlib is slow for a whole tree

    def shown(self, place: Place) -> str:
        return (place.real.relative_to(self.folder) if self.is_inside(place) else place.real).as_posix()

    def is_secret(self, place: Place) -> bool:
        for parts in map(folded, set(place)):
            # The names of the folders above the working folder say nothing of the files in it.
            own = next(parts[len(top) :] for top in self._tops if is_under(parts, top))
            if is_secret(own) or any(is_under(parts, store) for store in self._stores):
                return True
        return place.real in self._dotenvs

    def is_home_setting(self, place: Place) -> bool:
        """Whether it is in a hidden part of the home folder, like ~/.bashrc, and the working folder is above that."""
        home = paths.home()
        is_below = home.is_relative_to(self.folder) and home in place.real.parents
        return is_below and place.real.relative_to(home).parts[0].startswith(".")

    def is_in_own_repository(self) -> bool:
        """Whether git would use the root's. It takes any folder on the way that has a HEAD for one too."""
        between = (each for each in (self.folder, *self.folder.parents) if self.root in each.parents)
        return is_repository(self.root) and not any(os.path.lexists(each / "HEAD") for each in between)

    def first_protected(self, places: Sequence[Place]) -> Place | None:
        """The first of these that agentcli or git will later run or obey."""
        roots = [folded(root) for root in self.protected()] if places else []
        for place in places:
            if not self.is_inside(place) and any(map(place.real.is_relative_to, _homes())):
                return place
            for path in set(place):
                parts = folded(path)
                if _OBEYED_NAMES & {*parts} or any(is_under(parts, root) for root in roots):
                    return place
                if not is_remote(path, self.folder) and _is_obeyed(path):
                    return place
        return None

    def protected(self) -> list[Path]:
        """The protected files and folders, existing or not, and whatever the links among them lead to."""
        named = [folder / name for folder in (self.folder, self.root) for name in _PROJECT_NAMES]
        named += [paths.config_folder() / name for name in _PROJECT_NAMES]
        named += [paths.SHIPPED / "plugins", paths.SHIPPED / "config.toml"]
        named += [self.folder / folder for folder in self._plugin_folders]
        named += [self.folder / name for name in self._named_files()]
        named += [path for name in _GIT_NAMES if os.path.lexists(path := self.folder / name)]
        named += [Path(os.path.expanduser(name)) for name in ("~/.gitconfig", "~/.config/git")]
        named += [path for folder in {self.folder, self.root} for path in _git_folders(folder)]
        named += [link for folder in (*named, self.root / ".git" / "hooks") for link in _links_in(folder)]
        named += [home for home in _homes() if home not in self.folder.parents]  # a project may be kept inside one
        named += [Path(agentcli.__file__).parent]
        named += [Path(sysconfig.get_path(kind)) for kind in ("purelib", "scripts")]
        return list(dict.fromkeys(path for each in named for path in Place.of(self.folder, str(each))))

    def _named_files(self) -> set[str]:
        """The file of --config, and those that hold system prompts or the classes of agents' schemas."""
        values = self._settings.values
        files = {found.origin for found in values.values() if found.layer == Layer.NAMED_FILE}
        for key, found in values.items():
            text = str(found.value) if key[-1] in ("system", "prompt", "schema") else ""
            name = text[1:] if text.startswith("@") else text.rpartition(":")[0] if key[-1] == "schema" else ""
            if name and (key[-1] != "schema" or name.endswith(".py")):
                files.add(os.path.join(self._settings.folder_of(*key), os.path.expanduser(name)))
        return files


def _homes() -> tuple[Path, ...]:
    return paths.config_folder(), paths.data_folder(), paths.cache_folder()


def _is_obeyed(path: Path) -> bool:
    """Whether the path is among the plugins or settings of any other trusted folder."""
    names = {name.casefold() for name in _PROJECT_NAMES}
    return any(each.name.casefold() in names and trust.is_trusted(each.parent) for each in (path, *path.parents))


def _links_in(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            return [Path(entry.path) for entry in entries if entry.is_symlink()]
    except OSError:
        return []


def _git_folders(folder: Path) -> list[Path]:
    """The repositories just below the folder, and the one that a worktree's .git file points to."""
    found: list[Path] = []
    with suppress(OSError):
        found += [path for name in os.listdir(folder) if os.path.lexists(path := folder / name / ".git")]
        if (folder / ".git").is_file():
            found.append(folder / os.fsdecode((folder / ".git").read_bytes()).removeprefix("gitdir:").strip())
    return found
