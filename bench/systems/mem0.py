"""Open-source Mem0 on its default store, by vector only. A tenant is its user, and access is metadata."""

import argparse
from pathlib import Path

from bench.jsonl import Json
from bench.systems import EXACT_KINDS, Hits, Kind, Search, System
from bench.systems.memories import Mem0, import_mem0
from bench.workload import Request, Workload
from bench.workload.access import RECENT, K


class Mem0Store(System):
    kinds = EXACT_KINDS
    _mem0: Mem0

    def __init__(self, work: Workload, folder: Path, args: argparse.Namespace) -> None:
        super().__init__(work, folder, args)
        import_mem0(folder)  # Now, so that it counts neither as starting nor as the data's memory.

    def version(self) -> str:
        return self._mem0.version

    def open(self) -> None:
        self._mem0 = Mem0(self.folder, self.work.corpus.dimensions)

    create = open

    def load(self) -> None:
        details = [
            {"user_id": document.tenant, "acl": document.acl, "year": document.year, "row": row}
            for row, document in next(self.rows(self.total))
        ]
        self._mem0.preload(self.work.corpus.texts, self.work.corpus.vectors, details)

    def close(self) -> None:
        if hasattr(self, "_mem0"):
            self._mem0.close()
            del self._mem0

    def ladders(self) -> list[list[Json]]:
        return [[{}]]

    def searcher(self, kind: Kind, setting: Json) -> Search:
        def search(request: Request) -> Hits:
            filters: Json = {"user_id": request.caller.tenant, "acl": {"in": request.caller.principals}}
            if kind == "filtered":
                filters["year"] = {"gte": RECENT}
            self._mem0.given = request.vector
            found = self._mem0.memory.search(" ".join(request.words), filters=filters, top_k=K, threshold=0)
            return [(hit["metadata"]["row"], hit["memory"]) for hit in found["results"]]

        return search
