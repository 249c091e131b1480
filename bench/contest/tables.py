"""A run's JSON as Markdown tables."""

from collections.abc import Callable
from functools import partial

from bench.contest.figures import IN_PROCESS, INTERFACES, cell, get, in_order, label, title
from bench.contest.targets import WAYS, lead, targets
from bench.jsonl import Json
from bench.report import Report, figure
from bench.systems import ENTRIES, EXACT_KINDS, KINDS, OURS

COSTS = {
    "load_s": "Load, s",
    "words_s": "Keyword index, s more",
    "disk_mb": "Disk, MB",
    "resident_mb": "Memory, MB",
    "cold_s": "Cold start, s",
    "writes_per_s": "Writes a second",
    "write_ms": "A write, p50 in ms",
    "change_ms": "A change of readers, p50 in ms",
}


def report_of(run: Json) -> Report:
    report = Report(title(run), run, targets(run))
    classes = [f"{cohort} (sees {seen:,.0f})" for cohort, seen in run["seen"].items()]

    def add(corner: str, rows: dict[str, Callable[[str], str]]) -> None:
        lines = [[name, *map(show, run["seen"])] for name, show in rows.items()]
        if lines := [line for line in lines if set(line[1:]) != {"-"}]:
            report.add_table([corner, *classes], lines)

    for kind in KINDS:
        unit = "p50 / p99 in ms" + (" (recall@10)" if kind in EXACT_KINDS else "")
        rows = {label(name): partial(_search, run, name, kind) for name in in_order(run["searches"])}
        add(f"{kind.capitalize()} search, {unit}", dict(rows))
    add(
        "p50, fastest peer ÷ Bailiwick",
        {
            f"{k.capitalize()}, {way}": partial(_lead, run, ours, k)
            for k in KINDS
            for ours, way in WAYS.items()
        },
    )
    add(
        f"Vector searches a second, {run['clients']} clients",
        {label(name): partial(_rate, run, name) for name in in_order(run["throughput"])},
    )
    add(
        "p99 in ms, quiet → under writes",
        {
            f"{label(name)}, {kind}": partial(_writes, by_cohort)
            for name in in_order(run["writes"])
            for kind, by_cohort in run["writes"][name].items()
        },
    )
    _interfaces(report, run)
    _costs(report, run)
    report.tables += _notes(report, run)
    return report


def _search(run: Json, name: str, kind: str, cohort: str) -> str:
    return cell(get(run, "searches", name, kind, cohort))


def _lead(run: Json, ours: str, kind: str, cohort: str) -> str:
    found = lead(run, ours, kind, cohort)
    return f"{figure(found.ratio)} ({ENTRIES[found.peer].label})" if found else "-"


def _rate(run: Json, name: str, cohort: str) -> str:
    return figure(get(run, "throughput", name, cohort))


def _writes(by_cohort: Json, cohort: str) -> str:
    trials = by_cohort[cohort].values()
    return " → ".join(figure(t["p99_ms"]) + ("" if t["queries"] >= 100 else "†") for t in trials)


def _interfaces(report: Report, run: Json) -> None:
    if timed := run["interfaces"]:
        names = {IN_PROCESS: "In process", OURS: "HTTP"} | INTERFACES
        report.add_table(
            ["Bailiwick's widest class, p50 / p99 in ms", "Keyword", "Vector (recall@10)"],
            (
                [shown, cell(timed[name].get("keyword")), cell(timed[name].get("vector"))]
                for name, shown in names.items()
                if name in timed
            ),
        )


def _costs(report: Report, run: Json) -> None:
    systems = run["systems"]
    keys = [key for key in COSTS if any(key in figures for figures in systems.values())]
    if not keys:
        return

    def show(figures: Json, key: str) -> str:
        earlier = figures.get("reused") and key in ("load_s", "words_s") and key in figures
        return figure(figures.get(key)) + ("‡" if earlier else "")

    report.add_table(
        ["", *(COSTS[key] for key in keys)],
        ([ENTRIES[name].label, *(show(systems[name], key) for key in keys)] for name in in_order(systems)),
    )


def _notes(report: Report, run: Json) -> list[str]:
    systems, marks = run["systems"], {"†": "Of fewer than 100 searches.", "‡": "From an earlier run."}
    notes = [f"{mark} {meaning}" for mark, meaning in marks.items() if any(mark in t for t in report.tables)]
    if "index_read_s" in (ours := systems.get(OURS, {})):
        size, seconds = figure(ours["index_mb"]), figure(ours["index_read_s"])
        notes.append(f"Reading Bailiwick's {size} MB of index data from disk takes {seconds} s.")
    notes += [
        f"{ENTRIES[name].label} dropped out: {figures['failure'].strip().rpartition(chr(10))[2]}."
        for name, figures in systems.items()
        if "failure" in figures
    ]
    versions = dict.fromkeys(figures["version"] for figures in systems.values() if "version" in figures)
    return [" ".join([*notes, f"Versions: {', '.join(versions) or 'none'}."])]
