"""LangGraph's store operations, on one user's memories."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, Unpack

from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
    validate_op_namespace,
)

from bailiwick._client import ClientSource, client_of
from bailiwick.answers import Hit, Record
from bailiwick.errors import ConflictError, NotFoundError, QuarantinedError, TooLargeError
from bailiwick.langgraph import _items as items
from bailiwick.langgraph._filters import Filter
from bailiwick.langgraph._items import Namespace
from bailiwick.requests import ListOptions, SearchMode

MOST_HITS = 1000


class BailiwickStore(BaseStore):
    """Keeps each item as a private memory of the client's user. A namespace organises; it never authorises.

    `client` may be a function that gives the present user's, so that one compiled graph serves many users.
    `fields` are the paths that a query searches, by default the whole value, and `mode` is how it does.
    """

    supports_ttl = True

    def __init__(
        self,
        client: ClientSource,
        *,
        dataset: str = "langgraph",
        fields: Sequence[str] | None = None,
        mode: SearchMode | None = None,
        ttl: TTLConfig | None = None,
    ) -> None:
        if isinstance(fields, str):
            raise TypeError("fields: give a list of paths")
        self.client, self.dataset, self.fields, self.mode = client, dataset, fields, mode
        self.ttl_config = ttl

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Reads run before puts, and the last put of a key wins, as in LangGraph's own stores."""
        ops = list(ops)
        for op in ops:
            validate_op_namespace(op)
        shelf = _Shelf(self)
        results = [shelf.read(op) for op in ops]
        shelf.write([*{(op.namespace, op.key): op for op in ops if isinstance(op, PutOp)}.values()])
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        # The thread inherits the context, and with it the run's user.
        return await asyncio.to_thread(self.batch, list(ops))


class _Shelf:
    """The items of the present user. What others share with it is left out, so nobody can plant one."""

    def __init__(self, store: BailiwickStore) -> None:
        self._store = store
        self._client = client_of(store.client)
        self._me = self._client.me()
        self._selves = [principal for principal in self._me["principals"] if principal.startswith("user:")]
        if "curator" in self._me["roles"]:
            raise ValueError("curators share their keys, so the store needs a token without that role")

    def read(self, op: Op) -> Result:
        match op:
            case GetOp():
                record = next(self._records(op.namespace, key=items.key(op.namespace, op.key)), None)
                if record and op.refresh_ttl:
                    self._extend(record)
                return Item(**items.fields(record)) if record else None
            case SearchOp():
                return self._search(op)
            case ListNamespacesOp():
                return self._namespaces(op)
            case PutOp():
                return None
        raise ValueError(f"Unknown operation type: {type(op)}")

    def write(self, ops: list[PutOp]) -> None:
        puts = [op for op in ops if op.value is not None]
        memories = [items.memory(op, self._store.fields, self._me["fleet"]) for op in puts]
        for memory in memories:
            memory["dataset"] = self._store.dataset
        written = self._client.memories.add_many(memories) if puts else []
        for op in ops:
            if op.value is None:
                self._delete(items.key(op.namespace, op.key))
        held = [
            f"{op.key!r} in {op.namespace}: {answer.get('reason', answer['status'])}"
            for op, answer in zip(puts, written, strict=True)
            if answer["status"] not in ("stored", "unchanged")
        ]
        if held:
            raise QuarantinedError(f"not stored until a reviewer approves: {'; '.join(held)}")

    def _delete(self, key: str) -> None:
        # A held put goes too, or its approval would bring the item back.
        found = [*self._own(key=key, text=False), *self._own(key=key, state="quarantined")]
        for id in {record["id"] for record in found}:
            with suppress(NotFoundError):
                self._client.memories.delete(id)

    def _own(self, **narrow: Unpack[ListOptions]) -> Iterator[Record]:
        narrow["dataset"] = self._store.dataset
        for record in self._client.memories.list(**narrow):
            if (
                record["provenance"]["written_by"] in self._selves
                and record.get("fleet") == self._me["fleet"]
            ):
                yield record

    def _records(
        self, under: Namespace, *conditions: dict[str, Any], **narrow: Unpack[ListOptions]
    ) -> Iterator[Record]:
        narrow.update({"filter": self._filter(under, *conditions), "text": False})
        return self._own(**narrow)

    def _filter(self, under: Namespace, *conditions: dict[str, Any]) -> dict[str, Any]:
        return {"$and": [{"prefixes": items.prefix(under), "fleet": self._me["fleet"]}, *conditions]}

    def _search(self, op: SearchOp) -> list[SearchItem]:
        wanted, end = Filter(op.filter), _end(op)
        if op.query and op.query.strip() and op.limit:
            hits = self._ranked(op, wanted, end)[op.offset : end]
            for hit in hits:
                if op.refresh_ttl and self._slides(hit):
                    # A hit does not tell its version.
                    with suppress(NotFoundError):
                        self._extend(self._client.memories.get(hit["id"]))
            return [SearchItem(**items.fields(hit), score=hit["score"]) for hit in hits]
        records = self._records(op.namespace_prefix, *wanted.narrowing("value"))
        page = list(islice((r for r in records if wanted.matches(r["metadata"]["value"])), op.offset, end))
        if op.refresh_ttl:
            for record in page:
                self._extend(record)
        return [SearchItem(**items.fields(record)) for record in page]

    def _ranked(self, op: SearchOp, wanted: Filter, end: int) -> list[Hit]:
        """Asks for more hits for as long as the exact filter leaves too few."""
        limit = min(end, MOST_HITS)
        while True:
            hits = self._client.search(
                op.query,
                limit=limit,
                mode=self._store.mode,
                kinds=["memory"],
                datasets=[self._store.dataset],
                filter=self._filter(op.namespace_prefix, {"indexed": True}, *wanted.narrowing("value")),
                trust={"writers": self._selves},
            )["hits"]
            matches = [hit for hit in hits if wanted.matches(hit["metadata"]["value"])]
            if len(matches) >= end or len(hits) < limit:
                return matches
            if limit == MOST_HITS:
                raise TooLargeError(f"this page lies beyond the best {MOST_HITS} hits; narrow the search")
            limit = min(4 * limit, MOST_HITS)

    def _namespaces(self, op: ListNamespacesOp) -> list[Namespace]:
        conditions, end = op.match_conditions or (), _end(op)
        start = next((tuple(c.path) for c in conditions if c.match_type == "prefix"), ())
        known = start[: start.index("*")] if "*" in start else start
        used = {items.namespace(record) for record in self._records(known)}
        fitting = {labels[: op.max_depth] for labels in used if all(_fits(labels, c) for c in conditions)}
        return sorted(fitting)[op.offset : end]

    def _slides(self, found: Record | Hit) -> bool:
        return found["metadata"].get("ttl") is not None and not self._me["read_only"]

    def _extend(self, record: Record) -> None:
        """Restarts an item's time to live, unless a put or a deletion gets there first."""
        # Any change would overtake a put that waits for a reviewer.
        if self._slides(record) and not any(self._own(key=record["key"] or "", state="quarantined")):
            with suppress(ConflictError, NotFoundError):
                self._client.memories.update(
                    record["id"],
                    if_version=record["version"],
                    expires_at=items.expiry(record["metadata"]["ttl"]),
                    metadata={"updated_at": items.updated_at(record)},
                )


def _end(op: SearchOp | ListNamespacesOp) -> int:
    if min(op.offset, op.limit) < 0:
        raise ValueError("limit and offset must not be negative")
    return op.offset + op.limit


def _fits(labels: Namespace, condition: MatchCondition) -> bool:
    if condition.match_type not in ("prefix", "suffix"):
        raise ValueError(f"Unsupported match type: {condition.match_type}")
    path = condition.path
    part = labels[: len(path)] if condition.match_type == "prefix" else labels[len(labels) - len(path) :]
    return len(labels) >= len(path) and all(
        want in ("*", label) for want, label in zip(path, part, strict=True)
    )
