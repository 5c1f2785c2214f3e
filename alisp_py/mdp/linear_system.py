"""The equations x = rewards + transitions @ x, which give the values of a Markov chain that ends.

On a line or a map, LU factors stay sparse, while iteration needs many steps. Where states vary in more directions it is
the other way round: the factors fill in, but every state is a few steps from every other.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from alisp_py.cached import cached_property
from alisp_py.mdp.arrays import Floats

FEW_STATES = 2_000  # a system of this size is quick to factor, whatever its graph
FEW_COLUMNS = 8  # with more right-hand sides than this, factoring is cheaper than iterating
WIDE = 10  # a component's width squared over its size; a map has at most 4
RESTARTS, ITERATIONS = 8, 500  # each restart gains six digits, unless the method breaks down
ROUNDING = 1e-15  # a residual, relative to the values, that is as small as that of the factors


class LinearSystem:
    def __init__(self, transitions: sparse.csr_array) -> None:
        self._matrix = sparse.eye_array(transitions.shape[0], format="csr") - transitions
        self._iterates = transitions.shape[0] > FEW_STATES and _is_wide(transitions)

    def solve(self, rewards: Floats, trans: str = "N") -> Floats:
        """`rewards` may have several columns. With `trans="T"` they are the starts, and the result is the visits."""
        if self._iterates and rewards[0].size <= FEW_COLUMNS:
            matrix = self._matrix.T if trans == "T" else self._matrix
            values = np.apply_along_axis(lambda column: _iterate(matrix, column), 0, rewards)
            if np.isfinite(values).all():
                return values
            self._iterates = False
        return self._factors.solve(rewards, trans)

    @cached_property
    def _factors(self) -> linalg.SuperLU:
        # Such a system is stable without pivoting, and too sparse to gain from dense blocks. This halves the time.
        return linalg.splu(self._matrix.tocsc(), diag_pivot_thresh=0, relax=1, panel_size=1)


def _is_wide(transitions: sparse.csr_array) -> bool:
    """The *width* of the largest strong component is the most states that lie at one distance from its first."""
    components = csgraph.connected_components(transitions.tocoo(), connection="strong")[1]
    states = np.flatnonzero(components == np.bincount(components).argmax())
    if len(states) <= FEW_STATES:
        return False
    distances = csgraph.dijkstra(abs(transitions[states][:, states]), directed=False, indices=0, unweighted=True)
    return bool(np.bincount(distances.astype(int)).max() ** 2 > WIDE * len(states))


def _iterate(matrix: sparse.csr_array, rewards: Floats) -> Floats:
    """BiCGSTAB with iterative refinement. The values are NaN if it does not get down to rounding."""
    values = np.zeros(len(rewards))
    with np.errstate(all="ignore"):
        for _ in range(RESTARTS):
            residual = rewards - matrix @ values
            if not (size := np.abs(residual).max()) > ROUNDING * np.abs(values).max():
                return values
            values += size * linalg.bicgstab(matrix, residual / size, rtol=1e-6, maxiter=ITERATIONS)[0]
    return np.full(len(rewards), np.nan)
