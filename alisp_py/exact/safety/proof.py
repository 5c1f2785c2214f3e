"""What is known of the values when a learner may settle each tie among optimal options either way.

Tied options have the same Q, but may divide it differently among the parts, so each part is a range. Errors in external
values can settle some ties for certain. That narrows the ranges, which in turn narrows the errors.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from alisp_py.exact.safety.external_errors import Bounds, Errors
from alisp_py.exact.safety.gates import pass_within
from alisp_py.exact.solver.decomposition import Parts, part_ranges
from alisp_py.exact.solver.solved import Solved
from alisp_py.joint.schemes import EXTERNAL
from alisp_py.mdp.arrays import NONE
from alisp_py.mdp.graph import improper, make_proper
from alisp_py.mdp.policy_iteration import UnboundedError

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
            sure, possible, _ = pass_within(self.solved, bounds)
            to_beat = mdp.highest(bounds.low, self.among & sure)[mdp.owner]
            kept = mdp.or_else(self.among & possible & (bounds.high >= to_beat - self.slack), self.among)
            if np.array_equal(kept, self.among):
                return
            stays = (self.policy == NONE) | kept[self.policy]
            policy = make_proper(mdp, np.where(stays, self.policy, mdp.earliest(kept)), kept)
            if improper(mdp, policy).any():
                return
            self.among, self.policy = kept, policy
            self.low, self.high = self._ranges()
