"""The three parts of each option's value under a given policy: equations 1 to 3 of the ALisp paper.

By Theorem 1 they add up to Q. So `solve` finds the optimal policy undecomposed, which is quicker, and divides its
values here. A node's *inside* is the Q_r + Q_c of its option: all that it earns until its subroutine returns.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from alisp_py.cached import cached_property
from alisp_py.exact.solver.process import Layer, Process
from alisp_py.joint.schemes import COMPLETION, DISCOUNT, EXTERNAL, PSEUDO, STORED
from alisp_py.language.machine import Calling
from alisp_py.mdp.arrays import NONE, Bools, Floats, Ints, ratio, selection
from alisp_py.mdp.decision_process import Mdp
from alisp_py.mdp.linear_system import LinearSystem
from alisp_py.mdp.policy_iteration import extremes

AS_OF_RETURN = COMPLETION, EXTERNAL, DISCOUNT, PSEUDO  # a call stores these divided by its factor

# From rewards for the options of a layer and below, to what the layer's nodes earn until their subroutine returns.
# Both have a row for each *case*: one policy, or else the least and the most over several.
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
    def total_pseudo(self) -> Floats:
        """What pseudo-rewards add to the total when a subroutine ranks its options."""
        return self.pseudo + self.final_pseudo

    def stored(self, part: int) -> Floats:
        return ratio(self[part], self.factor) if part in AS_OF_RETURN else self[part]

    def all_stored(self) -> list[Floats]:
        return [self.stored(part) for part in range(len(STORED))]


class Decomposition:
    """Theorem 1: divides the Q of each option into Q_r + Q_c + Q_e."""

    def __init__(self, process: Process) -> None:
        self.process = process

    @cached_property
    def pseudo_rewards(self) -> tuple[Floats, Floats]:
        """Two arrays of the pseudo-reward that the subroutine at each layer expects from each option.

        The first is *paid* by an action of its own, or by the exit that ends one of its calls. The second is *final*:
        it is paid by a deeper action that ends the episode, and so the call.
        """
        process, pay = self.process, cache(self.process.menus.pseudo_reward)
        paid, final = np.zeros((2, len(process.layers), len(process.template)))
        steps = process.steps_among(process.pays_pseudo_reward)
        calls = {each.stop.pending: each for each in steps if isinstance(each.stop, Calling)}

        for action in np.flatnonzero(process.is_action & process.pays_pseudo_reward).tolist():
            step, depth = process.step(action), process.machine_state_of(action).depth
            paid[depth, action] = sum(chance * pay(step, state) for chance, state, _ in process.outcomes(action))
        for exit_ in np.flatnonzero(process.is_exit & process.mdp.usable).tolist() if calls else ():
            if (caller := process.machine_state_of(exit_).caller) and caller in calls:
                paid[caller.depth - 1, exit_] = pay(calls[caller], process.state_of(exit_))
        for action in np.flatnonzero(process.is_action & process.may_end).tolist() if calls else ():
            caller = process.machine_state_of(action).caller
            for call in filter(calls.__contains__, caller.stack() if caller else ()):
                earned = sum(
                    chance * pay(calls[call], state) for chance, state, ends in process.outcomes(action) if ends
                )
                final[call.depth - 1, action] = process.discount * earned
        return paid, final

    def of(self, policy: Ints, values: Floats | None) -> Parts:
        """The policy must end or stop (NONE) within each subroutine. Without its `values`, Q_e is zero."""
        return self._of_chances(self.process.mdp.marked(policy).astype(float), values)

    def of_random(self, chances: Floats) -> Parts:
        """The same for a policy that takes each option with some chance."""
        mdp = self.process.mdp
        return self._of_chances(chances, _evaluation(mdp, chances)(mdp.rewards[None])[0])

    def ranges(self, among: Bools, may_stop: Bools, start: Ints, values: Floats) -> list[Parts]:
        """The least and the most that each part can be, over the policies that keep to these optimal options.

        Tied options are worth the same in all, but they may divide it differently.
        """
        return self._parts(lambda layer: extreme_evaluation(self.process, layer, among, may_stop, start), 2, values)

    def _of_chances(self, chances: Floats, values: Floats | None) -> Parts:
        def evaluation(layer: Layer) -> Evaluation:
            return _evaluation(self.process.until_return(layer, self.process.mdp.usable), chances[layer.options_below])

        return self._parts(evaluation, 1, values)[0]

    def _parts(self, evaluation: Callable[[Layer], Evaluation], cases: int, values: Floats | None) -> list[Parts]:
        """From the top down, since what follows a call is known from the caller's layer."""
        process, equations = self.process, _Equations(self.process, cases)
        for layer in process.layers:
            equations.enter(layer, evaluation(layer))
            equations.reward()
            equations.completion()
            if values is not None:
                equations.external(values)
            if process.menus.scheme.factored:
                equations.discount()
            if process.has_pseudo_rewards:
                equations.pseudo(*self.pseudo_rewards)
        return [Parts(*(part[case] for part in equations.parts)) for case in range(cases)]


class _Equations:
    """At each layer they give the parts of its own actions and exits, and of the calls that lead into it."""

    def __init__(self, process: Process, cases: int) -> None:
        self.process = process
        self.parts = Parts(*(np.zeros((cases, len(process.template))) for _ in Parts._fields))
        self.parts.reward[:], self.parts.factor[:] = process.mdp.rewards, 1.0
        self.insides, self.externals, self.discounts, self.pseudos = np.zeros((4, cases, process.mdp.size))  # of nodes

    def enter(self, layer: Layer, evaluation: Evaluation) -> None:
        self.layer, self.evaluation, self.actions = layer, evaluation, layer.own(self.process.is_action)
        self.calls = self.process.layers[layer.depth - 1].own(self.process.is_call) if layer.depth else self.actions[:0]
        self.openings = self.process.target[self.calls]

    def reward(self) -> None:
        """Equation 1. An action's Q_r is its expected reward, and a call's is Q_r + Q_c at its callee's opening."""
        self.insides[:, self.layer.nodes] = self._until_return(self.process.mdp.rewards[self.layer.options_below])
        self.parts.reward[:, self.calls] = self.insides[:, self.openings]

    def completion(self) -> None:
        """Equation 2. Q_c(ω, a) = Σ F_SS(ω', N | ω, a) γ^N (Q_r + Q_c)(ω')."""
        self._sum_over_next(self.parts.completion, self.insides)

    def external(self, values: Floats) -> None:
        """Equation 3. Q_e(ω, a) = Σ F_EX(ω', N | ω, a) γ^N Q(o(ω')): what the inside leaves of the whole value.

        The paper prints Q_r for this Q, but its equation 7 has the whole value.
        """
        nodes, exits = self.layer.nodes, self.layer.own(self.process.is_exit & self.process.mdp.usable)
        self.externals[:, nodes] = values[nodes] - self.insides[::-1, nodes]  # the least goes with the most
        self._sum_over_next(self.parts.external, self.externals)
        self.parts.external[:, exits] = values[self.process.target[exits]]

    def discount(self) -> None:
        """As equations 1 and 2, with no reward but a 1 at the return."""
        ones = np.ones((1, self.process.mdp.size))
        self.discounts[:, self.layer.nodes] = self._until_return(on_return(self.process, self.layer, ones))
        self.parts.factor[:, self.calls] = self.discounts[:, self.openings]
        self._sum_over_next(self.parts.discount, self.discounts)

    def pseudo(self, paid: Floats, final: Floats) -> None:
        """As equation 2, with the pseudo-reward of the option itself added."""
        depth, below, parts = self.layer.depth, self.layer.options_below, self.parts
        self.pseudos[:, self.layer.nodes] = self._until_return(paid[depth, below] + final[depth, below])
        self._sum_over_next(parts.pseudo, self.pseudos)
        parts.pseudo[:, self.actions] += paid[depth, self.actions]
        parts.pseudo[:, self.calls] += self._through_calls(paid[depth - 1, below])
        at_the_end = parts.final_pseudo if self.process.menus.scheme.factored else parts.pseudo
        at_the_end[:, self.calls] += self._through_calls(final[depth - 1, below])

    def _sum_over_next(self, part: Floats, values: Floats) -> None:
        """The sum over F_SS: the expected discounted value of the next node in the option's own subroutine."""
        part[:, self.actions] = (self.process.mdp.transitions[self.actions] @ values.T).T
        part[:, self.calls] = self._through_calls(on_return(self.process, self.layer, values))

    def _through_calls(self, rewards: Floats) -> Floats | float:
        return self._until_return(rewards)[:, self.openings - self.layer.nodes.start] if len(self.calls) else 0.0

    def _until_return(self, rewards: Floats) -> Floats:
        cases = len(self.insides)
        if not rewards.any():
            return np.zeros((cases, self.layer.size))
        return self.evaluation(np.broadcast_to(rewards, (cases, rewards.shape[-1])))[:, : self.layer.size]


def on_return(process: Process, layer: Layer, values: Floats) -> Floats:
    """Rewards that pay each exit of a layer the value of the caller's node that it leads to."""
    exits, rewards = layer.own(process.is_exit & process.mdp.usable), np.zeros((len(values), len(process.template)))
    rewards[:, exits] = values[:, process.target[exits]]
    return rewards[:, layer.options_below]


def extreme_evaluation(process: Process, layer: Layer, among: Bools, may_stop: Bools, start: Ints) -> Evaluation:
    """It gives the least that a node can expect of the first row of rewards, and the most of the second."""
    mdp, below = process.until_return(layer, among), start[layer.nodes_below]
    policy = np.where(below == NONE, NONE, below - layer.options.start)
    return lambda rewards: np.array(extremes(mdp, rewards, may_stop[layer.nodes_below], policy))


def _evaluation(mdp: Mdp, chances: Floats) -> Evaluation:
    taken = np.flatnonzero(chances)
    policy = selection(mdp.owner[taken], taken, (mdp.size, len(chances)), chances[taken])
    system = LinearSystem(policy @ mdp.transitions)
    return lambda rewards: system.solve(policy @ rewards[0])[None]
