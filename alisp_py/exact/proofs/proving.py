"""P-, R-, C- and E-equivalence, tested on the exact solution.

A learner may settle a tie among optimal options either way, so a proof must hold for every way.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from alisp_py.exact.proofs.mixtures import Bounds, Errors
from alisp_py.exact.solver.decomposing import Parts, part_ranges, stopping
from alisp_py.exact.solver.entries import Entries, Pool
from alisp_py.exact.solver.mdp import NONE, Bools, Floats, Ints
from alisp_py.exact.solver.optimising import UnboundedError
from alisp_py.exact.solver.ranking import or_else, pass_gates
from alisp_py.exact.solver.solving import Solved
from alisp_py.joint.schemes import COMPLETION, EXTERNAL, REWARD

SLACK = 1e-9  # relative to the largest value: what rounding may do
HARMLESS = 1e-7  # likewise: a loss that does not count as one
MAX_PRUNINGS = 12


class Unequal(NamedTuple):
    """Two members of one entry."""

    part: int
    lower: int
    higher: int
    values: tuple[float, float]
    gap: float  # the least that they can differ by


class Suspects(NamedTuple):
    """Pairs of options that could not be shown to keep their order. A wrong option of NONE is idling for ever."""

    right: Ints
    wrong: Ints


def unequal_members(
    pool: Pool, part: int, values: Floats, low: Floats, high: Floats, slack: float
) -> Iterator[Unequal]:
    """The plainest case in each table where no value lies within the bounds of all of an entry's members."""
    floors, ceilings = pool.highest(low), pool.lowest(high)
    gaps = floors - ceilings
    entries = np.flatnonzero(gaps > slack + SLACK * np.minimum(np.abs(floors), np.abs(ceilings)))
    entries = entries[np.argsort(-gaps[entries], kind="stable")]
    for entry in entries[np.sort(np.unique(pool.table[entries], return_index=True)[1])].tolist():
        members = pool.members[pool.first[entry] : pool.first[entry] + pool.counts[entry]]
        lower, higher = int(members[np.argmin(high[members])]), int(members[np.argmax(low[members])])
        yield Unequal(part, lower, higher, (float(values[lower]), float(values[higher])), float(gaps[entry]))


def unequal_rewards(entries: Entries, margins: Floats | float = 0.0) -> Iterator[Unequal]:
    """P-equivalence, which needs no solving."""
    rewards = entries.process.mdp.rewards
    slack = 1e-6 * SLACK * np.abs(rewards).max()
    return unequal_members(entries.stored[REWARD], REWARD, rewards, rewards - margins, rewards + margins, slack)


class Proof:
    def __init__(self, solved: Solved) -> None:
        self.solved, self.process, self.optimum = solved, solved.process, solved.optimum
        self.slack = SLACK * solved.scale
        mdp, optimum = self.process.mdp, self.optimum
        self.losses = optimum.values[mdp.owner] - optimum.q
        self.suboptimal = mdp.usable & (~optimum.viable | (self.losses > HARMLESS * solved.scale))
        self.suboptimal &= mdp.offers(optimum.viable)[mdp.owner]
        self.among = optimum.tied  # the optimal options that a learner may prefer
        self.policy = stopping(optimum.policy, optimum.stops)
        self.low, self.high = self._ranges()
        self.bounds: Bounds | None = None
        if self.errs:
            self._narrow()

    @cached_property
    def errs(self) -> bool:
        return bool(self.process.drops.any() or self.solved.entries.stored[EXTERNAL].pooled.any())

    @cached_property
    def errors(self) -> Errors:
        return Errors(self.solved)

    def unequal(self, margins: Parts | None = None) -> Iterator[Unequal]:
        """Counterexamples to R- and C-equivalence."""
        viable = self.optimum.viable
        for pool, part in self._claims():
            margin = np.where(viable, 0.0 if margins is None else margins[part], np.inf)
            low, high = self.low[part] - margin, self.high[part] + margin
            yield from unequal_members(pool, part, self.solved.parts[part], low, high, self.slack)

    def unequal_as_solved(self) -> Iterator[Unequal]:
        """The same, with each tie given to the first option, as `solve` and `explain` give it."""
        margin = np.where(self.optimum.viable, 0.0, np.inf)
        for pool, part in self._claims():
            values = self.solved.parts[part]
            yield from unequal_members(pool, part, values, values - margin, values + margin, self.slack)

    def unsettled(self) -> Ints:
        """A member of each completion entry whose members are equal under some tie-breaks at most."""
        pool, viable = self.solved.entries.stored[COMPLETION], self.optimum.viable
        ceilings = pool.highest(np.where(viable, self.high.completion, -np.inf))
        spread = ceilings - pool.lowest(np.where(viable, self.low.completion, np.inf))
        return pool.members[pool.first[(pool.counts > 1) & (spread > self.slack + SLACK * np.abs(ceilings))]]

    def unbounded(self) -> Iterator[tuple[int, int]]:
        """A part and an option, where a value without lower bound is dropped or pooled with one that has."""
        viable = self.optimum.viable
        doomed = self.process.mdp.usable & ~viable
        yield from ((EXTERNAL, int(option)) for option in np.flatnonzero(doomed & self.process.drops)[:1])
        for pool, part in [*self._claims(), (self.solved.entries.stored[EXTERNAL], EXTERNAL)]:
            mixed = doomed & (pool.read(pool.highest(viable.astype(float))) > 0)
            yield from ((part, int(option)) for option in np.flatnonzero(mixed)[:1])

    def suspects(self) -> Suspects:
        """None are left if E-equivalence holds."""
        if not self.errs:
            return Suspects(np.zeros(0, int), np.zeros(0, int))
        mdp, optimum, bounds = self.process.mdp, self.optimum, self.bounds
        if bounds is None:
            wrong = np.flatnonzero(self.suboptimal | mdp.marked(self.policy))
            return Suspects(optimum.policy[mdp.owner[wrong]], wrong)
        sure, possible = self._passing(bounds)
        right = mdp.greedy(bounds.low, self.among & sure)[mdp.owner]
        shut_out = np.flatnonzero((right == NONE) & mdp.marked(self.policy))
        # A tied option that only goes round must not come to look better than one that gets on.
        circling = mdp.circling(self.among & ~optimum.restful[mdp.owner]) & ~mdp.marked(self.policy)
        wrong = np.flatnonzero(((self.suboptimal & optimum.viable & (right != NONE)) | circling) & possible)
        right = np.where(circling, self.policy[mdp.owner], right)[wrong]
        needed = np.where(circling[wrong], -self.slack, self.slack - self.losses[wrong])
        leads = bounds.low[right] - bounds.high[wrong]
        if (unclear := leads <= needed).any():
            leads[unclear] = bounds.least_differences(right[unclear], wrong[unclear])
        failing = np.flatnonzero(leads <= needed)
        failing = failing[np.argsort((leads - needed)[failing], kind="stable")]
        idling = self._idling(bounds)
        return Suspects(
            np.concatenate([right[failing], shut_out, idling]),
            np.concatenate([wrong[failing], shut_out, np.full(len(idling), NONE)]),
        )

    def _claims(self) -> list[tuple[Pool, int]]:
        entries = self.solved.entries
        return [(entries.call_rewards, REWARD), (entries.stored[COMPLETION], COMPLETION)]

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
            sure, possible = self._passing(bounds)
            kept = (
                self.among
                & possible
                & (bounds.high >= mdp.highest(bounds.low, self.among & sure)[mdp.owner] - self.slack)
            )
            kept = or_else(mdp, kept, self.among)
            stays = (self.policy == NONE) | kept[self.policy]
            policy = mdp.unstuck(np.where(stays, self.policy, mdp.earliest(kept)), kept)
            if np.array_equal(kept, self.among) or np.isinf(mdp.distances(mdp.marked(policy), policy == NONE)).any():
                return
            self.among, self.policy = kept, policy
            self.low, self.high = self._ranges()

    def _passing(self, bounds: Bounds) -> tuple[Bools, Bools]:
        """The options that the gates surely let a learner take, and those that they may."""
        process, mdp = self.process, self.process.mdp
        if (process.gate == NONE).all():
            return mdp.usable, mdp.usable
        sure, possible = np.zeros((2, len(mdp.usable)), bool)
        must_idle, may_idle = np.zeros((2, mdp.size), bool)
        lowest, highest = (self.optimum.values + each[self.errors.lifted.own_vertex] for each in bounds.vertices)
        for level in process.deepest_first():
            here, options, nodes = process.at(level), level.options, level.nodes
            least, most = pass_gates(process, level, must_idle), pass_gates(process, level, may_idle)
            surely, possibly = least.reached & ~most.passable, most.reached & ~least.passable
            exits = process.is_exit[options]
            must_idle[nodes] = here.offers(exits & surely) & (highest[nodes] < -self.slack)
            may_idle[nodes] = here.offers(exits & possibly) & (
                (lowest[nodes] <= self.slack) | ~here.offers(~exits & surely)
            )
            sure[options] = here.usable & (surely | ~here.offers(possibly & here.usable)[here.owner])
            possible[options] = here.usable & (possibly | ~here.offers(surely & here.usable)[here.owner])
        return sure, possible

    def _idling(self, bounds: Bounds) -> Ints:
        """The policy's options where a subroutine could go round without rewards, and may see no gain in leaving."""
        process, values = self.process, self.optimum.values
        lowest = values + bounds.vertices[0][self.errors.lifted.own_vertex]
        tempted = (values > HARMLESS * self.solved.scale) & (lowest <= self.slack)
        for level in process.levels:
            if tempted[level.nodes].any():
                mdp = process.until_return(level, self.among & (process.mdp.rewards == 0))
                tempted[level.nodes] &= mdp.offers(mdp.circling(mdp.usable))[: level.nodes.stop - level.nodes.start]
        return self.policy[tempted]
