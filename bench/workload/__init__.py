"""A workload: a corpus, its documents' access, callers, and requests with their exact answers."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bench import jsonl
from bench.report import progress
from bench.workload.access import RECENT, Caller, Document, K, Mask, Visibility, exact_top
from bench.workload.corpus import Corpus, Vectors
from bench.workload.variants import VARIANTS

KEYWORDS = 8
QUERY_BLOCK = 200


@dataclass(frozen=True)
class Request:
    caller: Caller
    vector: Vectors
    words: list[str]
    visible: Mask
    top: list[int]
    recent_top: list[int] = field(default_factory=list)
    """The exact answer to the filtered search."""


@dataclass(frozen=True)
class Workload:
    corpus: Corpus
    documents: list[Document]
    callers: list[Caller]
    requests: dict[str, list[Request]]
    """By caller class. Consecutive requests come from different callers, where the class has several."""

    @classmethod
    def open(cls, corpus: Corpus, data: Path, variant: str, seed: int) -> "Workload":
        """Read a variant's access rules and exact answers, generating them first if they are not there."""
        folder = data / f"{variant}-{len(corpus.texts)}x{corpus.dimensions}-{seed}"
        if not (folder / "truth.jsonl").exists():
            _generate(corpus, folder, variant, seed)
        documents = [Document(**row) for row in jsonl.read(folder / "documents.jsonl")]
        callers = [Caller(**row) for row in jsonl.read(folder / "callers.jsonl")]
        visibility = Visibility(documents)
        masks = [visibility.mask(caller) for caller in callers]
        words = [re.findall(r"[a-z0-9]+", text.lower())[:KEYWORDS] for text in corpus.query_texts]
        requests = defaultdict(list)
        for row in jsonl.read(folder / "truth.jsonl"):
            who, query = row["caller"], row["query"]
            vector = corpus.query_vectors[query]
            request = Request(callers[who], vector, words[query], masks[who], row["top"], row["recent_top"])
            requests[request.caller.cohort].append(request)
        return cls(corpus, documents, callers, dict(requests))

    @cached_property
    def recent(self) -> Mask:
        """The passages that a filtered search may return."""
        return _recent(self.documents, len(self.corpus.texts))

    @cached_property
    def widest(self) -> Request:
        """A request of the caller who sees most."""
        by_caller = {request.caller: request for requests in self.requests.values() for request in requests}
        return max(by_caller.values(), key=lambda request: int(np.count_nonzero(request.visible)))

    @property
    def pooled(self) -> bool:
        """Whether there are several tenants."""
        return any(document.tenant != self.documents[0].tenant for document in self.documents)


def _recent(documents: list[Document], total: int) -> Mask:
    recent = np.zeros(total, dtype=np.bool_)
    recent[[row for document in documents if document.year >= RECENT for row in document.passages]] = True
    return recent


def _generate(corpus: Corpus, folder: Path, variant: str, seed: int) -> None:
    progress(f"generating {variant} with seed {seed}")
    documents, callers = VARIANTS[variant](corpus.topics, np.random.default_rng(seed))
    visibility = Visibility(documents)
    masks = [visibility.mask(caller) for caller in callers]
    recent = _recent(documents, len(corpus.texts))
    cohorts = defaultdict(list)
    for number, caller in enumerate(callers):
        cohorts[caller.cohort].append(number)

    truth = []
    for start in range(0, len(corpus.query_vectors), QUERY_BLOCK):
        block = corpus.query_vectors[start : start + QUERY_BLOCK] @ corpus.vectors.T
        for query, scores in enumerate(block, start):
            leading = scores >= np.quantile(scores[::50], 0.99)
            for members in cohorts.values():
                who = members[query % len(members)]
                top, recent_top = (_top(scores, leading, mask) for mask in (masks[who], masks[who] & recent))
                truth.append({"caller": who, "query": query, "top": top, "recent_top": recent_top})

    folder.mkdir(exist_ok=True)
    jsonl.write(folder / "documents.jsonl", map(vars, documents))
    jsonl.write(folder / "callers.jsonl", map(vars, callers))
    jsonl.write(folder / "truth.jsonl", truth)


def _top(scores: NDArray[np.float32], leading: Mask, visible: Mask) -> list[int]:
    """Exact, but spares sorting most rows when enough of those above a threshold are visible."""
    top = exact_top(scores, visible & leading)
    return top if len(top) == K else exact_top(scores, visible)
