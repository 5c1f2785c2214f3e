"""How the neural learner's code is compiled."""

from __future__ import annotations

from pathlib import Path
from typing import Any, cast

import numpy as np
from numba import njit

from alisp_py.jit import compiled_on_first_call
from alisp_py.learning.kernel.jit import OPTIONS, F, compile_cached, versioned
from alisp_py.learning.kernel.layout import Records

_INTERNAL: dict[str, Any] = OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_COUNTING_REFERENCES: dict[str, Any] = _INTERNAL | {"_nrt": True}
_versioned = versioned(Path(__file__).parent, Path(__file__).parents[1] / "kernel")


def entry_point(function: F) -> F:
    """A function that Python calls, always with the same types.

    numba optimises a function again within each of its callers, so many shallow ones compile faster than one deep one.
    """
    return compiled_on_first_call(_versioned(function), compile_cached)


def vectorised(function: F) -> F:
    """Sums may be reordered, which vector instructions need. Infinities keep their meaning.

    It is inlined, or the process that compiles it would call a copy that rounds differently from the cached one.
    """
    return cast(F, njit(fastmath={"reassoc", "contract", "nsz", "arcp"}, forceinline=True, **_INTERNAL)(function))


@njit(**_COUNTING_REFERENCES)
def multiply(left: Records, right: Records, product: Records) -> None:
    """By BLAS. It allocates nothing, but numba compiles it only where references are counted."""
    np.dot(left, right, product)
