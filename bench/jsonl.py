"""JSON Lines files."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import orjson

Json = dict[str, Any]


def read(path: Path) -> list[Json]:
    with path.open("rb") as lines:
        return [orjson.loads(line) for line in lines]


def write(path: Path, rows: Iterable[Json]) -> None:
    """The file appears whole or not at all, so an interrupted run leaves nothing to be reused."""
    partial = path.with_suffix(".partial")
    partial.write_bytes(b"".join(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows))
    partial.replace(path)
