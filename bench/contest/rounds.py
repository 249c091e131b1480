"""The order of a run. Figures go into one JSON document, which is saved after each step."""

import argparse
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from bench import BenchError
from bench.contest.entrant import Entrant
from bench.contest.figures import IN_PROCESS, INTERFACES, cell, put
from bench.contest.host import Host, Lane
from bench.jsonl import Json
from bench.measure import FEWEST_QUERIES, Stopwatch, WrongAnswerError
from bench.report import figure, progress
from bench.systems import KINDS, OURS, Kind
from bench.workload import Workload

SECTIONS = (*KINDS, "cold", "throughput", "interfaces", "writes")
ROUNDS = 10


@dataclass
class Runner:
    """A system behind one of its interfaces, in one series of searches."""

    name: str
    entrant: Entrant
    lane: Lane
    queries: int = 0
    spent_s: float = 0


class Contest:
    def __init__(self, work: Workload, args: argparse.Namespace, run: Json, save: Callable[[], None]) -> None:
        self._work, self._args, self._run, self._save = work, args, run, save
        self._entrants: list[Entrant] = []
        self._vias = {OURS: dict[str, str]()}
        if args.in_process.is_file() and args.store == "sqlite":
            self._vias[IN_PROCESS] = {"via": "process"}

    def hold(self, scratch: Path) -> None:
        sections = self._args.sections
        with ExitStack() as stack:
            for name in self._args.systems:
                entrant = stack.enter_context(closing(Entrant(name, self._work, scratch, self._args)))
                self._entrants.append(entrant)
                self._run["systems"][name] = entrant.figures
                self._enter(entrant)
            for kind in KINDS:
                if kind in sections:
                    self._search(kind)
            for entrant in self._standing():
                with self._guard(entrant):
                    entrant.figures["resident_mb"] = entrant.worker.call(Host.resident_mb)
            if "throughput" in sections:
                self._throughput()
            if "interfaces" in sections:
                self._interfaces()
            if "writes" in sections:
                self._writes()

    def _standing(self) -> Iterator[Entrant]:
        return (entrant for entrant in self._entrants if "failure" not in entrant.figures)

    @contextmanager
    def _guard(self, entrant: Entrant) -> Iterator[None]:
        """A peer that fails drops out, and keeps the figures that it has. A wrong answer ends the run."""
        try:
            yield
        except BenchError as error:
            entrant.figures["failure"] = str(error)
            self._save()
            if entrant.name == OURS or isinstance(error, WrongAnswerError):
                raise BenchError(f"{entrant.name}: {error}") from error
            progress(f"{entrant.name} drops out: {error}")
            entrant.discard()

    def _enter(self, entrant: Entrant) -> None:
        progress(f"{entrant.name}: loading")
        with self._guard(entrant):
            entrant.load(words=bool({"keyword", "hybrid"} & set(self._args.sections)))
            entrant.start(cold="cold" in self._args.sections)
            progress(f"{entrant.name}: loaded in {figure(entrant.figures['load_s'])} s")
        self._save()

    def _runners(self, entrant: Entrant, kind: Kind, cohort: str) -> list[Runner]:
        lane = entrant.lane(kind, cohort)
        if entrant.name != OURS:
            return [Runner(entrant.name, entrant, lane)]
        return [Runner(name, entrant, lane._replace(setting=via)) for name, via in self._vias.items()]

    def _warm(self, runner: Runner) -> None:
        # A peer keeps nothing for each caller, so a slow one can stop early.
        seconds = math.inf if runner.name in self._vias else self._args.seconds / 4
        runner.entrant.worker.call(Host.warm, runner.lane, seconds)

    def _search(self, kind: Kind) -> None:
        for cohort in self._work.requests:
            runners = []
            for entrant in self._standing():
                with self._guard(entrant):
                    runners += self._runners(entrant, kind, cohort) if kind in entrant.kinds else []
            for name, trial in self._take_turns(runners).items():
                put(self._run["searches"], name, kind, cohort, value=trial)
                progress(f"{kind}, {cohort}, {name}: {cell(trial)} {trial['setting'] or ''}")
            self._save()

    def _take_turns(self, runners: list[Runner]) -> dict[str, Json]:
        seconds, trials = self._args.seconds, {}

        def standing() -> Iterator[Runner]:
            return (runner for runner in runners if "failure" not in runner.entrant.figures)

        def due(runner: Runner) -> bool:
            if runner.queries >= len(self._work.requests[runner.lane.cohort]):
                return False
            return runner.queries < FEWEST_QUERIES or runner.spent_s < seconds

        for runner in standing():
            with self._guard(runner.entrant):
                self._warm(runner)
        while waiting := list(filter(due, standing())):
            for runner in waiting:
                with self._guard(runner.entrant), Stopwatch() as watch:
                    call = runner.entrant.worker.call
                    runner.queries = call(Host.turn, runner.name, runner.lane, seconds / ROUNDS)
                runner.spent_s += watch.seconds
        for runner in standing():
            with self._guard(runner.entrant):
                trial = runner.entrant.worker.call(Host.finish, runner.name, runner.lane)
                # A peer that reached the recall in either pass has the benefit of the doubt.
                accurate = trial.accurate or runner.entrant.tuned_accurate(runner.lane)
                trials[runner.name] = asdict(trial) | {"accurate": accurate}
        return trials

    def _throughput(self) -> None:
        progress("throughput")
        for cohort in self._work.requests:
            for entrant in self._standing():
                alone = self._run["searches"].get(entrant.name, {}).get("vector", {}).get(cohort)
                if alone and alone["p50_ms"] > 1000 * self._args.seconds / 2:
                    continue  # Too few answers to count.
                with self._guard(entrant):
                    rate = entrant.worker.call(
                        Host.throughput, entrant.lane("vector", cohort), self._args.clients
                    )
                    put(self._run["throughput"], entrant.name, cohort, value=rate)
            self._save()

    def _interfaces(self) -> None:
        """For the class that sees most."""
        progress("interfaces")
        cohort = self._work.widest.caller.cohort
        kinds: tuple[Kind, ...] = ("keyword", "vector")
        for entrant in (entrant for entrant in self._standing() if entrant.name == OURS):
            for kind in kinds:
                runners = self._runners(entrant, kind, cohort)
                runners += [
                    Runner(via, entrant, Lane(kind, cohort, {"via": via}))
                    for via in INTERFACES
                    if kind == "keyword" or via == "python"  # The others take no vector.
                ]
                for name, trial in self._take_turns(runners).items():
                    put(self._run["interfaces"], name, kind, value=trial)
        self._save()

    def _writes(self) -> None:
        """One system at a time, which then leaves, as what it does in the background would slow the next."""
        for entrant in (entrant for entrant in self._standing() if entrant.entry.writable):
            progress(f"{entrant.name}: under writes")
            kinds: list[Kind] = ["vector", "hybrid"] if entrant.name == OURS else ["vector"]
            with self._guard(entrant):
                runners = [
                    runner
                    for kind in kinds
                    for cohort in self._work.requests
                    for runner in self._runners(entrant, kind, cohort)
                ]
                entrant.leave_kept()
                for runner in runners:
                    self._warm(runner)
                quiet, busy, writer = entrant.worker.call(Host.under_writes, [r.lane for r in runners])
                entrant.figures |= writer
                for runner, before, during in zip(runners, quiet, busy, strict=True):
                    both = {"quiet": asdict(before), "busy": asdict(during)}
                    put(self._run["writes"], runner.name, runner.lane.kind, runner.lane.cohort, value=both)
            entrant.discard()
            self._save()
