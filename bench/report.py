"""A command's results: Markdown to read, JSON to keep."""

import os
import platform
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import orjson

from bench.jsonl import Json


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def figure(value: float | None) -> str:
    """Three significant digits, or a dash for what was not measured."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


@dataclass(frozen=True)
class Target:
    what: str
    goal: str
    measured: float | None
    met: bool | None

    @classmethod
    def at_least(cls, what: str, limit: float, measured: float | None) -> "Target":
        return cls(what, f"at least {limit:g}", measured, None if measured is None else measured >= limit)

    @classmethod
    def at_most(cls, what: str, limit: float, measured: float | None) -> "Target":
        return cls(what, f"at most {limit:g}", measured, None if measured is None else measured <= limit)


@dataclass
class Report:
    title: str
    figures: Json
    targets: list[Target] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)

    def add_table(self, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        lines = [header, ["---"] * len(header), *rows]
        self.tables.append("\n".join(f"| {' | '.join(cells)} |" for cells in lines))

    def publish(self, out: Path) -> None:
        if self.targets:
            verdicts = {True: "yes", False: "**no**", None: "not measured"}
            self.add_table(
                ["Target", "Goal", "Measured", "Met"],
                ([t.what, t.goal, figure(t.measured), verdicts[t.met]] for t in self.targets),
            )
        machine = _machine()
        print(f"## {self.title}", machine, *self.tables, sep="\n\n")
        document = {"title": self.title, "machine": machine, **self.figures, "targets": self.targets}
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_bytes(orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))
        progress(f"wrote {out}")


def _machine() -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    cpu = model[1] if model else platform.machine()
    return f"{len(os.sched_getaffinity(0))} cores of {cpu}, Python {platform.python_version()}"
