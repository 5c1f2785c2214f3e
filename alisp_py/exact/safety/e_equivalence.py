"""E-equivalence, Definition 3 of the ALisp paper.

Its condition 2 is that an optimal option stays ahead of every worse one. Here that must hold whatever the errors in
external values are, and with the pseudo-rewards. Its condition 1, that a subroutine has one z_e throughout, keeps an
entry from backing up from a coarser one. It is not asked for, since the errors that entries inherit are counted, which
also covers those that callees inherit.

A choice can go wrong in three ways: a worse option catches up, a gate shuts out every optimal option, or looping for
ever without rewards comes to look as good as making progress. Where only exploration leads, a wrong choice is harmless
unless it teaches a pooled entry something else.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from alisp_py.exact.safety.external_errors import Bounds
from alisp_py.exact.safety.proof import SLACK, Proof, open_options
from alisp_py.exact.solver.decomposition import extreme_evaluation, on_return
from alisp_py.joint.schemes import COMPLETION, EXTERNAL
from alisp_py.mdp.arrays import NONE, Bools, Ints
from alisp_py.mdp.graph import end_components


class Suspects(NamedTuple):
    """Pairs of options that could not be shown to keep their order. A wrong option of NONE is to loop for ever."""

    right: Ints
    wrong: Ints


def e_equivalence_suspects(proof: Proof) -> Suspects:
    """Definition 3. There are none if E-equivalence holds."""
    mdp, bounds = proof.process.mdp, proof.bounds
    if not proof.has_errors:
        return Suspects(np.zeros(0, int), np.zeros(0, int))
    if bounds is None:
        every = np.flatnonzero(proof.suboptimal | mdp.marked(proof.policy))
        return Suspects(proof.optimum.policy[mdp.owner[every]], every)
    sure, possible, consulted = open_options(proof.solved, bounds)
    surest = mdp.greedy(bounds.low, proof.among & sure)[mdp.owner]  # the optimal option that is least understated
    shut_out = np.flatnonzero((surest == NONE) & mdp.marked(proof.policy))
    looping = _may_loop_for_ever(proof, bounds)
    kinds = (
        _overtaking(proof, bounds, surest, possible),
        Suspects(shut_out, shut_out),
        Suspects(looping, np.full(len(looping), NONE)),
    )
    right, wrong = map(np.concatenate, zip(*kinds, strict=True))
    matters = consulted[mdp.owner[right]]
    if matters.all() or _exploring_misleads(proof, ~consulted, possible):
        return Suspects(right, wrong)
    return Suspects(right[matters], wrong[matters])


def _overtaking(proof: Proof, bounds: Bounds, surest: Ints, possible: Bools) -> Suspects:
    """The worse options whose loss the errors may outweigh, likeliest first."""
    mdp, optimum = proof.process.mdp, proof.optimum
    # A tied option that only loops must not come to look better than one that makes progress.
    cycling = end_components(mdp, proof.among & ~optimum.restful[mdp.owner]) & ~mdp.marked(proof.policy)
    wrong = np.flatnonzero(((proof.suboptimal & optimum.viable & (surest != NONE)) | cycling) & possible)
    right = np.where(cycling, proof.policy[mdp.owner], surest)[wrong]
    needed = np.where(cycling[wrong], -proof.slack, proof.slack - proof.losses[wrong])
    leads = bounds.low[right] - bounds.high[wrong]
    if (unclear := leads <= needed).any():
        leads[unclear] = bounds.least_differences(right[unclear], wrong[unclear])
    failing = np.flatnonzero(leads <= needed)
    failing = failing[np.argsort((leads - needed)[failing], kind="stable")]
    return Suspects(right[failing], wrong[failing])


def _may_loop_for_ever(proof: Proof, bounds: Bounds) -> Ints:
    """The policy's options where a subroutine could loop without rewards, and may see no gain in leaving."""
    process = proof.process
    may_loop = (proof.optimum.values > proof.harmless) & (proof.optimum.values + bounds.at_nodes()[0] <= proof.slack)
    for layer in process.layers:
        if may_loop[layer.nodes].any():
            mdp = process.until_return(layer, proof.among & (process.mdp.rewards == 0))
            may_loop[layer.nodes] &= mdp.offers(end_components(mdp, mdp.usable))[: layer.size]
    return proof.policy[may_loop]


def _exploring_misleads(proof: Proof, openings: Bools, possible: Bools) -> bool:
    """Whether the choices at these openings can change what a pooled entry of a call to them backs up.

    They cannot if the call ends in the same nodes with the same chances. Arbitrary terminal values test that.
    """
    process, pools = proof.process, proof.solved.entries.stored
    watched = np.zeros(process.mdp.size, bool)
    watched[process.target[process.is_call & (pools[COMPLETION].pooled | pools[EXTERNAL].pooled)]] = True
    watched &= openings
    among = proof.among | (possible & openings[process.mdp.owner])
    may_stop = (proof.policy == NONE) | process.mdp.offers(end_components(process.mdp, among))
    terminal_values = np.tile(1 + np.random.default_rng(0).random(process.mdp.size), (2, 1))
    for layer in process.layers:
        if watched[layer.nodes].any():
            evaluate = extreme_evaluation(process, layer, among, may_stop, proof.policy)
            least, most = evaluate(on_return(process, layer, terminal_values))[:, : layer.size]
            if (most - least > SLACK)[watched[layer.nodes]].any():
                return True
    return False
