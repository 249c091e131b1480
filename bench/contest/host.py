"""The measurements that run in a system's own process."""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import cycle, islice
from statistics import median
from typing import NamedTuple

import numpy as np

from bench.contest.worker import FORK, Worker
from bench.jsonl import Json
from bench.measure import WARM_UP, Samples, Stopwatch, Trial, tune
from bench.process import MB
from bench.systems import OURS, Kind, System
from bench.workload.variants import CALLERS_PER_CLASS

WRITES_PER_S = 100
CHANGES_PER_S = 10
TURN = 100  # Queries in a row: enough to warm the processor's caches, and over before the noise changes.
TURN_WARM_UP_S = 0.02
CLIENT_TIMEOUT_S = 600


class Lane(NamedTuple):
    """One series of searches."""

    kind: Kind
    cohort: str
    setting: Json


class Host:
    def __init__(self, name: str, system: System, *, server: bool) -> None:
        self._name, self._system, self._server = name, system, server
        self._work, self._seconds = system.work, float(system.args.seconds)
        self._idle_mb = 0.0 if server else system.resident_mb()
        self._samples: dict[str, Samples] = {}
        self._stop_writing = FORK.Event()

    def close(self) -> None:
        self._stop_writing.set()
        self._system.close()

    def describe(self) -> tuple[tuple[Kind, ...], list[Json]]:
        return self._system.kinds, [setting for ladder in self._system.ladders() for setting in ladder]

    def _first_answer(self) -> None:
        """For the caller who sees most, and so in the largest tenant."""
        search = self._system.searcher("vector", self._system.ladders()[0][0])
        Samples(self._work).take(search, self._work.widest)

    def load(self) -> Json:
        with Stopwatch() as setup:
            self._system.create()
        with Stopwatch() as load:
            self._system.load()
            self._first_answer()  # An index that is built on first use is part of loading.
        return {
            "version": self._system.version(),
            "setup_s": setup.seconds,
            "load_s": load.seconds,
            "disk_mb": self._system.disk_bytes() / MB,
            "loaded_mb": self.resident_mb() if self._name == OURS else None,
        }

    def index_words(self) -> float:
        with Stopwatch() as watch:
            self._system.index_words()
        return watch.seconds

    def index_data(self) -> Json:
        return {str(path): size for path, size in self._system.index_data().items()}

    def open(self) -> float:
        self._stop_writing.clear()
        with Stopwatch() as watch:
            self._system.open()
            self._first_answer()
        return watch.seconds

    def resident_mb(self) -> float:
        return self._system.resident_mb() - self._idle_mb

    def tune(self, kind: Kind, cohort: str) -> tuple[Trial, list[Trial]]:
        return tune(self._system, kind, self._work.requests[cohort], self._seconds)

    def warm(self, lane: Lane, seconds: float) -> None:
        """Search once as each caller, so that whatever loads on demand has."""
        search = self._system.searcher(lane.kind, lane.setting)
        Samples(self._work, lane.kind).run(
            search, self._work.requests[lane.cohort][-CALLERS_PER_CLASS:], seconds
        )

    def turn(self, series: str, lane: Lane, seconds: float) -> int:
        """Continue a series where it stopped. Says how many searches it has."""
        samples = self._samples.setdefault(series, Samples(self._work, lane.kind))
        search, requests = self._system.searcher(lane.kind, lane.setting), self._work.requests[lane.cohort]
        start = len(samples.times_ms) % len(requests)
        if samples.times_ms and samples.times_ms[-1] < 1000 * TURN_WARM_UP_S:
            # Other requests than those timed, and other ones each turn.
            earlier = (requests[start - back] for back in range(1, WARM_UP + 1))
            Samples(self._work, lane.kind).run(search, earlier, TURN_WARM_UP_S)
        samples.run(search, requests[start : start + TURN], seconds)
        return len(samples.times_ms)

    def finish(self, series: str, lane: Lane) -> Trial:
        return self._samples.pop(series).trial(lane.setting)

    def throughput(self, lane: Lane, clients: int) -> float:
        """Searches a second, from several clients that each wait for one answer before they ask again."""
        self._ready = FORK.Barrier(clients, timeout=CLIENT_TIMEOUT_S)
        with ExitStack() as stack:
            rates = [self._beside(stack, Host._client, lane, number / clients) for number in range(clients)]
            return sum(float(rate()["per_s"]) for rate in rates)

    def _beside(self, stack: ExitStack, job: Callable[..., Json], *arguments: object) -> Callable[[], Json]:
        """Start a job: in another process for a server, else in a thread. The result waits for its end."""
        if not self._server:
            return stack.enter_context(ThreadPoolExecutor(1)).submit(job, self, *arguments).result
        worker = stack.enter_context(closing(Worker(lambda: _Guest(self, self._system), CLIENT_TIMEOUT_S)))
        worker.send(_Guest.run, job, *arguments)
        return worker.receive

    def _client(self, lane: Lane, offset: float) -> Json:
        search, requests = self._system.searcher(lane.kind, lane.setting), self._work.requests[lane.cohort]
        stream, samples = islice(cycle(requests), int(offset * len(requests)), None), Samples(self._work)
        try:
            Samples(self._work).run(search, islice(stream, WARM_UP), TURN_WARM_UP_S)
        finally:
            self._ready.wait()
        with Stopwatch() as watch:
            samples.run(search, stream, self._seconds)
        return {"per_s": len(samples.times_ms) / watch.seconds}

    def under_writes(self, lanes: list[Lane]) -> tuple[list[Trial], list[Trial], Json]:
        """The lanes when quiet and then under writes, and how the writer fared."""
        quiet = self._rotate(lanes)
        with ExitStack() as stack:
            writer = self._beside(stack, Host._write)
            try:
                busy = self._rotate(lanes)
            finally:
                self._stop_writing.set()
            return quiet, busy, writer()

    def _rotate(self, lanes: list[Lane]) -> list[Trial]:
        deadline = time.perf_counter() + self._seconds * len(lanes)
        for turn, (number, lane) in enumerate(cycle(enumerate(lanes))):
            if turn >= len(lanes) and time.perf_counter() > deadline:
                break
            self.turn(str(number), lane, self._seconds / 10)
        return [self.finish(str(number), lane) for number, lane in enumerate(lanes)]

    def _write(self) -> Json:
        """One writer that keeps to a timetable, or comes as near as it can."""
        documents = self._work.documents
        order = np.random.default_rng(self._system.args.seed).permutation(len(documents))
        period = 1 + WRITES_PER_S // CHANGES_PER_S
        writes: list[float] = []
        changes: list[float] = []
        start = time.perf_counter()
        for step, number in enumerate(cycle(order)):
            due = start + step / (WRITES_PER_S + CHANGES_PER_S)
            if self._stop_writing.wait(max(0, due - time.perf_counter())):
                break
            document, writing = documents[number], step % period
            with Stopwatch() as watch:
                if writing:
                    self._system.add_twin(document)
                else:  # A new list of readers each time. No caller is added, so the right answers stay.
                    self._system.set_readers(document, [*document.readers, f"user:newcomer-{step}"])
            (writes if writing else changes).append(watch.ms)
        seconds = time.perf_counter() - start
        return {
            "writes_per_s": len(writes) / seconds,
            "changes_per_s": len(changes) / seconds,
            "write_ms": median(writes or [math.nan]),
            "change_ms": median(changes or [math.nan]),
        }


class _Guest:
    """A host's forked copy as one more client of its server, which it must leave running."""

    def __init__(self, host: Host, system: System) -> None:
        self._host = host
        system.reconnect()

    def run(self, job: Callable[..., Json], *arguments: object) -> Json:
        return job(self._host, *arguments)

    def close(self) -> None:
        """Its connection goes with the process."""
