"""Brings the index up to date with the files, reading only those that changed."""

import hashlib
import os
import stat
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from agentcli import documents
from agentcli.documents import ocr
from agentcli.documents.outline import Document, Unreadable, is_unread
from agentcli.errors import UsageError
from agentcli.events import Emit, Progress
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
    notes: list[tuple[Path, str]] = field(default_factory=list)  # on files that were read
    read: list[int] = field(default_factory=list)  # the files whose passages are new
    postponed: int = 0  # files that there was no time for


@dataclass(frozen=True)
class Updater:
    index: Index
    secrets: dict[str, str]
    may_read: Callable[[Path], bool]
    most_scans: int | None = None  # pages of each file that OCR reads
    _failures: dict[tuple[Path, str], str] = field(default_factory=dict)  # by path and stamp

    def update(self, root: Root, emit: Emit) -> Report:
        """Each file is stored as it is read, so an interrupted run loses nothing."""
        report, kept = Report(), []
        paths, notes = list(self._documents(root.path, report)), self.index.notes()
        for done, path in enumerate(paths):
            emit(Progress("Reading", done, len(paths)))
            has_scans = self.most_scans is None and any(map(is_unread, notes.get(path, ())))
            try:
                file, outcome = self.refresh(path, root, again=has_scans and ocr.is_installed())
            except Unreadable as error:
                report.skipped.append((path, str(error)))
            else:
                kept.append(file)
                report.counts[outcome] += 1
        report.counts["removed"] = self.index.keep_only(root, kept)
        notes = self.index.notes()
        report.notes = [(path, note) for path in paths for note in notes.get(path, ())]
        if paths:
            emit(Progress("Reading", len(paths), len(paths)))
        return report

    def catch_up(self, root: Root, deadline: float) -> Report:
        """The quick update before a search. A file that this chat may not read stays as it is, for other chats."""
        report, known, dropped, added = Report(), self.index.files(root), set(), set()
        unseen, stale = dict(known), []
        for path in walk(root.path):
            if path.suffix.lower() in documents.ENDINGS:
                file = unseen.pop(str(path), None)
                with suppress(OSError):
                    if not stat.S_ISLNK((status := path.lstat()).st_mode) and (file and file.stamp) != _stamp(status):
                        stale.append((path.suffix.lower() == ".pdf", -status.st_mtime, path))
        for *_, path in sorted(stale):  # the newest first, but PDFs last, as one scan can take all the time
            if time.monotonic() > deadline:
                report.postponed += 1
            elif self.may_read(path):
                try:
                    number, outcome = self.refresh(path, root)
                except Unreadable as error:
                    report.skipped.append((path, str(error)))
                    dropped |= {known[str(path)].id} if str(path) in known else set()
                else:
                    added |= {number} if str(path) not in known else set()
                    report.read += [number] * (outcome != "unchanged")
        if (dropped := dropped | {file.id for file in unseen.values()}) or added:
            self.index.keep_only(root, {file.id for file in self.index.files(root).values()} - dropped | added)
        return report

    def refresh(self, path: Path, root: Root | None = None, again: bool = False) -> tuple[int, str]:
        """The file's id, and whether it was new, changed or unchanged."""
        known = self.index.file(path)
        try:
            status = path.stat()
            stamp = _stamp(status)
            if known and known.stamp == stamp and not again:
                return known.id, "unchanged"
            if reason := self._failures.get((path, stamp)):
                raise Unreadable(reason)
            if not stat.S_ISREG(status.st_mode):
                raise Unreadable("it is not a regular file")
            if os.path.realpath(path) != str(path):
                raise Unreadable("it is a link; index the folder that it leads to")
            if status.st_size > _LARGEST_BYTES:
                raise Unreadable(f"it is over {_LARGEST_BYTES // 10**6} MB; split it")
            data = path.read_bytes()
        except OSError as error:
            raise Unreadable(error.strerror) from None
        digest = hashlib.sha256(b"%d " % documents.VERSION + data).digest()
        if known and known.digest == digest and not again:
            return self.index.put(path, stamp, digest, None, root), "unchanged"
        try:
            document = documents.read(data, path.name, most_scans=self.most_scans)
        except Unreadable as error:
            self._failures[path, stamp] = str(error)
            raise
        self.index.put_notes(digest, document.notes)
        return self.index.put(path, stamp, digest, self._passages(path, document), root), "changed" if known else "new"

    def _passages(self, path: Path, document: Document) -> list[Passage]:
        masked = (
            each._replace(text=mask(each.text, self.secrets), headings=mask(each.headings, self.secrets))
            for each in document.sections()
        )
        return list(passages(path.stem.encode(errors="surrogateescape").decode(errors="replace"), masked))

    def _documents(self, root: Path, report: Report) -> Iterator[Path]:
        for path in walk(root, lambda error: report.skipped.append((Path(error.filename), error.strerror or ""))):
            is_document = path.suffix.lower() in documents.ENDINGS
            if os.path.islink(path) and (is_document or os.path.isdir(path)):
                if not Path(os.path.realpath(path)).is_relative_to(root):  # or else it is found under its own name
                    report.skipped.append((path, "it is a link that leads out; index the folder that it leads to"))
            elif not is_document:
                report.other_kinds[path.suffix.lower() or "no ending"] += 1
            elif self.may_read(path):
                yield path
            else:
                report.skipped.append((path, "it may hold secrets"))


def _stamp(status: os.stat_result) -> str:
    """`cp -p` sets mtime back, but not ctime."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {documents.VERSION}"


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
