"""The three parts of each option's value: equations 1 to 3 of the ALisp paper, for a given policy.

An option's *inside* is reward + completion, which is all that it earns until its subroutine returns. For each level,
one linear system gives the insides. A call's reward is the inside of its callee's opening, and the external value is
what the inside leaves of Q.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from alisp_py.exact.solver.process import Level, Process
from alisp_py.mdp.arrays import Bools, Floats, Ints
from alisp_py.mdp.policy_iteration import extremes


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
        values = mdp.evaluate(level.relative(policy))
        node_inside[level.nodes_below], inside[level.options_below] = values, mdp.backup(values)
    reward = np.where(process.is_call, node_inside[process.target], process.mdp.rewards)
    return Parts(reward, inside - reward, np.zeros_like(inside) if q is None else q - inside)


def part_ranges(process: Process, among: Bools, may_stop: Bools, start: Ints, q: Floats) -> tuple[Parts, Parts]:
    """The least and the most that each part can be, over the policies that keep to these optimal options.

    Tied options are worth the same in all, but they may divide it differently.
    """
    inside, completion = np.zeros((2, 2, len(q)))  # here and below, the least and the most
    reward, node_inside = np.tile(process.mdp.rewards, (2, 1)), np.zeros((2, process.mdp.size))
    for level in process.levels:
        mdp, below = process.until_return(level, among), level.nodes_below
        values = np.array(extremes(mdp, [mdp.rewards] * 2, may_stop[below], level.relative(start)))
        if level.depth:  # a call's completion is the caller's inside after the return
            callers = process.levels[level.depth - 1].options
            calls = callers.start + np.flatnonzero(process.is_call[callers])
            openings = process.target[calls] - below.start
            completion[:, calls] = paid_on_return(process, level, among, may_stop, start, node_inside)[:, openings]
            reward[:, calls] = values[:, openings]
        node_inside[:, below], inside[:, level.options_below] = values, [mdp.backup(each) for each in values]
    completion = np.where(process.is_call, completion, inside - reward)
    return Parts(reward[0], completion[0], q - inside[1]), Parts(reward[1], completion[1], q - inside[0])


def paid_on_return(
    process: Process, level: Level, among: Bools, may_stop: Bools, start: Ints, prizes: Floats
) -> Floats:
    """From a level down, the least that a node can expect of the first prizes, and the most of the second.

    The prize is that of the caller's node to which the level's subroutine returns.
    """
    exits = level.own((process.is_exit & among)[level.options_below])
    paid = np.where(exits, prizes[:, process.target[level.options_below]], 0.0)
    mdp = process.until_return(level, among)
    return np.array(extremes(mdp, paid, may_stop[level.nodes_below], level.relative(start)))
