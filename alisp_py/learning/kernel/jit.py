"""How kernel functions are compiled."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

F = TypeVar("F", bound=Callable[..., object])

# The kernel allocates nothing, so it needs no reference counts, which would cost more than its own work.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}


def compiled(function: F) -> F:
    """A function that only other kernel functions call."""
    options: dict[str, Any] = OPTIONS | {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(F, njit(**options)(function))
