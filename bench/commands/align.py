"""Graph alignment: F1 and solver time beside POT's, and time and memory on large graphs.

--pair names a folder in the form that `align --files` reads, with truth.tsv (an id of a, an id of b).
Bailiwick aligns it with its defaults. POT (Python Optimal Transport) gets the same model's vectors, the cost
1 - cosine, 0/1 adjacency, uniform weights and the square loss, and proposes pairs that are each other's
best. POT's settings and the targets are those for a cut of DBP15K French-English (Sun, Hu and Li,
ISWC 2017), which is not in this repository.

--nodes and --varied generate pairs from WordNet. No solver's time includes reading or embedding.
"""

import argparse
import os
import subprocess
import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import orjson
from numpy.typing import NDArray

from bench import BenchError, jsonl
from bench.measure import Stopwatch
from bench.options import add_workload_options
from bench.process import Memory
from bench.report import Report, Target, figure, progress
from bench.server import require_binary
from bench.workload.corpus import embed
from bench.workload.graphs import Graph, Matches, Pair, Recipe, generate, read_truth, write_rows
from bench.workload.wordnet import read_synsets

POT_SOLVERS: dict[str, dict[str, float]] = {
    "fused_gromov_wasserstein": {"max_iter": 30},
    # With POT's default of 1,000 Sinkhorn sweeps a step, each from scratch, this takes minutes.
    "entropic_fused_gromov_wasserstein": {
        "epsilon": 0.0003,
        "max_iter": 20,
        "warmstart": True,
        "numItermax": 50,
    },
    "BAPG_fused_gromov_wasserstein": {"epsilon": 0.002, "max_iter": 30},
}
VARIED = {
    "70% overlap": Recipe(),
    "full overlap": Recipe(overlap=1),
    "20% overlap": Recipe(overlap=0.2),
    "no overlap": Recipe(overlap=0),
    "500 against 2,000 nodes": Recipe(nodes=500, ratio=4),
    "few edges": Recipe(extra_edges=0),
    "many edges": Recipe(extra_edges=8),
    "90% of names reworded": Recipe(noise=0.9),
}
THRESHOLDS = (0.2, 0.4, 0.6, 0.8, 0.95)
LARGE = 50_000
DIMENSIONS = 384


@dataclass(frozen=True)
class Quality:
    proposed: int
    precision: float
    recall: float
    f1: float

    @classmethod
    def of(cls, proposed: Matches, truth: Matches) -> "Quality":
        right, made, true = len(proposed & truth), len(proposed), len(truth)
        return cls(made, right / max(made, 1), right / max(true, 1), 2 * right / max(made + true, 1))

    def cells(self) -> list[str]:
        return [f"{self.proposed:,}", *(f"{share:.3f}" for share in (self.precision, self.recall, self.f1))]


@dataclass(frozen=True)
class Result:
    quality: Quality
    solver_s: float
    peak_mb: float | None = None


def configure(parser: argparse.ArgumentParser) -> None:
    add_workload_options(parser)
    parser.add_argument("--pair", type=Path, metavar="DIR", help="two graphs and their true matches")
    parser.add_argument(
        "--nodes",
        type=int,
        nargs="*",
        default=[5_000, LARGE],
        metavar="N",
        help="the sizes of generated graphs, if any (default: %(default)s)",
    )
    parser.add_argument(
        "--pot",
        nargs="+",
        choices=POT_SOLVERS,
        default=list(POT_SOLVERS),
        help="POT's solvers (default: all)",
    )
    parser.add_argument("--varied", action="store_true", help="also vary overlap, degree and noise")


def run(args: argparse.Namespace) -> Report:
    binary = require_binary(args.binary)
    results: dict[str, Result] = {}
    report = Report("Alignment", {"results": results})
    if args.pair:
        results |= _judge(binary, args.pair, args.pot, report)
    recipes = {f"{nodes:,} nodes": Recipe(nodes) for nodes in args.nodes} | (VARIED if args.varied else {})
    for name, recipe in recipes.items():
        progress(f"WordNet, {name}")
        folder = _generated(replace(recipe, seed=args.seed), args.data, args.wordnet)
        result, _ = _align(binary, folder, read_truth(folder), "--embedder", f"byo:{DIMENSIONS}")
        results[f"WordNet, {name}"] = result
        if recipe.nodes == LARGE:
            report.targets.append(Target.at_most(f"Peak memory at {name}, MB", 4000, result.peak_mb))
    report.add_table(
        ["Run", "Proposed", "Precision", "Recall", "F1", "Solver, s", "Peak memory, MB"],
        ([name, *r.quality.cells(), figure(r.solver_s), figure(r.peak_mb)] for name, r in results.items()),
    )
    return report


def _judge(binary: Path, folder: Path, solvers: list[str], report: Report) -> dict[str, Result]:
    try:
        pair = Pair.read(folder)
    except (KeyError, ValueError) as error:
        raise BenchError(f"{folder} is not in the form that --help describes: {error!r}") from error
    progress("Bailiwick")
    ours, _ = _align(binary, folder, pair.truth)
    _, scores = _align(binary, folder, pair.truth, "--threshold", "0")
    curve = {
        f"{t}": Quality.of({p for p, score in scores.items() if score >= t}, pair.truth) for t in THRESHOLDS
    }
    report.figures["thresholds"] = curve
    report.add_table(
        ["Threshold", "Proposed", "Precision", "Recall", "F1"], ([t, *q.cells()] for t, q in curve.items())
    )
    peers = dict(_pot(pair, solvers))
    fastest = min(result.solver_s for result in peers.values())
    report.targets += [
        Target.at_least("F1 with default settings", 0.905, ours.quality.f1),
        Target.at_least("Speed, as a multiple of POT's fastest", 10, fastest / ours.solver_s),
    ]
    return {"Bailiwick": ours, **peers}


def _align(
    binary: Path, folder: Path, truth: Matches, *options: str
) -> tuple[Result, dict[tuple[str, str], float]]:
    command = [str(binary), "align", "--files", str(folder), "--json", *options]
    defaults = {name: value for name, value in os.environ.items() if not name.startswith("BAILIWICK_")}
    peak_mb = None
    with TemporaryFile() as output, subprocess.Popen(command, stdout=output, env=defaults) as process:
        # Not from `wait4`, whose peak includes this process's own size at the time of the fork.
        while process.poll() is None:
            with suppress(KeyError):  # It has just ended.
                peak_mb = Memory.of(process.pid).peak_mb
            time.sleep(0.02)
        if process.returncode:
            raise BenchError(f"`{' '.join(command)}` failed")
        output.seek(0)
        answer = orjson.loads(output.read())
    scores = {(proposal["a"], proposal["b"]): proposal["score"] for proposal in answer["proposals"]}
    return Result(Quality.of(set(scores), truth), answer["solver_seconds"], peak_mb), scores


def _generated(recipe: Recipe, data: Path, wordnet: Path) -> Path:
    """A folder with the pair. Its nodes bring their vectors, so that a second run embeds nothing."""
    folder = data / "-".join(map(str, ("align", *astuple(recipe))))
    if (folder / "truth.tsv").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    pair = generate(list(read_synsets(wordnet)), recipe)
    texts = sorted({*pair.a.texts.values(), *pair.b.texts.values()})
    vectors = dict(zip(texts, np.rint(1000 * embed(texts)).astype(np.int16), strict=True))
    for side, graph in {"a": pair.a, "b": pair.b}.items():
        nodes = ({"id": node, "text": t, "vector": vectors[t].tolist()} for node, t in graph.texts.items())
        jsonl.write(folder / f"{side}.nodes.jsonl", nodes)
        write_rows(folder / f"{side}.edges.tsv", graph.edges)
    write_rows(folder / "truth.tsv", sorted(pair.truth))
    return folder


def _pot(pair: Pair, solvers: list[str]) -> Iterator[tuple[str, Result]]:
    # Imported late: it takes seconds, and no other command needs it.
    import ot

    ids = list(pair.a.texts), list(pair.b.texts)
    a, b = (embed(list(graph.texts.values()), "onnx/model.onnx") for graph in (pair.a, pair.b))
    matrices = (1 - a @ b.T).astype(np.float64), _adjacency(pair.a), _adjacency(pair.b)
    for name in solvers:
        progress(f"POT: {name}")
        # It warns of each step limit that it reaches.
        with warnings.catch_warnings(action="ignore"), Stopwatch() as watch:
            plan = getattr(ot.gromov, name)(*matrices, alpha=0.99, **POT_SOLVERS[name])
        best_a, best_b = plan.argmax(axis=0), plan.argmax(axis=1)
        mutual = {(ids[0][i], ids[1][j]) for i, j in enumerate(best_b) if best_a[j] == i}
        yield f"POT `{name}`", Result(Quality.of(mutual, pair.truth), watch.seconds)


def _adjacency(graph: Graph) -> NDArray[np.float64]:
    position = {node: number for number, node in enumerate(graph.texts)}
    matrix = np.zeros((len(position), len(position)))
    for x, _, y in graph.edges:
        matrix[position[x], position[y]] = matrix[position[y], position[x]] = 1
    return matrix
