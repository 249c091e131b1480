"""Timing searches, checking their answers and finding a system's best setting."""

import math
import time
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import Self

import numpy as np

from bench import BenchError
from bench.jsonl import Json
from bench.systems import Mode, Search, System
from bench.workload import Request

WARM_UP = 10
MIN_QUERIES = 100
TUNED_RECALL = 0.95
# After so many queries, a setting with less than this recall will not reach TUNED_RECALL.
HOPELESS_RECALL = {30: 0.8, 100: 0.92}


class Stopwatch:
    seconds: float

    def __enter__(self) -> Self:
        self._start = time.perf_counter()
        return self

    def __exit__(self, *_: object) -> None:
        self.seconds = time.perf_counter() - self._start

    @property
    def ms(self) -> float:
        return 1000 * self.seconds


@dataclass(frozen=True)
class Trial:
    setting: Json
    queries: int
    p50_ms: float
    p99_ms: float
    recall: float | None
    mean_hits: float
    abandoned: bool

    @property
    def accurate(self) -> bool:
        return self.recall is None or self.recall >= TUNED_RECALL


@dataclass
class Samples:
    """Every system's searches pass through here, so all are timed and checked alike."""

    texts: list[str]
    times_ms: list[float] = field(default_factory=list)
    recalls: list[float] = field(default_factory=list)
    hit_counts: list[int] = field(default_factory=list)

    def take(self, search: Search, request: Request) -> set[int]:
        with Stopwatch() as watch:
            hits = search(request)
        for passage, text in hits:
            if not request.visible[passage]:
                who = request.caller
                raise BenchError(f"hidden passage {passage} was returned to {who.subject} of {who.tenant}")
            if text != self.texts[passage]:
                raise BenchError(f"passage {passage} came back with other text: {text!r}")
        found = {passage for passage, _ in hits}
        self.times_ms.append(watch.ms)
        self.hit_counts.append(len(hits))
        self.recalls.append(len(found.intersection(request.top)) / len(request.top))
        return found

    def trial(self, setting: Json, *, exact: bool, abandoned: bool = False) -> Trial:
        """`exact` says whether the requests' exact answers apply, as they do only to vector search."""
        p50, p99 = map(float, np.percentile(self.times_ms, [50, 99]))
        recall = fmean(self.recalls) if exact else None
        return Trial(setting, len(self.times_ms), p50, p99, recall, fmean(self.hit_counts), abandoned)

    def hopeless(self, rival_ms: float) -> bool:
        floor = HOPELESS_RECALL.get(len(self.recalls))
        return floor is not None and (fmean(self.recalls) < floor or median(self.times_ms) > 1.5 * rival_ms)


@dataclass(frozen=True)
class Tuned:
    best: Trial
    trials: list[Trial]


def tune(system: System, mode: Mode, requests: list[Request], texts: list[str], seconds: float) -> Tuned:
    """Find the fastest setting that reaches TUNED_RECALL, or failing that the most accurate one."""
    ladders = system.ladders(mode)
    sweeping = mode == "vector" and sum(map(len, ladders)) > 1

    def attempt(setting: Json, rival_ms: float) -> Trial:
        search = system.searcher(mode, setting)
        warm_up, samples = Samples(texts), Samples(texts)
        for request in requests[-WARM_UP:]:
            warm_up.take(search, request)
        deadline = time.perf_counter() + seconds
        for count, request in enumerate(requests, 1):
            samples.take(search, request)
            if sweeping and samples.hopeless(rival_ms):
                return samples.trial(setting, exact=True, abandoned=True)
            if count >= MIN_QUERIES and time.perf_counter() > deadline:
                break
        return samples.trial(setting, exact=mode == "vector")

    trials: list[Trial] = []
    best: Trial | None = None
    for ladder in ladders:
        for setting in ladder:
            rival_ms = best.p50_ms if best else math.inf
            trial = attempt(setting, rival_ms)
            trials.append(trial)
            if trial.p50_ms >= rival_ms:
                break  # The rest of this ladder is slower still.
            if trial.accurate and not trial.abandoned:
                best = trial
                break
    return Tuned(best or max(trials, key=lambda trial: trial.recall or 0), trials)
