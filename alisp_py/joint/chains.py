"""The value of a Markov chain with rewards, which is what a fixed policy makes of the joint process."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph, linalg

Floats = NDArray[np.float64]
NEGLIGIBLE = 1e-12


class Chain(NamedTuple):
    """Row i of `transitions` holds the chances of each next state; what it lacks of 1 is the chance to end."""

    transitions: sparse.csr_array
    rewards: Floats  # expected, for one step

    def endless(self) -> NDArray[np.bool_]:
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
        if discount == 1:
            endless = self.endless()
            if np.any(np.abs(self.rewards[endless]) > NEGLIGIBLE):
                return None
            transitions = sparse.diags_array((~endless).astype(float)) @ transitions
        return solve_linear(discount * transitions, self.rewards)

    def values_within(self, steps: int) -> Floats:
        """Each state's expected undiscounted return in so many steps."""
        values, rewards = np.zeros_like(self.rewards), self.rewards
        for step in range(steps):
            values += rewards
            following = self.transitions @ rewards
            if step % 16 == 0 and np.allclose(following, rewards, rtol=0, atol=NEGLIGIBLE):
                return values + (steps - step - 1) * following
            rewards = following
        return values


def solve_linear(transitions: sparse.csr_array, rewards: Floats) -> Floats:
    """The x with x = rewards + transitions @ x."""
    system = sparse.eye_array(len(rewards), format="csc") - transitions.tocsc()
    return linalg.splu(system).solve(rewards)
