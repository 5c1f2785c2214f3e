"""Tries that are pooled because they start from the same prefix, and the rule that sums up each pool."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from hexq_compiler.experience import State, as_states
from hexq_compiler.groups import Flags, Groups, Integers
from hexq_compiler.transitions import Tally


class Branch(NamedTuple):
    """One way that an action turns out. `head` is the new prefix, or None if the task ends."""

    chance: float
    head: State | None
    reward: float


@dataclass(eq=False, slots=True)
class Rule:
    """What an action does at a prefix, from `count` tries in the states numbered `tried_in`."""

    branches: list[Branch]
    reward: float
    reward_variance: float  # beyond what the branch explains
    leaves: bool  # whether it may change the prefix, or end the task
    count: int
    tried_in: Integers

    @property
    def is_noisy(self) -> bool:
        return len(self.branches) > 1 or self.reward_variance > 0

    def successors(self, state: State) -> list[tuple[float, State]]:
        """Where the action leads from a state that starts with the rule's prefix, unless the task ends."""
        return [(chance, head + state[len(head) :]) for chance, head, _ in self.branches if head is not None]


class Pools:
    """Tries by their action and their values of the `seen` variables, for which `prefixes` has each state's number.

    A pool's `tries` are adjacent. `groups` groups them by pool, and `branches` by pool and result.
    """

    def __init__(self, tries: Tally, seen: Sequence[int], prefixes: Integers) -> None:
        self.seen, self.prefixes = list(seen), prefixes
        order = np.argsort(Groups(prefixes[tries.before], tries.action).numbers, kind="stable")
        self.tries = tries = tries.take(order)
        self.groups = Groups(prefixes[tries.before], tries.action)
        self.branches = Groups(self.groups.numbers, np.where(tries.ended, 0, 1 + prefixes[tries.after]))

    @cached_property
    def spans(self) -> list[slice]:
        """The rows of each pool."""
        return [slice(*ends) for ends in pairwise([*self.groups.firsts.tolist(), len(self.tries.times)])]

    @property
    def is_noisy(self) -> Flags:
        return self.groups.varies(self.branches.numbers) | self.groups.varies(self.tries.reward)

    def tries_of(self, chosen: Flags) -> Tally:
        return self.tries.take(chosen[self.groups.numbers])

    def only(self, chosen: Flags) -> Pools:
        return Pools(self.tries_of(chosen), self.seen, self.prefixes)

    def keys(self) -> Iterator[tuple[State, int]]:
        """Each pool's prefix and action."""
        firsts = self.groups.firsts
        return zip(self._prefixes_of(self.tries.before[firsts]), self.tries.action[firsts].tolist(), strict=True)

    def rules(self) -> Iterator[Rule]:
        tries, groups, branches = self.tries, self.groups, self.branches
        counts, rewards = groups.sum(tries.times), branches.mean(tries.reward, tries.times)
        chances = branches.sum(tries.times) / counts[groups.numbers[branches.firsts]]
        afters, endings = self._prefixes_of(tries.after[branches.firsts]), tries.ended[branches.firsts].tolist()
        heads = [None if ended else after for after, ended in zip(afters, endings, strict=True)]
        in_turn = map(Branch, chances.tolist(), heads, rewards.tolist())
        return map(
            Rule,
            (list(islice(in_turn, size)) for size in groups.count(branches).tolist()),
            groups.mean(tries.reward, tries.times).tolist(),
            groups.mean((tries.reward - rewards[branches.numbers]) ** 2, tries.times).tolist(),
            groups.any(tries.ended | (self.prefixes[tries.before] != self.prefixes[tries.after])).tolist(),
            counts.astype(int).tolist(),
            (tries.before[span] for span in self.spans),
        )

    def _prefixes_of(self, states: Integers) -> list[State]:
        return as_states(self.tries.values[:, states][self.seen])
