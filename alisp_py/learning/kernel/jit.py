"""How kernel functions are compiled."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from pathlib import Path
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


def versioned(*folders: Path) -> Callable[[F], F]:
    """Makes any edit in the folders void a function's cache. numba itself watches only the function's own file."""
    sources = sorted(path for folder in folders for path in folder.glob("*.py"))
    version = zlib.crc32(b"".join(map(Path.read_bytes, sources)))

    def rename(function: F) -> F:
        function.__qualname__ += f"_{version}"  # which names the cache's files
        return function

    return rename


def compile_cached(function: Callable[..., Any], types: tuple[Any, ...]) -> Callable[..., Any]:
    """A function that Python calls, from numba's cache on disk if that can be read."""
    return cached_dispatcher(function, types, **OPTIONS).compile(types)
