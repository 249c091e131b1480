"""Add and search through the Python client, against open-source Mem0 with no language model.

Both hold one user's WordNet passages, preloaded with precomputed vectors. Each timed call then embeds one
held-out text with the same file of all-MiniLM-L6-v2: Bailiwick in its server, Mem0 in ONNX Runtime.
The rows with "vector given" leave that step out, to show where the time goes.

Mem0 runs in this process with `infer=False` and its default store, embedded Qdrant. Without its optional
extras it searches by vector alone. Bailiwick goes through HTTP and searches by vector and keyword, with the
token check, the write gate, sealing and audit on. The systems take turns, in rounds, one call at a time.
"""

import argparse
import gc
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from bench import BenchError
from bench.measure import Stopwatch
from bench.options import add_workload_options
from bench.report import Report, Target, figure, progress
from bench.server import require_binary
from bench.systems.memories import Memories, launch
from bench.workload.corpus import PASSAGES, Corpus

ROUNDS = 5
CALLS = 20
"""Of each kind in a round; fewer if they take longer than TURN_S."""
TURN_S = 3
SETTLE_S = 0.2
"""For the other system's threads to stop spinning."""
CASES = {
    "add": ("add", False),
    "search": ("search", False),
    "add, vector given": ("add", True),
    "search, vector given": ("search", True),
}
Times = dict[str, list[float]]


def configure(parser: argparse.ArgumentParser) -> None:
    add_workload_options(parser)
    parser.add_argument(
        "--sizes",
        type=int,
        nargs="+",
        default=[1_000, PASSAGES],
        metavar="N",
        help="how many memories to preload (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> Report:
    binary = require_binary(args.binary)
    if not all(0 < size <= PASSAGES for size in args.sizes):
        raise BenchError(f"--sizes go from 1 to {PASSAGES}")
    corpus = Corpus.open(args.data, args.wordnet)
    results: dict[str, dict[str, Times]] = {}
    for size in args.sizes:
        rows = np.random.default_rng(args.seed).permutation(PASSAGES)[:size]
        with (
            TemporaryDirectory(prefix="bench-") as folder,
            launch(binary, Path(folder), corpus.dimensions) as systems,
        ):
            for system in systems:
                progress(f"{system.version}: preloading {size:,}")
                system.preload([corpus.texts[row] for row in rows], corpus.vectors[rows])
                _warm_up(system, corpus.query_texts[-1], corpus.texts[rows[0]])
            results[f"{size:,}"] = _measure(systems, corpus)
    return _report(results)


def _warm_up(system: Memories, new: str, preloaded: str) -> None:
    system.add(new, None)
    for text in (new, preloaded):
        if system.search(text, None)[:1] != [text]:
            raise BenchError(f"{system.version} does not find {text!r} first")


def _measure(systems: tuple[Memories, Memories], corpus: Corpus) -> dict[str, Times]:
    gc.freeze()  # Or the collector's passes over Mem0's store would be charged to whoever runs next.
    times: dict[str, Times] = {system.version: defaultdict(list) for system in systems}
    for turn, (case, (method, given)) in enumerate([*CASES.items()] * ROUNDS):
        for system in systems:
            time.sleep(SETTLE_S)
            deadline = time.perf_counter() + TURN_S
            for query in range(turn * CALLS, (turn + 1) * CALLS):
                text, vector = corpus.query_texts[query], corpus.query_vectors[query] if given else None
                with Stopwatch() as watch:
                    found = getattr(system, method)(text, vector)
                if found == []:
                    raise BenchError(f"{system.version} found nothing for {text!r}")
                times[system.version][case].append(watch.ms)
                if time.perf_counter() > deadline:
                    break
    return times


def _cell(times: list[float]) -> str:
    return f"{figure(median(times))} / {figure(float(np.percentile(times, 90)))} ({len(times)})"


def _report(results: dict[str, dict[str, Times]]) -> Report:
    report, rows = Report("Memory: add and search from Python", {"times_ms": results}), []
    for size, by_system in results.items():
        ours, theirs = by_system.values()
        for case, (_, given) in CASES.items():
            speedup = median(theirs[case]) / median(ours[case])
            rows.append([case, size, _cell(ours[case]), _cell(theirs[case]), figure(speedup)])
            if not given:
                report.targets.append(
                    Target.at_least(f"p50 of {case} at {size}, Mem0 ÷ Bailiwick", 2, speedup)
                )
    names = next(iter(results.values()))
    report.add_table(["p50 / p90 in ms (calls)", "Memories", *names, "p50, Mem0 ÷ Bailiwick"], rows)
    return report
