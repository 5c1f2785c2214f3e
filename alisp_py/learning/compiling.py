"""How kernel functions are compiled."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from numba import njit

F = TypeVar("F", bound=Callable[..., object])

# The kernel allocates nothing, so it needs no reference counts, which would cost more than its own work.
OPTIONS = {"_nrt": False, "error_model": "numpy"}


def compiled(function: F) -> F:
    return njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)(function)
