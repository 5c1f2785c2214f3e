"""Which nodes the tables cannot tell apart, and where a choice can depend on what follows its subroutine's return.

Both hold whatever the entries hold. Each helps to show the other, so they are refined in turn.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from alisp_py.exact.solver.solved import Solved
from alisp_py.joint.schemes import EXTERNAL
from alisp_py.mdp.arrays import NONE, Bools, Floats, Ints, selection
from alisp_py.mdp.graph import reachable


class Contexts(NamedTuple):
    """A hash is an arbitrary number that stands for the entries that a node reads."""

    varies: Bools  # the nodes whose external value may differ between options
    is_zero: Bools  # the lifted vertices whose external value is always zero
    inner_hashes: Floats  # nodes with the same one make the same choice and have the same inside
    outer_hashes: Floats  # these have the same external value too


def contexts_of(solved: Solved) -> Contexts:
    process = solved.process
    varies = np.ones(process.mdp.size, bool)
    while True:
        inner, outer = _hashes(solved, varies & process.has_choice)
        before, (varies, is_zero) = varies, _ways_out(solved, np.unique(outer, return_inverse=True)[1])
        if np.array_equal(before & process.has_choice, varies & process.has_choice):
            return Contexts(varies, is_zero, inner, outer)
        varies &= before


def _ways_out(solved: Solved, classes: Ints) -> tuple[Bools, Bools]:
    """Follows the backups of external values to where they start: the external value is constant if that is one place.

    Each class of a caller's nodes is such a place. Ending, being discounted and being dropped are together one more.
    """
    process, lifted, pool = solved.process, solved.lifted, solved.entries.stored[EXTERNAL]
    usable, zero = process.mdp.usable[lifted.option], len(lifted.node) + pool.size
    size, returns = zero + 2 + classes.max(), process.is_kept_exit
    backing = pool.averaging @ lifted.onward
    graph = sparse.block_array(
        [[lifted.offering @ lifted.passing, lifted.offering @ lifted.spread @ pool.reading], [backing, None]],
        format="csr",
    )
    graph.resize(size, size)
    leaks = usable & (process.mdp.ends[lifted.option] | (lifted.is_own & process.drops[lifted.option]))
    tails = np.concatenate([lifted.owner[leaks], lifted.owner[lifted.own_row[returns]]])
    heads = np.concatenate([np.full(leaks.sum(), zero), zero + 1 + classes[process.target[returns]]])
    backwards = (graph + selection(tails, heads, graph.shape)).T.tocsr()

    nearest = csgraph.dijkstra(
        backwards, indices=np.unique(np.append(heads, zero)), unweighted=True, min_only=True, return_predecessors=True
    )[2].clip(zero)
    edges, forks = backwards.tocoo(), np.zeros(size, bool)
    forks[edges.col[nearest[edges.row] != nearest[edges.col]]] = True
    varies = reachable(backwards, forks)
    return varies[lifted.own_vertex], (~varies & (nearest == zero))[: len(lifted.node)]


def _hashes(solved: Solved, looks_out: Bools) -> tuple[Floats, Floats]:
    process, mdp, noise = solved.process, solved.process.mdp, np.random.default_rng(0)
    reward, completion, external = (pool.read(noise.random(pool.size)) for pool in solved.entries.stored[:3])
    first, is_gate = mdp.first[mdp.owner], mdp.marked(process.gate)
    # The order of the options settles ties, and the gates say which are open.
    layout = 0.37 * (np.arange(len(first)) - first) + 0.61 * np.where(process.gate == NONE, NONE, process.gate - first)
    tags, (inner, outer) = reward + completion + layout, np.zeros((2, mdp.size))

    def hashed(terms: Floats, nodes: slice) -> Floats:  # not linear, so that pairings count
        return np.add.reduceat(np.sin(7 * terms + 1), mdp.first[nodes] - mdp.first[nodes.start])

    for layer in reversed(process.layers):
        options, nodes = layer.options, layer.nodes
        tags[options] += np.where(process.is_call[options], inner[process.target[options]], 0.0)
        tags[options] += np.where(is_gate[options], outer[process.target[options]], 0.0)
        outer[nodes] = hashed(tags[options] + external[options], nodes)
        inner[nodes] = np.where(looks_out[nodes], outer[nodes], hashed(tags[options], nodes))
    for layer in process.layers:  # an exit shows the caller's next node too
        options, nodes = layer.options, layer.nodes
        callers = np.where(process.is_kept_exit[options], 2 + outer[process.target[options]], 0.0)
        outer[nodes] = hashed(tags[options] + external[options] + callers, nodes)
        inner[nodes] = np.where(looks_out[nodes], outer[nodes], inner[nodes])
    return inner, outer
