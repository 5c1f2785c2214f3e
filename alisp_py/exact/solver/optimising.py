"""Value iteration and policy iteration that are right at discount 1 too.

There a policy may never end. One that goes on without rewards is as good as resting, which is worth 0. One
that gains for ever leaves no optimum. Any other is to be avoided, and a node that cannot avoid it is *doomed*.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from alisp_py.diagnostics import ALispError
from alisp_py.exact.solver.mdp import NONE, Bools, Floats, Ints, Mdp

METHODS = ("value-iteration", "policy-iteration")
NOISE = 1e-13  # of rounding, relative to the numbers involved
TIE = 1e-10  # values nearer than this, relatively, are equal
MAX_SWEEPS = 2_000
SETTLED = 1e-7  # the relative change in a sweep at which value iteration has its policy checked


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
    viable: Bools  # options that risk no doom
    tied: Bools  # all the optimal options
    restful: Bools  # nodes where going on for ever without rewards is optimal
    policy: Ints  # the first optimal option that makes progress
    stops: Bools  # nodes that are doomed, or where the policy earns nothing more


def optimise(mdp: Mdp, method: str = METHODS[0]) -> Optimum:
    unrewarded = mdp.lasting(mdp.usable & (mdp.rewards == 0))
    may_rest = mdp.offers(unrewarded)
    viable = mdp.finishing(may_rest)
    doomed = ~mdp.offers(viable)
    # Doomed nodes are solved as if they could rest, only to find any endless gain among them.
    allowed = replace(mdp, usable=viable | (mdp.usable & doomed[mdp.owner]))
    start = _sweep(replace(mdp, usable=viable), may_rest | doomed) if method == METHODS[0] else None
    values, found = iterate_policies(allowed, may_rest | doomed, start)
    values[doomed] = 0.0

    q = mdp.backup(values)
    rounding = NOISE * np.abs(values).max()
    for slack in (TIE * _magnitudes(mdp, values) + rounding, 0.0):
        tied = viable & ((q >= values[mdp.owner] - slack) | mdp.marked(found))
        restful = may_rest & (values <= rounding)
        tied |= unrewarded & restful[mdp.owner]
        policy = mdp.unstuck(mdp.earliest(tied), tied)
        stuck = np.isinf(mdp.distances(mdp.marked(policy), doomed))
        stops = doomed | (stuck & restful)
        policy = mdp.unstuck(np.where(stops, NONE, policy), tied)
        # Over very many steps, losses too small to see one by one can add up.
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
    policy = mdp.unstuck(policy, mdp.usable, briskly=True)
    if (resting := may_rest & np.isinf(mdp.distances(mdp.marked(policy), policy == NONE))).any():
        policy = mdp.unstuck(np.where(resting, NONE, policy), mdp.usable, briskly=True)
    seen = set()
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
        improved = _ending(mdp, improved, policy, gains > 100 * TIE * sizes)
        if hash(improved.tobytes()) in seen:
            return values, policy
        policy = improved


def extremes(mdp: Mdp, rewards: Iterable[Floats], may_rest: Bools, start: Ints | None = None) -> list[Floats]:
    """The lowest values that any policy has with the first rewards, and the highest with the second."""
    return [
        sign * iterate_policies(replace(mdp, rewards=sign * each), may_rest, start)[0]
        for sign, each in zip((-1, 1), rewards, strict=True)
    ]


def _ending(mdp: Mdp, improved: Ints, policy: Ints, clear_gains: Bools) -> Ints:
    """An improvement on a policy that ends can go round for ever only by gaining each time, or by rounding."""
    while np.isinf(mdp.distances(mdp.marked(improved), improved == NONE)).any():
        circling = mdp.offers(mdp.circling(mdp.marked(improved))) & (improved != policy)
        if (circling & clear_gains).any():
            raise UnboundedError("the program can go on gaining reward for ever")
        improved = np.where(circling, policy, improved)
    return improved


def _sweep(mdp: Mdp, may_rest: Bools) -> Ints:
    """The policy that value iteration comes to. Slow mixing can fool any rule for stopping, so it is only a start."""
    values, floor = np.zeros(mdp.size), np.where(may_rest, 0.0, -np.inf)
    # With each node's options in a column, finding the best is one pass over memory.
    counts = np.bincount(mdp.owner[mdp.usable], minlength=mdp.size)
    order = np.argsort(-counts, kind="stable")
    options = np.flatnonzero(mdp.usable)
    firsts = (np.cumsum(counts) - counts)[order]
    widths = np.cumsum(np.bincount(counts)[::-1])[::-1][1:].tolist()
    rows = options[np.concatenate([firsts[:0], *(firsts[:width] + rank for rank, width in enumerate(widths))])]
    transitions, rewards, floor = mdp.transitions[rows][:, order], mdp.rewards[rows], floor[order]
    for sweep in range(MAX_SWEEPS):
        q, best, at = transitions @ values + rewards, floor.copy(), 0
        for width in widths:
            np.maximum(best[:width], q[at : at + width], out=best[:width])
            at += width
        before, values = values, best
        if sweep % 8 == 7 and np.abs(values - before).max() <= SETTLED * np.abs(values).max():
            break
    q = mdp.backup(values[np.argsort(order)])
    policy = mdp.greedy(q, mdp.usable)
    return np.where(may_rest & (q[policy] <= 0), NONE, policy)


def _magnitudes(mdp: Mdp, values: Floats) -> Floats:
    return np.abs(mdp.rewards) + mdp.transitions @ np.abs(values)


def _is_as_good(mdp: Mdp, policy: Ints, values: Floats) -> bool:
    if np.isinf(mdp.distances(mdp.marked(policy), policy == NONE)).any():
        return False
    return bool(np.abs(mdp.evaluate(policy) - values).max() <= 100 * TIE * np.abs(values).max())
