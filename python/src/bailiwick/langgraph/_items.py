"""How a LangGraph item is kept as a memory. This is a stored format.

The key is `label.label..key`: labels are never empty and hold no dot, so no two items share one.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from langgraph.store.base import PutOp, get_text_at_path

from bailiwick.answers import Hit, Record
from bailiwick.requests import Memory

Namespace = tuple[str, ...]

UNINDEXED = "-"
"""A memory needs some text."""


def prefix(namespace: Namespace) -> str:
    return "".join(f"{label}." for label in namespace)


def key(namespace: Namespace, name: str) -> str:
    return f"{prefix(namespace)}.{name}"


def expiry(ttl_minutes: float) -> datetime:
    return datetime.now(UTC) + timedelta(minutes=ttl_minutes)


def memory(op: PutOp, fields: Sequence[str] | None, fleet: str | None) -> Memory:
    paths = fields if op.index is None else op.index or []
    texts = (
        _lines("", op.value) if paths is None else (t for p in paths for t in get_text_at_path(op.value, p))
    )
    text = "\n".join(texts).strip()
    return {
        "key": key(op.namespace, op.key),
        "text": text or UNINDEXED,
        "metadata": {
            "value": op.value,
            "prefixes": [prefix(op.namespace[:depth]) for depth in range(len(op.namespace) + 1)],
            "indexed": bool(text),
            "fleet": fleet,
            "ttl": op.ttl,
        },
        # Always sent, since a write by key keeps an expiry that it omits.
        "expires_at": None if op.ttl is None else expiry(op.ttl),
    }


def _lines(name: str, value: object) -> Iterator[str]:
    """A whole value as plain text. JSON's escapes would run words together."""
    if isinstance(value, Mapping):
        for inner_name, inner in value.items():
            yield from _lines(inner_name, inner)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _lines(name, inner)
    elif value is not None:
        yield f"{name}: {value}"


def namespace(record: Record | Hit) -> Namespace:
    return tuple(record["metadata"]["prefixes"][-1].split(".")[:-1])


def updated_at(record: Record | Hit) -> str:
    """Extending an expiry changes the record but not the item, so it notes the time that was."""
    return str(record["metadata"].get("updated_at", record["provenance"]["modified_at"]))


def fields(record: Record | Hit) -> dict[str, Any]:
    """The arguments of an `Item`."""
    labels = namespace(record)
    return {
        "namespace": labels,
        "key": (record["key"] or "").removeprefix(key(labels, "")),
        "value": record["metadata"]["value"],
        "created_at": record["provenance"]["created_at"],
        "updated_at": updated_at(record),
    }
