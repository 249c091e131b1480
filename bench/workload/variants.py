"""Two ways to cut the corpus into documents, share them out and pick callers.

A seed stands for one exact workload, so the order of the random draws must not change.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bench.workload.access import Caller, Document, Visibility

Topics = NDArray[np.int64]
Population = tuple[list[Document], list[Caller]]

CALLERS_PER_CLASS = 200

COMPANY = "acme"
USERS = 2_000
TEAMS = 500
DEPARTMENTS = 8
# For each class, the share of the corpus that it sees and the groups that all its callers are in.
ENTERPRISE_CLASSES: dict[str, tuple[float, list[str]]] = {
    "narrow": (0.005, []),
    "team": (0.05, []),
    "staff": (0.40, ["staff"]),
    "broad": (0.95, ["staff", *(f"leads-{number}" for number in range(DEPARTMENTS))]),
}

TENANTS = 1_000
SMALLEST_TENANT = 30
# For each class, the range of its tenants' sizes in passages.
TENANT_CLASSES = {"small": (0, 100), "medium": (100, 2_000), "large": (2_000, np.inf)}


def enterprise(topics: Topics, rng: Generator) -> Population:
    """One company, whose teams differ in size and each favour a topic."""
    team_sizes = _zipf(TEAMS, 0.8)
    team_topics = rng.choice(topics, TEAMS)
    documents = []
    for number, run in enumerate(_runs(len(topics), rng, single=0)):
        readers = _readers(team_sizes, team_topics == topics[run[0]], rng)
        owner = f"user:u{rng.integers(USERS)}"
        documents.append(Document(f"d{number}", "document", COMPANY, owner, readers, run))

    visibility = Visibility(documents)
    callers: list[Caller] = []
    for cohort, (share, groups) in ENTERPRISE_CLASSES.items():
        for _ in range(CALLERS_PER_CLASS):
            caller = Caller(cohort, COMPANY, f"u{len(callers)}", list(groups))
            _join_teams(caller, share, rng.choice(TEAMS, TEAMS, replace=False, p=team_sizes), visibility)
            callers.append(caller)
    return documents, callers


def _readers(team_sizes: NDArray[np.float64], on_topic: NDArray[np.bool_], rng: Generator) -> list[str]:
    readers = set()
    reach = rng.random()
    if reach < 0.001:
        readers.add("everyone")
    elif 0.04 <= reach < 0.36:
        readers.add("group:staff")
    elif reach >= 0.36:
        specialists = team_sizes * on_topic
        teams = []
        for _ in range(rng.choice([1, 1, 2, 3])):
            specialist = on_topic.any() and rng.random() < 0.6
            teams.append(rng.choice(TEAMS, p=specialists / specialists.sum() if specialist else team_sizes))
        readers.update(f"group:team-{team}" for team in teams)
        if rng.random() < 0.98:
            readers.add(f"group:leads-{teams[0] % DEPARTMENTS}")
    if rng.random() < 0.2:
        readers.update(f"user:u{user}" for user in rng.integers(USERS, size=rng.integers(1, 4)))
    return sorted(readers)


def _join_teams(caller: Caller, share: float, teams: NDArray[np.int64], visibility: Visibility) -> None:
    """Join teams until the caller sees its share, passing over any that would overshoot it by 5%."""
    visible = visibility.mask(caller)
    seen = np.count_nonzero(visible)
    for considered, team in enumerate(teams):
        if considered >= 20 and seen >= share * len(visible):
            return
        rows = visibility.granted(caller.tenant, f"group:team-{team}")
        widened = seen + np.count_nonzero(~visible[rows])
        if widened <= 1.05 * share * len(visible):
            visible[rows] = True
            seen = widened
            caller.groups.append(f"team-{team}")


def tenants(topics: Topics, rng: Generator) -> Population:
    """Many tenants of skewed size. Half of the passages are private, half shared in their tenant."""
    total = len(topics)
    count = min(TENANTS, total // 100)
    sizes = SMALLEST_TENANT + _zipf(count, 1.2) * (total - SMALLEST_TENANT * count)
    headcounts = np.maximum(2, np.sqrt(sizes) / 2).astype(int)
    order = rng.permutation(count)
    boundaries = np.cumsum(sizes[order])
    runs = _runs(total, rng, single=5 / 6)
    # Only half of the runs are scattered, which leaves each tenant a favourite topic.
    runs.sort(key=lambda run: run[0] if rng.random() < 0.5 else int(rng.integers(total)))

    documents = []
    position = 0
    for run in runs:
        tenant = order[np.searchsorted(boundaries, position)]
        position += len(run)
        kind, readers = ("document", ["everyone"]) if len(run) > 1 else ("memory", [])
        owner = f"user:u{rng.integers(headcounts[tenant])}"
        documents.append(Document(f"d{run[0]}", kind, f"t{tenant}", owner, readers, run))
    documents.sort(key=lambda document: document.passages[0])

    callers = []
    for cohort, (low, high) in TENANT_CLASSES.items():
        people = [(t, u) for t in range(count) if low <= sizes[t] < high for u in range(headcounts[t])]
        callers += [
            Caller(cohort, f"t{t}", f"u{u}", []) for t, u in rng.permutation(people)[:CALLERS_PER_CLASS]
        ]
    return documents, callers


def _zipf(count: int, exponent: float) -> NDArray[np.float64]:
    weights = np.arange(1, count + 1, dtype=np.float64) ** -exponent
    return weights / float(weights.sum())


def _runs(total: int, rng: Generator, single: float) -> list[list[int]]:
    """Cut the passages into runs of 2 to 8, or of 1 with probability `single`."""
    runs = []
    rest = range(total)
    while rest:
        length = 1 if rng.random() < single else int(rng.integers(2, 9))
        runs.append(list(rest[:length]))
        rest = rest[length:]
    return runs


VARIANTS: dict[str, Callable[[Topics, Generator], Population]] = {
    "enterprise": enterprise,
    "tenants": tenants,
}
