"""The value of a Markov chain with rewards, which is what a fixed policy makes of the joint process."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from alisp_py.mdp.arrays import Bools, Floats
from alisp_py.mdp.linear_system import LinearSystem

NEGLIGIBLE = 1e-12  # an expected reward that is only rounding
PERIOD = 24  # once the expected rewards repeat after so many steps, the rest need not be worked out
TOLERANCE = 1e-8  # of the total that is then extrapolated

State = TypeVar("State", bound=Hashable)
Chances = Iterable[tuple[float, State]]


class Horizon(NamedTuple):
    """What an episode of limited length comes to."""

    mean_return: float
    truncated: float  # the chance that it reaches the limit
    sweeps: int  # that it took to work this out


class Chain(NamedTuple):
    """Row i of `transitions` holds the chances of each next state; what it lacks of 1 is the chance to end."""

    transitions: sparse.csr_array
    rewards: Floats  # expected, for one step

    def endless(self) -> Bools:
        """The states that recur for ever once they are reached."""
        count, component = csgraph.connected_components(self.transitions, connection="strong")
        edges = self.transitions.tocoo()
        leaks = np.zeros(count, bool)
        leaks[component[edges.row[component[edges.row] != component[edges.col]]]] = True
        leaks[component[self.transitions.sum(axis=1) < 1 - 1e-9]] = True
        return ~leaks[component]

    def values(self, discount: float) -> Floats | None:
        """Each state's expected return with no time limit; None if rewards go on for ever undiscounted."""
        transitions = self.transitions
        if discount == 1 and (endless := self.endless()).any():
            if np.any(np.abs(self.rewards[endless]) > NEGLIGIBLE):
                return None
            transitions = sparse.diags_array((~endless).astype(float)) @ transitions
        return LinearSystem(discount * transitions).solve(self.rewards)

    def values_within(self, steps: int) -> tuple[Floats, int]:
        """Each state's expected undiscounted return in so many steps, and how many of them had to be worked out."""
        values, rewards = np.zeros_like(self.rewards), self.rewards
        left, worked = steps, 0
        while left:
            first, block = rewards, np.zeros_like(rewards)
            for _ in range(length := min(left, PERIOD)):
                block += rewards
                rewards = self.transitions @ rewards
            repeats = left // length if np.abs(rewards - first).max() * left <= TOLERANCE else 1
            values += repeats * block
            left, worked = left - repeats * length, worked + length
        return values, worked

    def within(self, starts: Floats, steps: int) -> Horizon:
        """By the expected visits to each state, so that states which no start leads to do not delay it."""
        visits, sweeps = Chain(self.transitions.T.tocsr(), starts).values_within(steps)
        ended = float(visits @ (1 - self.transitions.sum(axis=1)))
        return Horizon(float(visits @ self.rewards), min(max(round(1 - ended, 7), 0.0), 1.0), sweeps)


def unrolled(
    starts: Chances[State], move: Callable[[State], tuple[float, Chances[State]]], most: int
) -> tuple[Chain, Floats] | None:
    """The chain that the starts lead to, and their distribution. None if it has more than so many states.

    `move` gives a state's expected reward and its next states. It is called for each in the order of their rows.
    """
    found: list[State] = []
    rows: dict[State, int] = {}

    def row_of(state: State) -> int:
        if (row := rows.setdefault(state, len(found))) == len(found):
            found.append(state)
        return row

    firsts, shares = zip(*((row_of(state), chance) for chance, state in starts), strict=True)
    rewards, chances, targets, ends = [], [], [], [0]
    for state in found:
        reward, following = move(state)
        for chance, each in following:
            chances.append(chance)
            targets.append(row_of(each))
        rewards.append(reward)
        ends.append(len(targets))
        if len(found) > most:
            return None
    transitions = sparse.csr_array((chances, targets, ends), (len(found),) * 2, dtype=float)
    transitions.sum_duplicates()
    return Chain(transitions, np.array(rewards, float)), np.bincount(firsts, shares, len(found)).astype(float)
