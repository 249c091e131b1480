"""Search under access rules, against pgvector, Qdrant, LanceDB, Chroma and Mem0, with FAISS as a floor.

The workload is 100,000 WordNet passages and 1,000 held-out queries, as 384-dimensional vectors. More
passages are blends of near neighbours with noise, and other dimensions are a random projection.
`enterprise` is one tenant whose callers see from 0.5% to 95% of it; `tenants` is 1,000 tenants.

For each caller class, a peer runs with the fastest of its settings that reaches recall@10 of 0.95, picked
with hindsight. Bailiwick is not tuned. The systems then take turns, so that noise hits them alike. A hit
that the caller may not see fails the run; a peer that fails in any other way only drops out.

The JSON is saved after each step. `python -m bench page` makes tables and a plot from such files.
docs/peers.md has the whole method.
"""

import argparse
import gc
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from bench import BenchError
from bench.contest.plot import plot
from bench.contest.rounds import SECTIONS, Contest
from bench.contest.tables import report_of
from bench.jsonl import Json
from bench.options import add_workload_options, at_least
from bench.postgres import add_postgres_option, require_programs
from bench.report import Report, progress
from bench.server import require_binary
from bench.systems import ENTRIES, OURS
from bench.workload import Workload
from bench.workload.corpus import PASSAGES, Corpus
from bench.workload.scaling import scaled
from bench.workload.variants import VARIANTS


def configure(parser: argparse.ArgumentParser) -> None:
    add_workload_options(parser)
    add_postgres_option(parser)
    parser.add_argument("--variant", choices=VARIANTS, default="enterprise", help="(default: %(default)s)")
    parser.add_argument(
        "--store", choices=("sqlite", "postgres"), default="sqlite", help="Bailiwick's (default: %(default)s)"
    )
    for name, choices in (("systems", list(ENTRIES)), ("sections", list(SECTIONS))):
        listed = f"some of {','.join(choices)} (default: all)"
        parser.add_argument(f"--{name}", type=_some_of(choices), default=choices, metavar="A,B", help=listed)
    for name, kind, default, meaning in [
        ("passages", at_least(2_000), PASSAGES, "how many"),
        ("dimensions", at_least(2), 384, "of a vector"),
        ("seconds", at_least(0.1), 2, "a trial of 1,000 queries ends early after this long"),
        ("patience", at_least(1.0), 3_600, "seconds for one step, such as a load, before a peer drops out"),
        ("clients", at_least(1), 4, "at once, for throughput"),
        ("loaders", at_least(1), 2, "connections that load Bailiwick"),
    ]:
        parser.add_argument(
            f"--{name}", type=kind, default=default, metavar="N", help=f"{meaning} (default: %(default)s)"
        )
    parser.add_argument(
        "--in-process",
        type=Path,
        default=Path("target/release/examples/in_process"),
        metavar="FILE",
        help="the program that times Bailiwick without HTTP; skipped if missing (default: %(default)s)",
    )
    parser.add_argument(
        "--keep",
        type=Path,
        metavar="DIR",
        help="keep the peers' indexes here, and reuse those that are there",
    )
    parser.add_argument("--plain-vectors", action="store_true", help="send Bailiwick numbers, not base64")


def _some_of(choices: Iterable[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if unknown := set(text.split(",")).difference(choices):
            raise argparse.ArgumentTypeError(f"{min(unknown)!r} is not one of {', '.join(choices)}")
        return [choice for choice in choices if choice in text.split(",")]

    return parse


def run(args: argparse.Namespace) -> Report:
    _settle(args)
    corpus = scaled(Corpus.open(args.data, args.wordnet), args.data, args.passages, args.dimensions)
    work = Workload.open(corpus, args.data, args.variant, args.seed)
    _ = work.recent, work.widest  # Once, and not in every system's process while it is timed.
    gc.freeze()  # Or the collector's passes over the workload would show up in p99.

    settings = ("variant", "passages", "dimensions", "seed", "store", "seconds", "clients", "plain_vectors")
    figures: Json = {name: getattr(args, name) for name in settings}
    figures["seen"] = {
        cohort: median(int(np.count_nonzero(request.visible)) for request in requests)
        for cohort, requests in work.requests.items()
    }
    figures |= {part: {} for part in ("systems", "searches", "throughput", "interfaces", "writes")}
    with TemporaryDirectory(prefix="bench-") as scratch:
        Path(scratch).chmod(0o711)  # PostgreSQL may run as another user.
        Contest(work, args, figures, lambda: report_of(figures).save(args.out)).hold(Path(scratch))
    args.out.with_suffix(".svg").write_text(plot([figures]), encoding="utf-8")
    return report_of(figures)


def _settle(args: argparse.Namespace) -> None:
    """Refuses a bad option before anything slow happens."""
    if OURS in args.systems:
        args.binary, args.in_process = require_binary(args.binary), args.in_process.absolute()
        if "interfaces" in args.sections and not find_spec("bailiwick"):
            raise BenchError("the section `interfaces` needs the Python client: run `pip install ./python`")
        if not args.in_process.is_file():
            progress(f"{args.in_process} does not exist, so Bailiwick is not measured in process")
    if "pgvector" in args.systems or args.store == "postgres":
        args.postgres_bin = require_programs(args.postgres_bin)
    if args.keep:
        args.keep = args.keep.absolute()
