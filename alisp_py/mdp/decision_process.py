"""A Markov decision process on a sparse matrix.

The discount is folded into the transitions, as one more chance to end. So discounted and undiscounted
problems, steps that take no time, and a subroutine's own share of a problem are all the same thing.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from alisp_py.cached import cached_property
from alisp_py.mdp.arrays import NONE, Bools, Floats, Ints, starts_of, without_rows
from alisp_py.mdp.linear_system import LinearSystem

# With this discount, a policy that never ends has a very bad value instead of none. 1 - γ must be far above the
# tolerance for ties, or a short path and a long one would tie. So it is lower than the kernel's.
NEARLY_ONE = 1 - 1e-7


@dataclass(eq=False)
class Mdp:
    """Node n offers the options `first[n]` up to `first[n + 1]`.

    A *policy* holds an option for each node, or NONE where it stops and earns nothing more. Sets of nodes, and the
    sets of options that methods take as `among`, are masks.
    """

    first: Ints
    transitions: sparse.csr_array  # options by nodes
    rewards: Floats
    ends: Bools  # the option's row adds up to less than 1
    usable: Bools

    @classmethod
    def of(cls, owners: Ints, transitions: sparse.csr_array, rewards: Floats) -> Mdp:
        """From the node of each option, in order. Every node must have one."""
        first = starts_of(np.bincount(owners, minlength=transitions.shape[1]))
        return cls(first, transitions, rewards, transitions.sum(axis=1) < 1 - 1e-12, np.ones(len(owners), bool))

    @property
    def size(self) -> int:
        return len(self.first) - 1

    @cached_property
    def owner(self) -> Ints:
        """The node of each option."""
        return np.repeat(np.arange(self.size, dtype=np.int32), np.diff(self.first))

    def backup(self, values: Floats) -> Floats:
        return self.rewards + self.transitions @ values

    def highest(self, scores: Floats, among: Bools) -> Floats:
        """Each node's best score among these options."""
        return np.maximum.reduceat(np.where(among, scores, -np.inf), self.first[:-1])

    def offers(self, among: Bools) -> Bools:
        """The nodes that have one of these options."""
        return np.logical_or.reduceat(among, self.first[:-1])

    def or_else(self, preferred: Bools, fallback: Bools) -> Bools:
        """The preferred options, and at nodes that have none, the fallback."""
        return np.where(self.offers(preferred)[self.owner], preferred, fallback)

    def earliest(self, among: Bools) -> Ints:
        """Each node's first option among these, or NONE."""
        options = np.flatnonzero(among)[::-1]
        found = np.full(self.size, NONE)
        found[self.owner[options]] = options
        return found

    def greedy(self, scores: Floats, among: Bools) -> Ints:
        return self.earliest(among & (scores >= self.highest(scores, among)[self.owner]))

    def marked(self, policy: Ints) -> Bools:
        """The options that a policy takes."""
        chosen = np.zeros(len(self.rewards), bool)
        chosen[policy[policy != NONE]] = True
        return chosen

    def risks(self, nodes: Bools) -> Bools:
        """The options that may lead to one of these nodes."""
        return self.transitions @ nodes.astype(float) > 0

    def chain(self, policy: Ints) -> sparse.csr_array:
        """The transitions under a policy."""
        return without_rows(self.transitions[policy], policy == NONE)

    def evaluate(self, policy: Ints) -> Floats:
        """The values of a policy that ends from everywhere."""
        return LinearSystem(self.chain(policy)).solve(np.where(policy == NONE, 0.0, self.rewards[policy]))

    def graph(self, among: Bools) -> sparse.csr_array:
        """Nodes by nodes: where these options may lead."""
        options = np.flatnonzero(among)
        rows = self.transitions[options]
        starts = rows.indptr[np.searchsorted(options, self.first)]
        return sparse.csr_array((rows.data, rows.indices, starts), shape=(self.size, self.size))
