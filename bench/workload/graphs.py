"""Seeded pairs of graphs with known matches: two imperfect views of one region of WordNet."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from random import Random

from bench import BenchError, jsonl
from bench.workload.wordnet import Synset

Edge = tuple[str, str, str]
Matches = set[tuple[str, str]]

# WordNet stores these as well as their inverses.
INVERSES = {"~", "~i", "%m", "%s", "%p", "-c", "-r", "-u"}
# The share of entities that recur, like a yearly event: near twins in name and in neighbours.
SERIES = 0.03
RESPELLINGS = [
    *[("c", "k"), ("y", "ie"), ("ph", "f"), ("th", "t"), ("er", "re"), ("u", "ou")],
    *[("e", "é"), ("an", "ano"), ("i", "y"), ("s", "z"), ("o", "au"), ("a", "e")],
]


@dataclass(frozen=True)
class Recipe:
    nodes: int = 2000
    # The size of b, as a multiple of a's.
    ratio: float = 1.0
    # The share of the smaller graph that has a counterpart.
    overlap: float = 0.7
    # The chance that b words a name differently.
    noise: float = 0.5
    # The chance that a graph holds an edge.
    kept: float = 0.75
    # Edges from an entity to others that its definition mentions, and to its neighbours' neighbours.
    extra_edges: int = 3
    seed: int = 1


@dataclass(frozen=True)
class Graph:
    texts: dict[str, str]
    edges: list[Edge]

    @classmethod
    def read(cls, folder: Path, side: str) -> "Graph":
        texts = {row["id"]: row["text"] for row in jsonl.read(folder / f"{side}.nodes.jsonl")}
        return cls(texts, [(x, relation, y) for x, relation, y in _rows(folder / f"{side}.edges.tsv")])


@dataclass(frozen=True)
class Pair:
    a: Graph
    b: Graph
    truth: Matches

    @classmethod
    def read(cls, folder: Path) -> "Pair":
        return cls(Graph.read(folder, "a"), Graph.read(folder, "b"), read_truth(folder))


def read_truth(folder: Path) -> Matches:
    return {(x, y) for x, y in _rows(folder / "truth.tsv")}


def write_rows(file: Path, rows: Iterable[tuple[str, ...]]) -> None:
    file.write_text("".join("\t".join(row) + "\n" for row in rows), encoding="utf-8")


def _rows(file: Path) -> list[list[str]]:
    return [line.split("\t") for line in file.read_text(encoding="utf-8").splitlines()]


def generate(synsets: list[Synset], recipe: Recipe) -> Pair:
    random = Random(recipe.seed)
    sizes = recipe.nodes, round(recipe.nodes * recipe.ratio)
    shared = round(recipe.overlap * min(sizes))
    total = sum(sizes) - shared
    if total > len(synsets):
        raise BenchError(f"WordNet has {len(synsets):,} synsets, and this pair needs {total:,}")
    region = _region(synsets, total, random)
    names = {synset.id: synset.words for synset in region}
    edges = _edges(region, recipe.extra_edges, random)
    _add_series(names, edges, random)

    drawn = random.sample(list(names), total)
    members = {"a": drawn[: sizes[0]], "b": drawn[:shared] + drawn[sizes[0] :]}
    topics = {x: names[y][0] for x, _, y in reversed(edges)}
    graphs, ids = {}, {}
    for side, entities in members.items():
        random.shuffle(entities)
        own = ids[side] = {entity: f"{side}{number}" for number, entity in enumerate(entities)}
        texts = {}
        for entity in entities:
            reworded = side == "b" and random.random() < recipe.noise
            text = _reword(names[entity], random) if reworded else names[entity][0]
            qualified = entity in topics and random.random() < recipe.noise / 4
            texts[own[entity]] = f"{text} ({topics[entity]})" if qualified else text
        graphs[side] = Graph(texts, _view(edges, own, side, recipe.kept, random))
    return Pair(graphs["a"], graphs["b"], {(ids["a"][e], ids["b"][e]) for e in drawn[:shared]})


def _region(synsets: list[Synset], size: int, random: Random) -> list[Synset]:
    """Breadth-first neighbourhoods of a few hundred synsets each."""
    free = {synset.id: synset for synset in synsets}
    region: list[Synset] = []
    for start in random.sample(synsets, len(synsets)):
        queue, limit = [start.id], min(size, len(region) + 400)
        for entity in queue:
            if len(region) < limit and (synset := free.pop(entity, None)):
                region.append(synset)
                queue += [target for _, target in synset.pointers]
    return region


def _edges(region: list[Synset], extra: int, random: Random) -> list[Edge]:
    inside = {synset.id for synset in region}
    named = {word: synset.id for synset in reversed(region) for word in synset.words if len(word) > 3}
    edges = [(s.id, kind, to) for s in region for kind, to in s.pointers if to in inside]
    around = defaultdict(list)
    for x, _, y in edges:
        around[x].append(y)
    edges = [edge for edge in edges if edge[1] not in INVERSES]
    for synset in region:
        mentioned = [named[word] for word in re.findall(r"\w+", synset.gloss) if word in named]
        near = [y for x in around[synset.id] for y in around[x]]
        targets = [*(("mentions", y) for y in mentioned), *(("near", y) for y in near)]
        count = min(len(targets), round(extra * random.expovariate(1)))
        edges += [(synset.id, f"{kind}{synset.topic}", y) for kind, y in random.sample(targets, count)]
    return [edge for edge in dict.fromkeys(edges) if edge[0] != edge[2]]


def _add_series(names: dict[str, list[str]], edges: list[Edge], random: Random) -> None:
    outgoing = defaultdict(list)
    for x, kind, y in edges:
        outgoing[x].append((kind, y))
    for entity in random.sample(list(names), round(SERIES * len(names))):
        first = random.randrange(1950, 2020)
        for year in range(first, first + random.randint(2, 6)):
            names[f"{entity}/{year}"] = [f"{word} {year}" for word in names[entity]]
            edges += [(f"{entity}/{year}", kind, y) for kind, y in outgoing[entity] if random.random() < 0.8]
            if year > first:
                edges.append((f"{entity}/{year}", "follows", f"{entity}/{year - 1}"))


def _reword(synonyms: list[str], random: Random) -> str:
    """A synonym, or the name as if in a related language, which treats a word the same way every time."""
    if len(synonyms) > 1 and random.random() < 0.5:
        return random.choice(synonyms[1:])
    words = []
    for word in synonyms[0].split():
        language = Random(word)
        if word.isalpha() and language.random() < 0.25:
            word = "".join(language.choice("bcdlmnprstv") + language.choice("aeiou") for _ in word[::2])
        for old, new in language.sample(RESPELLINGS, 3):
            word = word.replace(old, new, 1)
        words.append(word)
    return " ".join(reversed(words) if random.random() < 0.5 else words)


def _view(edges: list[Edge], ids: dict[str, str], side: str, kept: float, random: Random) -> list[Edge]:
    """Each side names and directs relations in its own way, and knows some entities better than others."""
    known = {entity: random.betavariate(4 * kept / (1.001 - kept), 4) for entity in ids}
    view = []
    for x, kind, y in edges:
        if x in ids and y in ids and random.random() < known[x]:
            habit = Random(f"{side} {kind} {random.random() < 0.25}")
            relation = f"{side}-{habit.randrange(60)}"
            view.append((ids[y], relation, ids[x]) if habit.random() < 0.2 else (ids[x], relation, ids[y]))
    return view
