"""The tables and one plot for several runs of `search`, from their JSON. It measures nothing."""

import argparse
from pathlib import Path

import orjson

from bench import BenchError
from bench.contest.plot import plot
from bench.contest.tables import report_of
from bench.jsonl import Json


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", type=Path, nargs="+", metavar="RUN", help="what `search` wrote, whole or not")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="where the SVG goes")


def run(args: argparse.Namespace) -> None:
    runs = [_read(path) for path in args.runs]
    print(*(report_of(one).markdown(one["machine"]) for one in runs), sep="\n\n")
    if args.plot:
        args.plot.write_text(plot(runs), encoding="utf-8")


def _read(path: Path) -> Json:
    try:
        figures = orjson.loads(path.read_bytes())
    except orjson.JSONDecodeError as error:
        raise BenchError(f"{path} is not JSON: {error}") from error
    if not (isinstance(figures, dict) and {"seen", "searches"} <= figures.keys()):
        raise BenchError(f"{path} is not from `bench search`")
    return figures
