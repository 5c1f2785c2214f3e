"""The three parts of each option's value: equations 1 to 3 of the ALisp paper, for a given policy.

An option's *inside* is reward + completion, which is all that it earns until its subroutine returns.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from alisp_py.exact.solver.mdp import NONE, Bools, Floats, Ints
from alisp_py.exact.solver.optimising import extremes
from alisp_py.exact.solver.process import Process, relative


class Parts(NamedTuple):
    """One number for each option. An exit has only an external value."""

    reward: Floats
    completion: Floats
    external: Floats

    @property
    def total(self) -> Floats:
        return self.reward + self.completion + self.external


def decompose(process: Process, policy: Ints, q: Floats | None) -> Parts:
    """The policy must end or stop (NONE) within each subroutine. Without `q`, external values are left at zero."""
    inside, node_inside = np.zeros(len(process.slot)), np.zeros(process.mdp.size)
    for level in process.levels:
        mdp = process.until_return(level, process.mdp.usable)
        values = mdp.evaluate(relative(policy, level))
        node_inside[level.nodes_below], inside[level.options_below] = values, mdp.backup(values)
    reward = np.where(process.is_call, node_inside[process.target], process.mdp.rewards)
    return Parts(reward, inside - reward, np.zeros_like(inside) if q is None else q - inside)


def part_ranges(process: Process, among: Bools, may_stop: Bools, start: Ints, q: Floats) -> tuple[Parts, Parts]:
    """The least and the most that each part can be, over the policies that keep to these optimal options.

    Tied options are worth the same in all, but they may divide it differently.
    """
    options, nodes = len(q), process.mdp.size
    inside, completion, node_inside = np.zeros((2, options)), np.zeros((2, options)), np.zeros((2, nodes))
    reward = np.tile(process.mdp.rewards, (2, 1))
    for level in process.levels:
        mdp, below = process.until_return(level, among), level.nodes_below
        bounds = may_stop[below], relative(start, level)
        if level.depth:
            # What the callers earn after this level returns: their completion.
            exits = np.where(process.is_exit & among, node_inside[:, process.target], 0.0)[:, level.options_below]
            exits[:, level.options.stop - level.options.start :] = 0.0
            carried = extremes(replace(mdp, rewards=exits[0]), exits, *bounds)
        values = extremes(mdp, [mdp.rewards] * 2, *bounds)
        node_inside[:, below] = values
        inside[:, level.options_below] = [mdp.backup(each) for each in values]
        if level.depth:
            callers = process.levels[level.depth - 1].options
            calls = callers.start + np.flatnonzero(process.is_call[callers])
            completion[:, calls] = np.array(carried)[:, process.target[calls] - below.start]
            reward[:, calls] = node_inside[:, process.target[calls]]
    completion = np.where(process.is_call, completion, inside - reward)
    return Parts(reward[0], completion[0], q - inside[1]), Parts(reward[1], completion[1], q - inside[0])


def stopping(policy: Ints, stops: Bools) -> Ints:
    return np.where(stops, NONE, policy)
