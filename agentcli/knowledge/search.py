"""Finds passages by keywords and by meaning. What it gives is what the files say now."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from agentcli.config.settings import Settings
from agentcli.documents import ENDINGS
from agentcli.documents.outline import Unreadable, is_unread
from agentcli.errors import AgentError
from agentcli.knowledge import embeddings, keywords
from agentcli.knowledge.index import Index, Root, scope
from agentcli.knowledge.update import Updater, walk
from agentcli.plugin import Excerpt, Findings

if TYPE_CHECKING:
    from agentcli.knowledge.embeddings.vectors import Embedder, Matrix

_CANDIDATES = 200  # from each kind of search
_LONGEST_QUERY = 2000
_UNINDEXED_FILES, _UNINDEXED_BYTES = 300, 5_000_000  # a folder up to this size is read on the spot
_CATCH_UP_SECONDS = 10  # after which a search starts on no more of the files that have changed
_MOST_SCANS = 3  # pages of each of those files
_MOST_EMBEDDED = 200  # passages of those files
_MOST_NOTES = 5


class Library:
    """The documents that serve one working folder. It keeps models and vectors loaded between searches."""

    def __init__(self, settings: Settings, may_read: Callable[[Path], bool]) -> None:
        self._settings, self._may_read = settings, may_read
        self._stored, self._unstored = Index.default(), Index(None)
        self._updaters = {
            index: Updater(index, settings.secrets, may_read, _MOST_SCANS) for index in (self._stored, self._unstored)
        }
        self._embedders: dict[str, Embedder] = {}
        self._matrices: dict[str, Matrix] = {}
        self._version: object = None  # of the index, when the matrices were loaded
        self._guard = threading.Lock()

    def search(self, query: str, limit: int) -> Findings:
        query = query.encode(errors="replace").decode()
        if not 0 < len(query.strip()) <= _LONGEST_QUERY:
            raise AgentError(f"Give a question or some words to search for, of up to {_LONGEST_QUERY} characters.")
        with self._guard:
            index, roots, notes = self._sources()
            updater = self._updaters[index]
            notes += self._catch_up(updater, roots)
            refreshed: set[Path] = set()
            while True:  # a file that has changed is read again, which may change the order
                ranked, more_notes = self._ranked(index, roots, query)
                before = len(refreshed)
                excerpts = list(islice(self._current(updater, ranked, refreshed), limit))
                if len(refreshed) == before:
                    return Findings(excerpts, notes + more_notes + self._file_notes(index, roots, excerpts))

    def _sources(self) -> tuple[Index, list[Root], list[str]]:
        folder = self._settings.folder
        if roots := [root for root in self._stored.roots() if root.serves(folder)]:
            return self._stored, roots, []
        remedy = "The user can run `agentcli index DIR` here"
        files = list(islice(walk(folder), _UNINDEXED_FILES + 1))
        sizes = [path.lstat().st_size for path in files if path.suffix.lower() in ENDINGS]
        if not sizes or len(files) > _UNINDEXED_FILES or sum(sizes) > _UNINDEXED_BYTES:
            raise AgentError(
                f"No documents are indexed for this folder. {remedy}, with DIR the folder that holds them."
            )
        root = self._unstored.add_root(folder, "", folder)
        notes = [f"Nothing is indexed, so this folder's documents were searched by keywords alone. {remedy}."]
        return self._unstored, [root], notes

    def _catch_up(self, updater: Updater, roots: list[Root]) -> list[str]:
        """Reads the files that were added, renamed or changed, and says which of them the search will miss."""
        deadline, notes, postponed = time.monotonic() + _CATCH_UP_SECONDS, [], 0
        skipped: dict[Path, str] = {}
        for root in roots:
            try:
                report = updater.catch_up(root, deadline)
            except AgentError as error:  # as when its disk is unplugged, or ours is full
                notes.append(f"Changes to {self._shown(root.path)} were not read. {error}")
                continue
            skipped |= dict(report.skipped)
            postponed += report.postponed
            if report.read and root.model and embeddings.is_installed():
                from agentcli.knowledge.embeddings.vectors import embed_files

                with suppress(AgentError):  # embedding the query will meet the same error, and report it
                    embed_files(updater.index, root.model, self._embedder(root.model), report.read, _MOST_EMBEDDED)
        if postponed:
            notes.append(f"New or changed files not read yet: {postponed:,}. `agentcli index DIR` reads them all.")
        return notes + _first([f"Skipped {self._shown(path)}: {reason}." for path, reason in skipped.items()])

    def _file_notes(self, index: Index, roots: list[Root], excerpts: list[Excerpt]) -> list[str]:
        """All notes on the files that are quoted, and then unread pages of others, which may hold the answer."""
        quoted = {each.path for each in excerpts}
        notes = [
            (path not in quoted, f"{self._shown(path)}: {note}")
            for path, notes in index.notes().items()
            for note in notes
            if path in quoted or (is_unread(note) and any(path.is_relative_to(root.path) for root in roots))
            if self._may_read(path)
        ]
        return _first([note for _, note in sorted(notes)])

    def _shown(self, path: Path) -> str:
        folder = self._settings.folder
        name = (path.relative_to(folder) if folder in path.parents else path).as_posix()
        return name.encode(errors="surrogateescape").decode(errors="replace")

    def _embedder(self, model: str) -> Embedder:
        from agentcli.knowledge.embeddings.vectors import open_embedder

        if model not in self._embedders:
            self._embedders[model] = open_embedder(self._settings, model)
        return self._embedders[model]

    def _ranked(self, index: Index, roots: list[Root], query: str) -> tuple[list[int], list[str]]:
        """Adds the scores, not the ranks, so a few chance words cannot outweigh a match in another language."""
        with index.database.transaction(write=False) as connection:
            by_words = keywords.scores(connection, query, scope(roots), _CANDIDATES)
            version = roots, connection.execute("PRAGMA data_version").fetchone(), connection.total_changes
        if version != self._version:
            self._matrices, self._version = {}, version
        by_meaning: dict[int, float] = {}
        notes = []
        for model in sorted({root.model for root in roots} - {""}):
            try:
                by_meaning |= self._by_meaning([root for root in roots if root.model == model], query, by_words)
            except AgentError as error:
                notes.append(f"Searched by keywords alone. {error}")
        # A passage that has no vector yet is judged by its words twice, so that it can still come first.
        total = {
            each: by_words.get(each, 0) + by_meaning.get(each, score) for each, score in (by_words | by_meaning).items()
        }
        return sorted(total, key=lambda each: (-total[each], each)), notes

    def _by_meaning(self, roots: list[Root], query: str, also: dict[int, float]) -> dict[int, float]:
        if not embeddings.is_installed():
            raise AgentError(embeddings.missing_extra())
        from agentcli.knowledge.embeddings.vectors import Matrix

        model = roots[0].model
        if model not in self._matrices:
            self._matrices[model] = Matrix(self._stored, model, roots)
        if not self._matrices[model].rows:
            raise AgentError("The embeddings are not made yet, which `agentcli index DIR` does.")
        return self._matrices[model].scores(self._embedder(model)([query]), _CANDIDATES, also)

    def _current(self, updater: Updater, ranked: list[int], refreshed: set[Path]) -> Iterator[Excerpt]:
        """Leaves out files that are gone or may not be read, and adds those that had changed to `refreshed`."""
        query = """
            SELECT files.path, place, text FROM json_each(?) JOIN passages ON passages.id = value
            JOIN files ON files.id = file ORDER BY key
        """
        for name, place, text in updater.index.database.rows(query, [str(ranked)]):
            path = Path(os.fsdecode(name))
            try:
                if self._may_read(path):
                    if updater.refresh(path)[1] != "unchanged":
                        refreshed.add(path)
                    yield Excerpt(path, place, text)
            except Unreadable:
                continue


def _first(notes: list[str]) -> list[str]:
    more = len(notes) - _MOST_NOTES
    return notes[:_MOST_NOTES] + [f"{more:,} more like these, which `agentcli index DIR` lists."] * (more > 0)
