"""The three parts of each option's value: equations 1 to 3 of the ALisp paper, for a given policy.

An option's *inside* is Q_r + Q_c, which is all that it earns until its subroutine returns. Each level has one linear
system, in which a return is an ending. With the rewards it gives the insides. With a value paid at each return it gives
the sum over F_SS or F_EX that carries that value back to a call.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from alisp_py.exact.solver.process import Level, Process
from alisp_py.exact.solver.pseudo_rewards import pseudo_rewards
from alisp_py.joint.schemes import COMPLETION, DISCOUNT, EXTERNAL, PSEUDO, STORED
from alisp_py.mdp.arrays import Bools, Floats, Ints, ratio, selection
from alisp_py.mdp.decision_process import Mdp
from alisp_py.mdp.markov_chain import lu_solver
from alisp_py.mdp.policy_iteration import extremes

AS_OF_RETURN = COMPLETION, EXTERNAL, DISCOUNT, PSEUDO  # a call stores these divided by its factor

# From rewards for the options of a level and below to values of their nodes. Each row is one case.
Evaluation = Callable[[Floats], Floats]


class Parts(NamedTuple):
    """A number for each option, in the order of `STORED`. An exit has only an external value."""

    reward: Floats
    completion: Floats
    external: Floats
    discount: Floats
    pseudo: Floats
    final_pseudo: Floats
    factor: Floats  # a call's expected discount E[γ^N] where that is a factor of its own, and otherwise 1

    @property
    def total(self) -> Floats:
        return self.reward + self.completion + self.external

    @property
    def steering(self) -> Floats:
        """What pseudo-rewards add to the total when a subroutine ranks its options."""
        return self.pseudo + self.final_pseudo

    def stored(self, part: int) -> Floats:
        return ratio(self[part], self.factor) if part in AS_OF_RETURN else self[part]

    def all_stored(self) -> list[Floats]:
        return [self.stored(part) for part in range(len(STORED))]


def decompose(process: Process, policy: Ints, values: Floats | None) -> Parts:
    """The policy must end or stop (NONE) within each subroutine. Without its `values`, the external part is zero."""
    return _decompose(process, process.mdp.marked(policy).astype(float), values)


def decompose_random(process: Process, chances: Floats) -> Parts:
    """The same for a policy that takes each option with some chance."""
    return _decompose(process, chances, _evaluation(process.mdp, chances)(process.mdp.rewards[None])[0])


def part_ranges(process: Process, among: Bools, may_stop: Bools, start: Ints, values: Floats) -> list[Parts]:
    """The least and the most that each part can be, over the policies that keep to these optimal options.

    Tied options are worth the same in all, but they may divide it differently.
    """
    return _Decomposition(process, values, 2).run(lambda at: extreme_evaluation(process, at, among, may_stop, start))


def extreme_evaluation(process: Process, level: Level, among: Bools, may_stop: Bools, start: Ints) -> Evaluation:
    """It gives the least that a node can expect of the first row of rewards, and the most of the second."""
    mdp, stops, policy = process.until_return(level, among), may_stop[level.nodes_below], level.relative(start)
    return lambda rewards: np.array(extremes(mdp, rewards, stops, policy))


def on_return(process: Process, level: Level, values: Floats) -> Floats:
    """Rewards that pay each exit of a level the value of the caller's node that it leads to."""
    options = level.options_below
    return np.where(level.own((process.is_exit & process.mdp.usable)[options]), values[:, process.target[options]], 0.0)


def _decompose(process: Process, chances: Floats, values: Floats | None) -> Parts:
    def evaluation(level: Level) -> Evaluation:
        return _evaluation(process.until_return(level, process.mdp.usable), chances[level.options_below])

    return _Decomposition(process, values, 1).run(evaluation)[0]


def _evaluation(mdp: Mdp, chances: Floats) -> Evaluation:
    taken = np.flatnonzero(chances)
    policy = selection(mdp.owner[taken], taken, (mdp.size, len(chances)), chances[taken])
    system = lu_solver(policy @ mdp.transitions)
    return lambda rewards: system.solve(policy @ rewards[0])[None]


class _Decomposition:
    """Goes from the top level down. Every array has a row for each case: one policy, or the least and the most."""

    def __init__(self, process: Process, values: Floats | None, cases: int) -> None:
        self.process, self.values, self.cases = process, values, cases
        self.parts = Parts(*(np.zeros((cases, len(process.slot))) for _ in Parts._fields))
        self.parts.reward[:], self.parts.factor[:] = process.mdp.rewards, 1.0
        self.inside, self.external, self.discount, self.pseudo = np.zeros((4, cases, process.mdp.size))  # of the nodes

    def run(self, evaluation: Callable[[Level], Evaluation]) -> list[Parts]:
        for level in self.process.levels:
            evaluate = self._padded(evaluation(level), level)
            self._own_options(level, evaluate)
            if level.depth:
                self._calls_to(level, evaluate)
        return [Parts(*(part[case] for part in self.parts)) for case in range(self.cases)]

    def _own_options(self, level: Level, evaluate: Evaluation) -> None:
        """The values until the return, and one backup of them for each option. That is equation 2 for an action."""
        process, parts, options, below = self.process, self.parts, level.options, level.options_below
        onward, is_step = process.mdp.transitions[options], ~process.is_exit[options]

        def backup(values: Floats) -> Floats:
            return np.where(is_step, (onward @ values.T).T, 0.0)

        inside = evaluate(process.mdp.rewards[below])
        self.inside[:, level.nodes], parts.completion[:, options] = inside[:, level.nodes], backup(inside)
        if self.values is not None:  # equation 3: the external value is what the inside leaves of the whole
            self.external[:, level.nodes] = self.values[level.nodes] - inside[::-1, level.nodes]
            parts.external[:, options] = onward @ self.values - parts.completion[::-1, options]
        if process.menus.scheme.factored:
            discount = evaluate(on_return(process, level, np.ones((1, process.mdp.size))))
            self.discount[:, level.nodes], parts.discount[:, options] = discount[:, level.nodes], backup(discount)
        if process.has_pseudo_rewards:
            paid, final = pseudo_rewards(process, level)
            pseudo = evaluate(paid + final)
            self.pseudo[:, level.nodes] = pseudo[:, level.nodes]
            parts.pseudo[:, options] = paid[: len(is_step)] + backup(pseudo)

    def _calls_to(self, level: Level, evaluate: Evaluation) -> None:
        """A call's reward is its callee's inside (equation 1). The rest is carried back from the return (2, 3)."""
        process, parts, callers = self.process, self.parts, self.process.levels[level.depth - 1]
        calls = callers.options.start + np.flatnonzero(process.is_call[callers.options])
        openings = process.target[calls]
        parts.reward[:, calls] = self.inside[:, openings]
        parts.completion[:, calls] = evaluate(on_return(process, level, self.inside))[:, openings]
        if process.menus.scheme.factored:
            # A difference would lose the digits of a value that a long call has discounted almost to nothing.
            parts.external[:, calls] = evaluate(on_return(process, level, self.external))[:, openings]
            parts.discount[:, calls] = evaluate(on_return(process, level, self.discount))[:, openings]
            parts.factor[:, calls] = self.discount[:, openings]
        if process.has_pseudo_rewards:
            paid, final = (
                each[level.options.start - callers.options.start :] for each in pseudo_rewards(process, callers)
            )
            if process.menus.scheme.factored:
                parts.final_pseudo[:, calls] = evaluate(final)[:, openings]
            else:
                paid = paid + final
            parts.pseudo[:, calls] = evaluate(paid + on_return(process, level, self.pseudo))[:, openings]

    def _padded(self, evaluate: Evaluation, level: Level) -> Evaluation:
        """The evaluation with its values numbered as in the whole process. One row of rewards serves all cases."""

        def padded(rewards: Floats) -> Floats:
            values = np.zeros_like(self.inside)
            if rewards.any():
                values[:, level.nodes_below] = evaluate(np.broadcast_to(rewards, (self.cases, rewards.shape[-1])))
            return values

        return padded
