"""What a step does from each state of the model, and the tables in which a program stores that."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from alisp_py.mdp.arrays import Bools, Floats, Ints, selection, starts_of, without_rows
from alisp_py.mdp.linear_system import LinearSystem
from hexq_compiler.model.optimum import FlatOptimum
from hexq_compiler.settings import SETTINGS

NEGLIGIBLE = 1e-14  # a chance that is only rounding
REWARD, DISCOUNT, PSEUDO = range(3)  # the columns of what a step earns until its subroutine returns


class TooLarge(Exception):
    """A program has too many values, or a subroutine too many ways to end, to be worth having."""


class OptionModel(NamedTuple):
    """From each state: the discounted reward until a step is over, and the discounted chance of each state then."""

    reward: Floats
    onward: sparse.csr_array

    def then(self, other: OptionModel) -> OptionModel:
        return OptionModel(self.reward + self.onward @ other.reward, self.onward @ other.onward)

    def until(self, stops: Bools) -> OptionModel:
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
        return OptionModel(system.solve(self.reward * ~stops), onward + sparse.diags_array(stops.astype(float)))


def action_models(optimum: FlatOptimum) -> list[OptionModel]:
    mdp, count = optimum.mdp, optimum.model.actions
    return [OptionModel(mdp.rewards[action::count], mdp.transitions[action::count]) for action in range(count)]


def mixture(options: Sequence[OptionModel], chosen: Bools) -> OptionModel:
    """One of the options that are chosen in each state, at random."""
    shares = (chosen / np.maximum(chosen.sum(axis=1, keepdims=True), 1)).T
    onward = sparse.csr_array(
        sum(sparse.diags_array(share) @ each.onward for share, each in zip(shares, options, strict=True))
    )
    onward.eliminate_zeros()
    return OptionModel((shares * [each.reward for each in options]).sum(axis=0), onward)


def chances_of(optimum: FlatOptimum, action: int, outcomes: Bools) -> Floats:
    """From each state, that an action leads to one of these states, even if it ends the task there."""
    steps = optimum.model.transitions
    rows = (steps.action == action) & outcomes[steps.after]
    return np.bincount(steps.before[rows], steps.weight[rows], optimum.model.size).astype(float)


class Item(NamedTuple):
    """What a table may depend on: a variable's `value`, that of the `target`, or the `offset` from one to the other."""

    kind: str
    variable: int


class Table(NamedTuple):
    """One part of one site. `arguments` is an action, or else like `keys`: by item and entry."""

    part: str
    site: int
    arguments: int | Ints
    keys: Ints
    values: Floats


class Solution(NamedTuple):
    """A subroutine's annotations and tables. `prize` is its pseudo-reward for achieving its subgoal, or 0."""

    reward_items: list[Item]
    completion_items: list[Item]
    prize: float
    tables: list[Table]


class Estimate(NamedTuple):
    """What the tables make of a step from each state: its reward, and its expected discount."""

    reward: Floats
    discount: Floats


def stored_parts(
    optimum: FlatOptimum, values: Floats, *, is_root: bool, prize: float, is_call: bool
) -> dict[str, Floats]:
    """Those that are keyed as the completion is, from what follows a step."""
    is_factored, parts = optimum.model.program.discount < 1, {"completion": values[:, REWARD]}
    parts |= {"discount": values[:, DISCOUNT]} if is_factored and not is_root else {}
    parts |= {"pseudo": values[:, PSEUDO]} if prize else {}
    return parts | ({"final-pseudo": np.zeros(len(values))} if is_factored and prize and is_call else {})
