"""One user's memories in Bailiwick and in open-source Mem0, each through its Python interface.

Both packages are imported late, as most commands need neither.
"""

import hashlib
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol, cast
from uuid import uuid4

from bench import BenchError
from bench.jsonl import Json
from bench.server import Server
from bench.workload.corpus import Embedder, Vectors

USER = "ana"
HITS = 10
BATCH = 2_000
WEIGHTS = "onnx/model_quantized.onnx"
"""The file that Bailiwick runs."""


class Memories(Protocol):
    """A `vector` that is given takes the place of the text's embedding."""

    version: str

    def preload(self, texts: list[str], vectors: Vectors) -> None: ...

    def add(self, text: str, vector: Vectors | None) -> None: ...

    def search(self, text: str, vector: Vectors | None) -> list[str]: ...


class Bailiwick:
    def __init__(self, server: Server) -> None:
        from bailiwick import Client

        self.version = server.version()
        self.client = Client(server.url, server.token("default", USER))

    def preload(self, texts: list[str], vectors: Vectors) -> None:
        for start in range(0, len(texts), BATCH):
            rows = range(start, min(start + BATCH, len(texts)))
            written = self.client.memories.add_many({"text": texts[r], "vector": vectors[r]} for r in rows)
            if any(one["status"] != "stored" for one in written):
                raise BenchError("a preloaded memory was not stored")

    def add(self, text: str, vector: Vectors | None) -> None:
        if self.client.memories.add(text, vector=vector)["status"] != "stored":
            raise BenchError(f"{text!r} was not stored")

    def search(self, text: str, vector: Vectors | None) -> list[str]:
        search = self.client.search
        found = search(text, limit=HITS) if vector is None else search(text, limit=HITS, vector=vector)
        return [hit["text"] for hit in found["hits"]]


def import_mem0(folder: Path) -> Any:
    """Its `Memory`, with telemetry off and without the extras, which would download models."""
    os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=str(folder))
    sys.modules.update(dict.fromkeys(["spacy", "fastembed"], cast(ModuleType, None)))
    # They say that the extras are missing, and that the embedded store is not meant to be large.
    logging.getLogger("mem0").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", message=".*[Ll]ocal")
    for used_later in ("openai", "qdrant_client"):
        import_module(used_later)
    return import_module("mem0").Memory


class Mem0:
    def __init__(self, folder: Path, dimensions: int) -> None:
        self.version = f"Mem0 {version('mem0ai')}"
        # Mem0 wants a key for these two, though one is replaced and the other is never called.
        unused = {
            "provider": "openai",
            "config": {"api_key": "unused", "openai_base_url": "http://127.0.0.1:9"},
        }
        store = {"path": str(folder / "qdrant"), "embedding_model_dims": dimensions, "on_disk": True}
        self.memory = import_mem0(folder).from_config(
            {
                "llm": unused,
                "embedder": unused,
                "vector_store": {"provider": "qdrant", "config": store},
                "history_db_path": str(folder / "history.db"),
            }
        )
        self.memory.embedding_model = self
        self.given: Vectors | None = None

    @cached_property
    def _model(self) -> Embedder:
        return Embedder(WEIGHTS)

    def close(self) -> None:
        self.memory.vector_store.client.close()

    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        vector: list[float] = (self._model([text])[0] if self.given is None else self.given).tolist()
        return vector

    def preload(self, texts: list[str], vectors: Vectors, details: list[Json] | None = None) -> None:
        """Writes the points that `add` would, without the store's sync after each."""
        store, now = self.memory.vector_store, datetime.now(UTC).isoformat()
        database = store.client._client.collections[store.collection_name].storage.storage
        (synchronous,) = database.execute("PRAGMA synchronous").fetchone()
        database.execute("PRAGMA synchronous = OFF")
        common = {"user_id": USER, "role": "user", "created_at": now, "updated_at": now}
        for start in range(0, len(texts), BATCH):
            payloads = [
                common
                | {"data": t, "text_lemmatized": t, "hash": hashlib.md5(t.encode()).hexdigest()}
                | (details[row] if details else {})
                for row, t in enumerate(texts[start : start + BATCH], start)
            ]
            store.insert(vectors[start : start + BATCH].tolist(), payloads, [str(uuid4()) for _ in payloads])
        database.execute(f"PRAGMA synchronous = {synchronous}")
        os.sync()

    def add(self, text: str, vector: Vectors | None) -> None:
        self.given = vector
        self.memory.add(text, user_id=USER, infer=False)

    def search(self, text: str, vector: Vectors | None) -> list[str]:
        self.given = vector
        found = self.memory.search(text, filters={"user_id": USER}, top_k=HITS)
        return [hit["memory"] for hit in found["results"]]


@contextmanager
def launch(binary: Path, folder: Path, dimensions: int) -> Iterator[tuple[Memories, Memories]]:
    (folder / "mem0").mkdir()
    with Server(binary, folder / "bailiwick", "local") as server:
        try:
            ours, theirs = Bailiwick(server), Mem0(folder / "mem0", dimensions)
        except ImportError as error:
            raise BenchError(
                f"{error}: run `pip install ./python -r python/requirements-test.txt`"
            ) from error
        with ours.client:
            try:
                yield ours, theirs
            finally:
                theirs.close()
