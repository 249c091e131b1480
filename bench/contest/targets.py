"""The goals for speed, each judged by the caller class that fares worst."""

from collections.abc import Iterator
from statistics import geometric_mean
from typing import NamedTuple

from bench.contest.figures import IN_PROCESS, get, over_socket
from bench.contest.host import WRITES_PER_S
from bench.jsonl import Json
from bench.process import MB
from bench.report import Target
from bench.systems import ENTRIES, MODES, OURS

WAYS = {OURS: "over a socket", IN_PROCESS: "in process"}
TINY_MS = 0.3
"""Where a peer answers a tenant sooner than this, matching it is enough."""


class Lead(NamedTuple):
    ratio: float
    peer: str
    goal: float


def lead(run: Json, ours: str, kind: str, cohort: str) -> Lead | None:
    """The p50 of the fastest accurate peer that is reached the same way, divided by ours."""
    rivals = [
        (trial["p50_ms"], name)
        for name, entry in ENTRIES.items()
        if entry.peer and entry.server == over_socket(ours)
        if (trial := get(run, "searches", name, kind, cohort)) and trial["accurate"]
    ]
    mine = get(run, "searches", ours, kind, cohort, "p50_ms")
    if not (rivals and mine):
        return None
    theirs, peer = min(rivals)
    tiny = kind == "vector" and run["variant"] == "tenants" and theirs < TINY_MS
    return Lead(theirs / mine, peer, 1 if tiny or run["store"] == "postgres" else 2)


def targets(run: Json) -> list[Target]:
    if OURS not in run["systems"]:
        return []
    if run["store"] == "postgres":
        leads = [found.ratio for cohort in run["seen"] if (found := lead(run, OURS, "vector", cohort))]
        mean = Target.at_least("Vector p50, geometric mean", 2, geometric_mean(leads) if leads else None)
        return [_recall(run), _speed(run, OURS, "vector"), mean]
    speeds = [_speed(run, ours, mode) for mode in MODES for ours in WAYS]
    return [_recall(run), *speeds, *_beside_qdrant(run), _load(run), *_under_writes(run), *_costs(run)]


def _worst(what: str, goal: float, values: dict[str, float], *, most: bool = False) -> Target:
    judge = Target.at_most if most else Target.at_least
    if not values:
        return judge(what, goal, None)
    where = (max if most else min)(values, key=values.__getitem__)
    return judge(f"{what} (worst: {where})", goal, values[where])


def _recall(run: Json) -> Target:
    trials = get(run, "searches", OURS, "vector") or {}
    return _worst("Recall@10", 0.97, {cohort: trial["recall"] for cohort, trial in trials.items()})


def _speed(run: Json, ours: str, mode: str) -> Target:
    what = f"{mode.capitalize()} p50 {WAYS[ours]}, fastest peer ÷ Bailiwick"
    leads = {cohort: found for cohort in run["seen"] if (found := lead(run, ours, mode, cohort))}
    if not leads:
        return Target.at_least(what, 2, None)
    cohort, worst = min(leads.items(), key=lambda item: item[1].ratio / item[1].goal)
    return Target.at_least(f"{what} (worst: {cohort}, {ENTRIES[worst.peer].label})", worst.goal, worst.ratio)


def _beside_qdrant(run: Json) -> Iterator[Target]:
    if (run["variant"], run["passages"]) == ("enterprise", 100_000):
        theirs = get(run, "searches", "qdrant", "vector") or {}
        ratios = {
            cohort: theirs[cohort]["p50_ms"] / trial["p50_ms"]
            for cohort, trial in (get(run, "searches", OURS, "vector") or {}).items()
            if cohort in theirs
        }
        yield _worst("Vector p50, Qdrant in process ÷ Bailiwick through HTTP", 1, ratios)


def _load(run: Json) -> Target:
    ours = get(run, "systems", OURS, "load_s")
    ratios = {
        entry.label + (", loaded in an earlier run" if theirs.get("reused") else ""): theirs["load_s"] / ours
        for name, entry in ENTRIES.items()
        if ours and entry.peer and entry.graph and "load_s" in (theirs := run["systems"].get(name, {}))
    }
    return _worst("Load time, a peer with a graph index ÷ Bailiwick", 5, ratios)


def _under_writes(run: Json) -> Iterator[Target]:
    for ours, way in WAYS.items():
        ratios = {
            f"{kind}, {cohort}": both["busy"]["p99_ms"] / both["quiet"]["p99_ms"]
            for kind, by_cohort in (get(run, "writes", ours) or {}).items()
            for cohort, both in by_cohort.items()
        }
        yield _worst(f"p99 {way}, under writes ÷ quiet", 2, ratios, most=True)
    achieved = get(run, "systems", OURS, "writes_per_s")
    yield Target.at_least("Writes a second meanwhile", 0.95 * WRITES_PER_S, achieved)


def _costs(run: Json) -> Iterator[Target]:
    ours = run["systems"][OURS]
    if run["dimensions"] == 384:
        moments = {"after loading": "loaded_mb", "after a restart and searches": "resident_mb"}
        sizes = {when: ours[key] * MB / run["passages"] for when, key in moments.items() if key in ours}
        yield _worst("Memory, bytes a passage", 1_000, sizes, most=True)
    if run["variant"] == "enterprise" and run["passages"] >= 1_000_000:
        ratio = ours["cold_s"] / ours["index_read_s"] if "cold_s" in ours else None
        yield Target.at_most("Cold start ÷ reading the index data", 2, ratio)
