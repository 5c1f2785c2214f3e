"""The kernel as Python calls it: compiled once, cached on disk, and entered without numba's type checks."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

from alisp_py.learning.kernel import (
    greedy_chain,
    hash_table,
    lookahead,
    loop,
    novelty,
    restore,
    tables,
    value_iteration,
)
from alisp_py.learning.kernel.handles import core_at
from alisp_py.learning.kernel.jit import compile_cached
from alisp_py.learning.kernel.layout import GreedyChain, Records


def _functions(version: int) -> dict[str, Callable[..., Any]]:
    """numba's cache notices a change only in a function's own file or closure, so these close over `version`."""

    def run(handle: int, state: int, reward: float, ending: int) -> int:
        return loop.run(core_at(handle), state, reward, ending) + 0 * version

    def unroll(handle: int, chain: GreedyChain) -> int:
        return greedy_chain.unroll(core_at(handle), chain) + 0 * version

    def look_ahead(handle: int) -> int:
        tables.values_changed(core_at(handle))
        return lookahead.look_ahead(core_at(handle), True) + 0 * version

    def find_entries(handle: int, names: Records, numbers: Records) -> int:
        for at in range(len(names)):
            numbers[at] = tables.entry_of(core_at(handle), names[at].table, names[at].row)
        return version

    def iterate_values(handle: int, means: Records, power: float, margin: float, tolerance: float, most: int) -> int:
        return value_iteration.iterate_values(core_at(handle), means, power, margin, tolerance, most) + 0 * version

    def iterate_novelty(handle: int, tolerance: float, most: int) -> int:
        return novelty.iterate_novelty(core_at(handle), tolerance, most) + 0 * version

    def greedy_slots(handle: int, slots: Records) -> int:
        for at in range(len(slots)):
            slots[at] = value_iteration.greedy_slot(core_at(handle), at)
        return version

    def restore_counts(handle: int, situations: Records, edges: Records) -> int:
        return restore.restore_counts(core_at(handle), situations, edges) + 0 * version

    def put(table: Records, kind: int, a: int, b: int, value: int, extra: int) -> int:
        hash_table.put(table, hash_table.key_of(kind, a, b), value, extra)
        return version

    def move_links(old: Records, new: Records) -> int:
        hash_table.move_links(old, new)
        return version

    return {name: function for name, function in locals().items() if callable(function)}


_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_FUNCTIONS = _functions(zlib.crc32(b"".join(map(Path.read_bytes, _SOURCES))))
_compiled: dict[str, Callable[..., int]] = {}


def entry_point(name: str, *examples: Any) -> Callable[..., int]:
    """Compiled when it is first asked for. It must always be called with arguments of the examples' types."""
    if name not in _compiled:
        _compiled[name] = compile_cached(_FUNCTIONS[name], tuple(map(numba.typeof, examples)))
    return _compiled[name]
