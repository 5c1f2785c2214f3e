"""A Markov decision process on a sparse matrix, and what its graph alone decides.

The discount is folded into the transitions, as one more chance to end. So discounted and undiscounted
problems, steps that take no time, and a subroutine's own share of a problem are all the same thing.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from alisp_py.mdp.arrays import NONE, Bools, Floats, Ints, reachable, spans, without_rows
from alisp_py.mdp.markov_chain import factored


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
        return factored(self.chain(policy)).solve(np.where(policy == NONE, 0.0, self.rewards[policy]))

    def graph(self, among: Bools) -> sparse.csr_array:
        """Nodes by nodes: where these options may lead."""
        options = np.flatnonzero(among)
        rows = self.transitions[options]
        starts = rows.indptr[np.searchsorted(options, self.first)]
        return sparse.csr_array((rows.data, rows.indices, starts), shape=(self.size, self.size))

    def cut_off(self, among: Bools, goals: Bools) -> Bools:
        """The nodes from which these options can neither end nor come to a goal."""
        sources = goals | self.offers(among & self.ends)
        return ~sources if sources.all() else ~reachable(self.graph(among).T.tocsr(), sources)

    def stuck(self, policy: Ints) -> Bools:
        """The nodes from which a policy neither ends nor stops."""
        return self.cut_off(self.marked(policy), policy == NONE)

    def unstuck(self, policy: Ints, among: Bools, *, briskly: bool = False) -> Ints:
        """The policy, changed where it would never end to an option among these that makes progress, if there is one.

        That is the first such option, or with `briskly` the one that is expected to get furthest.
        """
        stuck = self.stuck(policy)
        if not stuck.any():
            return policy
        distances = self._distances(among, ~stuck)
        advancing = self._advancing(among, distances)
        scores = -(self.transitions @ (distances + 1)) if briskly else np.zeros(len(among))
        mended = self.greedy(scores, advancing)
        return np.where(stuck & (mended != NONE), mended, policy)

    def lasting(self, among: Bools, havens: Bools | None = None) -> Bools:
        """The most of these options that lead only to nodes that offer one of them again, or to havens."""
        among = among.copy()
        left = np.bincount(self.owner[among], minlength=self.size) + (0 if havens is None else havens)
        lost = np.flatnonzero(left == 0)
        if len(lost) and among.any():
            kept = np.flatnonzero(among)
            arrivals = self.transitions[kept].T.tocsr()
            while len(lost):
                options = kept[np.unique(arrivals.indices[spans(arrivals.indptr, lost)])]
                options = options[among[options]]
                among[options] = False
                owners, counts = np.unique(self.owner[options], return_counts=True)
                left[owners] -= counts
                lost = owners[left[owners] == 0]
        return among

    def finishing(self, havens: Bools) -> Bools:
        """The usable options after which it is possible, with certainty, to end or to come to a haven."""
        among = self.usable
        while (hopeless := among & self.cut_off(among, havens)[self.owner]).any():
            among = self.lasting(among & ~hopeless, havens)
        return among & ~self.risks(~(havens | self.offers(among)))

    def circling(self, among: Bools) -> Bools:
        """Those of the options that can be taken again and again for ever: the end components."""
        among = self.lasting(among & ~self.ends)
        while among.any():
            component = csgraph.connected_components(self.graph(among).tocoo(), connection="strong")[1]
            edges = self.transitions.tocoo()
            leaving = np.zeros(len(among), bool)
            leaving[edges.row[component[self.owner[edges.row]] != component[edges.col]]] = True
            if not (among & leaving).any():
                break
            among = self.lasting(among & ~leaving)
        return among

    def _distances(self, among: Bools, goals: Bools) -> Floats:
        """The fewest of these options by which each node may end, or come to a goal."""
        sources = goals | self.offers(among & self.ends)
        if sources.all() or not sources.any():
            return np.where(sources, 0.0, np.inf)
        backwards = self.graph(among).T.tocsr()
        return csgraph.dijkstra(backwards, indices=np.flatnonzero(sources), unweighted=True, min_only=True)

    def _advancing(self, among: Bools, distances: Floats) -> Bools:
        """Those of the options that may end, or lead nearer."""
        starts, nearest = self.transitions.indptr, np.full(len(among), np.inf)
        filled = np.diff(starts) > 0
        if filled.any():
            nearest[filled] = np.minimum.reduceat(distances[self.transitions.indices], starts[:-1][filled])
        return among & (self.ends | (nearest < distances[self.owner]))
