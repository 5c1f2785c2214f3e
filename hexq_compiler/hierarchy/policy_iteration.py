"""Policy iteration on a sparse table of choices."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from hexq_compiler.groups import Floats, Integers

MOST_SWEEPS = 1000


class Plan(NamedTuple):
    """A policy, as the row that each node takes, with its values and the factors of its linear system."""

    rows: Integers
    values: Floats
    system: SuperLU

    def visits(self, start: Floats) -> Floats:
        """The discounted number of times that each node is met."""
        return self.system.solve(start, trans="T")


class Table(NamedTuple):
    """A row for each choice: the node that owns it, its reward, and its discounted chances of each next node.

    The rows are in the order of their owners.
    """

    owners: Integers
    rewards: Floats
    transitions: sparse.csr_array

    def scores(self, values: Floats) -> Floats:
        return self.rewards + self.transitions @ values

    def evaluate(self, rows: Integers) -> Plan:
        system = splu(sparse.csc_matrix(sparse.eye_array(len(rows)) - self.transitions[rows]))
        return Plan(rows, system.solve(self.rewards[rows]), system)

    def improve(self, plan: Plan) -> Plan:
        """The best plan. A node keeps its row unless another is better by more than rounding."""
        firsts = np.searchsorted(self.owners, np.arange(len(plan.rows)))
        for _ in range(MOST_SWEEPS):
            scores = self.scores(plan.values)
            tops = np.flatnonzero(scores == np.maximum.reduceat(scores, firsts)[self.owners])
            best = tops[np.searchsorted(tops, firsts)]
            rounding = 1e-11 * np.abs(plan.values) + 1e-13 * np.abs(self.rewards).max()
            better = scores[best] > scores[plan.rows] + rounding
            if not better.any():
                break
            plan = self.evaluate(np.where(better, best, plan.rows))
        return plan
