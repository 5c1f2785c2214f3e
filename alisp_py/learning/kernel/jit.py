"""How kernel functions are compiled."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable

from alisp_py.jit import cached_dispatcher

F = TypeVar("F", bound=Callable[..., object])

# The kernel allocates nothing, so it needs no reference counts, which would cost more than its own work.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}


def compiled(function: F) -> F:
    """A function that only other kernel functions call. From Python it runs as it is written."""
    return cast(F, register_jitable(**OPTIONS, forceinline=True, no_cfunc_wrapper=True)(function))


def inlined(function: F) -> F:
    """For an entry point's body, which would else be optimised twice, and for a function that returns a view."""
    return cast(F, njit(inline="always", **OPTIONS)(function))


def compile_cached(function: Callable[..., Any], types: tuple[Any, ...]) -> Callable[..., Any]:
    """A function that Python calls, from numba's cache on disk if that can be read."""
    return cached_dispatcher(function, types, **OPTIONS).compile(types)
