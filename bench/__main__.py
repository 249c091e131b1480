"""Measure a release build of Bailiwick through HTTP, with token check, access rule and audit on.

Each command prints Markdown and writes the same figures as JSON. A missed target is reported;
a wrong answer, such as a hit that the caller may not see, fails the run. Servers keep their data
under TMPDIR, so point that at the disk that you mean to measure. Needs Linux.
"""

import argparse
import signal
import sys
from pathlib import Path

from bench import BenchError
from bench.commands import (
    agents,
    align,
    audit,
    console,
    directory,
    embedding,
    erasure,
    files,
    gate,
    graph,
    limits,
    memory,
    page,
    quality,
    routes,
    search,
    soak,
    tenants,
    timing,
)
from bench.options import DATA


def parse() -> argparse.Namespace:
    verbatim = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__, formatter_class=verbatim)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in {
        "search": search,
        "tenants": tenants,
        "gate": gate,
        "quality": quality,
        "embedding": embedding,
        "directory": directory,
        "audit": audit,
        "console": console,
        "routes": routes,
        "erasure": erasure,
        "files": files,
        "graph": graph,
        "align": align,
        "memory": memory,
        "agents": agents,
        "limits": limits,
        "soak": soak,
        "timing": timing,
    }.items():
        about = module.__doc__ or name
        command = commands.add_parser(
            name, help=about.splitlines()[0], description=about, formatter_class=verbatim
        )
        command.add_argument(
            "--binary",
            type=Path,
            default=Path("target/release/bailiwick"),
            metavar="FILE",
            help="the build to measure (default: %(default)s)",
        )
        command.add_argument(
            "--out",
            type=Path,
            default=DATA / f"{name}.json",
            metavar="FILE",
            help="where the JSON goes (default: %(default)s)",
        )
        module.configure(command)
        command.set_defaults(run=lambda args, run=module.run: run(args).publish(args.out))
    command = commands.add_parser("page", help=page.__doc__, description=page.__doc__)
    page.configure(command)
    command.set_defaults(run=page.run)
    return parser.parse_args()


def main() -> None:
    args = parse()
    # Unwind on SIGTERM too, so that no scratch server outlives the run.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        args.run(args)
    except (BenchError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("interrupted")


if __name__ == "__main__":
    main()
