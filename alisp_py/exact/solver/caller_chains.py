"""Carrying a value across calls.

A call's entries back up from the caller's next menu, however long the callee takes (the paper's F_SS). Rather
than find that distribution, each level gets its own copy of the deeper nodes, which only pass the value on.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from alisp_py.exact.solver.limits import MAX_TRANSITIONS, TooLargeError
from alisp_py.exact.solver.process import Process
from alisp_py.mdp.arrays import Bools, Ints, starts_of


@dataclass(eq=False)
class Lifted:
    """A *vertex* is a node as seen from one level, and a *row* is an option as seen from one level."""

    node: Ints  # of each vertex
    option: Ints  # of each row
    first: Ints  # each vertex's first row
    own_vertex: Ints  # of each node, as its own subroutine sees it
    own_row: Ints  # of each option
    transitions: sparse.csr_array  # rows by vertices

    @property
    def is_own(self) -> Bools:
        found = np.zeros(len(self.option), bool)
        found[self.own_row] = True
        return found

    def rows(self, process: Process, policy: Ints) -> Ints:
        """The row that a policy takes at each vertex."""
        return self.first[:-1] + (policy - process.mdp.first[:-1])[self.node]


def lift(process: Process) -> Lifted:
    mdp, levels = process.mdp, process.levels
    if sum(mdp.transitions.nnz - int(mdp.transitions.indptr[each.options.start]) for each in levels) > MAX_TRANSITIONS:
        raise TooLargeError(f"the calls nest too deep to follow exactly: {len(levels):,} levels of {mdp.size:,} states")
    nodes = [np.arange(level.nodes.start, mdp.size, dtype=np.int32) for level in levels]
    options = [np.arange(level.options.start, len(mdp.rewards), dtype=np.int32) for level in levels]
    vertex_shift = starts_of(np.array([*map(len, nodes)]))[:-1] - [level.nodes.start for level in levels]
    row_shift = starts_of(np.array([*map(len, options)]))[:-1] - [level.options.start for level in levels]
    depth = np.repeat(np.arange(len(levels)), [level.size for level in levels])
    node, option = np.concatenate(nodes), np.concatenate(options)

    # A row leads to its own level's copy of a node, unless it returns to a caller of that level.
    rows = mdp.transitions[option]
    seen_from = np.repeat(np.repeat(np.arange(len(levels)), [*map(len, options)]), np.diff(rows.indptr))
    columns = rows.indices + vertex_shift[np.minimum(seen_from, depth[rows.indices])]
    transitions = sparse.csr_array((rows.data, columns, rows.indptr), shape=(len(option), len(node)))
    own_vertex = np.arange(mdp.size) + vertex_shift[depth]
    own_row = np.arange(len(mdp.rewards)) + row_shift[depth[mdp.owner]]
    return Lifted(node, option, starts_of(np.diff(mdp.first)[node]), own_vertex, own_row, transitions)
