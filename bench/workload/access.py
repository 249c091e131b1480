"""Who may read what: the reference that every system's answers are checked against."""

import zlib
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]

K = 10
YEARS = range(2015, 2025)
RECENT = 2023
"""A filtered search asks for this year or a later one: a fifth of the documents."""


@dataclass(frozen=True)
class Document:
    key: str
    kind: str
    tenant: str
    owner: str
    readers: list[str]
    passages: list[int]

    @property
    def acl(self) -> list[str]:
        return sorted({self.owner, *self.readers})

    @property
    def year(self) -> int:
        """Its metadata, which has nothing to do with its topic or its readers."""
        return YEARS[zlib.crc32(self.key.encode()) % len(YEARS)]


@dataclass(frozen=True, eq=False)
class Caller:
    cohort: str
    """The caller's class, which says roughly how much it sees."""
    tenant: str
    subject: str
    groups: list[str]

    @property
    def principals(self) -> list[str]:
        return [f"user:{self.subject}", "everyone", *(f"group:{group}" for group in self.groups)]


class Visibility:
    """A caller reads the documents of its tenant whose ACL names one of its principals."""

    def __init__(self, documents: list[Document]) -> None:
        granted: dict[tuple[str, str], list[int]] = defaultdict(list)
        for document in documents:
            for principal in document.acl:
                granted[document.tenant, principal] += document.passages
        self._granted = {holder: np.array(passages) for holder, passages in granted.items()}
        self._total = 1 + max(document.passages[-1] for document in documents)

    def granted(self, tenant: str, principal: str) -> NDArray[np.int64]:
        return self._granted.get((tenant, principal), np.empty(0, dtype=np.int64))

    def mask(self, caller: Caller) -> Mask:
        visible = np.zeros(self._total, dtype=np.bool_)
        for principal in caller.principals:
            visible[self.granted(caller.tenant, principal)] = True
        return visible


def exact_top(scores: NDArray[np.float32], visible: Mask) -> list[int]:
    """The K visible passages with the highest scores, best first."""
    rows = np.flatnonzero(visible)
    if not len(rows):
        return []
    best = rows[np.argpartition(-scores[rows], min(K, len(rows)) - 1)[:K]]
    return [int(row) for row in best[np.argsort(-scores[best])]]
