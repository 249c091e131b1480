"""Moving a system's files out of and into the operating system's cache."""

import os
from collections.abc import Iterator
from pathlib import Path

BLOCK = 1 << 20


def _files(folder: Path) -> Iterator[Path]:
    return (path for path in folder.rglob("*") if path.is_file())


def evict(folder: Path) -> None:
    """Needs no privilege, but no process may have them mapped."""
    for path in _files(folder):
        with path.open("rb") as file:
            os.fdatasync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def read(sizes: dict[Path, int]) -> None:
    """The start of each file, in order."""
    buffer = bytearray(BLOCK)
    for path, size in sizes.items():
        with path.open("rb", buffering=0) as file:
            for _ in range(0, size, BLOCK):
                file.readinto(buffer)


def warm(folder: Path) -> None:
    for path in _files(folder):
        try:
            read({path: path.stat().st_size})
        except FileNotFoundError:
            continue  # The system is running.
