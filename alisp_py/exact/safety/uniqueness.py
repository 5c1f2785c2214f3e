"""Whether learning has only one fixed point, among policies that end, for each mixture of the entries' members.

The learner's equations are split into strongly connected components. Each has one solution, given those that it
depends on, in either of two cases.

1. Every choice in it affects it only through the quantity that the choice maximises. Its equations are then Bellman
   optimality equations, however states are pooled.
2. Nothing in it is distorted: entries are pooled only under SSR, and all choices serve the same rewards. Its values
   are then the true ones of its policy, and a policy that is greedy for its own values is optimal.

Otherwise a bad choice may teach a pooled entry just what makes that choice look good.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from alisp_py.exact.safety.ssr import NodeClasses, Violations
from alisp_py.exact.solver.solved import Solved
from alisp_py.joint.schemes import COMPLETION, EXTERNAL, PSEUDO
from alisp_py.mdp.arrays import NONE, Bools, Ints, selection, without_rows

# The unknowns at each lifted vertex: Q_r + Q_c, Q_e and their sum, with pseudo-rewards counted in the first and last.
INSIDE, OUTSIDE, TOTAL = range(3)


def second_fixed_point(solved: Solved, violations: Violations) -> tuple[int, int] | None:
    """A part and an option whose annotation leaves room for one, or None if there can be none."""
    process, lifted, contexts = solved.process, solved.lifted, violations.contexts
    sources, targets = _side_effects(solved, contexts)
    graph = _backups(solved)
    component = csgraph.connected_components(graph + selection(sources, targets, graph.shape), connection="strong")[1]
    in_doubt = np.isin(component, component[sources][component[sources] == component[targets]])
    vertices, own = len(lifted.node), lifted.own_vertex[process.mdp.owner]
    at_nodes = in_doubt[own] | in_doubt[OUTSIDE * vertices + own] | in_doubt[TOTAL * vertices + own]
    by_completion, by_both = np.split(in_doubt[3 * vertices :][: 2 * solved.entries.stored[COMPLETION].size], 2)
    # A completion entry that backs up only from settled values is exact, by C-equivalence.
    unsettled = solved.entries.stored[COMPLETION].read(by_completion | by_both)
    loses = np.where(process.is_exit, ~contexts.is_zero[own], lifted.onward @ (~contexts.is_zero).astype(float) > 0)
    for part, distorted in (
        (COMPLETION, violations.completion & unsettled),
        (EXTERNAL, (violations.external | (process.drops & loses)) & at_nodes),
        (PSEUDO, process.pays_pseudo_reward & at_nodes),
    ):
        if distorted.any():
            return part, int(np.argmax(distorted))
    return None


def _backups(solved: Solved) -> sparse.csr_array:
    """Which unknowns each one is a sum or a maximum of. After those of the vertices come those of the entries.

    A completion and an external entry with the same members learn from the same steps, so their sum is an unknown too.
    """
    process, lifted, pools = solved.process, solved.lifted, solved.entries.stored
    inner, outer = pools[COMPLETION], pools[EXTERNAL]
    passing, options = lifted.offering @ lifted.passing, lifted.offering @ lifted.spread
    alike = inner.read(inner.lowest(outer.entry) == inner.highest(outer.entry))
    alike &= inner.read(inner.member_counts) == outer.read(outer.member_counts)

    def reading(pool_reading: sparse.csr_array, among: Bools) -> sparse.csr_array:
        return options @ without_rows(pool_reading, ~among)

    returns = reading(lifted.onward, process.is_kept_exit)
    by_inner, by_outer = inner.averaging @ lifted.onward, outer.averaging @ lifted.onward
    apart, together = reading(inner.reading, ~alike), reading(inner.reading, alike)
    blocks = [
        [passing, None, None, options @ inner.reading, None, None],
        [None, passing, returns, None, None, options @ outer.reading],
        [None, None, passing + returns, apart, together, reading(outer.reading, ~alike)],
        [by_inner, None, None, None, None, None],
        [None, None, by_inner, None, None, None],
        [None, by_outer, None, None, None, None],
    ]
    return sparse.block_array(blocks, format="csr")


def _side_effects(solved: Solved, contexts: NodeClasses) -> tuple[Ints, Ints]:
    """Pairs of an unknown and another on which it depends in a way that no Bellman equation has."""
    process, lifted, mdp = solved.process, solved.lifted, solved.process.mdp
    vertices = len(lifted.node)
    pairs: list[tuple[Ints, Ints]] = []

    def depend(kinds: tuple[int, ...], these: Ints, kind: int | Ints, those: Ints) -> None:
        pairs.extend((each * vertices + these, kind * vertices + those) for each in kinds)

    # A choice maximises the total, or only the inside if the external value is the same for all its options.
    maximised = np.where(contexts.varies, TOTAL, INSIDE)
    choosing = lifted.own_vertex[process.has_choice & contexts.varies]
    depend((INSIDE, OUTSIDE), choosing, TOTAL, choosing)
    # It also decides where its subroutine returns to the callers that pass their values through it.
    copies = np.flatnonzero(process.has_choice[lifted.node] & (lifted.own_vertex[lifted.node] != np.arange(vertices)))
    depend((INSIDE, OUTSIDE, TOTAL), copies, maximised[lifted.node[copies]], lifted.own_vertex[lifted.node[copies]])
    # A call takes its reward and its discount from the callee, which may also decide to return at once.
    calls, gates = np.flatnonzero(process.is_call), np.unique(process.gate[process.gate != NONE])
    kinds = (INSIDE, TOTAL, OUTSIDE) if process.menus.scheme.factored else (INSIDE, TOTAL)
    depend(kinds, lifted.own_vertex[mdp.owner[calls]], INSIDE, lifted.target[calls])
    depend((INSIDE, TOTAL), lifted.own_vertex[mdp.owner[gates]], TOTAL, lifted.target[gates])
    # An exit sees only the real rewards of a caller that has pseudo-rewards too.
    has_pseudo = mdp.offers(solved.entries.stored[PSEUDO].entry != NONE)
    exits = np.flatnonzero(process.is_kept_exit & has_pseudo[process.target])
    depend((OUTSIDE, TOTAL), lifted.own_vertex[mdp.owner[exits]], TOTAL, lifted.target[exits])
    sources, targets = map(np.concatenate, zip(*pairs, strict=True))
    return sources, targets
