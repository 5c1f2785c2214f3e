"""Ragged arrays and sparse matrices: the few operations that NumPy and SciPy have no name for."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
NONE = -1  # in an array of indices


def starts_of(lengths: Ints) -> Ints:
    """Where each of some consecutive runs starts, and then where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths)])


def spans(starts: Ints, which: Ints) -> Ints:
    """The positions `starts[i]` up to `starts[i + 1]`, for each i in `which`."""
    lengths = starts[which + 1] - starts[which]
    return np.repeat(starts[which] - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


def selection(rows: Ints, columns: Ints, shape: tuple[int, int], weights: Floats | None = None) -> sparse.csr_array:
    """The matrix with these weights, or else ones, at these places."""
    return sparse.csr_array((np.ones(len(rows)) if weights is None else weights, (rows, columns)), shape=shape)


def without_rows(matrix: sparse.csr_array, rows: Bools) -> sparse.csr_array:
    """The matrix with these rows emptied."""
    if rows.any():
        matrix = matrix.copy()
        matrix.data[np.repeat(rows, np.diff(matrix.indptr))] = 0.0
        matrix.eliminate_zeros()
    return matrix


def ratio(these: Floats, those: Floats) -> Floats:
    """Zero where the divisor is, or is so small that its inverse would overflow."""
    return np.divide(these, those, out=np.zeros(these.shape), where=those > 1e-300)
