"""A database that is dead or frozen, and an embedder that takes its time."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

from bench.postgres import Postgres
from bench.server import Server
from fakes import json_service

NOTE = {"memories": [{"text": "note", "key": "k", "access": {"readers": ["user:bo"]}}]}
KEYWORD = {"query": "note", "mode": "keyword"}


def client(server: Server, subject: str) -> httpx.Client:
    headers = {"authorization": f"Bearer {server.token('default', subject)}"}
    return httpx.Client(base_url=f"http://127.0.0.1:{server.port}", headers=headers, timeout=60)


def eventually(holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def dead(postgres: Postgres) -> Iterator[None]:
    postgres.stop()
    yield
    postgres.start()


@contextmanager
def frozen(postgres: Postgres) -> Iterator[None]:
    """As behind a network that drops packets: connections stay open, and nothing comes back."""
    with postgres.connect() as db:
        folder = db.execute("SHOW data_directory").fetchall()[0][0]
        backends = [pid for (pid,) in db.execute("SELECT pid FROM pg_stat_activity")]
    pids = [int((Path(folder) / "postmaster.pid").read_text().split()[0]), *backends]

    def send(sent: signal.Signals) -> None:
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, sent)

    send(signal.SIGSTOP)
    try:
        yield
    finally:
        send(signal.SIGCONT)


def test_without_its_database_a_node_gives_503_and_no_hit_and_then_recovers(
    binary: Path, tmp_path: Path, postgres: Postgres
) -> None:
    config = "[postgres]\ntimeout_seconds = 1\nwait_seconds = 1\n"
    url = f"{postgres.owner_url('pool')}&connect_timeout=1"
    with Server(binary, tmp_path, "none", config, url) as server, ThreadPoolExecutor(24) as pool:
        ana, bo = client(server, "ana"), client(server, "bo")
        requests = [
            lambda: bo.post("/v1/search", json=KEYWORD),
            lambda: ana.post("/v1/memories", json=NOTE),
            lambda: ana.get("/v1/me"),
            lambda: ana.get("/ready"),
        ]
        for outage in (dead, frozen):
            eventually(lambda: all(request().is_success for request in requests))
            with outage(postgres):
                # More than the pool has connections.
                statuses = list(pool.map(lambda request: request().status_code, requests * 6))
                assert set(statuses) == {503}
                assert ana.get("/health").is_success
        eventually(lambda: all(request().is_success for request in requests))
        assert len(bo.post("/v1/search", json=KEYWORD).json()["hits"]) == 1
        server.run("audit", "verify")


def test_requests_that_wait_for_the_embedder_hold_up_no_search_and_no_revocation(
    binary: Path, tmp_path: Path
) -> None:
    waiting, release = threading.Semaphore(0), threading.Event()

    def embed(asked: Any) -> object:
        if "slow" in asked["input"][0]:
            waiting.release()
            release.wait(60)
        return {"data": [{"index": at, "embedding": [1, 0]} for at, _ in enumerate(asked["input"])]}

    with (
        json_service(embed) as url,
        Server(binary, tmp_path, url, "embedding.model = 'tiny'\n") as server,
        ThreadPoolExecutor(64) as pool,
    ):
        ana, bo = client(server, "ana"), client(server, "bo")
        note = ana.post("/v1/memories", json=NOTE).json()["memories"][0]["id"]
        # More than have a thread of their own in the server.
        searches, writes = [], []
        for at in range(20):
            searches.append(pool.submit(bo.post, "/v1/search", json={"query": f"slow note {at}"}))
            assert waiting.acquire(timeout=30)
            derived = {"memories": [{"text": f"slow {at}", "derived_from": [note]}]}
            writes.append(pool.submit(bo.post, "/v1/memories", json=derived))
            assert waiting.acquire(timeout=30)
        assert len(bo.post("/v1/search", json=KEYWORD).json()["hits"]) == 1
        assert ana.put(f"/v1/memories/{note}/access", json={}).is_success
        release.set()
        # What began before the revocation ends after it, and is bound by it.
        assert [search.result().json()["hits"] for search in searches] == [[]] * 20
        assert {write.result().status_code for write in writes} == {404}
