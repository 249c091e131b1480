"""A command's results: Markdown to read, JSON to keep."""

import os
import platform
import re
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import orjson

from bench.jsonl import Json


def progress(message: str) -> None:
    print(time.strftime("%H:%M:%S"), message, file=sys.stderr, flush=True)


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
        self.tables.append(_table(header, rows))

    def markdown(self, machine: str) -> str:
        verdicts = {True: "yes", False: "**no**", None: "not measured"}
        rows = [[t.what, t.goal, figure(t.measured), verdicts[t.met]] for t in self.targets]
        targets = [_table(["Target", "Goal", "Measured", "Met"], rows)] if rows else []
        return "\n\n".join([f"## {self.title}", machine, *self.tables, *targets])

    def save(self, out: Path) -> None:
        """The file is replaced whole, so a run that is killed leaves the last one."""
        document = {"title": self.title, "machine": _machine(), **self.figures, "targets": self.targets}
        out.parent.mkdir(parents=True, exist_ok=True)
        partial = out.with_suffix(".partial")
        partial.write_bytes(orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))
        partial.replace(out)

    def publish(self, out: Path) -> None:
        print(self.markdown(_machine()))
        self.save(out)
        progress(f"wrote {out}")


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *rows])


def _machine() -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    cpu = model[1] if model else platform.machine()
    return f"{len(os.sched_getaffinity(0))} cores of {cpu}, Python {platform.python_version()}"
