"""E-equivalence: whatever the errors in external values, an optimal option stays ahead of every worse one.

A choice can go wrong in three ways: a worse option catches up, a gate shuts out every optimal option, or going round
for ever without rewards comes to look as good as getting on.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from alisp_py.exact.proofs.mixtures import Bounds
from alisp_py.exact.proofs.proving import Proof
from alisp_py.exact.solver.arrays import NONE, Bools, Ints


class Suspects(NamedTuple):
    """Pairs of options that could not be shown to keep their order. A wrong option of NONE is going round for ever."""

    right: Ints
    wrong: Ints


def find_suspects(proof: Proof) -> Suspects:
    """There are none if E-equivalence holds."""
    mdp, bounds = proof.process.mdp, proof.bounds
    if not proof.errs:
        return Suspects(np.zeros(0, int), np.zeros(0, int))
    if bounds is None:
        wrong = np.flatnonzero(proof.suboptimal | mdp.marked(proof.policy))
        return Suspects(proof.optimum.policy[mdp.owner[wrong]], wrong)
    sure, possible = proof.passing(bounds)
    champions = mdp.greedy(bounds.low, proof.among & sure)[mdp.owner]  # the optimal option that is least understated
    shut_out = np.flatnonzero((champions == NONE) & mdp.marked(proof.policy))
    going_round = _tempted_to_go_round(proof, bounds)
    kinds = (
        _overtaking(proof, bounds, champions, possible),
        Suspects(shut_out, shut_out),
        Suspects(going_round, np.full(len(going_round), NONE)),
    )
    return Suspects(*map(np.concatenate, zip(*kinds, strict=True)))


def _overtaking(proof: Proof, bounds: Bounds, champions: Ints, possible: Bools) -> Suspects:
    """The worse options whose loss the errors may outweigh, likeliest first."""
    mdp, optimum = proof.process.mdp, proof.optimum
    # A tied option that only goes round must not come to look better than one that gets on.
    circling = mdp.circling(proof.among & ~optimum.restful[mdp.owner]) & ~mdp.marked(proof.policy)
    wrong = np.flatnonzero(((proof.suboptimal & optimum.viable & (champions != NONE)) | circling) & possible)
    right = np.where(circling, proof.policy[mdp.owner], champions)[wrong]
    needed = np.where(circling[wrong], -proof.slack, proof.slack - proof.losses[wrong])
    leads = bounds.low[right] - bounds.high[wrong]
    if (unclear := leads <= needed).any():
        leads[unclear] = bounds.least_differences(right[unclear], wrong[unclear])
    failing = np.flatnonzero(leads <= needed)
    failing = failing[np.argsort((leads - needed)[failing], kind="stable")]
    return Suspects(right[failing], wrong[failing])


def _tempted_to_go_round(proof: Proof, bounds: Bounds) -> Ints:
    """The policy's options where a subroutine could go round without rewards, and may see no gain in leaving."""
    process = proof.process
    tempted = (proof.optimum.values > proof.harmless) & (proof.believed(bounds)[0] <= proof.slack)
    for level in process.levels:
        if tempted[level.nodes].any():
            mdp = process.until_return(level, proof.among & (process.mdp.rewards == 0))
            tempted[level.nodes] &= mdp.offers(mdp.circling(mdp.usable))[: level.nodes.stop - level.nodes.start]
    return proof.policy[tempted]
