"""A workload in Bailiwick, through HTTP and with a token for each caller."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import BenchError
from bench.client import Client
from bench.jsonl import Json
from bench.server import Server
from bench.systems import Hits, Kind
from bench.workload import Request, Workload
from bench.workload.access import RECENT, Document, K
from bench.workload.corpus import Vectors

BATCH_PASSAGES = 2_000
TWIN = "+"


@contextmanager
def launch(work: Workload, binary: Path) -> Iterator["Bailiwick"]:
    with (
        TemporaryDirectory(prefix="bench-") as folder,
        Server(binary, Path(folder), f"byo:{work.corpus.dimensions}") as server,
    ):
        yield Bailiwick(work, server)


class Bailiwick:
    def __init__(self, work: Workload, server: Server, *, packed: bool = False) -> None:
        """`packed` sends vectors as the base64 of their bytes."""
        self.server = server
        self._work = work
        self._packed = packed
        self._curators: dict[str, str] = {}
        for tenant in dict.fromkeys(document.tenant for document in work.documents):
            server.ensure_tenant(tenant)
            self._curators[tenant] = server.token(tenant, "loader", role="curator")
        self.tokens = {c: server.token(c.tenant, c.subject, c.groups) for c in work.callers}
        self._ids: dict[str, str] = {}
        self._passages: dict[str, list[int]] = {}

    def version(self) -> str:
        return self.server.version()

    def load(self, connections: int = 1) -> None:
        queue = list(batches(self._work.documents))

        def send(first: int) -> None:
            with closing(Client(self.server.port)) as client:
                for batch in queue[first::connections]:
                    self.store(batch, client)

        with ThreadPoolExecutor(connections) as pool:
            list(pool.map(send, range(connections)))

    def store(self, batch: list[Document], client: Client | None = None) -> None:
        """Write documents of one tenant in one request."""
        texts, vectors = self._work.corpus.texts, self._work.corpus.vectors
        documents = [
            _document(d, [{"text": texts[row], "vector": self._vector(vectors[row])} for row in d.passages])
            for d in batch
        ]
        ids = self._write(client or self.server.client, batch[0].tenant, documents)
        for document, stored in zip(batch, ids, strict=True):
            self._ids[document.key] = stored
            self._passages[document.key] = document.passages

    def add_twin(self, document: Document) -> None:
        row, corpus = document.passages[0], self._work.corpus
        twin = _document(
            document, [{"text": corpus.texts[row], "vector": self._vector(-corpus.vectors[row])}]
        )
        self._write(self.server.client, document.tenant, [twin | {"key": document.key + TWIN}])

    def _write(self, client: Client, tenant: str, documents: list[Json]) -> list[str]:
        answer = client.call("POST", "/v1/documents", self._curators[tenant], {"documents": documents})
        for sent, stored in zip(documents, answer["documents"], strict=True):
            if stored["status"] == "quarantined" or stored["chunks"] != len(sent["chunks"]):
                raise BenchError(f"{sent['key']} was not stored as sent: {stored}")
        return [stored["id"] for stored in answer["documents"]]

    def _vector(self, vector: Vectors) -> Vectors | str:
        return b64encode(vector.astype("<f4", copy=False).data).decode() if self._packed else vector

    def body(self, kind: Kind, request: Request) -> Json:
        body: Json = {"mode": kind, "limit": K}
        if kind == "filtered":
            body |= {"mode": "vector", "filter": {"year": {"$gte": RECENT}}}
        if kind != "keyword":
            body["vector"] = self._vector(request.vector)
        if kind in ("keyword", "hybrid"):
            body["query"] = " ".join(request.words)
        return body

    def passages(self, key: str) -> list[int]:
        return self._passages[key.removesuffix(TWIN)]

    def hits(self, answer: Json) -> Hits:
        return [(self.passages(hit["key"])[hit["chunk"]], hit["text"]) for hit in answer["hits"]]

    def searcher(self, kind: Kind) -> Callable[[Request], Hits]:
        return lambda request: self.hits(
            self.server.call("POST", "/v1/search", self.tokens[request.caller], self.body(kind, request))
        )

    def set_readers(self, document: Document, readers: list[str]) -> None:
        path = f"/v1/documents/{self._ids[document.key]}/access"
        self.server.call("PUT", path, self._curators[document.tenant], {"readers": readers})


def _document(document: Document, chunks: list[Json]) -> Json:
    access = {"owner": document.owner, "readers": document.readers}
    return {"key": document.key, "chunks": chunks, "access": access, "metadata": {"year": document.year}}


def batches(documents: list[Document]) -> Iterator[list[Document]]:
    by_tenant = defaultdict(list)
    for document in documents:
        by_tenant[document.tenant].append(document)
    for queue in by_tenant.values():
        batch, passages = [], 0
        for document in queue:
            batch.append(document)
            passages += len(document.passages)
            if passages >= BATCH_PASSAGES or document is queue[-1]:
                yield batch
                batch, passages = [], 0
