"""Command-line options that several commands share."""

import argparse
from collections.abc import Callable
from pathlib import Path

DATA = Path("bench/data")


def add_workload_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        type=Path,
        default=DATA,
        metavar="DIR",
        help="the workload; what is missing is generated, in a few minutes (default: %(default)s)",
    )
    parser.add_argument(
        "--wordnet",
        type=Path,
        default=Path("/usr/share/wordnet"),
        metavar="DIR",
        help="WordNet 3.0, read only to generate the corpus (default: %(default)s, Debian's wordnet-base)",
    )
    parser.add_argument(
        "--seed", type=int, default=1, help="draws the access rules and the callers (default: %(default)s)"
    )


def at_least(least: float) -> Callable[[str], float]:
    """Parses a number of the same type as `least`."""

    def number(text: str) -> float:
        if not (value := type(least)(text)) >= least:
            raise argparse.ArgumentTypeError(f"must be at least {least:,}")
        return value

    return number
