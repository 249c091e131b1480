"""The store beside LangGraph's in-memory one, operation by operation, on seeded random sequences."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from random import Random
from typing import Any

import pytest
from langgraph.store.base import GetOp, Item, ListNamespacesOp, MatchCondition, Op, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

from bailiwick import Client
from bailiwick.langgraph import BailiwickStore
from fakes import json_service
from harness import Server, serve

Place = tuple[tuple[str, ...], str]

DIMENSIONS = 32
TOLERANCE = 0.01
"""Of a cosine. The server keeps vectors as compact codes."""
# Prefixes of each other, text that means something in a URL, and two spellings of one instant.
LABELS = ["a", "ab", "*", "%/ é", "2031-01-01T00:00:00Z", "2031-01-01T01:00:00+01:00"]
KEYS = ["k", "a.k", ".", "", "k&k=1"]
VALUES: list[object] = [None, 2, 2.0, -3.5, "2", "", "x", True, ["x"], ["x", 2], [], *LABELS[-2:]]
VALUES += [{}, {"p": "x"}, {"p": "x", "q": None}, {"p": ["x"]}, [{"p": "x", "q": 2}], [{"p": "x"}]]
FIELDS = ["f", "g", "f.p"]


def embed(texts: Any) -> list[list[float]]:
    return [[dice.gauss() for _ in range(DIMENSIONS)] for dice in map(Random, texts)]


@pytest.fixture(scope="module")
def server(binary: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    """Embeds as the reference does."""

    def answer(asked: Any) -> object:
        return {"data": [{"index": at, "embedding": one} for at, one in enumerate(embed(asked["input"]))]}

    with json_service(answer) as url, serve(binary, tmp_path_factory.mktemp("server"), url) as server:
        yield server


class Dice(Random):
    serial = count()

    def labels(self, least: int, most: int) -> tuple[str, ...]:
        return tuple(self.choices(LABELS, [8, 3, 1, 1, 1, 1], k=self.randint(least, most)))

    def condition(self) -> tuple[str, Any]:
        if self.random() < 0.3:
            # The reference fails where an ordered field is no number, so `n` always is one.
            return "n", {self.choice(["$gt", "$gte", "$lt", "$lte"]): self.randint(0, 4)}
        value = self.choice(VALUES)
        return self.choice(FIELDS), self.choice([value, value, {"$eq": value}, {"$ne": value}])

    def op(self) -> Op:
        namespace, key = self.labels(1, 3), self.choice(KEYS)
        limit, offset = self.choice([0, 1, 3, 100, 100]), self.choice([0, 0, 1, 2])
        match self.choices(["put", "delete", "get", "search", "list"], [5, 2, 2, 6, 2])[0]:
            case "put":
                value = {field: self.choice(VALUES) for field in self.sample(FIELDS, self.randint(0, 3))}
                # The reference also fails if a batch has a text twice.
                return PutOp(
                    namespace, key, value | {"n": self.randint(0, 4), "text": f"t{next(self.serial)}"}
                )
            case "delete":
                return PutOp(namespace[:1], key, None)
            case "get":
                return GetOp(namespace[: self.randint(1, 2)], key)
            case "search":
                filter = dict(self.condition() for _ in range(self.choice([0, 1, 1, 1, 2])))
                return SearchOp(self.labels(0, 2)[: self.randint(0, 2)], filter, limit, offset, self.query())
        ends = [MatchCondition("prefix", self.labels(0, 2)), MatchCondition("suffix", self.labels(0, 2))]
        conditions = tuple(self.sample(ends, self.randint(0, 2)))
        return ListNamespacesOp(conditions, self.choice([None, 1, 2]), limit, offset)

    def query(self) -> str | None:
        return self.choice([None, f"q{self.randrange(5)}"])


def plain(item: Item | None) -> object:
    return item and (item.namespace, item.key, repr(item.value))


def check_search(op: SearchOp, ours: Any, everything: Any, ages: list[Place]) -> None:
    """Without a query the stock stores differ in order, and ours is oldest first."""
    if not op.query:
        everything.sort(key=lambda item: ages.index((item.namespace, item.key)))
    page = everything[op.offset : op.offset + op.limit]
    if op.query:
        # Near ties may swap, so each item must have its own score, and each place the score of that place.
        scores = {plain(item): item.score for item in everything}
        found = pytest.approx([item.score for item in ours], abs=TOLERANCE)
        assert [scores[plain(item)] for item in ours] == found, op
        assert [item.score for item in page] == found, op
        assert len(set(map(plain, ours))) == len(ours), op
    else:
        assert [(plain(item), item.score) for item in ours] == [(plain(item), None) for item in page], op


@pytest.mark.parametrize("seed", range(3))
def test_the_store_answers_as_the_in_memory_one(ana: Client, seed: int) -> None:
    dice, answered = Dice(seed), 0
    ages: list[Place] = []
    store = BailiwickStore(ana, fields=["text"], mode="vector")
    reference = InMemoryStore(index={"dims": DIMENSIONS, "embed": embed, "fields": ["text"]})
    for _ in range(80):
        ops = [dice.op() for _ in range(dice.randint(1, 5))]
        # The reference goes on listing a namespace that was emptied, or only read from.
        for namespace in [namespace for namespace, items in reference._data.items() if not items]:
            del reference._data[namespace]
        ops.sort(key=lambda op: not isinstance(op, ListNamespacesOp))
        unpaged = [op._replace(limit=10_000, offset=0) if isinstance(op, SearchOp) else op for op in ops]
        results: Any = zip(ops, store.batch(ops), reference.batch(unpaged), strict=True)
        for op, ours, theirs in results:
            answered += bool(ours)
            if isinstance(op, SearchOp):
                check_search(op, ours, theirs, ages)
            elif isinstance(op, GetOp):
                assert plain(ours) == plain(theirs), op
            else:
                assert ours == theirs, op
        put = [(op.namespace, op.key) for op in ops if isinstance(op, PutOp)]
        ages = [place for place in dict.fromkeys(ages + put) if reference.get(*place)]
    assert answered > 30, "empty answers would prove little"
