"""The three parts of each option's value: equations 1 to 3 of the ALisp paper, for a given policy.

An option's *inside* is Q_r + Q_c, which is all that it earns until its subroutine returns. Each layer has one linear
system, in which a return is an ending. With the rewards it gives the insides. With a value paid at each return it gives
the sum over F_SS or F_EX that carries that value back to a call.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from alisp_py.exact.solver.process import Layer, Process
from alisp_py.exact.solver.pseudo_rewards import pseudo_rewards
from alisp_py.joint.schemes import COMPLETION, DISCOUNT, EXTERNAL, PSEUDO, STORED
from alisp_py.mdp.arrays import Bools, Floats, Ints, ratio, selection
from alisp_py.mdp.decision_process import Mdp
from alisp_py.mdp.linear_system import LinearSystem
from alisp_py.mdp.policy_iteration import extremes

AS_OF_RETURN = COMPLETION, EXTERNAL, DISCOUNT, PSEUDO  # a call stores these divided by its factor

# From rewards for the options of a layer and below to values of their nodes. Each row is one case.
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


def extreme_evaluation(process: Process, layer: Layer, among: Bools, may_stop: Bools, start: Ints) -> Evaluation:
    """It gives the least that a node can expect of the first row of rewards, and the most of the second."""
    mdp, stops, policy = process.until_return(layer, among), may_stop[layer.nodes_below], layer.relative(start)
    return lambda rewards: np.array(extremes(mdp, rewards, stops, policy))


def on_return(process: Process, layer: Layer, values: Floats) -> Floats:
    """Rewards that pay each exit of a layer the value of the caller's node that it leads to."""
    options = layer.options_below
    return np.where(layer.own((process.is_exit & process.mdp.usable)[options]), values[:, process.target[options]], 0.0)


def _decompose(process: Process, chances: Floats, values: Floats | None) -> Parts:
    def evaluation(layer: Layer) -> Evaluation:
        return _evaluation(process.until_return(layer, process.mdp.usable), chances[layer.options_below])

    return _Decomposition(process, values, 1).run(evaluation)[0]


def _evaluation(mdp: Mdp, chances: Floats) -> Evaluation:
    taken = np.flatnonzero(chances)
    policy = selection(mdp.owner[taken], taken, (mdp.size, len(chances)), chances[taken])
    system = LinearSystem(policy @ mdp.transitions)
    return lambda rewards: system.solve(policy @ rewards[0])[None]


class _Decomposition:
    """Goes from the top layer down. Every array has a row for each case: one policy, or the least and the most."""

    def __init__(self, process: Process, values: Floats | None, cases: int) -> None:
        self.process, self.values, self.cases = process, values, cases
        self.parts = Parts(*(np.zeros((cases, len(process.template))) for _ in Parts._fields))
        self.parts.reward[:], self.parts.factor[:] = process.mdp.rewards, 1.0
        self.inside, self.external, self.discount, self.pseudo = np.zeros((4, cases, process.mdp.size))  # of the nodes

    def run(self, evaluation: Callable[[Layer], Evaluation]) -> list[Parts]:
        for layer in self.process.layers:
            evaluate = self._padded(evaluation(layer), layer)
            self._own_options(layer, evaluate)
            if layer.depth:
                self._calls_to(layer, evaluate)
        return [Parts(*(part[case] for part in self.parts)) for case in range(self.cases)]

    def _own_options(self, layer: Layer, evaluate: Evaluation) -> None:
        """The values until the return, and one backup of them for each option. That is equation 2 for an action."""
        process, parts, options, below = self.process, self.parts, layer.options, layer.options_below
        onward, is_step = process.mdp.transitions[options], ~process.is_exit[options]

        def backup(values: Floats) -> Floats:
            return np.where(is_step, (onward @ values.T).T, 0.0)

        inside = evaluate(process.mdp.rewards[below])
        self.inside[:, layer.nodes], parts.completion[:, options] = inside[:, layer.nodes], backup(inside)
        if self.values is not None:  # equation 3: the external value is what the inside leaves of the whole
            self.external[:, layer.nodes] = self.values[layer.nodes] - inside[::-1, layer.nodes]
            parts.external[:, options] = onward @ self.values - parts.completion[::-1, options]
        if process.menus.scheme.factored:
            discount = evaluate(on_return(process, layer, np.ones((1, process.mdp.size))))
            self.discount[:, layer.nodes], parts.discount[:, options] = discount[:, layer.nodes], backup(discount)
        if process.has_pseudo_rewards:
            paid, final = pseudo_rewards(process, layer)
            pseudo = evaluate(paid + final)
            self.pseudo[:, layer.nodes] = pseudo[:, layer.nodes]
            parts.pseudo[:, options] = paid[: len(is_step)] + backup(pseudo)

    def _calls_to(self, layer: Layer, evaluate: Evaluation) -> None:
        """A call's reward is its callee's inside (equation 1). The rest is carried back from the return (2, 3)."""
        process, parts, callers = self.process, self.parts, self.process.layers[layer.depth - 1]
        calls = callers.options.start + np.flatnonzero(process.is_call[callers.options])
        openings = process.target[calls]
        parts.reward[:, calls] = self.inside[:, openings]
        parts.completion[:, calls] = evaluate(on_return(process, layer, self.inside))[:, openings]
        if process.menus.scheme.factored:
            # A difference would lose the digits of a value that a long call has discounted almost to nothing.
            parts.external[:, calls] = evaluate(on_return(process, layer, self.external))[:, openings]
            parts.discount[:, calls] = evaluate(on_return(process, layer, self.discount))[:, openings]
            parts.factor[:, calls] = self.discount[:, openings]
        if process.has_pseudo_rewards:
            paid, final = (
                each[layer.options.start - callers.options.start :] for each in pseudo_rewards(process, callers)
            )
            if process.menus.scheme.factored:
                parts.final_pseudo[:, calls] = evaluate(final)[:, openings]
            else:
                paid = paid + final
            parts.pseudo[:, calls] = evaluate(paid + on_return(process, layer, self.pseudo))[:, openings]

    def _padded(self, evaluate: Evaluation, layer: Layer) -> Evaluation:
        """The evaluation with its values numbered as in the whole process. One row of rewards serves all cases."""

        def padded(rewards: Floats) -> Floats:
            values = np.zeros_like(self.inside)
            if rewards.any():
                values[:, layer.nodes_below] = evaluate(np.broadcast_to(rewards, (self.cases, rewards.shape[-1])))
            return values

        return padded
