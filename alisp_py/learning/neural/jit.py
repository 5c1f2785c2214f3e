"""How the networks' own arithmetic is compiled."""

from __future__ import annotations

from typing import Any, cast

import numpy as np
from numba import njit

from alisp_py.learning.kernel.jit import OPTIONS, F
from alisp_py.learning.kernel.layout import Records

_INTERNAL: dict[str, Any] = OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_COUNTING_REFERENCES: dict[str, Any] = _INTERNAL | {"_nrt": True}


def vectorised(function: F) -> F:
    """Sums may be reordered, which vector instructions need. Infinities keep their meaning."""
    return cast(F, njit(fastmath={"reassoc", "contract", "nsz", "arcp"}, **_INTERNAL)(function))


@njit(**_COUNTING_REFERENCES)
def multiply(left: Records, right: Records, product: Records) -> None:
    """By BLAS. It allocates nothing, but numba compiles it only where references are counted."""
    np.dot(left, right, product)
