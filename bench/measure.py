"""Timing searches, checking their answers and finding a system's best setting."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import Self

import numpy as np

from bench import BenchError
from bench.jsonl import Json
from bench.systems import EXACT_KINDS, Kind, Search, System, Timed
from bench.workload import Request, Workload

WARM_UP = 10
FEWEST_QUERIES = 3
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


class WrongAnswerError(BenchError):
    """Ends the run, whichever system gave it."""


@dataclass(frozen=True)
class Trial:
    setting: Json
    queries: int
    p50_ms: float
    p99_ms: float
    recall: float | None
    mean_hits: float

    @property
    def accurate(self) -> bool:
        return self.recall is None or self.recall >= TUNED_RECALL


@dataclass
class Samples:
    """Every system's searches pass through here, so all are timed and checked alike."""

    work: Workload
    kind: Kind = "vector"
    times_ms: list[float] = field(default_factory=list)
    recalls: list[float] = field(default_factory=list)
    hit_counts: list[int] = field(default_factory=list)

    def take(self, search: Search, request: Request) -> set[int]:
        with Stopwatch() as watch:
            answer = search(request)
        hits, ms = answer if isinstance(answer, Timed) else (answer, watch.ms)
        for passage, text in hits:
            self._check(request, passage, text)
        found = {passage for passage, _ in hits}
        self.times_ms.append(ms)
        self.hit_counts.append(len(hits))
        if self.kind in EXACT_KINDS:
            top = request.recent_top if self.kind == "filtered" else request.top
            self.recalls.append(len(found.intersection(top)) / len(top) if top else 1)
        return found

    def _check(self, request: Request, passage: int, text: str) -> None:
        if not request.visible[passage]:
            who = request.caller
            raise WrongAnswerError(f"hidden passage {passage} was returned to {who.subject} of {who.tenant}")
        if self.kind == "filtered" and not self.work.recent[passage]:
            raise WrongAnswerError(f"passage {passage} was returned against the filter")
        if text != self.work.corpus.texts[passage]:
            raise WrongAnswerError(f"passage {passage} came back with other text: {text!r}")

    def run(self, search: Search, requests: Iterable[Request], seconds: float) -> None:
        """Take at least one of the requests, and more while there is time."""
        deadline = time.perf_counter() + seconds
        for request in requests:
            self.take(search, request)
            if time.perf_counter() > deadline:
                return

    def trial(self, setting: Json) -> Trial:
        p50, p99 = map(float, np.percentile(self.times_ms, [50, 99]))
        recall = fmean(self.recalls) if self.recalls else None
        return Trial(setting, len(self.times_ms), p50, p99, recall, fmean(self.hit_counts))

    def hopeless(self, rival_ms: float) -> bool:
        count = len(self.times_ms)
        if count in HOPELESS_RECALL:
            return fmean(self.recalls) < HOPELESS_RECALL[count] or median(self.times_ms) > 1.5 * rival_ms
        return count == FEWEST_QUERIES and min(self.times_ms) > 3 * rival_ms


def tune(system: System, kind: Kind, requests: list[Request], seconds: float) -> tuple[Trial, list[Trial]]:
    """The fastest setting that reaches TUNED_RECALL, or else the most accurate; and all that were tried."""

    def attempt(setting: Json, rival_ms: float) -> tuple[Trial, bool]:
        search, samples = system.searcher(kind, setting), Samples(system.work, kind)
        Samples(system.work, kind).run(search, requests[-WARM_UP:], seconds / 10)
        deadline = time.perf_counter() + seconds
        for count, request in enumerate(requests, 1):
            samples.take(search, request)
            if samples.hopeless(rival_ms):
                return samples.trial(setting), False
            if count >= FEWEST_QUERIES and time.perf_counter() > deadline:
                break
        return samples.trial(setting), True

    trials: list[Trial] = []
    best: Trial | None = None
    for ladder in system.ladders():
        for setting in ladder:
            rival_ms = best.p50_ms if best else math.inf
            trial, finished = attempt(setting, rival_ms)
            trials.append(trial)
            if trial.p50_ms >= rival_ms:
                break  # The rest of this ladder is slower still.
            if trial.accurate and finished:
                best = trial
                break
    return best or max(trials, key=lambda trial: trial.recall or 0), trials
