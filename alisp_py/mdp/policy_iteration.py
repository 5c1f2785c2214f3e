"""The optimal values of a decision process, found in a way that is right at discount 1 too.

There a policy may never end, and three cases arise.

- One that goes on without rewards is as good as *resting*, which is worth 0.
- One that gains for ever leaves no optimum: that is an `UnboundedError`.
- Any other is to be avoided. A node that cannot avoid it is *doomed*, and an option that risks no doom is *viable*.

The graph alone decides who may rest and who is doomed. What is left is a stochastic shortest path problem. Policy
iteration solves it exactly, with one linear system for each policy, and keeps to policies that end or rest. Value
iteration only supplies its first policy, which is then seldom improved.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from alisp_py.diagnostics import ALispError
from alisp_py.mdp.arrays import NONE, Bools, Floats, Ints
from alisp_py.mdp.decision_process import Mdp
from alisp_py.mdp.value_iteration import iterate_values

METHODS = VALUE_ITERATION, POLICY_ITERATION = ("value-iteration", "policy-iteration")
NOISE = 1e-13  # of rounding, relative to the numbers involved
TIE = 1e-10  # values nearer than this, relatively, are equal


class UnboundedError(ALispError):
    def __init__(self, why: str) -> None:
        super().__init__(
            f"with gamma 1 the value is unbounded: {why}",
            hints=["lower gamma, with (discount 0.99) in the program or with --gamma 0.99"],
        )


class Optimum(NamedTuple):
    """Doomed nodes have the value 0 here, and no viable option."""

    values: Floats
    q: Floats
    viable: Bools
    tied: Bools  # all the optimal options
    restful: Bools  # nodes where going on for ever without rewards is optimal
    policy: Ints  # the first optimal option that makes progress
    stops: Bools  # nodes that are doomed, or where the policy earns nothing more

    @property
    def ending_policy(self) -> Ints:
        """The policy with NONE at its stops, so that it can be evaluated."""
        return np.where(self.stops, NONE, self.policy)


def optimise(mdp: Mdp, method: str) -> Optimum:
    unrewarded = mdp.lasting(mdp.usable & (mdp.rewards == 0))
    may_rest = mdp.offers(unrewarded)
    viable = mdp.finishing(may_rest)
    doomed = ~mdp.offers(viable)
    start = iterate_values(replace(mdp, usable=viable), may_rest | doomed) if method == VALUE_ITERATION else None
    # Doomed nodes are solved as if they could rest, only to find any endless gain among them.
    values, found = iterate_policies(replace(mdp, usable=mdp.or_else(viable, mdp.usable)), may_rest | doomed, start)
    values[doomed] = 0.0

    q, rounding = mdp.backup(values), NOISE * np.abs(values).max()
    restful = may_rest & (values <= rounding)
    # Over very many steps, losses too small to see one by one can add up. Then only exact ties count, or none.
    for slack in (TIE * _magnitudes(mdp, values) + rounding, 0.0):
        tied = viable & ((q >= values[mdp.owner] - slack) | mdp.marked(found)) | (unrewarded & restful[mdp.owner])
        policy = _ending_or_resting(mdp, mdp.earliest(tied), tied, restful)
        if np.array_equal(policy, found) or _is_as_good(mdp, policy, values):
            break
    else:
        policy = np.where(doomed, NONE, found)
    stops = policy == NONE
    policy = np.where(doomed, mdp.earliest(mdp.usable), np.where(stops, mdp.earliest(unrewarded), policy))
    return Optimum(values, q, viable, tied, restful, policy, stops)


def iterate_policies(mdp: Mdp, may_rest: Bools, start: Ints | None = None) -> tuple[Floats, Ints]:
    """The best values and policy among those that end or rest, as every node must be able to. NONE is a rest."""
    policy = np.where(may_rest, NONE, mdp.greedy(mdp.rewards, mdp.usable)) if start is None else start
    policy = _ending_or_resting(mdp, policy, mdp.usable, may_rest, briskly=True)
    seen = set()  # rounding can make policies come round again
    while True:
        seen.add(hash(policy.tobytes()))
        values = mdp.evaluate(policy)
        if not np.isfinite(values).all():
            raise ALispError("the values are too large for floating point", hints=["scale the rewards down"])
        q = mdp.backup(values)
        best = mdp.greedy(q, mdp.usable)
        rests = may_rest & ((best == NONE) | (q[best] < 0))
        gains = np.where(rests, 0.0, q[best]) - np.where(policy == NONE, 0.0, q[policy])
        sizes = _magnitudes(mdp, values)[best] + np.abs(values) + 1e-3 * np.abs(values).max()
        improved = np.where(gains > NOISE * sizes, np.where(rests, NONE, best), policy)
        improved = _without_circles(mdp, improved, policy, gains > 100 * TIE * sizes)
        if hash(improved.tobytes()) in seen:
            return values, policy
        policy = improved


def extremes(mdp: Mdp, rewards: Iterable[Floats], may_rest: Bools, start: Ints | None = None) -> list[Floats]:
    """The lowest values that any policy has with the first rewards, and the highest with the second."""
    return [
        sign * iterate_policies(replace(mdp, rewards=sign * each), may_rest, start)[0]
        for sign, each in zip((-1, 1), rewards, strict=True)
    ]


def _without_circles(mdp: Mdp, improved: Ints, policy: Ints, clear_gains: Bools) -> Ints:
    """An improvement on a policy that ends can go round for ever only by gaining each time, or by rounding."""
    while mdp.stuck(improved).any():
        circling = mdp.offers(mdp.circling(mdp.marked(improved))) & (improved != policy)
        if (circling & clear_gains).any():
            raise UnboundedError("the program can go on gaining reward for ever")
        improved = np.where(circling, policy, improved)
    return improved


def _ending_or_resting(mdp: Mdp, policy: Ints, among: Bools, may_rest: Bools, *, briskly: bool = False) -> Ints:
    """The policy, changed where it is stuck so that it ends. Only where that is impossible does it rest."""
    policy = mdp.unstuck(policy, among, briskly=briskly)
    if may_rest.any() and (resting := may_rest & mdp.stuck(policy)).any():
        return mdp.unstuck(np.where(resting, NONE, policy), among, briskly=briskly)
    return policy


def _magnitudes(mdp: Mdp, values: Floats) -> Floats:
    """The size of the terms that make up each option's value, on which its rounding error depends."""
    return np.abs(mdp.rewards) + mdp.transitions @ np.abs(values)


def _is_as_good(mdp: Mdp, policy: Ints, values: Floats) -> bool:
    if mdp.stuck(policy).any():
        return False
    return bool(np.abs(mdp.evaluate(policy) - values).max() <= 100 * TIE * np.abs(values).max())
