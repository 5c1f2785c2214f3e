"""The kernel as Python calls it: compiled once, cached on disk, and entered without numba's type checks."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

from alisp_py.learning.kernel import greedy_chain, hash_table, loop, values
from alisp_py.learning.kernel.handles import core_at, keep_core
from alisp_py.learning.kernel.jit import OPTIONS
from alisp_py.learning.kernel.layout import Core, Records, Unrolled


def _functions(version: int) -> dict[str, Callable[..., Any]]:
    """numba's cache notices a change only in a function's own file or closure, so these close over `version`."""

    def keep(core: Core, handle: int) -> int:
        keep_core(core, handle)
        return version

    def run(handle: int, state: int, reward: float, ending: int) -> int:
        return loop.run(core_at(handle), state, reward, ending) + 0 * version

    def unroll(handle: int, chain: Unrolled) -> int:
        return greedy_chain.unroll(core_at(handle), chain) + 0 * version

    def survey(handle: int) -> int:
        return values.survey(core_at(handle), True) + 0 * version

    def load(handle: int, names: Records, entries: Records) -> int:
        core = core_at(handle)
        for at in range(len(entries)):
            core.entries[values.entry_of(core, names[at].table, names[at].row)] = entries[at]
        return version

    def put(table: Records, kind: int, a: int, b: int, value: int, extra: int) -> int:
        hash_table.put(table, hash_table.key_of(kind, a, b), value, extra)
        return version

    def move_links(old: Records, new: Records) -> int:
        hash_table.move_links(old, new)
        return version

    return {function.__name__: function for function in (keep, run, unroll, survey, load, put, move_links)}


_FUNCTIONS = _functions(zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))))
_compiled: dict[str, Callable[..., int]] = {}


def entry_point(name: str, *examples: Any) -> Callable[..., int]:
    """The compiled function. It must always be called with arguments of the examples' types."""
    if name not in _compiled:
        try:
            dispatcher = numba.njit(cache=True, **OPTIONS)(_FUNCTIONS[name])
            _compiled[name] = dispatcher.compile(tuple(map(numba.typeof, examples)))
        except (RuntimeError, OSError):  # there is nowhere to keep the cache
            _compiled[name] = numba.njit(**OPTIONS)(_FUNCTIONS[name]).compile(tuple(map(numba.typeof, examples)))
    return _compiled[name]
