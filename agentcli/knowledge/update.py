"""Brings the index up to date with the files, reading only those that changed."""

import hashlib
import os
import stat
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from agentcli.errors import UsageError
from agentcli.events import Emit, Progress
from agentcli.knowledge.formats import READERS
from agentcli.knowledge.formats.outline import Unreadable
from agentcli.knowledge.index import Index, Root
from agentcli.knowledge.passages import Passage, passages
from agentcli.secrets import mask

_LARGEST_BYTES = 200_000_000
_NEVER = {"node_modules", "__pycache__", "site-packages", "__MACOSX"}
_HIDDEN = (".", "~$")  # the second starts Word's lock files


@dataclass
class Report:
    counts: Counter[str] = field(default_factory=Counter)  # of files: new, changed, unchanged and removed
    skipped: list[tuple[Path, str]] = field(default_factory=list)  # each with the reason
    other_kinds: Counter[str] = field(default_factory=Counter)  # files that are no documents, by ending


@dataclass(frozen=True)
class Updater:
    index: Index
    secrets: dict[str, str]
    may_read: Callable[[Path], bool]

    def update(self, root: Root, emit: Emit) -> Report:
        """Each file is stored as it is read, so an interrupted run loses nothing."""
        report, kept = Report(), []
        documents = list(self._documents(root.path, report))
        for done, path in enumerate(documents):
            emit(Progress("Reading", done, len(documents)))
            try:
                file, outcome = self.refresh(path, root)
            except Unreadable as error:
                report.skipped.append((path, str(error)))
            else:
                kept.append(file)
                report.counts[outcome] += 1
        report.counts["removed"] = self.index.keep_only(root, kept)
        if documents:
            emit(Progress("Reading", len(documents), len(documents)))
        return report

    def refresh(self, path: Path, root: Root | None = None) -> tuple[int, str]:
        """The file's id, and whether it was new, changed or unchanged."""
        known = self.index.file(path)
        try:
            status = path.stat()
            stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"  # `cp -p` sets mtime back, not ctime
            if known and known.stamp == stamp:
                return known.id, "unchanged"
            if not stat.S_ISREG(status.st_mode):
                raise Unreadable("it is not a regular file")
            if os.path.realpath(path) != str(path):
                raise Unreadable("it is a link; index the folder that it leads to")
            if status.st_size > _LARGEST_BYTES:
                raise Unreadable(f"it is over {_LARGEST_BYTES // 10**6} MB; split it")
            data = path.read_bytes()
        except OSError as error:
            raise Unreadable(error.strerror) from None
        digest = hashlib.sha256(data).digest()
        if known and known.digest == digest:
            return self.index.put(path, stamp, digest, None, root), "unchanged"
        return self.index.put(path, stamp, digest, self._passages(path, data), root), "changed" if known else "new"

    def _passages(self, path: Path, data: bytes) -> list[Passage]:
        try:
            sections = READERS[path.suffix.lower()](data)
        except Unreadable:
            raise
        except Exception as error:  # a parser can fail in any way, and one file must not stop the rest
            raise Unreadable(f"it is damaged ({type(error).__name__}: {error})") from None
        masked = (
            each._replace(text=mask(each.text, self.secrets), headings=mask(each.headings, self.secrets))
            for each in sections
        )
        return list(passages(path.stem.encode(errors="surrogateescape").decode(errors="replace"), masked))

    def _documents(self, root: Path, report: Report) -> Iterator[Path]:
        for path in walk(root, lambda error: report.skipped.append((Path(error.filename), error.strerror or ""))):
            is_document = path.suffix.lower() in READERS
            if os.path.islink(path) and (is_document or os.path.isdir(path)):
                if not Path(os.path.realpath(path)).is_relative_to(root):  # or else it is found under its own name
                    report.skipped.append((path, "it is a link that leads out; index the folder that it leads to"))
            elif not is_document:
                report.other_kinds[path.suffix.lower() or "no ending"] += 1
            elif self.may_read(path):
                yield path
            else:
                report.skipped.append((path, "it may hold secrets"))


def walk(root: Path, on_error: Callable[[OSError], None] | None = None) -> Iterator[Path]:
    """The files and links under a folder, without hidden ones and installed packages."""
    if os.path.isfile(root):
        yield root
        return
    try:
        os.scandir(root).close()
    except OSError as error:  # taking an unplugged disk for an empty folder would throw its index away
        raise UsageError(f"Cannot open the folder {root}: {error.strerror}.") from None
    for folder, folders, files in os.walk(root, onerror=on_error):
        folders[:] = sorted(name for name in folders if not name.startswith(_HIDDEN) and name not in _NEVER)
        links = [name for name in folders if os.path.islink(os.path.join(folder, name))]
        yield from (Path(folder, name) for name in sorted([*files, *links]) if not name.startswith(_HIDDEN))
