"""Corpora of other sizes and dimensions, made from the real one. No seed of a run changes them."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bench import jsonl
from bench.report import progress
from bench.workload.corpus import Corpus, Vectors

NEIGHBOURS = 16
OWN_WEIGHT = (0.5, 0.8)
NOISE = 0.25  # Its length, beside a unit vector.
BLOCK = 1_000


def scaled(real: Corpus, data: Path, size: int, dimensions: int) -> Corpus:
    """Fewer passages are an even sample, more are blends, and other dimensions a random projection."""
    if (size, dimensions) == real.vectors.shape:
        return real
    folder = data / f"corpus-{size}x{dimensions}"
    count = len(real.texts)
    sources = np.arange(size) % count if size > count else np.arange(size) * count // size
    if not (folder / "texts.jsonl").exists():
        progress(f"generating {size:,} passages of {dimensions:,} dimensions")
        _generate(real, folder, sources, dimensions)
    return Corpus(
        texts=[text for block in jsonl.read(folder / "texts.jsonl") for text in block["texts"]],
        topics=real.topics[sources],
        vectors=np.asarray(np.load(folder / "base.npy", mmap_mode="r")),
        query_texts=real.query_texts,
        query_vectors=np.load(folder / "queries.npy"),
    )


def _generate(real: Corpus, folder: Path, sources: NDArray[np.int64], dimensions: int) -> None:
    rng = np.random.default_rng(0)
    projection = rng.standard_normal((real.dimensions, dimensions), dtype=np.float32)

    def project(vectors: Vectors) -> Vectors:
        return _unit(vectors if dimensions == real.dimensions else vectors @ projection)

    folder.mkdir(exist_ok=True)
    np.save(folder / "queries.npy", project(real.query_vectors))
    base = np.lib.format.open_memmap(folder / "base.npy", "w+", np.float32, (len(sources), dimensions))
    neighbours = _neighbours(real) if len(sources) > len(real.texts) else None
    blocks = []
    for start in range(0, len(sources), BLOCK):
        rows = sources[start : start + BLOCK]
        vectors, texts = real.vectors[rows], [real.texts[row] for row in rows]
        if neighbours is not None and start >= len(real.texts):
            others = neighbours[rows, rng.integers(NEIGHBOURS, size=len(rows))]
            weights = rng.uniform(*OWN_WEIGHT, size=(len(rows), 1)).astype(np.float32)
            noise = _unit(rng.standard_normal(vectors.shape, dtype=np.float32))
            vectors = _unit(weights * vectors + (1 - weights) * real.vectors[others]) + NOISE * noise
            texts = list(map(_splice, texts, (real.texts[row] for row in others), weights[:, 0].tolist()))
        base[start : start + BLOCK] = project(vectors)
        blocks.append({"texts": texts})
    base.flush()
    jsonl.write(folder / "texts.jsonl", blocks)


def _neighbours(real: Corpus) -> NDArray[np.int64]:
    """The nearest passages of the same topic, which is a twentieth of the work of searching them all."""
    nearest = np.empty((len(real.texts), NEIGHBOURS), dtype=np.int64)
    for topic in np.unique(real.topics):
        rows = np.flatnonzero(real.topics == topic)
        vectors = real.vectors[rows]
        for start in range(0, len(rows), BLOCK):
            scores = vectors[start : start + BLOCK] @ vectors.T
            np.fill_diagonal(scores[:, start:], -1)
            best = np.argpartition(scores, -NEIGHBOURS)[:, -NEIGHBOURS:]
            nearest[rows[start : start + BLOCK]] = rows[np.sort(best)]
    return nearest


def _splice(own: str, other: str, weight: float) -> str:
    head, tail = own.split(), other.split()
    return " ".join(head[: round(weight * len(head))] + tail[int(weight * len(tail)) :])


def _unit(vectors: Vectors) -> Vectors:
    unit: Vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return unit
