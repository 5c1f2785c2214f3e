"""SSR-equivalence, Definition 4 of the ALisp paper, which makes an abstraction hold while the policy is still bad.

Each node gets a *hash*: an arbitrary number that stands for the entries that it reads. So two distributions over next
entries are the same if they have the same mean hash, while callees follow an arbitrary random policy.

Condition 3, that the abstraction determines the policy, needs no test of its own. Wherever a choice may depend on the
external entries, those are part of its node's hash. So nodes that might choose differently count as different.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from alisp_py.exact.safety.proof import SLACK
from alisp_py.exact.solver.entries import Pool
from alisp_py.exact.solver.process import Process
from alisp_py.exact.solver.solved import Solved
from alisp_py.joint.schemes import COMPLETION, EXTERNAL, REWARD
from alisp_py.mdp.arrays import NONE, Bools, Floats, Ints, ratio, selection, without_rows
from alisp_py.mdp.graph import reachable
from alisp_py.mdp.linear_system import LinearSystem


class NodeClasses(NamedTuple):
    """Which nodes the tables cannot tell apart, and where a choice can depend on what follows its subroutine."""

    varies: Bools  # the nodes whose external value may differ between options
    is_zero: Bools  # the lifted vertices whose external value is always zero
    inner_hashes: Floats  # nodes with the same one make the same choice and have the same inside
    outer_hashes: Floats  # these have the same external value too


class Violations(NamedTuple):
    """The options whose entry for a part has members that break SSR-equivalence."""

    reward: Bools
    completion: Bools
    external: Bools
    contexts: NodeClasses


def ssr_equivalence_violations(solved: Solved) -> Violations:
    """Definition 4: an entry's members have the same chances of each next entry (1), and the same reward (2)."""
    process, pools, contexts = solved.process, solved.entries.stored, _contexts(solved)
    hashes = np.column_stack([np.ones(process.mdp.size), contexts.inner_hashes, contexts.outer_hashes])
    returned, inner, outer = _next_means(solved, contexts.inner_hashes, hashes).T
    # Where a call's discount is a factor of its own, only the distribution given a return must agree.
    is_factor = process.is_call & process.menus.scheme.factored
    chances, counted = np.where(is_factor, 0.0, returned), ~is_factor | (returned > 0)
    return Violations(
        _unequal(pools[REWARD], process.mdp.rewards, process.is_action),
        _unequal(pools[COMPLETION], ratio(inner, returned) + chances, counted),
        _unequal(pools[EXTERNAL], ratio(outer, returned) + chances, counted) & contexts.varies[process.mdp.owner],
        contexts,
    )


def ssr_by_subroutine(process: Process, violations: Violations) -> dict[str, bool]:
    """Whether each subroutine's reward and completion entries are SSR-equivalent."""
    failing = {step.site.function for step in process.steps_among(violations.reward | violations.completion)}
    functions = (step.site.function for step in process.steps_among(~process.is_exit))
    return {str(function): function not in failing for function in functions}


def _next_means(solved: Solved, hashes: Floats, values: Floats) -> Floats:
    """For each option, the expected values at its subroutine's next node. Callees choose at random, by their hashes."""
    lifted, usable = solved.lifted, solved.process.mdp.usable
    rows = np.flatnonzero(usable[lifted.option] & ~lifted.is_own)
    owners = lifted.owner[rows]
    weights = 2 + np.sin(11 * hashes[lifted.node[owners]] + 3 * (rows - lifted.first[owners]))
    policy = selection(owners, rows, lifted.transitions.shape[::-1], weights / np.bincount(owners, weights)[owners])
    chain, known = policy @ lifted.passing, np.zeros((len(lifted.node), values.shape[1]))
    known[lifted.own_vertex] = values
    returning = reachable(chain.T.tocsr(), known[:, 0] > 0)
    return lifted.onward @ LinearSystem(without_rows(chain, ~returning)).solve(known)


def _unequal(pool: Pool, values: Floats, counted: Bools) -> Bools:
    """The options whose entry has counted members with different values."""
    spread = pool.highest(np.where(counted, values, -np.inf)) - pool.lowest(np.where(counted, values, np.inf))
    return pool.read(spread > SLACK * np.abs(values).max())


def _contexts(solved: Solved) -> NodeClasses:
    """The hashes help to show which external values are constant, and the reverse. So they are refined in turn."""
    process = solved.process
    varies = np.ones(process.mdp.size, bool)
    while True:
        inner, outer = _hashes(solved, varies & process.has_choice)
        before, (varies, is_zero) = varies, _varying_externals(solved, np.unique(outer, return_inverse=True)[1])
        if np.array_equal(before & process.has_choice, varies & process.has_choice):
            return NodeClasses(varies, is_zero, inner, outer)
        varies &= before


def _varying_externals(solved: Solved, classes: Ints) -> tuple[Bools, Bools]:
    """`Contexts.varies` and `is_zero`. An external value is constant if all its backups lead to one source.

    Each class of a caller's nodes is a source. Ending, being discounted and being dropped are together one more: zero.
    """
    process, lifted, pool = solved.process, solved.lifted, solved.entries.stored[EXTERNAL]
    usable, zero = process.mdp.usable[lifted.option], len(lifted.node) + pool.size
    size, returns = zero + 2 + classes.max(), process.is_kept_exit
    # The graph's vertices are the lifted ones, then the entries, then zero, then the classes.
    backing = pool.averaging @ lifted.onward
    graph = sparse.block_array(
        [[lifted.offering @ lifted.passing, lifted.offering @ lifted.spread @ pool.reading], [backing, None]],
        format="csr",
    )
    graph.resize(size, size)
    to_zero = usable & (process.mdp.ends[lifted.option] | (lifted.is_own & process.drops[lifted.option]))
    tails = np.concatenate([lifted.owner[to_zero], lifted.owner[lifted.own_row[returns]]])
    heads = np.concatenate([np.full(to_zero.sum(), zero), zero + 1 + classes[process.target[returns]]])
    backwards = (graph + selection(tails, heads, graph.shape)).T.tocsr()

    # A value has several sources if it backs up from an edge whose ends have different nearest ones.
    nearest = csgraph.dijkstra(
        backwards, indices=np.unique(np.append(heads, zero)), unweighted=True, min_only=True, return_predecessors=True
    )[2].clip(zero)
    edges, forks = backwards.tocoo(), np.zeros(size, bool)
    forks[edges.col[nearest[edges.row] != nearest[edges.col]]] = True
    varies = reachable(backwards, forks)
    return varies[lifted.own_vertex], (~varies & (nearest == zero))[: len(lifted.node)]


def _hashes(solved: Solved, reads_external: Bools) -> tuple[Floats, Floats]:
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
        inner[nodes] = np.where(reads_external[nodes], outer[nodes], hashed(tags[options], nodes))
    for layer in process.layers:  # an exit shows the caller's next node too
        options, nodes = layer.options, layer.nodes
        callers = np.where(process.is_kept_exit[options], 2 + outer[process.target[options]], 0.0)
        outer[nodes] = hashed(tags[options] + external[options] + callers, nodes)
        inner[nodes] = np.where(reads_external[nodes], outer[nodes], inner[nodes])
    return inner, outer
