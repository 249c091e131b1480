"""Passages and held-out queries from WordNet 3.0 (Princeton University), with MiniLM vectors."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bench import jsonl
from bench.report import progress
from bench.workload.wordnet import read_synsets

Vectors = NDArray[np.float32]

MODEL = "Xenova/all-MiniLM-L6-v2"
PASSAGES = 100_000
QUERIES = 1_000
MAX_TOKENS = 128
# The quantized model scales by the batch, so another size gives slightly different vectors.
EMBED_BATCH = 32


@dataclass(frozen=True)
class Corpus:
    texts: list[str]
    topics: NDArray[np.int64]
    vectors: Vectors
    query_texts: list[str]
    query_vectors: Vectors

    @classmethod
    def open(cls, folder: Path, wordnet: Path) -> "Corpus":
        """Read the corpus in `folder`, generating it first if it is not there."""
        if not (folder / "passages.jsonl").exists():
            _generate(folder, wordnet)
        passages = jsonl.read(folder / "passages.jsonl")
        return cls(
            texts=[row["text"] for row in passages],
            topics=np.array([row["topic"] for row in passages]),
            vectors=np.load(folder / "base.npy"),
            query_texts=[row["text"] for row in jsonl.read(folder / "queries.jsonl")],
            query_vectors=np.load(folder / "queries.npy"),
        )

    @property
    def dimensions(self) -> int:
        return int(self.vectors.shape[1])


def _generate(folder: Path, wordnet: Path) -> None:
    synsets = [{"topic": s.topic, "text": f"{', '.join(s.words)}: {s.gloss}"} for s in read_synsets(wordnet)]
    drawn = np.random.default_rng(0).permutation(len(synsets))
    # Passages keep WordNet's order, so neighbours, and thus a document's chunks, are related.
    passages = np.sort(drawn[QUERIES : QUERIES + PASSAGES])
    folder.mkdir(parents=True, exist_ok=True)
    for name, array, picked in (("queries", "queries", drawn[:QUERIES]), ("passages", "base", passages)):
        progress(f"embedding {len(picked):,} {name}")
        rows = [{"id": number, **synsets[index]} for number, index in enumerate(picked)]
        np.save(folder / f"{array}.npy", embed([row["text"] for row in rows]))
        jsonl.write(folder / f"{name}.jsonl", rows)


class Embedder:
    """One of the model's files, in ONNX Runtime. With no number of threads, it chooses."""

    def __init__(self, file: str, threads: int = 0, max_tokens: int = MAX_TOKENS) -> None:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        # Imported late: a run on an existing corpus has no use for a model runtime.
        import onnxruntime
        from huggingface_hub import hf_hub_download
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        weights = hf_hub_download(MODEL, file)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._model = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(max_tokens)

    def count_tokens(self, text: str) -> int:
        return len(self._tokenizer.encode(text))

    def __call__(self, texts: list[str], batch_size: int = EMBED_BATCH) -> Vectors:
        tokens = [encoding.ids for encoding in self._tokenizer.encode_batch(texts)]
        by_length = sorted(range(len(tokens)), key=lambda index: len(tokens[index]))  # Least padding.
        sums = []
        for start in range(0, len(tokens), batch_size):
            batch = [tokens[index] for index in by_length[start : start + batch_size]]
            ids = np.array([row + [0] * (len(batch[-1]) - len(row)) for row in batch], dtype=np.int64)
            mask = np.sign(ids)
            inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
            sums.append(np.einsum("btd,bt->bd", self._model.run(None, inputs)[0], mask.astype(np.float32)))
        vectors: Vectors = np.concatenate(sums)[np.argsort(by_length)]
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors


def embed(texts: list[str], file: str = "onnx/model_quantized.onnx") -> Vectors:
    return Embedder(file)(texts)
