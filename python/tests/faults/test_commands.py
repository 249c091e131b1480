"""`python -m bench limits`, `soak` and `timing` in small. Each fails on a wrong answer."""

from contextlib import nullcontext
from pathlib import Path

from bench.commands import limits, soak, timing
from bench.server import Server

SMALL = dict.fromkeys(["batch_items", "principals", "sources", "request_chunks"], 100)
SMALL |= {"request_bytes": 50_000, "request_values": 10_000, "memory_text_bytes": 9_000, "hits": 20}
SMALL |= {"metadata_bytes": 2_000, "query_bytes": 2_000}
# The end-to-end tests try the others.
SOME = "^(JSON values|Chunks|A vector|A scope|Sources|Nested (groups|units)|Millions of pages)"


def test_limits_are_exact(binary: Path) -> None:
    with limits.capped(binary, limits.DEFAULTS | SMALL) as server:
        assert limits.try_all(lambda: nullcontext(server), limits.DEFAULTS | SMALL, SOME)[1] == []


def test_under_mixed_load_every_answer_is_right(binary: Path, tmp_path: Path) -> None:
    with Server(binary, tmp_path, f"byo:{soak.DIMENSIONS}", soak.CONFIG) as server:
        assert soak.soak(server, clients=4, records=30, seconds=1.5).figures["steps"] > 0


def test_timing_is_measured(binary: Path) -> None:
    findings = timing.measure(binary, hidden=40, pairs=4, visible=20).figures["probes"].values()
    assert all(found.median_us > 0 for found in findings)
