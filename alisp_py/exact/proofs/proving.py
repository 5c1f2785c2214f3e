"""What is known of the values when a learner may settle each tie among optimal options either way.

Tied options have the same Q, but may divide it differently among the parts, so each part is a range. Errors in external
values can settle some ties for certain. That narrows the ranges, which in turn narrows the errors.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from alisp_py.exact.proofs.mixtures import Bounds, Errors
from alisp_py.exact.solver.arrays import NONE, Bools, Floats
from alisp_py.exact.solver.decomposing import Parts, part_ranges
from alisp_py.exact.solver.optimising import UnboundedError
from alisp_py.exact.solver.ranking import pass_gates
from alisp_py.exact.solver.solved import Solved
from alisp_py.joint.schemes import EXTERNAL

SLACK = 1e-9  # relative to the largest value: what rounding may do
HARMLESS = 1e-7  # likewise: a loss that does not count as one
MAX_PRUNINGS = 12


class Proof:
    """`low` and `high` bound each option's parts. `bounds` has the errors, if there are any and they have a bound."""

    def __init__(self, solved: Solved) -> None:
        self.solved, self.process, self.optimum = solved, solved.process, solved.optimum
        self.slack, self.harmless = SLACK * solved.scale, HARMLESS * solved.scale
        mdp, optimum = self.process.mdp, self.optimum
        self.losses = optimum.values[mdp.owner] - optimum.q
        self.suboptimal = mdp.usable & (~optimum.viable | (self.losses > self.harmless))
        self.suboptimal &= mdp.offers(optimum.viable)[mdp.owner]
        self.among = optimum.tied  # the optimal options that a learner may prefer
        self.policy = optimum.ending_policy  # one that keeps to them
        self.low, self.high = self._ranges()
        self.errs = bool(self.process.drops.any() or solved.entries.stored[EXTERNAL].pooled.any())
        self.bounds: Bounds | None = None
        if self.errs:
            self._narrow()

    @cached_property
    def errors(self) -> Errors:
        return Errors(self.solved)

    def believed(self, bounds: Bounds) -> list[Floats]:
        """The least and the most that a learner can take each node to be worth."""
        return [self.optimum.values + each[self.errors.lifted.own_vertex] for each in bounds.vertices]

    def passing(self, bounds: Bounds) -> tuple[Bools, Bools]:
        """The options that the gates surely let a learner take, and those that they may."""
        process, mdp = self.process, self.process.mdp
        if (process.gate == NONE).all():
            return mdp.usable, mdp.usable
        sure, possible = np.zeros((2, len(mdp.usable)), bool)
        must_idle, may_idle = np.zeros((2, mdp.size), bool)
        lowest, highest = self.believed(bounds)
        for level in process.deepest_first():
            here, options, nodes = process.at(level), level.options, level.nodes
            least, most = pass_gates(process, level, must_idle), pass_gates(process, level, may_idle)
            surely, possibly = least.reached & ~most.passable, most.reached & ~least.passable
            exits = process.is_exit[options]
            acting_may_lose = (lowest[nodes] <= self.slack) | ~here.offers(~exits & surely)
            must_idle[nodes] = here.offers(exits & surely) & (highest[nodes] < -self.slack)
            may_idle[nodes] = here.offers(exits & possibly) & acting_may_lose
            # Where the gates leave nothing, the runtime ignores them.
            sure[options] = here.usable & (surely | ~here.offers(possibly & here.usable)[here.owner])
            possible[options] = here.usable & (possibly | ~here.offers(surely & here.usable)[here.owner])
        return sure, possible

    def _ranges(self) -> tuple[Parts, Parts]:
        mdp, optimum = self.process.mdp, self.optimum
        if np.array_equal(self.among, mdp.marked(optimum.policy) & optimum.viable):
            return self.solved.parts, self.solved.parts
        may_stop = optimum.restful | ~mdp.offers(optimum.viable)
        return part_ranges(self.process, self.among, may_stop, self.policy, optimum.q)

    def _narrow(self) -> None:
        """Bounds the errors, and sets aside the tied options that they always put behind another."""
        mdp = self.process.mdp
        for _ in range(MAX_PRUNINGS):
            try:
                bounds = Bounds(self.errors, self.among, self.policy, self.low.external, self.high.external, self.slack)
            except UnboundedError:
                return
            self.bounds = bounds
            sure, possible = self.passing(bounds)
            to_beat = mdp.highest(bounds.low, self.among & sure)[mdp.owner]
            kept = mdp.or_else(self.among & possible & (bounds.high >= to_beat - self.slack), self.among)
            if np.array_equal(kept, self.among):
                return
            stays = (self.policy == NONE) | kept[self.policy]
            policy = mdp.unstuck(np.where(stays, self.policy, mdp.earliest(kept)), kept)
            if mdp.stuck(policy).any():
                return
            self.among, self.policy = kept, policy
            self.low, self.high = self._ranges()
