"""Bailiwick in the contest. A setting's `via` names the interface; by default it is HTTP."""

import argparse
import sqlite3
import subprocess
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import orjson

from bench import BenchError
from bench.jsonl import Json
from bench.postgres import Postgres
from bench.process import disk_bytes
from bench.server import UNTHROTTLED, Server
from bench.systems import Hits, Kind, Search, System, Timed
from bench.systems.bailiwick import Bailiwick
from bench.workload import Request, Workload
from bench.workload.access import Document, K

DATABASE = "ours"
INDEX_TABLES = ("records", "features", "entries")
MCP_ACCEPT = "Accept: application/json, text/event-stream"


class Ours(System):
    def __init__(self, work: Workload, folder: Path, args: argparse.Namespace) -> None:
        super().__init__(work, folder, args)
        self._running = ExitStack()
        self._postgres = Postgres(args.postgres_bin, folder) if args.store == "postgres" else None
        self._bearer = ""

    def version(self) -> str:
        return self._server.version()

    def create(self) -> None:
        owner_url = self._running.enter_context(self._postgres).owner_url(DATABASE) if self._postgres else ""
        embedder = f"byo:{self.work.corpus.dimensions}"
        self._server = Server(self.args.binary, self.folder / "server", embedder, UNTHROTTLED, owner_url)
        self._running.enter_context(self._server)
        self._idle_mb = self._server.memory().resident_mb
        self._http = Bailiwick(self.work, self._server, packed=not self.args.plain_vectors)

    def load(self) -> None:
        self._http.load(self.args.loaders)

    def open(self) -> None:
        if self._postgres:
            self._postgres.start()
            self._running.callback(self._postgres.stop)
        self._running.enter_context(self._server)

    def close(self) -> None:
        self._running.close()

    def reconnect(self) -> None:
        self._server.reconnect()

    def ladders(self) -> list[list[Json]]:
        return [[{}]]

    def searcher(self, kind: Kind, setting: Json) -> Search:
        if "via" not in setting:
            return self._http.searcher(kind)
        ways: dict[str, Callable[[Kind, Request], Hits | Timed]] = {
            "process": self._in_process,
            "python": self._python,
            "mcp": self._mcp,
            "cli": self._cli,
        }
        return partial(ways[setting["via"]], kind)

    @cached_property
    def _program(self) -> subprocess.Popen[bytes]:
        return self._running.enter_context(self._server.beside(self.args.in_process))

    def _in_process(self, kind: Kind, request: Request) -> Timed:
        asked = {"token": self._http.tokens[request.caller], "requests": [self._http.body(kind, request)]}
        stdin, stdout = self._program.stdin, self._program.stdout
        if not (stdin and stdout):
            raise BenchError(f"{self.args.in_process} has no pipes")
        stdin.write(orjson.dumps(asked, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE))
        stdin.flush()
        if not (line := stdout.readline()):
            raise BenchError(f"{self.args.in_process} ended without an answer")
        answer = orjson.loads(line)
        return Timed(self._http.hits(answer["answers"][0]), answer["nanos"][0] / 1e6)

    @cached_property
    def _client(self) -> Any:
        from bailiwick import Client  # Late, as only one section needs it.

        return self._running.enter_context(Client(self._server.url, lambda: self._bearer))

    def _python(self, kind: Kind, request: Request) -> Hits:
        self._bearer = self._http.tokens[request.caller]
        body = self._http.body(kind, request)
        if "vector" in body:
            body["vector"] = request.vector  # The client does its own encoding.
        return self._http.hits(self._client.search(**body))

    def _mcp(self, kind: Kind, request: Request) -> Hits:
        call = {"name": "search", "arguments": {"query": " ".join(request.words), "limit": K}}
        message = orjson.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
        headers = f"Authorization: Bearer {self._http.tokens[request.caller]}\r\n{MCP_ACCEPT}"
        answer = orjson.loads(self._server.client.exchange("POST", "/mcp", headers, message))
        texts, hits = self.work.corpus.texts, []
        for item in answer["result"]["structuredContent"]["results"]:
            # A result names its document, but not which chunk it is.
            rows = self._http.passages(item["source"]["key"])
            hits.append((next((row for row in rows if texts[row] == item["text"]), rows[0]), item["text"]))
        return hits

    def _cli(self, kind: Kind, request: Request) -> Hits:
        target = ("--url", self._server.url, "--token", self._http.tokens[request.caller], "--json")
        printed = self._server.run(*target, "search", "--mode", kind, " ".join(request.words))
        return self._http.hits(orjson.loads(printed))

    def add_twin(self, document: Document) -> None:
        self._http.add_twin(document)

    def set_readers(self, document: Document, readers: list[str]) -> None:
        self._http.set_readers(document, readers)

    def disk_bytes(self) -> int:
        return self._postgres.database_bytes(DATABASE) if self._postgres else disk_bytes(self._server.data)

    def resident_mb(self) -> float:
        return self._server.memory().resident_mb - self._idle_mb

    def index_data(self) -> dict[Path, int]:
        """The largest tenant's database, for as many bytes as the tables that the index is built from."""
        if self._postgres:
            return {}
        tenant = max((self._server.data / "tenants").iterdir(), key=disk_bytes)
        with closing(sqlite3.connect(tenant / "records.db")) as db:
            query = "SELECT pgsize FROM dbstat WHERE name = ? AND aggregate = TRUE"
            return {tenant / "records.db": sum(n for t in INDEX_TABLES for (n,) in db.execute(query, [t]))}
