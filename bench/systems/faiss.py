"""FAISS, the floor: no database. Each caller's bitmap is made beforehand, and no text is fetched."""

from importlib.metadata import version
from typing import Any

import faiss
import numpy as np

from bench.jsonl import Json
from bench.measure import Stopwatch
from bench.systems import EFFORTS, EXACT_KINDS, Kind, Search, System, Timed
from bench.workload import Request
from bench.workload.access import K


class Faiss(System):
    kinds = EXACT_KINDS
    _graph: Any = None

    def version(self) -> str:
        return f"FAISS {version('faiss-cpu')}"

    def load(self) -> None:
        corpus = self.work.corpus
        self._graph = faiss.IndexHNSWFlat(corpus.dimensions, 16, faiss.METRIC_INNER_PRODUCT)
        self._graph.hnsw.efConstruction = 100
        self._graph.add(corpus.vectors)
        faiss.write_index(self._graph, str(self.folder / "index"))

    def open(self) -> None:
        self._graph = faiss.read_index(str(self.folder / "index"))

    def close(self) -> None:
        self._graph = None

    def ladders(self) -> list[list[Json]]:
        return [[{"plan": "flat"}], [{"plan": "hnsw", "ef": ef} for ef in EFFORTS]]

    def searcher(self, kind: Kind, setting: Json) -> Search:
        graph, texts = setting["plan"] == "hnsw", self.work.corpus.texts
        index = self._graph if graph else faiss.downcast_index(self._graph.storage)

        def search(request: Request) -> Timed:
            faiss.omp_set_num_threads(1)  # It holds for one thread.
            allowed = request.visible & self.work.recent if kind == "filtered" else request.visible
            bitmap = np.packbits(allowed, bitorder="little")
            selector = faiss.IDSelectorBitmap(bitmap)
            params = faiss.SearchParametersHNSW(efSearch=setting["ef"]) if graph else faiss.SearchParameters()
            params.sel = selector
            with Stopwatch() as watch:
                _, found = index.search(request.vector[None], K, params=params)
            return Timed([(row, texts[row]) for row in found[0].tolist() if row >= 0], watch.ms)

        return search
