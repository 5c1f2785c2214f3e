"""Compiles functions with numba, from its cache on disk if that can be read."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, TypeVar, cast

from numba import njit, typeof

F = TypeVar("F", bound=Callable[..., object])


def cached_dispatcher(function: Callable[..., Any], types: tuple[Any, ...], **options: Any) -> Any:
    """numba's dispatcher for the function, ready for arguments of these types."""
    with suppress(RuntimeError, OSError):  # there is nowhere to keep the cache
        dispatcher = njit(cache=True, **options)(function)
        try:
            dispatcher.compile(types)
        except Exception:  # numba unpickles its cache unchecked, so a damaged file can raise anything
            dispatcher.recompile()  # empties the cache's index
            dispatcher.compile(types)
        return dispatcher
    return njit(**options)(function)


def compiled_on_first_call(function: F, compiler: Callable[..., Any] = cached_dispatcher) -> F:
    dispatcher = None

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal dispatcher
        dispatcher = dispatcher or compiler(function, tuple(map(typeof, arguments)))
        return dispatcher(*arguments)

    return cast(F, call)
