"""Value iteration. Slow mixing can fool any rule for stopping it, so it only gives policy iteration a start."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from alisp_py.mdp.arrays import NONE, Bools, Ints, starts_of
from alisp_py.mdp.decision_process import Mdp

MAX_SWEEPS = 2_000  # where values settle more slowly, policy iteration is the faster
SWEEPS_PER_TEST = 8  # testing for the end costs as much as a sweep
SETTLED = 1e-5  # the relative change in a sweep at which the policy is worth evaluating


def iterate_values(mdp: Mdp, may_rest: Bools) -> Ints:
    """The greedy policy once the values have settled. NONE is a rest, which is worth 0."""
    order, rows, widths = _in_columns(mdp)
    transitions, rewards = _past_trivial_nodes(mdp, may_rest)[rows][:, order], mdp.rewards[rows]
    floors = np.where(may_rest, 0.0, -np.inf)[order]
    values = np.zeros(mdp.size)
    for sweep in range(1, MAX_SWEEPS + 1):
        q = transitions @ values
        q += rewards
        before, values, at = values, floors.copy(), 0
        for width in widths:
            np.maximum(values[:width], q[at : at + width], out=values[:width])
            at += width
        if sweep % SWEEPS_PER_TEST == 0 and np.abs(values - before).max() <= SETTLED * np.abs(values).max():
            break
    q = mdp.backup(values[np.argsort(order)])
    policy = mdp.greedy(q, mdp.usable)
    return np.where(may_rest & (q[policy] <= 0), NONE, policy)


def _past_trivial_nodes(mdp: Mdp, may_rest: Bools) -> sparse.csr_array:
    """The transitions, led past each node whose one option only passes a value on, such as a lone exit.

    Each of those would delay the values by a sweep.
    """
    matrix, only = mdp.transitions, mdp.earliest(mdp.usable)
    passes = ~mdp.ends & (mdp.rewards == 0) & (np.diff(matrix.indptr) == 1)
    is_trivial = (np.bincount(mdp.owner[mdp.usable], minlength=mdp.size) == 1) & passes[only] & ~may_rest
    onward = np.arange(mdp.size, dtype=np.int32)
    onward[is_trivial] = matrix.indices[matrix.indptr[only[is_trivial]]]
    while is_trivial[onward].any():  # a cycle of them would be a rest, so this ends
        onward = onward[onward]
    return sparse.csr_array((matrix.data, onward[matrix.indices], matrix.indptr), matrix.shape)


def _in_columns(mdp: Mdp) -> tuple[Ints, Ints, list[int]]:
    """A layout in which each node's maximum takes one pass over memory.

    It gives the nodes, those with the most options first; then every node's first usable option, every node's
    second, and so on; and how many there are of each rank.
    """
    options = np.flatnonzero(mdp.usable)
    counts = np.bincount(mdp.owner[options], minlength=mdp.size)
    order = np.argsort(-counts, kind="stable")
    firsts = starts_of(counts)[order]
    widths = np.cumsum(np.bincount(counts)[::-1])[-2::-1].tolist()
    ranks = [firsts[:width] + rank for rank, width in enumerate(widths)]
    return order, options[np.concatenate([firsts[:0], *ranks])], widths
