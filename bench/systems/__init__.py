"""What a search system must offer to be measured. A new peer is a `System`, listed in `ENTRIES`."""

import argparse
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple, get_args

from bench import BenchError
from bench.jsonl import Json
from bench.process import Memory, disk_bytes
from bench.workload import Request, Workload
from bench.workload.access import Document

Mode = Literal["vector", "keyword", "hybrid"]
MODES: tuple[Mode, ...] = get_args(Mode)
Kind = Literal[Mode, "filtered"]
"""A filtered search is by vector, among the recent documents."""
KINDS: tuple[Kind, ...] = get_args(Kind)
EXACT_KINDS: tuple[Kind, ...] = ("vector", "filtered")
"""Those whose right answer is known, and whose effort is therefore tuned."""

EFFORTS = (16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 1000)
"""Lengths of a graph search's candidate list."""

# Read as the packages are imported. LanceDB would log a warning for each hybrid search.
QUIET = {"ANONYMIZED_TELEMETRY": "False", "DO_NOT_TRACK": "1", "LANCEDB_LOG": "error"}

Hits = list[tuple[int, str]]
"""Passage numbers with their text, best first."""


class Timed(NamedTuple):
    """From an engine in process that is timed by itself, without the Python that calls it."""

    hits: Hits
    ms: float


Search = Callable[[Request], Hits | Timed]


class System(ABC):
    """Keeps its data in `folder`. One that is not a server may be made anew between `close` and `open`."""

    kinds: ClassVar[tuple[Kind, ...]] = KINDS

    def __init__(self, work: Workload, folder: Path, args: argparse.Namespace) -> None:
        self.work, self.folder, self.args = work, folder, args
        self.total = len(work.corpus.texts)
        self.pooled = work.pooled

    @abstractmethod
    def version(self) -> str: ...

    def create(self) -> None:  # noqa: B027
        """Whatever comes before there is data, such as starting a server. Not timed as loading."""

    @abstractmethod
    def load(self) -> None:
        """Store every passage durably and build the vector, access and metadata indexes."""

    def index_words(self) -> None:  # noqa: B027
        """Build the keyword index, unless `load` has."""

    @abstractmethod
    def open(self) -> None:
        """Come back from what is on disk."""

    @abstractmethod
    def close(self) -> None:
        """Also called when nothing is open."""

    @abstractmethod
    def ladders(self) -> list[list[Json]]:
        """Ways to search by vector, each as settings from the cheapest to the most accurate."""

    @abstractmethod
    def searcher(self, kind: Kind, setting: Json) -> Search:
        """A search with one setting, valid until the next call on this system."""

    def reconnect(self) -> None:  # noqa: B027
        """In a forked client of a server: take a connection of its own."""

    def add_twin(self, document: Document) -> None:
        """Add the document's first passage again, with its access and year but the opposite vector.

        Callers see the twin, yet it leaves the best answers as they are. A hit on it counts as the original.
        """
        raise NotImplementedError

    def set_readers(self, document: Document, readers: list[str]) -> None:
        raise NotImplementedError

    def disk_bytes(self) -> int:
        return disk_bytes(self.folder)

    def resident_mb(self) -> float:
        return Memory.of(os.getpid()).resident_mb

    def index_data(self) -> dict[Path, int]:
        """Where a cold start must read, with how many bytes; empty if that is not known."""
        return {}

    def rows(self, batch: int) -> Iterator[list[tuple[int, Document]]]:
        """Every passage's number with its document, in order."""
        rows = [(row, document) for document in self.work.documents for row in document.passages]
        for start in range(0, len(rows), batch):
            yield rows[start : start + batch]


@dataclass(frozen=True)
class Entry:
    """What is known of a system without importing its package."""

    label: str
    place: str
    server: bool = False
    graph: bool = False
    """Whether loading builds a graph index."""
    writable: bool = True
    peer: bool = True

    def make(self, work: Workload, folder: Path, args: argparse.Namespace) -> System:
        os.environ.update(QUIET)
        module, name = self.place.split(":")
        try:
            system: System = getattr(import_module(f"bench.systems.{module}"), name)(work, folder, args)
        except ImportError as error:
            raise BenchError(f"{error}: run `pip install -r bench/requirements-peers.txt`") from error
        return system


OURS = "bailiwick"
ENTRIES = {
    OURS: Entry("Bailiwick", "ours:Ours", server=True, peer=False),
    "pgvector": Entry("pgvector", "pgvector:Pgvector", server=True, graph=True),
    "qdrant": Entry("Qdrant", "qdrant:Qdrant", graph=True),
    "lancedb-hnsw": Entry("LanceDB HNSW", "lance:Hnsw", graph=True),
    "lancedb-ivf": Entry("LanceDB IVF", "lance:Ivf"),
    "chroma": Entry("Chroma", "chroma:Chroma", graph=True),
    # Its default store cannot be used from two threads.
    "mem0": Entry("Mem0", "mem0:Mem0Store", writable=False),
    "faiss": Entry("FAISS (floor)", "faiss:Faiss", graph=True, writable=False, peer=False),
}
