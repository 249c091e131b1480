"""Qdrant's engine in process: one segment in memory, payload indexes, and a graph over 8-bit codes."""

from importlib.metadata import version
from typing import Any

import qdrant_edge as q

from bench.jsonl import Json
from bench.measure import Stopwatch
from bench.systems import EFFORTS, Kind, Search, System, Timed
from bench.workload import Request
from bench.workload.access import RECENT, Caller, Document, K
from bench.workload.corpus import Vectors

BATCH = 5_000
LINKS = 16
RRF_K = 60


class Qdrant(System):
    _shard: Any = None

    def version(self) -> str:
        return f"qdrant-edge {version('qdrant-edge-py')}"

    def load(self) -> None:
        corpus = self.work.corpus
        # For many tenants, Qdrant advises a graph for each and no global one.
        graph = q.HnswIndexConfig(
            m=0 if self.pooled else LINKS, payload_m=LINKS, ef_construct=100, full_scan_threshold=10_000
        )
        config = q.EdgeConfig(
            vectors=self._vectors(),
            on_disk_payload=False,
            hnsw_config=graph,
            quantization_config=q.ScalarQuantizationConfig(q.ScalarType.Int8, always_ram=True),
            optimizers=q.EdgeOptimizersConfig(default_segment_number=1, max_segment_size=10**8),
        )
        self._shard = q.EdgeShard.create(str(self.folder), config)
        self._index("acl", q.KeywordIndexParams(enable_hnsw=not self.pooled))
        self._index("year", q.IntegerIndexParams(lookup=False, range=True, enable_hnsw=False))
        if self.pooled:
            self._index("tenant", q.KeywordIndexParams(is_tenant=True))
        for rows in self.rows(BATCH):
            points = [self._point(row, document, corpus.vectors[row]) for row, document in rows]
            self._shard.update(q.UpdateOperation.upsert_points(points))
        self._shard.optimize()
        self._shard.flush()

    def _point(self, number: int, document: Document, vector: Vectors) -> Any:
        text = self.work.corpus.texts[number % self.total]
        payload = {"tenant": document.tenant, "acl": document.acl, "year": document.year, "text": text}
        return q.Point(number, vector.tolist(), payload)

    def _index(self, field: str, params: Any) -> None:
        self._shard.update(q.UpdateOperation.create_field_index(field, params))

    def index_words(self) -> None:
        stemmer = q.SnowballParams(q.SnowballLanguage.English)
        params = q.TextIndexParams(
            stopwords=q.Language.English, stemmer=stemmer, scoring=True, enable_hnsw=False
        )
        self._index("text", params)
        self._shard.flush()

    def open(self) -> None:
        # Measured: with more search threads, each answer comes later.
        self._shard = q.EdgeShard.load(str(self.folder), q.EdgeConfig(self._vectors(), max_search_threads=1))

    def _vectors(self) -> Any:
        return q.EdgeVectorParams(self.work.corpus.dimensions, q.Distance.Dot)

    def close(self) -> None:
        if self._shard:
            self._shard.close()
        self._shard = None

    def ladders(self) -> list[list[Json]]:
        plans = ("int8", "int8 acorn", "float")
        return [*([{"plan": plan, "ef": ef} for ef in EFFORTS] for plan in plans), [{"plan": "exact"}]]

    def _filter(self, caller: Caller, kind: Kind) -> Any:
        must = [q.FieldCondition("tenant", match=q.MatchValue(caller.tenant))] if self.pooled else []
        must.append(q.FieldCondition("acl", match=q.MatchAny(caller.principals)))
        if kind == "filtered":
            must.append(q.FieldCondition("year", range=q.RangeFloat(gte=RECENT)))
        return q.Filter(must=must)

    def searcher(self, kind: Kind, setting: Json) -> Search:
        plan = setting["plan"]
        params = q.SearchParams(
            hnsw_ef=setting.get("ef"),
            exact=plan == "exact",
            quantization=q.QuantizationSearchParams(
                ignore="int8" not in plan, rescore=True, oversampling=1.5
            ),
            acorn=q.AcornSearchParams(enable="acorn" in plan, max_selectivity=1.0),
        )

        def search(request: Request) -> Timed:
            allowed = self._filter(request.caller, kind)
            near = {"query": q.Query.Nearest(request.vector.tolist()), "params": params, "filter": allowed}
            worded = {"query": q.TextQuery("text", " ".join(request.words)), "filter": allowed}
            wanted = worded if kind == "keyword" else near
            if kind == "hybrid":
                legs = [q.Prefetch(K, **near), q.Prefetch(K, **worded)]
                wanted = {"query": q.Fusion.Rrf(RRF_K), "prefetches": legs}
            query = q.QueryRequest(K, with_payload=["text"], **wanted)
            with Stopwatch() as watch:
                found = self._shard.query(query)
            return Timed([(hit.id % self.total, hit.payload["text"]) for hit in found], watch.ms)

        return search

    def add_twin(self, document: Document) -> None:
        row = document.passages[0]
        twin = self._point(self.total + row, document, -self.work.corpus.vectors[row])
        self._shard.update(q.UpdateOperation.upsert_points([twin]))

    def set_readers(self, document: Document, readers: list[str]) -> None:
        acl = {"acl": [document.owner, *readers]}
        self._shard.update(q.UpdateOperation.set_payload(document.passages, acl))
