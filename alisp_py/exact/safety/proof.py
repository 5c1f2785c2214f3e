"""What is known of the values when a learner may settle each tie among optimal options either way.

Tied options have the same Q, but may divide it differently among the parts, so each part is a range. Errors in external
values, and pseudo-rewards, settle some ties for certain. So the ranges are taken over the tied options that a learner
may still prefer.
"""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from alisp_py.cached import cached_property
from alisp_py.exact.safety.external_errors import Bounds, Errors
from alisp_py.exact.solver.greedy import pass_gates
from alisp_py.exact.solver.solved import Solved
from alisp_py.joint.schemes import EXTERNAL
from alisp_py.mdp.arrays import NONE, Bools, Floats
from alisp_py.mdp.graph import improper, make_proper
from alisp_py.mdp.policy_iteration import UnboundedError

SLACK = 1e-9  # relative to the largest value: what rounding may do
HARMLESS = 1e-7  # likewise: a loss that does not count as one


class Proof:
    """`low` and `high` bound each option's parts while the learner keeps to the options `among`, as `policy` does.

    If the learner ranks options by anything but their Q, `bounds` has the errors, or None if they have no bound.
    """

    def __init__(self, solved: Solved) -> None:
        self.solved, self.process, self.optimum = solved, solved.process, solved.optimum
        self.slack, self.harmless = SLACK * solved.scale, HARMLESS * solved.scale
        process, mdp, optimum = self.process, self.process.mdp, self.optimum
        self.losses = optimum.values[mdp.owner] - optimum.q
        self.suboptimal = mdp.usable & (~optimum.viable | (self.losses > self.harmless))
        self.suboptimal &= mdp.offers(optimum.viable)[mdp.owner]
        self.policy, self.parts = optimum.ending_policy, solved.parts
        self.has_errors = (
            process.has_pseudo_rewards or process.drops.any() or solved.entries.stored[EXTERNAL].pooled.any()
        )
        self.bounds: Bounds | None = None
        if not self.has_errors:
            self._keep_to(optimum.tied)
            return
        with suppress(UnboundedError):
            self.bounds = self._widen(self._settle_ties())

    @cached_property
    def errors(self) -> Errors:
        return Errors(self.solved, self.parts.factor)

    def slack_of(self, part: int) -> float:
        """Discounts and pseudo-rewards have scales of their own."""
        return self.slack if part <= EXTERNAL else SLACK * np.abs(self.parts[part]).max()

    def stored_range(self, part: int) -> tuple[Floats, Floats]:
        """The least and the most that each option would have its entry hold. Anything will do if its factor is 0."""
        ends = [
            values._replace(factor=factors.factor).stored(part)
            for values in (self.low, self.high)
            for factors in (self.low, self.high)
        ]
        low, high = np.min(ends, axis=0), np.max(ends, axis=0)
        unbounded = (self.low.factor == 0) & ((self.low[part] != 0) | (self.high[part] != 0))
        return np.where(unbounded, -np.inf, low), np.where(unbounded, np.inf, high)

    def _keep_to(self, among: Bools) -> None:
        mdp, optimum = self.process.mdp, self.optimum
        self.among, self.low, self.high = among, self.parts, self.parts
        if mdp.offers(among & ~mdp.marked(self.policy))[self.policy != NONE].any():
            may_stop = optimum.restful | ~mdp.offers(optimum.viable)
            self.low, self.high = self.solved.decomposition.ranges(among, may_stop, self.policy, optimum.values)

    def _bounds(self, among: Bools) -> Bounds:
        self._keep_to(among)
        return Bounds(self.errors, among, self.policy, self.low, self.high, self.slack)

    def _settle_ties(self) -> Bounds:
        """Policy iteration among the optimal options, by the learner's own ranking."""
        mdp, tied, seen = self.process.mdp, self.optimum.tied, set()
        while True:
            seen.add(self.policy.tobytes())
            stops = self.policy == NONE
            bounds = self._bounds(mdp.marked(self.policy) | (tied & stops[mdp.owner]))
            kept = self._preferred(bounds)
            policy = make_proper(
                mdp, np.where(stops | kept[self.policy], self.policy, mdp.greedy(bounds.low, kept)), kept
            )
            if policy.tobytes() in seen or improper(mdp, policy).any():
                return bounds
            self.policy, self.parts = policy, self.solved.decomposition.of(policy, self.optimum.values)
            del self.errors

    def _widen(self, bounds: Bounds) -> Bounds:
        """Takes in each tied option that the learner may prefer, until there is no other."""
        while (more := self._preferred(bounds) & ~self.among).any():
            bounds = self._bounds(self.among | more)
        return bounds

    def _preferred(self, bounds: Bounds) -> Bools:
        """The optimal options that are not sure to be ranked behind another."""
        mdp, tied = self.process.mdp, self.optimum.tied
        sure, possible, _ = open_options(self.solved, bounds)
        to_beat = mdp.highest(bounds.low, tied & sure)[mdp.owner]
        return mdp.or_else(tied & possible & (bounds.high >= to_beat - self.slack), self.among)


class OpenOptions(NamedTuple):
    sure: Bools  # the options that are open whatever the errors
    possible: Bools  # those that may be
    consulted: Bools  # the nodes whose choice may be followed, or may sway a caller


def open_options(solved: Solved, bounds: Bounds) -> OpenOptions:
    """The options that are still reachable when a callee may return without acting, given bounds on the errors.

    A call that is taken must act, so a callee that could return at once has an opening without its exits. If the callee
    is sure to return, only exploration leads there. What it chooses there is then no choice of the program's policy.
    """
    process, mdp, optimum, slack = solved.process, solved.process.mdp, solved.optimum, bounds.slack
    if (process.gate == NONE).all():
        return OpenOptions(mdp.usable, mdp.usable, np.ones(mdp.size, bool))
    surely, possibly = np.zeros((2, len(mdp.usable)), bool)
    must_idle, may_idle = np.zeros((2, mdp.size), bool)
    lowest, highest = (optimum.values + error for error in bounds.at_nodes())
    for layer in reversed(process.layers):
        here, options, nodes = process.at(layer), layer.options, layer.nodes
        least, most = pass_gates(process, layer, must_idle), pass_gates(process, layer, may_idle)
        surely[options], possibly[options] = least.reached & ~most.passable, most.reached & ~least.passable
        exits = process.is_exit[options]
        acting_may_lose = (lowest[nodes] <= slack) | ~here.offers(~exits & surely[options])
        must_idle[nodes] = here.offers(exits & surely[options]) & (highest[nodes] < -slack)
        may_idle[nodes] = here.offers(exits & possibly[options]) & acting_may_lose
    # Where the gates leave nothing, the runtime ignores them.
    sure = mdp.usable & (surely | ~mdp.offers(possibly & mdp.usable)[mdp.owner])
    possible = mdp.usable & (possibly | ~mdp.offers(surely & mdp.usable)[mdp.owner])

    # `highest` is that of the optimal options. To be left out, an opening must idle whichever it would choose.
    may_act = possibly & mdp.usable & (optimum.q + bounds.high >= -slack)
    consulted = ~(process.must_act & must_idle) | mdp.offers(may_act)
    consulted[process.target[possibly & process.is_call]] = True
    return OpenOptions(sure, possible, process.with_callees(consulted, possible))
