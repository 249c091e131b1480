"""Chroma in process, with the principals as a list in each passage's metadata. It ranks by vector only."""

from importlib.metadata import version
from typing import Any

import chromadb

from bench.jsonl import Json
from bench.systems import EXACT_KINDS, Hits, Kind, Search, System
from bench.workload import Request
from bench.workload.access import RECENT, Document, K
from bench.workload.corpus import Vectors

BATCH = 5_000
COLLECTION = "chunks"
# From its default up. Less gains nothing, as the filter takes far longer than the graph.
EFFORTS = (100, 400)


class Chroma(System):
    kinds = EXACT_KINDS
    _client: Any = None

    def version(self) -> str:
        return f"Chroma {version('chromadb')}"

    def create(self) -> None:
        self._client = chromadb.PersistentClient(self.folder, chromadb.Settings(anonymized_telemetry=False))

    def load(self) -> None:
        self._chunks = self._client.create_collection(
            COLLECTION, embedding_function=None, configuration={"hnsw": {"space": "ip"}}
        )
        for rows in self.rows(BATCH):
            self._add(rows, self.work.corpus.vectors[[row for row, _ in rows]])

    def _add(self, rows: list[tuple[int, Document]], vectors: Vectors) -> None:
        self._chunks.add(
            ids=[str(row) for row, _ in rows],
            embeddings=vectors,
            documents=[self.work.corpus.texts[row % self.total] for row, _ in rows],
            metadatas=[{"tenant": d.tenant, "acl": d.acl, "year": d.year} for _, d in rows],
        )

    def open(self) -> None:
        self.create()
        self._chunks = self._client.get_collection(COLLECTION, embedding_function=None)

    def close(self) -> None:
        if self._client:
            self._client.close()
        self._client = None

    def ladders(self) -> list[list[Json]]:
        return [[{"ef": ef} for ef in EFFORTS]]

    def searcher(self, kind: Kind, setting: Json) -> Search:
        if self._chunks.configuration["hnsw"]["ef_search"] != setting["ef"]:
            self._chunks.modify(configuration={"hnsw": {"ef_search": setting["ef"]}})
            self.close()  # An index that is loaded keeps the old one.
            self.open()

        def search(request: Request) -> Hits:
            terms: list[Json] = [{"tenant": request.caller.tenant}] if self.pooled else []
            terms.append({"$or": [{"acl": {"$contains": one}} for one in request.caller.principals]})
            if kind == "filtered":
                terms.append({"year": {"$gte": RECENT}})
            where = {"$and": terms} if len(terms) > 1 else terms[0]
            found = self._chunks.query(request.vector[None], n_results=K, where=where, include=["documents"])
            rows = (int(row) % self.total for row in found["ids"][0])
            return list(zip(rows, found["documents"][0], strict=True))

        return search

    def add_twin(self, document: Document) -> None:
        row = document.passages[0]
        self._add([(self.total + row, document)], -self.work.corpus.vectors[[row]])

    def set_readers(self, document: Document, readers: list[str]) -> None:
        ids = [str(row) for row in document.passages]
        self._chunks.update(ids, metadatas=[{"acl": [document.owner, *readers]} for _ in ids])
