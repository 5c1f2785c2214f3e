"""What a step of a program, an action or a call, does from each state of the model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from alisp_py.mdp.arrays import Bools, Floats, selection, starts_of, without_rows
from alisp_py.mdp.linear_system import LinearSystem
from hexq_compiler.model.optimum import FlatOptimum
from hexq_compiler.settings import SETTINGS

NEGLIGIBLE = 1e-14  # a chance that is only rounding


class TooLarge(Exception):
    """A program has too many values, or a subroutine too many states to end in, to be worth having."""


class StepModel(NamedTuple):
    """From each state: the discounted reward until a step is over, and the discounted chance of each state then.

    It is the multi-time model of Sutton, Precup and Singh (1999).
    """

    reward: Floats
    onward: sparse.csr_array

    def then(self, other: StepModel) -> StepModel:
        return StepModel(self.reward + self.onward @ other.reward, self.onward @ other.onward)

    def until(self, stops: Bools) -> StepModel:
        """This step again and again, until one of these states."""
        going = without_rows(self.onward, stops)
        inner, leaving = going * ~stops, sparse.coo_array(going * stops)
        inner, system = sparse.csr_array(inner), LinearSystem(sparse.csr_array(inner))
        inner.eliminate_zeros()
        leaving.eliminate_zeros()
        # States that cannot lead to each other may share a column of the linear system, whatever their stops are.
        count, component = connected_components(inner, directed=False)
        pairs, which = np.unique(component[leaving.row] * np.int64(len(stops)) + leaving.col, return_inverse=True)
        first = starts_of(np.bincount(pairs // len(stops), minlength=count))
        width = max(int(np.diff(first).max()), 1)
        if width * len(stops) > 8 * SETTINGS.most_outcomes:
            raise TooLarge
        arriving = np.zeros((len(stops), width))
        np.add.at(arriving, (leaving.row, which - first[component[leaving.row]]), leaving.data)
        rows, columns = np.nonzero((chances := system.solve(arriving)) > NEGLIGIBLE)
        onward = selection(
            rows, pairs[first[component[rows]] + columns] % len(stops), inner.shape, chances[rows, columns]
        )
        return StepModel(system.solve(self.reward * ~stops), onward + sparse.diags_array(stops.astype(float)))


def action_models(optimum: FlatOptimum) -> list[StepModel]:
    mdp, count = optimum.mdp, optimum.model.actions
    return [StepModel(mdp.rewards[action::count], mdp.transitions[action::count]) for action in range(count)]


def mixture(steps: Sequence[StepModel], chosen: Bools) -> StepModel:
    """One of the steps that are chosen in each state, at random."""
    shares = (chosen / np.maximum(chosen.sum(axis=1, keepdims=True), 1)).T
    onward = sparse.csr_array(
        sum(sparse.diags_array(share) @ each.onward for share, each in zip(shares, steps, strict=True))
    )
    onward.eliminate_zeros()
    return StepModel((shares * [each.reward for each in steps]).sum(axis=0), onward)


def chances_of(optimum: FlatOptimum, action: int, outcomes: Bools) -> Floats:
    """From each state, that an action leads to one of these states, even if it ends the task there."""
    steps = optimum.model.transitions
    rows = (steps.action == action) & outcomes[steps.after]
    return np.bincount(steps.before[rows], steps.weight[rows], optimum.model.size).astype(float)
