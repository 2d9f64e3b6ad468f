"""Makes the passages' vectors, and compares a query with all of them."""

from collections.abc import Callable, Iterable

import numpy as np

from agentcli.config.settings import Settings
from agentcli.errors import AgentError
from agentcli.events import Emit, Progress
from agentcli.knowledge.embeddings.encoder import Encoder, Floats
from agentcli.knowledge.index import Index, Root, scope
from agentcli.knowledge.passages import Passage

Embedder = Callable[[list[str]], Floats]

_BATCH = 10  # the most that DashScope takes in one request
_MISSING = " AND digest NOT IN (SELECT digest FROM vectors WHERE model = ?) GROUP BY digest ORDER BY id"
_STORED = "<f2"  # half the size, and the same order of results


def open_embedder(settings: Settings, model: str, emit: Emit | None = None) -> Embedder:
    """`emit` is given when indexing, which may download a model and wait for a server."""
    if model.startswith("local:"):
        from agentcli.knowledge.embeddings.download import model_folder

        return Encoder(model_folder(model.removeprefix("local:"), emit))
    from agentcli.knowledge.embeddings.provider import Provider

    return Provider(settings, model, patient=emit is not None)


def embed_missing(index: Index, root: Root, settings: Settings, emit: Emit) -> None:
    """Each batch is stored as it comes, so the next run goes on where an interrupted one stopped."""
    if ids := [passage for (passage,) in index.database.rows(scope([root]) + _MISSING, [root.model])]:
        _embed(index, root.model, open_embedder(settings, root.model, emit), ids, emit)


def embed_files(index: Index, model: str, embedder: Embedder, files: list[int], limit: int) -> None:
    """Embeds up to `limit` new passages of these files."""
    query = f"SELECT id FROM passages WHERE file IN (SELECT value FROM json_each(?)){_MISSING} LIMIT ?"
    ids = [passage for (passage,) in index.database.rows(query, [str(files), model, limit])]
    _embed(index, model, embedder, ids, lambda _: None)


def _embed(index: Index, model: str, embedder: Embedder, ids: list[int], emit: Emit) -> None:
    for start in range(0, len(ids), _BATCH):
        emit(Progress("Embedding", start, len(ids)))
        batch = ", ".join(map(str, ids[start : start + _BATCH]))
        if rows := index.database.rows(f"SELECT digest, place, title, text FROM passages WHERE id IN ({batch})"):
            vectors = _unit(embedder([Passage(*row[1:]).content for row in rows])).astype(_STORED)
            values = [(model, row[0], vector.tobytes()) for row, vector in zip(rows, vectors, strict=True)]
            with index.database.transaction() as connection:
                connection.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", values)
    emit(Progress("Embedding", len(ids), len(ids)))


class Matrix:
    """The vectors of some roots, in memory. Comparing with all of them is exact, and quick at this scale."""

    def __init__(self, index: Index, model: str, roots: list[Root]) -> None:
        query = f"SELECT id, vector FROM ({scope(roots, 'id, digest')}) JOIN vectors USING (digest) WHERE model = ?"
        rows = index.database.rows(query, [model])
        self._changed = AgentError(
            f"The vectors of '{model}' have changed in size. Run `agentcli index --forget DIR`, and index DIR again."
        )
        if len({len(vector) for _, vector in rows}) > 1:
            raise self._changed
        self._ids = [passage for passage, _ in rows]
        self.rows = {passage: row for row, passage in enumerate(self._ids)}
        self._vectors = np.empty((len(rows), len(rows[0][1]) // 2 if rows else 0), np.float32)
        for row, (_, vector) in enumerate(rows):
            self._vectors[row] = np.frombuffer(vector, _STORED)

    def scores(self, query: Floats, limit: int, also: Iterable[int]) -> dict[int, float]:
        """Of the nearest passages and those in `also`. Models differ in scale, so the best gets 1 and the mean 0."""
        if query.shape[-1] != self._vectors.shape[1]:
            raise self._changed
        cosines = np.einsum("ij,j", self._vectors, _unit(query)[0])  # unlike @, it waits for no BLAS threads
        scaled = (cosines - cosines.mean()) / max(cosines.max() - cosines.mean(), 1e-6)
        rows = [*np.argsort(-scaled)[:limit].tolist(), *(self.rows[each] for each in also if each in self.rows)]
        return {self._ids[row]: float(scaled[row]) for row in rows}


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12))
