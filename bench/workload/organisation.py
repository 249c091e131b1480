"""A large directory of users and nested groups, with one caller who is in many of the groups."""

from collections import defaultdict
from itertools import pairwise

from numpy.random import Generator

from bench import BenchError
from bench.jsonl import Json

USERS = 100_000
# Groups on each level, from those that hold users up to the outermost.
LEVELS = (12_000, 5_000, 2_000, 750, 250)
TEAMS_PER_USER = 2
CALLER = "u0"
CALLER_GROUPS = 1_000


class Organisation:
    def __init__(self, rng: Generator) -> None:
        levels = [[f"g{level}-{number}" for number in range(size)] for level, size in enumerate(LEVELS)]
        self.teams = levels[0]
        self.groups = [group for level in levels for group in level]
        self.members: dict[str, list[str]] = defaultdict(list)
        self._parents: dict[str, str] = {}
        for inner, outer in pairwise(levels):
            for group, slot in zip(inner, rng.permutation(len(inner)), strict=True):
                parent = self._parents[group] = outer[slot % len(outer)]
                self.members[parent].append(f"group:{group}")
        for user, teams in enumerate(rng.integers(len(self.teams), size=(USERS - 1, TEAMS_PER_USER)), 1):
            for team in set(teams):
                self.members[self.teams[team]].append(f"user:u{user}")
        self.caller_groups = self._enrol_caller(rng)

    def _enrol_caller(self, rng: Generator) -> set[str]:
        held: set[str] = set()
        for index in rng.permutation(len(self.teams)):
            team = self.teams[index]
            widened = held.union(self.enclosing(team))
            if len(widened) <= CALLER_GROUPS:
                held = widened
                self.members[team].append(f"user:{CALLER}")
            if len(held) == CALLER_GROUPS:
                return held
        raise BenchError(f"this seed cannot put a caller in exactly {CALLER_GROUPS} groups; try another")

    def enclosing(self, group: str) -> list[str]:
        """The group and all that contain it."""
        parent = self._parents.get(group)
        return [group, *self.enclosing(parent)] if parent else [group]

    def policy(self) -> Json:
        return {
            "groups": {group: {"members": self.members[group]} for group in self.groups},
            "subjects": {f"u{user}": {} for user in range(USERS)},
        }
