"""One system's way through a run: loaded or reused, started cold, and tuned."""

import argparse
import shutil
from dataclasses import asdict
from pathlib import Path

from bench import jsonl
from bench.contest import files
from bench.contest.host import Host, Lane
from bench.contest.worker import Worker
from bench.jsonl import Json
from bench.measure import Stopwatch, Trial
from bench.process import MB, output_of
from bench.systems import ENTRIES, OURS, Kind
from bench.workload import Workload


class Entrant:
    def __init__(self, name: str, work: Workload, scratch: Path, args: argparse.Namespace) -> None:
        self.name, self.entry = name, ENTRIES[name]
        self.figures: Json = {}
        self._work, self._args, self._scratch = work, args, scratch / name
        self._kept = args.keep is not None and name != OURS
        title = f"{args.variant}-{args.passages}x{args.dimensions}-{args.seed}-{name}"
        self._folder: Path = args.keep / title if self._kept else self._scratch
        self._tuned: dict[tuple[Kind, str], Trial] = {}
        self._spawn()

    def _spawn(self) -> None:
        def host() -> Host:
            system = self.entry.make(self._work, self._folder, self._args)
            return Host(self.name, system, server=self.entry.server)

        self.worker = Worker(host, self._args.patience)

    def close(self) -> None:
        self.worker.close()

    def load(self, *, words: bool) -> None:
        """Leaves the system closed, with everything on disk."""
        record = self._folder.with_name(f"{self._folder.name}.jsonl")
        if reused := record.exists() and self._folder.exists():
            self.figures |= jsonl.read(record)[0]
        else:
            record.unlink(missing_ok=True)
            shutil.rmtree(self._folder, ignore_errors=True)  # What an interrupted load left.
            self._folder.mkdir(parents=True)
            self.figures |= self.worker.call(Host.load)
        self.kinds, self._settings = self.worker.call(Host.describe)
        if words and "keyword" in self.kinds and self.name != OURS and "words_s" not in self.figures:
            if reused:
                record.unlink()
                self.worker.call(Host.open)
            self.figures["words_s"] = self.worker.call(Host.index_words)
        self._shut()
        jsonl.write(record, [self.figures])
        self.figures["reused"] = reused

    def _shut(self) -> None:
        self.worker.call(Host.close)
        if self.name != OURS:  # A fresh process, whose memory owes nothing to loading.
            self.close()
            self._spawn()

    def start(self, *, cold: bool) -> None:
        if cold and (data := self.worker.call(Host.index_data)):
            files.evict(self._folder)
            with Stopwatch() as watch:
                files.read({Path(path): size for path, size in data.items()})
            self.figures |= {"index_mb": sum(data.values()) / MB, "index_read_s": watch.seconds}
        if cold:
            files.evict(self._folder)
        seconds = self.worker.call(Host.open)
        if cold:
            self.figures["cold_s"] = seconds
        files.warm(self._folder)

    def lane(self, kind: Kind, cohort: str) -> Lane:
        """Tunes, the first time. A hybrid search's vector half takes the setting of the vector search."""
        if kind == "keyword" or len(self._settings) == 1:
            return Lane(kind, cohort, self._settings[0])
        key: tuple[Kind, str] = ("vector" if kind == "hybrid" else kind, cohort)
        if key not in self._tuned:
            self._tuned[key], trials = self.worker.call(Host.tune, *key)
            self.figures.setdefault("tuning", {})[", ".join(key)] = [asdict(trial) for trial in trials]
        return Lane(kind, cohort, self._tuned[key].setting)

    def tuned_accurate(self, lane: Lane) -> bool:
        trial = self._tuned.get((lane.kind, lane.cohort))
        return trial is not None and trial.accurate

    def leave_kept(self) -> None:
        """Go on with a copy, so that writes do not reach the next run."""
        if not self._kept:
            return
        self.worker.call(Host.close)
        self.close()
        output_of("cp", "--archive", "--reflink=auto", self._folder, self._scratch)
        output_of("sync", "--file-system", self._scratch)  # Now, and not while searches are timed.
        self._folder, self._kept = self._scratch, False
        self._spawn()
        self.start(cold=False)

    def discard(self) -> None:
        self.close()
        shutil.rmtree(self._scratch, ignore_errors=True)
