"""Search and permission changes with a large directory.

One tenant has 100,000 users, 20,000 groups nested five deep, and 100,000 one-chunk documents, each
with an audience of its own. Its caller is in 1,000 groups, all through the directory. The simple
case is a tenant with the same vectors, two audiences and no directory, whose caller sees the same
passages through one group in its token. The two are searched in turn, so noise hits both alike.

The caller then joins and leaves one group after another. The search that is timed after each change
asks for a passage that the change reveals or hides, and the run fails unless it does.
"""

import argparse
import gc
from dataclasses import dataclass, replace
from itertools import islice
from statistics import median

import numpy as np
from numpy.random import Generator

from bench import BenchError
from bench.measure import WARM_UP, Samples, Stopwatch, Trial
from bench.options import add_workload_options
from bench.report import Report, Target, figure, progress
from bench.server import pace, require_binary
from bench.systems import bailiwick
from bench.systems.bailiwick import Bailiwick
from bench.workload import Request, Workload
from bench.workload.access import Caller, Document, Mask, Visibility, exact_top
from bench.workload.corpus import Corpus
from bench.workload.organisation import CALLER, Organisation

NESTED, SIMPLE = "directory", "simple"
READERS_PER_DOCUMENT = 2
ROUNDS = 25
LONG_DOCUMENT = 5_000


@dataclass(frozen=True)
class Change:
    """A kind of change: how long it takes, and how long the first search after it takes."""

    write_p50_ms: float
    search: Trial


def configure(parser: argparse.ArgumentParser) -> None:
    add_workload_options(parser)


def run(args: argparse.Namespace) -> Report:
    binary = require_binary(args.binary)
    rng = np.random.default_rng(args.seed)
    organisation = Organisation(rng)
    work = _workload(Corpus.open(args.data, args.wordnet), organisation, rng)
    with bailiwick.launch(work, binary) as system:
        progress("loading the directory and both tenants")
        admin = system.server.token(NESTED, "admin", role="admin")
        policy = organisation.policy()
        with Stopwatch() as policy_load:
            system.server.call("PUT", "/v1/policy", admin, policy)
        system.load()
        gc.freeze()  # Or the collector's passes over the workload would show up in p99.
        progress("searching")
        searches = _compare(system, work)
        progress("changing memberships and access")
        memberships = _change_memberships(system, work, organisation, admin)
        repermissions = _change_access(system, work)
        version = system.version()

    changes = memberships | repermissions
    visible = int(work.requests[NESTED][0].visible.sum())
    short, long = (change.write_p50_ms for change in repermissions.values())
    report = Report(
        f"Directory: seed {args.seed}, callers see {visible:,} passages",
        {
            "version": version,
            "seed": args.seed,
            "visible": visible,
            "policy_load_s": policy_load.seconds,
            "searches": searches,
            "changes": changes,
            "repermission_ratio": long / short,
        },
    )
    report.add_table(
        ["Search", "p50, ms", "p99, ms", "Recall@10"],
        ([name, figure(t.p50_ms), figure(t.p99_ms), figure(t.recall)] for name, t in searches.items()),
    )
    report.add_table(
        ["Change", "The write, p50 in ms", "The next search, p50 in ms", "The next search, p99 in ms"],
        (
            [name, *map(figure, (c.write_p50_ms, c.search.p50_ms, c.search.p99_ms))]
            for name, c in changes.items()
        ),
    )
    report.add_table(
        ["Also", "Measured"],
        [
            ["Load the directory, s", figure(policy_load.seconds)],
            [f"Re-permission, {LONG_DOCUMENT:,} chunks ÷ 1 chunk", figure(long / short)],
        ],
    )
    steady_ms = searches[NESTED].p50_ms
    report.targets = [
        Target.at_most("Search p50, directory ÷ simple", 1.5, steady_ms / searches[SIMPLE].p50_ms),
        *(
            Target.at_most(f"{name}: the next search ÷ a usual one", 10, change.search.p50_ms / steady_ms)
            for name, change in memberships.items()
        ),
    ]
    return report


def _workload(corpus: Corpus, organisation: Organisation, rng: Generator) -> Workload:
    groups = organisation.groups
    drawn = rng.integers(len(groups), size=(len(corpus.texts), READERS_PER_DOCUMENT))
    # No two documents have the same owner, so no two have the same audience.
    nested = [
        Document(
            f"d{row}",
            "document",
            NESTED,
            f"user:u{row}",
            sorted({f"group:{groups[g]}" for g in picks}),
            [row],
        )
        for row, picks in enumerate(drawn)
    ]
    visible = Visibility(nested).mask(Caller(NESTED, NESTED, CALLER, list(organisation.caller_groups)))
    simple = [
        Document(f"s{row}", "document", SIMPLE, "user:author", ["group:in" if seen else "group:out"], [row])
        for row, seen in enumerate(visible)
    ]
    callers = [Caller(SIMPLE, SIMPLE, CALLER, ["in"]), Caller(NESTED, NESTED, CALLER, [])]
    tops = [exact_top(scores, visible) for scores in corpus.query_vectors @ corpus.vectors.T]
    requests = {
        caller.cohort: [
            Request(caller, vector, [], visible, top)
            for vector, top in zip(corpus.query_vectors, tops, strict=True)
        ]
        for caller in callers
    }
    return Workload(corpus, nested + simple, callers, requests)


def _compare(system: Bailiwick, work: Workload) -> dict[str, Trial]:
    search = system.searcher("vector")
    turns = [request for pair in zip(*work.requests.values(), strict=True) for request in pair]
    for requests in (turns[-2 * WARM_UP :], turns):
        samples = {cohort: Samples(work) for cohort in work.requests}
        for request in requests:
            pace()
            samples[request.caller.cohort].take(search, request)
    return {cohort: taken.trial({}) for cohort, taken in samples.items()}


class _ChangeLog:
    """Collects one kind of change, checking that each shows in the very next search."""

    def __init__(self, system: Bailiwick, work: Workload) -> None:
        self._search = system.searcher("vector")
        self._vectors = work.corpus.vectors
        self._usual = work.requests[NESTED][0]
        self._samples = Samples(work)
        self._writes_ms: list[float] = []

    def confirm(self, write: Stopwatch, passage: int, visible: Mask) -> None:
        self._writes_ms.append(write.ms)
        request = replace(self._usual, vector=self._vectors[passage], visible=visible, top=[passage])
        if passage not in self._samples.take(self._search, request) and visible[passage]:
            raise BenchError(f"passage {passage} did not show in the first search after it was granted")

    def summary(self) -> Change:
        return Change(median(self._writes_ms), self._samples.trial({}))


def _change_memberships(
    system: Bailiwick, work: Workload, organisation: Organisation, admin: str
) -> dict[str, Change]:
    visibility = Visibility(work.documents)
    before = work.requests[NESTED][0].visible
    joins, leaves = _ChangeLog(system, work), _ChangeLog(system, work)
    # Another team each round, so that no scope kept from an earlier round can serve.
    teams = (
        team for team in organisation.teams if not before[visibility.granted(NESTED, f"group:{team}")].all()
    )
    for team in islice(teams, ROUNDS):
        after = before | visibility.mask(Caller(NESTED, NESTED, CALLER, organisation.enclosing(team)))
        passage = int(np.argmax(after & ~before))
        others = organisation.members[team]
        for log, members, visible in ((joins, [*others, f"user:{CALLER}"], after), (leaves, others, before)):
            with Stopwatch() as write:
                system.server.call("PUT", f"/v1/groups/{team}", admin, {"members": members})
            log.confirm(write, passage, visible)
    return {"Join a group": joins.summary(), "Leave a group": leaves.summary()}


def _change_access(system: Bailiwick, work: Workload) -> dict[str, Change]:
    before = work.requests[NESTED][0].visible
    # Copies of passages that the caller cannot see, so that a hit can only come from the copy.
    hidden = [int(row) for row in np.flatnonzero(~before)[:LONG_DOCUMENT]]
    documents = {
        "Re-permission 1 chunk": Document("short", "document", NESTED, "user:u1", [], hidden[:1]),
        f"Re-permission {LONG_DOCUMENT:,} chunks": Document(
            "long", "document", NESTED, "user:u1", [], hidden
        ),
    }
    system.store(list(documents.values()))
    logs = {name: _ChangeLog(system, work) for name in documents}
    for _ in range(ROUNDS):
        for name, document in documents.items():
            after = before.copy()
            after[document.passages] = True
            for readers, visible in (([f"user:{CALLER}"], after), ([], before)):
                with Stopwatch() as write:
                    system.set_readers(document, readers)
                logs[name].confirm(write, document.passages[-1], visible)
    return {name: log.summary() for name, log in logs.items()}
