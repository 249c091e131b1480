"""The benchmark's own honesty: its exact answers, its checks and its verdicts."""

import argparse
import os
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from bench import BenchError
from bench.contest.plot import plot
from bench.contest.rounds import Contest
from bench.contest.tables import report_of
from bench.jsonl import Json
from bench.systems import ENTRIES, Entry, Hits, Kind, Search, System
from bench.workload import Request, Workload
from bench.workload.corpus import Corpus
from bench.workload.scaling import scaled


@pytest.fixture(scope="module")
def work(tmp_path_factory: pytest.TempPathFactory) -> Workload:
    data, rng = tmp_path_factory.mktemp("bench"), np.random.default_rng(0)
    vectors = rng.standard_normal((1_020, 8), dtype=np.float32)
    texts = [f"passage number {row}" for row in range(1_020)]
    real = Corpus(texts[:1_000], np.arange(1_000) // 100, vectors[:1_000], texts[1_000:], vectors[1_000:])
    return Workload.open(scaled(real, data, 5_000, 16), data, "tenants", 1)


class Scan(System):
    """Right by brute force, except for the flaw that its name stands for."""

    def version(self) -> str:
        return "scan"

    def load(self) -> None:
        if self.folder.name == "lancedb-ivf":
            os._exit(3)

    def open(self) -> None: ...

    def close(self) -> None: ...

    def ladders(self) -> list[list[Json]]:
        return [[{"hits": 5}, {"hits": 10}]]

    def searcher(self, kind: Kind, setting: Json) -> Search:
        def search(request: Request) -> Hits:
            allowed = request.visible | (self.folder.name == "chroma")
            if kind == "filtered" and self.folder.name != "mem0":
                allowed &= self.work.recent
            ranked = np.argsort(-(self.work.corpus.vectors @ request.vector))
            return [(row, self.work.corpus.texts[row]) for row in ranked[allowed[ranked]][: setting["hits"]]]

        return search


def blank_run(**given: object) -> Json:
    run = {
        "variant": "tenants",
        "passages": 5_000,
        "dimensions": 16,
        "seed": 1,
        "store": "sqlite",
        "clients": 1,
    }
    return run | {part: {} for part in ("systems", "searches", "throughput", "interfaces", "writes")} | given


def hold(work: Workload, folder: Path, monkeypatch: pytest.MonkeyPatch, *systems: str) -> Json:
    monkeypatch.setattr(Entry, "make", lambda _, *arguments: Scan(*arguments))
    run = blank_run()
    args = argparse.Namespace(
        **blank_run() | {"systems": systems},
        sections=["vector", "filtered"],
        seconds=60,
        patience=60,
        keep=None,
        in_process=folder / "missing",
    )
    Contest(work, args, run, lambda: None).hold(folder)
    return run


def test_a_crash_loses_one_peer_and_brute_force_is_exact(
    work: Workload, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    run = hold(work, tmp_path, monkeypatch, "lancedb-ivf", "qdrant")
    assert run["systems"]["lancedb-ivf"]["failure"] == "its process ended with status 3"
    trials = [trial for by_cohort in run["searches"]["qdrant"].values() for trial in by_cohort.values()]
    assert [(trial["recall"], trial["queries"]) for trial in trials] == [(1, 20)] * 2 * len(work.requests)


@pytest.mark.parametrize(("system", "cause"), [("chroma", "hidden passage"), ("mem0", "against the filter")])
def test_a_wrong_hit_fails_the_run(
    work: Workload, tmp_path: Path, monkeypatch: pytest.MonkeyPatch, system: str, cause: str
) -> None:
    with pytest.raises(BenchError, match=cause):
        hold(work, tmp_path, monkeypatch, system)


@pytest.mark.parametrize(
    ("qdrant_ms", "goal", "met"), [(0.25, "at least 1", True), (0.35, "at least 2", False)]
)
def test_the_rival_is_the_fastest_accurate_peer_that_is_reached_alike(
    qdrant_ms: float, goal: str, met: bool
) -> None:
    times = {"bailiwick": 0.5, "bailiwick-in-process": 0.2, "pgvector": 1.5, "qdrant": qdrant_ms}
    times |= {"chroma": 0.01, "faiss": 0.01, "mem0": 9}
    searches = {
        name: {
            "vector": {
                "small": {"p50_ms": ms, "p99_ms": ms, "queries": 9, "recall": 1, "accurate": name != "chroma"}
            }
        }
        for name, ms in times.items()
    }
    run = blank_run(seen={"small": 30}, searches=searches, systems={name: {} for name in ENTRIES})
    socket, in_process = (t for t in report_of(run).targets if t.what.startswith("Vector p50"))
    assert (socket.measured, socket.met) == (3, True)
    assert (in_process.measured, in_process.goal, in_process.met) == (qdrant_ms / 0.2, goal, met)
    assert len(ElementTree.fromstring(plot([run])).findall("{*}circle")) == len(times)
