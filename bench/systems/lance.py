"""LanceDB in process, with scalar indexes as a prefilter and either of two indexes over 8-bit codes."""

from abc import abstractmethod
from importlib.metadata import version
from typing import Any

import lancedb
import pyarrow as pa
from lancedb.index import FTS, Bitmap, BTree, HnswSq, IvfSq, LabelList

from bench.jsonl import Json
from bench.systems import EFFORTS, Hits, Kind, Search, System
from bench.workload import Request
from bench.workload.access import RECENT, Document, K
from bench.workload.corpus import Vectors

TABLE = "chunks"
ROWS_PER_LIST = 4_096
PROBED_SHARES = (0.02, 0.04, 0.08, 0.125, 0.18, 0.25, 0.375, 0.5, 0.75, 1)


class _Lance(System):
    _table: Any = None

    def version(self) -> str:
        return f"LanceDB {version('lancedb')}"

    @abstractmethod
    def _vector_index(self) -> Any: ...

    @abstractmethod
    def _efforts(self) -> list[Json]: ...

    def _arrow(self, rows: list[tuple[int, Document]], vectors: Vectors) -> Any:
        return pa.table(
            {
                "id": [row for row, _ in rows],
                "tenant": [document.tenant for _, document in rows],
                "acl": [document.acl for _, document in rows],
                "year": [document.year for _, document in rows],
                "text": [self.work.corpus.texts[row % self.total] for row, _ in rows],
                "vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[-1]),
            }
        )

    def load(self) -> None:
        rows = self._arrow(next(self.rows(self.total)), self.work.corpus.vectors)
        self._table = lancedb.connect(self.folder).create_table(TABLE, rows)
        indexes = {"id": BTree(), "acl": LabelList(), "tenant": Bitmap(), "year": Bitmap()}
        for column, config in (indexes | {"vector": self._vector_index()}).items():
            self._table.create_index(column, config=config)

    def index_words(self) -> None:
        self._table.create_index("text", config=FTS())

    def open(self) -> None:
        self._table = lancedb.connect(self.folder).open_table(TABLE)

    def close(self) -> None:
        self._table = None

    def ladders(self) -> list[list[Json]]:
        return [self._efforts(), [effort | {"refine": 2} for effort in self._efforts()], [{"flat": True}]]

    def _where(self, request: Request, kind: Kind) -> str:
        # No generated name holds a quote.
        terms = [f"tenant = {request.caller.tenant!r}"] if self.pooled else []
        terms.append(f"array_has_any(acl, {request.caller.principals!r})")
        if kind == "filtered":
            terms.append(f"year >= {RECENT}")
        return " AND ".join(terms)

    def _ranking(self, request: Request, kind: Kind, setting: Json) -> Any:
        words = " ".join(request.words)
        if kind == "keyword":
            return self._table.search(words, query_type="fts").select(["id", "text", "_score"])
        if kind == "hybrid":
            query = self._table.search(query_type="hybrid").vector(request.vector).text(words)
            query = query.select(["id", "text"])
        else:
            query = self._table.search(request.vector).select(["id", "text", "_distance"])
        query = query.distance_type("cosine")
        if "flat" in setting:
            return query.bypass_vector_index()
        refine = setting.get("refine", 1)
        if refine > 1:
            query = query.refine_factor(refine)
        return (
            query.ef(max(setting["ef"], K * refine)) if "ef" in setting else query.nprobes(setting["probes"])
        )

    def searcher(self, kind: Kind, setting: Json) -> Search:
        def search(request: Request) -> Hits:
            query = self._ranking(request, kind, setting).where(self._where(request, kind), prefilter=True)
            found = query.limit(K).to_arrow()
            rows = (row % self.total for row in found["id"].to_pylist())
            return list(zip(rows, found["text"].to_pylist(), strict=True))

        return search

    def add_twin(self, document: Document) -> None:
        row = document.passages[0]
        self._table.add(self._arrow([(self.total + row, document)], -self.work.corpus.vectors[row]))

    def set_readers(self, document: Document, readers: list[str]) -> None:
        where = f"id BETWEEN {document.passages[0]} AND {document.passages[-1]}"
        self._table.update(where=where, values={"acl": [document.owner, *readers]})


class Hnsw(_Lance):
    def _vector_index(self) -> Any:
        return HnswSq(distance_type="cosine", num_partitions=1, m=16, ef_construction=100)

    def _efforts(self) -> list[Json]:
        return [{"ef": ef} for ef in EFFORTS]


class Ivf(_Lance):
    @property
    def _lists(self) -> int:
        return max(1, self.total // ROWS_PER_LIST)

    def _vector_index(self) -> Any:
        return IvfSq(distance_type="cosine", num_partitions=self._lists)

    def _efforts(self) -> list[Json]:
        return [
            {"probes": n} for n in sorted({max(1, round(share * self._lists)) for share in PROBED_SHARES})
        ]
