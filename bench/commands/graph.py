"""Traversal and lineage at a million edges, against a recursive query on PostgreSQL.

The graph has a tenth as many memories as edges, joined at random, so two hops reach about 400 of
each. Both systems answer the same starts in turn, on one connection each: once with the edges alone
(id, ends and relation) and once with the memories' ids and text too. Times include the client's
decoding, and every answer is checked.

PostgreSQL has covering indexes and one prepared statement, and checks no access. Bailiwick checks
the token, applies the rule at each hop and writes an audit event, and each of its memories also
carries its provenance. The hub and the chain are then added to the same tenant.
"""

import argparse
import gc
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from bench import BenchError
from bench.client import HttpError
from bench.jsonl import Json
from bench.measure import WARM_UP, Stopwatch
from bench.options import at_least
from bench.postgres import Postgres, add_postgres_option, require_programs
from bench.report import Report, Target, figure, progress
from bench.server import Server, pace, require_binary

TENANT = "graph"
BATCH = 10_000
RELATIONS = ("knows", "works_with", "mentions", "part_of")
SHARED = {"readers": ["everyone"]}
OURS, BASELINE = "Bailiwick", "PostgreSQL"
ANSWERS = {"Edges alone": False, "With the memories' text": True}

WALK = """
    WITH RECURSIVE walk (node, depth, id, source, target, relation) AS (
        SELECT %(start)s::uuid, 0, NULL::uuid, NULL::uuid, NULL::uuid, NULL::text
        UNION ALL
        SELECT far, depth + 1, hop.id, hop.source, hop.target, hop.relation
        FROM walk, LATERAL (
            SELECT target AS far, * FROM edges WHERE source = walk.node
            UNION ALL
            SELECT source, * FROM edges WHERE target = walk.node
        ) hop
        WHERE depth < 2
    )
    SELECT id::text, source::text, target::text, relation
    FROM (SELECT DISTINCT id, source, target, relation FROM walk WHERE depth > 0) found"""
TEXTS = """
    UNION ALL
    SELECT id::text, NULL, NULL, body FROM memories
    WHERE id = ANY (ARRAY (SELECT DISTINCT node FROM walk WHERE node <> %(start)s::uuid))"""

# An edge's id, its ends and its relation.
Edge = tuple[str, str, str, str]


@dataclass(frozen=True)
class Graph:
    texts: dict[str, str]
    edges: list[Edge]


@dataclass(frozen=True)
class Times:
    p50_ms: float
    p99_ms: float


def configure(parser: argparse.ArgumentParser) -> None:
    add_postgres_option(parser)
    for name, default, meaning in [
        ("edges", 1_000_000, "in the graph"),
        ("hub", 100_000, "the edges of the hub"),
        ("chain", 10_000, "the depth of the chain of derived memories"),
        ("queries", 1_000, "starts to time"),
    ]:
        parser.add_argument(
            f"--{name}", type=at_least(20), default=default, help=f"{meaning} (default: %(default)s)"
        )
    parser.add_argument("--seed", type=int, default=1, help="draws the graph (default: %(default)s)")


def run(args: argparse.Namespace) -> Report:
    binary, rng = require_binary(args.binary), np.random.default_rng(args.seed)
    programs = require_programs(args.postgres_bin)
    with (
        TemporaryDirectory(prefix="bench-") as our_folder,
        TemporaryDirectory(prefix="bench-") as their_folder,
        Server(binary, Path(our_folder), "none") as server,
        Postgres(programs, Path(their_folder)) as postgres,
        postgres.connect() as db,
    ):
        ours = _Bailiwick(server)
        progress("loading")
        with Stopwatch() as our_load:
            graph = ours.load(args.edges, rng)
        with Stopwatch() as their_load:
            _load_postgres(db, graph)
        starts = [str(start) for start in rng.choice(list(graph.texts), args.queries + WARM_UP)]
        server.stop()
        with Stopwatch() as restart:
            server.start()
            ours.pages(starts[0], "depth=1")
        memory = server.memory()
        progress("walking")
        walks = _compare(ours, db, graph, starts)
        progress("paging through the hub")
        hub = _page_hub(ours, args.hub)
        progress("following the chain")
        chain = _follow_chain(ours, args.chain)
        version = server.version()

    others = {
        f"Load, {OURS}, s": our_load.seconds,
        f"Load, {BASELINE} (COPY and indexes), s": their_load.seconds,
        "From a restart to the first answer, s": restart.seconds,
        "Resident memory after it, MB": memory.resident_mb,
        **hub,
        **chain,
    }
    report = Report(
        f"Graph: seed {args.seed}, {len(graph.texts):,} memories, {len(graph.edges):,} edges",
        {"version": version, "seed": args.seed, "two_hops": walks, "others": others},
    )
    report.add_table(
        ["Two hops", *(f"{system} {time}, ms" for system in (OURS, BASELINE) for time in ("p50", "p99"))],
        (
            [name, *(figure(ms) for t in both.values() for ms in (t.p50_ms, t.p99_ms))]
            for name, both in walks.items()
        ),
    )
    report.add_table(["Also", "Measured"], ([name, figure(value)] for name, value in others.items()))
    report.targets = [
        Target.at_least(f"{name}: {BASELINE} ÷ {OURS}, p50", 2, both[BASELINE].p50_ms / both[OURS].p50_ms)
        for name, both in walks.items()
    ]
    return report


class _Bailiwick:
    """One member writes, and another reads."""

    def __init__(self, server: Server) -> None:
        server.ensure_tenant(TENANT)
        self._server = server
        self._writer, self._reader = (server.token(TENANT, subject) for subject in ("writer", "reader"))

    def change(self, method: str, path: str, body: object = None) -> Any:
        return self._server.call(method, path, self._writer, body)

    def write(self, kind: str, records: list[Json]) -> list[str]:
        ids = []
        for first in range(0, len(records), BATCH):
            batch = [{"access": SHARED, **record} for record in records[first : first + BATCH]]
            for written in self.change("POST", f"/v1/{kind}", {kind: batch})[kind]:
                if written["status"] != "stored":
                    raise BenchError(f"one of the {kind} was not stored: {written}")
                ids.append(written["id"])
        return ids

    def remember(self, count: int) -> dict[str, str]:
        texts = [
            f"Entry {at} of the register was reviewed in week {at % 52} and filed." for at in range(count)
        ]
        return dict(zip(self.write("memories", [{"text": text} for text in texts]), texts, strict=True))

    def join(self, pairs: Iterable[tuple[str, str]]) -> list[Edge]:
        links = [(start, end, RELATIONS[at % len(RELATIONS)]) for at, (start, end) in enumerate(pairs)]
        ids = self.write(
            "edges", [{"from": start, "to": end, "relation": name} for start, end, name in links]
        )
        return [(edge, *link) for edge, link in zip(ids, links, strict=True)]

    def load(self, edges: int, rng: np.random.Generator) -> Graph:
        texts = self.remember(edges // 10)
        ids = list(texts)
        starts = rng.integers(len(ids), size=edges)
        ends = (starts + rng.integers(1, len(ids), size=edges)) % len(ids)
        return Graph(texts, self.join((ids[a], ids[b]) for a, b in zip(starts, ends, strict=True)))

    def pages(self, start: str, query: str) -> list[Json]:
        path = f"/v1/memories/{start}/neighbors?{query}"
        pages = [self._server.call("GET", path, self._reader, None)]
        while cursor := pages[-1]["next_cursor"]:
            pages.append(self._server.call("GET", f"{path}&cursor={cursor}", self._reader, None))
        return pages

    def reads(self, memory: str) -> bool:
        try:
            self._server.call("GET", f"/v1/memories/{memory}", self._reader, None)
        except HttpError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            return False
        return True


def _load_postgres(db: Any, graph: Graph) -> None:
    db.execute("CREATE TABLE memories (id uuid, body text)")
    db.execute("CREATE TABLE edges (id uuid, source uuid, target uuid, relation text)")
    for table, rows in (("memories", graph.texts.items()), ("edges", graph.edges)):
        with db.cursor().copy(f"COPY {table} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
    db.execute("""
        ALTER TABLE memories ADD PRIMARY KEY (id) INCLUDE (body);
        ALTER TABLE edges ADD PRIMARY KEY (id);
        CREATE INDEX ON edges (source) INCLUDE (id, target, relation);
        CREATE INDEX ON edges (target) INCLUDE (id, source, relation)""")
    db.execute("VACUUM ANALYZE")
    db.execute("CHECKPOINT")


def _from_pages(pages: list[Json]) -> Graph:
    return Graph(
        {memory["id"]: memory["text"] for page in pages for memory in page["memories"]},
        sorted((e["id"], e["from"], e["to"], e["relation"]) for page in pages for e in page["edges"]),
    )


def _from_rows(rows: list[Any]) -> Graph:
    plain = [(*(uuid and uuid.replace("-", "") for uuid in row[:3]), row[3]) for row in rows]
    return Graph({row[0]: row[3] for row in plain if not row[1]}, sorted(row for row in plain if row[1]))


def _compare(ours: _Bailiwick, db: Any, graph: Graph, starts: list[str]) -> dict[str, dict[str, Times]]:
    touching: dict[str, list[Edge]] = {memory: [] for memory in graph.texts}
    for edge in graph.edges:
        touching[edge[1]].append(edge)
        touching[edge[2]].append(edge)
    gc.freeze()  # Or the collector's passes over the graph would show up in the times.

    def ask_ours(start: str, with_text: bool) -> list[Any]:
        return ours.pages(start, f"depth=2&memories={str(with_text).lower()}")

    def ask_theirs(start: str, with_text: bool) -> list[Any]:
        return list(db.execute(WALK + TEXTS * with_text, {"start": start}, prepare=True).fetchall())

    results = {}
    for name, with_text in ANSWERS.items():
        times: dict[str, list[float]] = {OURS: [], BASELINE: []}
        for start in starts:
            edges = {edge for first in touching[start] for end in first[1:3] for edge in touching[end]}
            reached = {end for edge in edges for end in edge[1:3] if with_text and end != start}
            expected = Graph({memory: graph.texts[memory] for memory in reached}, sorted(edges))
            for system, ask, read in ((OURS, ask_ours, _from_pages), (BASELINE, ask_theirs, _from_rows)):
                pace()
                with Stopwatch() as watch:
                    answer = ask(start, with_text)
                if read(answer) != expected:
                    raise BenchError(f"{system} gave a wrong neighbourhood of {start}")
                times[system].append(watch.ms)
        results[name] = {
            system: Times(*map(float, np.percentile(taken[WARM_UP:], [50, 99])))
            for system, taken in times.items()
        }
    return results


def _page_hub(ours: _Bailiwick, size: int) -> dict[str, float]:
    [hub], spokes = ours.remember(1), ours.remember(size)
    edges = sorted(ours.join((hub, spoke) for spoke in spokes))
    results = {}
    for name, with_text in ANSWERS.items():
        with Stopwatch() as watch:
            pages = ours.pages(hub, f"memories={str(with_text).lower()}")
        if _from_pages(pages) != Graph(spokes if with_text else {}, edges):
            raise BenchError("the hub's pages are not its edges and neighbours")
        results[f"Hub of {size:,} edges in {len(pages)} pages, {name.lower()}, s"] = watch.seconds
    return results


def _follow_chain(ours: _Bailiwick, depth: int) -> dict[str, float]:
    """Each change is made at the root, and timed until the far end is seen to follow."""
    links = [{"key": f"link {at}", "text": f"Summary {at}."} for at in range(depth + 1)]
    ids = ours.write("memories", links)
    derived = [{**link, "derived_from": [source]} for link, source in zip(links[1:], ids[:-1], strict=True)]
    root = f"/v1/memories/{ids[0]}"
    changes: list[tuple[str, Callable[[], object], bool]] = [
        ("link", partial(ours.write, "memories", derived), True),
        ("revoke", partial(ours.change, "PUT", f"{root}/access", {}), False),
        ("restore", partial(ours.change, "PUT", f"{root}/access", SHARED), True),
        ("delete", partial(ours.change, "DELETE", root), False),
    ]
    results = {}
    for name, change, readable in changes:
        with Stopwatch() as watch:
            change()
            followed = ours.reads(ids[-1]) == readable
        if not followed:
            raise BenchError(f"the end of the chain did not follow its root: {name}")
        results[f"Chain {depth:,} deep: {name}, ms"] = watch.ms
    return results
