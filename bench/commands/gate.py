"""What the write gate adds to loading passages with supplied vectors, where no embedder hides its cost.

The `enterprise` workload goes into two tenants of one server, one with the gate on and one with it off.
They get each batch in turn and swap who goes first, so that noise hits both alike.
"""

import argparse
from dataclasses import replace
from statistics import median

from bench.measure import Stopwatch
from bench.options import add_workload_options
from bench.report import Report, Target, figure, progress
from bench.server import require_binary
from bench.systems import bailiwick
from bench.workload import Workload
from bench.workload.corpus import Corpus

ON, OFF = "gate-on", "gate-off"


def configure(parser: argparse.ArgumentParser) -> None:
    add_workload_options(parser)


def run(args: argparse.Namespace) -> Report:
    binary = require_binary(args.binary)
    work = Workload.open(Corpus.open(args.data, args.wordnet), args.data, "enterprise", args.seed)
    copies = {name: [replace(document, tenant=name) for document in work.documents] for name in (ON, OFF)}
    times: dict[str, list[float]] = {name: [] for name in copies}
    with bailiwick.launch(Workload(work.corpus, copies[ON] + copies[OFF], [], {}), binary) as system:
        admin = system.server.token(OFF, "admin", role="admin")
        system.server.call("PUT", "/v1/settings", admin, {"gate": {"enabled": False}})
        progress("loading both tenants")
        for turn, pair in enumerate(zip(*map(bailiwick.batches, copies.values()), strict=True)):
            for batch in reversed(pair) if turn % 2 else pair:
                with Stopwatch() as watch:
                    system.store(batch)
                times[batch[0].tenant].append(watch.seconds)
        version = system.version()

    added = 100 * (median(on / off for on, off in zip(times[ON], times[OFF], strict=True)) - 1)
    report = Report("The write gate's cost", {"version": version, "batches_s": times, "added_percent": added})
    report.add_table(["Tenant", "Load, s"], ([name, figure(sum(each))] for name, each in times.items()))
    report.targets = [Target.at_most("The gate adds to a batch, median in %", 10, added)]
    return report
