"""WordNet 3.0 (Princeton University), read from its data files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench import BenchError


@dataclass(frozen=True)
class Synset:
    id: str
    topic: int
    words: list[str]
    gloss: str
    # Each pointer's symbol, and the id of the synset that it leads to.
    pointers: list[tuple[str, str]]


def read_synsets(wordnet: Path) -> Iterator[Synset]:
    if not (wordnet / "data.noun").exists():
        raise BenchError(f"no WordNet in {wordnet}: install wordnet-base, or pass --wordnet")
    for part, letter in {"noun": "n", "verb": "v", "adj": "a", "adv": "r"}.items():
        for line in (wordnet / f"data.{part}").read_text(encoding="latin-1").splitlines():
            if line.startswith(" "):  # The licence.
                continue
            head, _, gloss = line.partition(" | ")
            offset, topic, _, count, *rest = head.split()
            end = 2 * int(count, 16)
            # An adjective may end in a position marker, such as "(p)".
            words = [re.sub(r"\(\w+\)$", "", word).replace("_", " ") for word in rest[:end:2]]
            starts = range(end + 1, end + 1 + 4 * int(rest[end]), 4)
            pointers = [(rest[at], rest[at + 2] + rest[at + 1]) for at in starts]
            yield Synset(letter + offset, int(topic), words, gloss.strip(), pointers)
