"""What a model's name means: a GGUF file, or a hub repository and which of its files to take."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from agentcli.errors import UsageError

_REPOSITORY = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::(.+)|/(.+\.gguf))?", re.A | re.I)
_SHARD = re.compile(r"-(\d{5})-of-(\d{5})(?=\.gguf$)", re.I)
CONVERTED = ("Q4_0", "Q8_0")  # what a checkpoint can be converted to
_PREFERRED = ("q4_k_m", "q8_0", "q4_0")


@dataclass(frozen=True)
class Repository:
    id: str
    choice: str = ""  # a quantisation or a file's name

    @property
    def label(self) -> str:
        return self.id.partition("/")[2]

    def converted(self, quantisation: str) -> Path:
        from huggingface_hub import constants

        return Path(constants.HF_ASSETS_CACHE, "agentcli", f"{self.id.replace('/', '--')}-{quantisation}.gguf")

    def pick(self, names: Collection[str]) -> list[str]:
        """The GGUF file to load and then its other shards, if `names` holds them all."""
        models = sorted(n for n in names if n.lower().endswith(".gguf") and "mmproj" not in n.lower())
        whole = [parts for name in models if (parts := _shards(name))[0] == name and set(parts) <= set(names)]
        for word in [self.choice] if self.choice else _PREFERRED:
            pattern = re.compile(rf"(^|[-_./]){re.escape(word)}($|[-./])", re.I)
            if found := [parts for parts in whole if pattern.search(parts[0])]:
                return min(found, key=lambda parts: len(parts[0]))
        return whole[0] if whole and not self.choice else []

    def on_disk(self) -> Path | None:
        """The hub's client and the converter give a file its name only once it is whole."""
        from huggingface_hub import constants

        snapshots = Path(constants.HF_HUB_CACHE, "models--" + self.id.replace("/", "--"), "snapshots")
        for snapshot in sorted(snapshots.glob("*"), key=os.path.getmtime, reverse=True):
            if parts := self.pick([f.relative_to(snapshot).as_posix() for f in snapshot.rglob("*") if f.is_file()]):
                return snapshot / parts[0]
        files = (self.converted(each) for each in CONVERTED if self.choice.upper() in ("", each))
        return next((file for file in files if file.is_file()), None)


def parse(name: str, folder: Path) -> Path | Repository:
    file = folder / os.path.expanduser(name)
    if os.path.isfile(file):
        return _checked(file)
    match = _REPOSITORY.fullmatch(name)
    if match and not match[1].lower().endswith(".gguf"):
        return Repository(match[1], match[2] or match[3] or "")
    raise UsageError(
        f"'{name}' is neither a file nor a repository. Write local:PATH.gguf, local:OWNER/NAME "
        "or local:OWNER/NAME:QUANTISATION."
    )


def _checked(file: Path) -> Path:
    try:
        with file.open("rb") as stream:
            if stream.read(4) == b"GGUF":
                return file
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.") from None
    raise UsageError(f"{file} is not a GGUF file. Give a model in that format, or a repository as local:OWNER/NAME.")


def _shards(name: str) -> list[str]:
    if match := _SHARD.search(name):
        return [_SHARD.sub(f"-{n:05}-of-{match[2]}", name) for n in range(1, int(match[2]) + 1)] or [name]
    return [name]
