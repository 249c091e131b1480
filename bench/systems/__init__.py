"""What a search system must offer to be measured. To add a peer, implement `System` and list it
in `bench.commands.search.SYSTEMS`."""

from collections.abc import Callable
from typing import Literal, Protocol, get_args

from bench.jsonl import Json
from bench.process import Memory
from bench.workload import Request
from bench.workload.access import Document

Mode = Literal["vector", "keyword", "hybrid"]
MODES: tuple[Mode, ...] = get_args(Mode)

Hits = list[tuple[int, str]]
"""Passage numbers with their text, best first."""
Search = Callable[[Request], Hits]


class System(Protocol):
    def version(self) -> str: ...

    def load(self) -> None:
        """Store every passage durably and build the vector and access indexes."""

    def ladders(self, mode: Mode) -> list[list[Json]]:
        """Ways to search, each as settings from cheapest to most accurate; none if it lacks the mode."""

    def searcher(self, mode: Mode, setting: Json) -> Search:
        """A search with one setting, valid until the next call on this system."""

    def set_readers(self, document: Document, readers: list[str]) -> None: ...

    def stop(self) -> None: ...

    def start(self) -> None:
        """Come back after `stop`, from what is on disk."""

    def disk_bytes(self) -> int: ...

    def memory(self) -> Memory | None:
        """None where no one process holds the system's memory."""
