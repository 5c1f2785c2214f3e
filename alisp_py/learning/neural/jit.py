"""How the networks' own arithmetic is compiled."""

from __future__ import annotations

from typing import Any, cast

from numba import njit

from alisp_py.learning.kernel.jit import OPTIONS, F


def vectorised(function: F) -> F:
    """Sums may be reordered, which vector instructions need. Infinities keep their meaning."""
    options: dict[str, Any] = OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(F, njit(fastmath={"reassoc", "contract", "nsz", "arcp"}, **options)(function))
