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

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from alisp_py.mdp.arrays import NONE, Bools, Floats, Ints
from alisp_py.mdp.decision_process import Mdp
from alisp_py.mdp.graph import almost_sure_options, closed_options, improper
from alisp_py.mdp.policy_iteration import NOISE, TIE, iterate_policies, magnitudes, proper_or_resting
from alisp_py.mdp.value_iteration import iterate_values

METHODS = VALUE_ITERATION, POLICY_ITERATION = ("value-iteration", "policy-iteration")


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


def optimise(mdp: Mdp, method: str = VALUE_ITERATION) -> Optimum:
    unrewarded = closed_options(mdp, mdp.usable & (mdp.rewards == 0))
    may_rest = mdp.offers(unrewarded)
    viable = almost_sure_options(mdp, may_rest)
    doomed = ~mdp.offers(viable)
    start = iterate_values(replace(mdp, usable=viable), may_rest | doomed) if method == VALUE_ITERATION else None
    # Doomed nodes are solved as if they could rest, only to find any endless gain among them.
    values, found = iterate_policies(replace(mdp, usable=mdp.or_else(viable, mdp.usable)), may_rest | doomed, start)
    values[doomed] = 0.0

    q, rounding = mdp.backup(values), NOISE * np.abs(values).max()
    restful = may_rest & (values <= rounding)
    # Over very many steps, losses too small to see one by one can add up. Then only exact ties count, or none.
    for slack in (TIE * magnitudes(mdp, values) + rounding, 0.0):
        tied = viable & ((q >= values[mdp.owner] - slack) | mdp.marked(found)) | (unrewarded & restful[mdp.owner])
        policy = proper_or_resting(mdp, mdp.earliest(tied), tied, restful)
        if np.array_equal(policy, found) or _is_as_good(mdp, policy, values):
            break
    else:
        policy = np.where(doomed, NONE, found)
    stops = policy == NONE
    policy = np.where(doomed, mdp.earliest(mdp.usable), np.where(stops, mdp.earliest(unrewarded), policy))
    return Optimum(values, q, viable, tied, restful, policy, stops)


def _is_as_good(mdp: Mdp, policy: Ints, values: Floats) -> bool:
    if improper(mdp, policy).any():
        return False
    return bool(np.abs(mdp.evaluate(policy) - values).max() <= 100 * TIE * np.abs(values).max())
