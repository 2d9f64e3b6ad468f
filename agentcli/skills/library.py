"""Finds the skills: each folder under skills/ that has a SKILL.md. A project's wins a name from the user's."""

import os
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from agentcli.config.settings import Settings
from agentcli.errors import UsageError
from agentcli.events import Emit, Notice
from agentcli.skills import markdown

_LONGEST_NAME = 128
_MOST_FILES = 100


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    file: Path
    document: markdown.MarkdownFile

    @property
    def folder(self) -> Path:
        return self.file.parent.resolve()

    def instructions(self) -> str:
        """Where its files are, and then the body, whose end may be cut off."""
        if not (files := self.files()):
            return self.document.body
        more = ", and more" * (len(files) == _MOST_FILES)
        return f"[This skill is in {self.folder}, with: {', '.join(files)}{more}]\n\n{self.document.body}"

    def files(self) -> list[str]:
        found: list[str] = []
        for parent, folders, names in os.walk(root := self.folder):
            folders[:] = sorted(name for name in folders if name[0] not in "._" and name != "node_modules")
            paths = (Path(parent, name).relative_to(root).as_posix() for name in sorted(names) if name[0] != ".")
            found += islice((path for path in paths if path != self.file.name), _MOST_FILES - len(found))
            if len(found) == _MOST_FILES:
                break
        return found


class SkillLibrary:
    def __init__(self, settings: Settings, emit: Emit) -> None:
        self._folders = [folder / "skills" for folder in settings.own_folders]
        self._emit = emit
        self.problems: list[str] = []  # of the last refresh
        self._told: set[str] = set()
        self._found: dict[str, Skill] | None = None

    def refresh(self) -> dict[str, Skill]:
        """All of them, as the files stand now. One that cannot be read is named once, and left out."""
        self._found, self.problems = {}, []
        for file in (file for folder in self._folders for file in _skill_files(folder)):
            try:
                if not (document := markdown.read(file)).description:
                    raise UsageError(f"{file} has neither a description nor instructions.")
            except UsageError as error:
                self.problems.append(str(error))
                if str(error) not in self._told:
                    self._told.add(str(error))
                    self._emit(Notice(f"Skipped a skill. {error}", warning=True))
                continue
            name = (document.fields.get("name") or file.parent.name)[:_LONGEST_NAME]
            self._found[name] = Skill(name, document.description, file, document)
        return self._found

    def for_model(self) -> dict[str, Skill]:
        """As of the last refresh, without those that only the user may start."""
        found = self.refresh() if self._found is None else self._found
        hidden = "disable-model-invocation"
        return {n: s for n, s in found.items() if s.document.fields.get(hidden, "").lower() not in ("true", "yes")}


def _skill_files(folder: Path) -> list[Path]:
    files = folder.glob("*/[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]") if folder.is_dir() else ()
    return sorted(file for file in files if file.parent.name[0] != "." and file.is_file())
