"""Policy iteration for stochastic shortest path problems, of which discounted problems are a special case.

It keeps to policies that end or *rest*, which is to stop where going on for ever without rewards is possible.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from alisp_py.diagnostics import ALispError
from alisp_py.mdp.arrays import NONE, Bools, Floats, Ints
from alisp_py.mdp.decision_process import Mdp
from alisp_py.mdp.graph import end_components, improper, make_proper

NOISE = 1e-13  # of rounding, relative to the numbers involved
TIE = 1e-10  # values nearer than this, relatively, are equal


class UnboundedError(ALispError):
    def __init__(self, why: str) -> None:
        super().__init__(
            f"with gamma 1 the value is unbounded: {why}",
            hints=["lower gamma, with (discount 0.99) in the program or with --gamma 0.99"],
        )


def iterate_policies(mdp: Mdp, may_rest: Bools, start: Ints | None = None) -> tuple[Floats, Ints]:
    """The best values and policy among those that end or rest, as every node must be able to. NONE is a rest."""
    policy = np.where(may_rest, NONE, mdp.greedy(mdp.rewards, mdp.usable)) if start is None else start
    policy = proper_or_resting(mdp, policy, mdp.usable, may_rest, shortest=True)
    seen = set()  # with rounding, policies can repeat
    while True:
        seen.add(hash(policy.tobytes()))
        values = mdp.evaluate(policy)
        if not np.isfinite(values).all():
            raise ALispError("the values are too large for floating point", hints=["scale the rewards down"])
        q = mdp.backup(values)
        best = mdp.greedy(q, mdp.usable)
        rests = may_rest & ((best == NONE) | (q[best] < 0))
        gains = np.where(rests, 0.0, q[best]) - np.where(policy == NONE, 0.0, q[policy])
        sizes = magnitudes(mdp, values)[best] + np.abs(values) + 1e-3 * np.abs(values).max()
        improved = np.where(gains > NOISE * sizes, np.where(rests, NONE, best), policy)
        improved = _without_cycles(mdp, improved, policy, gains > 100 * TIE * sizes)
        if hash(improved.tobytes()) in seen:
            return values, policy
        policy = improved


def extremes(mdp: Mdp, rewards: Iterable[Floats], may_rest: Bools, start: Ints | None = None) -> list[Floats]:
    """The lowest values that any policy has with the first rewards, and the highest with the second."""
    return [
        sign * iterate_policies(replace(mdp, rewards=sign * each), may_rest, start)[0]
        for sign, each in zip((-1, 1), rewards, strict=True)
    ]


def _without_cycles(mdp: Mdp, improved: Ints, policy: Ints, clear_gains: Bools) -> Ints:
    """Undoes the changes that close a cycle. Such a change either gains on each lap, or is due to rounding."""
    while improper(mdp, improved).any():
        cycling = mdp.offers(end_components(mdp, mdp.marked(improved))) & (improved != policy)
        if (cycling & clear_gains).any():
            raise UnboundedError("the program can go on gaining reward for ever")
        improved = np.where(cycling, policy, improved)
    return improved


def proper_or_resting(mdp: Mdp, policy: Ints, among: Bools, may_rest: Bools, *, shortest: bool = False) -> Ints:
    """The policy, changed where it is stuck so that it ends. Only where that is impossible does it rest."""
    policy = make_proper(mdp, policy, among, shortest=shortest)
    if may_rest.any() and (resting := may_rest & improper(mdp, policy)).any():
        return make_proper(mdp, np.where(resting, NONE, policy), among, shortest=shortest)
    return policy


def magnitudes(mdp: Mdp, values: Floats) -> Floats:
    """The size of the terms that make up each option's value, on which its rounding error depends."""
    return np.abs(mdp.rewards) + mdp.transitions @ np.abs(values)
