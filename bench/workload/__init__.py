"""A workload: a corpus, its documents' access, callers, and requests with their exact answers."""

import re
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from bench import jsonl
from bench.report import progress
from bench.workload.access import Caller, Document, Mask, Visibility, exact_top
from bench.workload.corpus import Corpus, Vectors
from bench.workload.variants import VARIANTS

KEYWORDS = 8


@dataclass(frozen=True)
class Request:
    caller: Caller
    vector: Vectors
    words: list[str]
    visible: Mask
    top: list[int]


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
        folder = data / f"{variant}-{seed}"
        if not (folder / "truth.jsonl").exists():
            _generate(corpus, folder, variant, seed)
        documents = [Document(**row) for row in jsonl.read(folder / "documents.jsonl")]
        callers = [
            Caller(row["class"], row["tenant"], row["subject"], row["groups"])
            for row in jsonl.read(folder / "callers.jsonl")
        ]
        visibility = Visibility(documents)
        masks = {caller: visibility.mask(caller) for caller in callers}
        requests = defaultdict(list)
        for row in jsonl.read(folder / "truth.jsonl"):
            caller, query = callers[row["caller"]], row["query"]
            words = re.findall(r"[a-z0-9]+", corpus.query_texts[query].lower())[:KEYWORDS]
            request = Request(caller, corpus.query_vectors[query], words, masks[caller], row["top"])
            requests[caller.cohort].append(request)
        return cls(corpus, documents, callers, dict(requests))


def _generate(corpus: Corpus, folder: Path, variant: str, seed: int) -> None:
    progress(f"generating {variant} with seed {seed}")
    documents, callers = VARIANTS[variant](corpus.topics, np.random.default_rng(seed))
    visibility = Visibility(documents)
    masks = [visibility.mask(caller) for caller in callers]
    scores = corpus.query_vectors @ corpus.vectors.T

    cohorts = defaultdict(list)
    for number, caller in enumerate(callers):
        cohorts[caller.cohort].append(number)
    truth = []
    for cohort, members in cohorts.items():
        for query, row in enumerate(scores):
            who = members[query % len(members)]
            truth.append({"class": cohort, "caller": who, "query": query, "top": exact_top(row, masks[who])})

    folder.mkdir(exist_ok=True)
    jsonl.write(folder / "documents.jsonl", map(asdict, documents))
    jsonl.write(
        folder / "callers.jsonl",
        (
            {"class": c.cohort, "tenant": c.tenant, "subject": c.subject, "groups": c.groups}
            | {"id": number, "visible": int(masks[number].sum())}
            for number, c in enumerate(callers)
        ),
    )
    jsonl.write(folder / "truth.jsonl", truth)
