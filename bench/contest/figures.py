"""Finding and naming things in a run's JSON."""

from typing import Any

from bench.jsonl import Json
from bench.report import figure
from bench.systems import ENTRIES, OURS

IN_PROCESS = f"{OURS}-in-process"
INTERFACES = {"python": "Python client", "mcp": "MCP over HTTP", "cli": "Command line, with `--url`"}


def put(tree: Json, *path: str, value: object) -> None:
    for step in path[:-1]:
        tree = tree.setdefault(step, {})
    tree[path[-1]] = value


def get(tree: Any, *path: str) -> Any:
    """None for what was not measured."""
    for step in path:
        tree = tree.get(step) if tree else None
    return tree


def over_socket(name: str) -> bool:
    return name in ENTRIES and ENTRIES[name].server


def label(name: str) -> str:
    way = "socket" if over_socket(name) else "in process"
    return f"{ENTRIES[OURS if name == IN_PROCESS else name].label}, {way}"


def in_order(names: Json) -> list[str]:
    """Servers first, and Bailiwick before its peers."""
    known = [OURS, IN_PROCESS, *ENTRIES]
    return sorted(names, key=lambda name: (not over_socket(name), known.index(name)))


def title(run: Json) -> str:
    store = ", on PostgreSQL" if run["store"] == "postgres" else ""
    size = f"{run['passages']:,} passages of {run['dimensions']:,} dimensions"
    return f"{run['variant'].capitalize()}, {size}{store}, seed {run['seed']}"


def cell(trial: Json | None) -> str:
    if trial is None:
        return "-"
    # Of fewer searches, the 99th percentile is only the slowest.
    tail = figure(trial["p99_ms"]) + ("" if trial["queries"] >= 100 else "†")
    recall = "" if trial["recall"] is None else f" ({trial['recall']:.3f})"
    return f"{figure(trial['p50_ms'])} / {tail}{recall}"
