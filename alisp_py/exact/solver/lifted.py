"""The process in a form in which a call's value backs up from the caller's next joint state.

The paper sums over F_SS, the distribution of that state, however long the callee takes. Rather than find that
distribution, each layer gets its own copy of the deeper nodes, which only pass the value on.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from alisp_py.cached import cached_property
from alisp_py.exact.solver.limits import MAX_TRANSITIONS, TooLargeError
from alisp_py.exact.solver.process import Process
from alisp_py.mdp.arrays import Bools, Ints, selection, starts_of, without_rows


class Lifted:
    """A *vertex* is a node as seen from one layer, and a *row* is an option as seen from one layer.

    They are *own* where that layer is the node's.
    """

    def __init__(self, process: Process) -> None:
        self.process, mdp, layers = process, process.mdp, process.layers
        if sum(mdp.transitions.nnz - int(mdp.transitions.indptr[at.options.start]) for at in layers) > MAX_TRANSITIONS:
            raise TooLargeError(
                f"the calls nest too deep to follow exactly: {len(layers):,} levels of {mdp.size:,} states"
            )
        nodes = [np.arange(layer.nodes.start, mdp.size, dtype=np.int32) for layer in layers]
        options = [np.arange(layer.options.start, len(mdp.rewards), dtype=np.int32) for layer in layers]
        vertex_shift = starts_of(np.array([*map(len, nodes)]))[:-1] - [layer.nodes.start for layer in layers]
        row_shift = starts_of(np.array([*map(len, options)]))[:-1] - [layer.options.start for layer in layers]
        depth = np.repeat(np.arange(len(layers)), [layer.size for layer in layers])
        self.node, self.option = np.concatenate(nodes), np.concatenate(options)  # of each vertex, and of each row
        self.seen_from = np.repeat(np.arange(len(layers), dtype=np.int16), [*map(len, options)])  # of each row
        self.first = starts_of(np.diff(mdp.first)[self.node])  # each vertex's first row
        self.owner = np.repeat(np.arange(len(self.node), dtype=np.int32), np.diff(self.first))  # of each row
        self.own_vertex = np.arange(mdp.size) + vertex_shift[depth]
        self.own_row = np.arange(len(mdp.rewards)) + row_shift[depth[mdp.owner]]
        self.target = self.own_vertex[process.target]  # of each call or exit: where it leads
        self.is_own = np.zeros(len(self.option), bool)  # of each row
        self.is_own[self.own_row] = True

        # A row leads to its own layer's copy of a node, unless it returns to a caller of that layer.
        rows = mdp.transitions[self.option]
        seen_from = np.repeat(self.seen_from, np.diff(rows.indptr))
        columns = rows.indices + vertex_shift[np.minimum(seen_from, depth[rows.indices])]
        self.transitions = sparse.csr_array((rows.data, columns, rows.indptr), (len(self.option), len(self.node)))

    def rows(self, policy: Ints) -> Ints:
        """The row that a policy takes at each vertex."""
        return self.first[:-1] + (policy - self.process.mdp.first[:-1])[self.node]

    @cached_property
    def onward(self) -> sparse.csr_array:
        """Options by vertices: the transitions of the own rows."""
        return self.transitions[self.own_row]

    @cached_property
    def passing(self) -> sparse.csr_array:
        """Rows by vertices: the transitions of all the others."""
        return without_rows(self.transitions, self.is_own)

    @cached_property
    def calling(self) -> sparse.csr_array:
        """Options by vertices: each call, and its callee's opening as the callee sees it."""
        calls = np.flatnonzero(self.process.is_call)
        return selection(calls, self.target[calls], self.onward.shape)

    @cached_property
    def spread(self) -> sparse.csr_array:
        """Rows by options: each option, and its own row."""
        return selection(self.own_row, np.arange(len(self.own_row)), (len(self.option), len(self.own_row)))

    @cached_property
    def offering(self) -> sparse.csr_array:
        """Vertices by rows: each vertex, and its usable rows."""
        rows = np.flatnonzero(self.process.mdp.usable[self.option])
        return selection(self.owner[rows], rows, (len(self.node), len(self.option)))

    @property
    def returns(self) -> Bools:
        """The rows by which a callee returns to the layer that sees it."""
        return self.passing @ np.bincount(self.own_vertex, minlength=len(self.node)) > 0
