"""The kernel as Python calls it: compiled once, cached on disk, and entered without numba's type checks."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

from alisp_py.learning.kernel import greedy_chain, hash_table, loop, novelty, restore, tables, value_iteration
from alisp_py.learning.kernel.handles import core_at
from alisp_py.learning.kernel.jit import compile_cached, versioned
from alisp_py.learning.kernel.layout import GreedyChain, Records

_versioned = versioned(Path(__file__).parent)
_compiled: dict[str, Callable[..., int]] = {}


def entry_point(name: str, *examples: Any) -> Callable[..., int]:
    """One of the functions below. It must always be called with arguments of the examples' types."""
    if name not in _compiled:
        _compiled[name] = compile_cached(globals()[name], tuple(map(numba.typeof, examples)))
    return _compiled[name]


@_versioned
def run(handle: int, state: int, reward: float, ending: int) -> int:
    return loop.run(core_at(handle), state, reward, ending)


@_versioned
def unroll(handle: int, chain: GreedyChain) -> int:
    return greedy_chain.unroll(core_at(handle), chain)


@_versioned
def find_entries(handle: int, names: Records, numbers: Records) -> None:
    for at in range(len(names)):
        numbers[at] = tables.entry_of(core_at(handle), names[at].table, names[at].row)


@_versioned
def iterate_values(handle: int, means: Records, power: float, margin: float, tolerance: float, most: int) -> int:
    return value_iteration.iterate_values(core_at(handle), means, power, margin, tolerance, most)


@_versioned
def iterate_novelty(handle: int, tolerance: float, most: int) -> int:
    return novelty.iterate_novelty(core_at(handle), tolerance, most)


@_versioned
def greedy_slots(handle: int, slots: Records) -> None:
    for at in range(len(slots)):
        slots[at] = value_iteration.greedy_slot(core_at(handle), at)


@_versioned
def restore_counts(handle: int, situations: Records, edges: Records) -> int:
    return restore.restore_counts(core_at(handle), situations, edges)


@_versioned
def put(table: Records, kind: int, a: int, b: int, value: int, extra: int) -> None:
    hash_table.put(table, hash_table.key_of(kind, a, b), value, extra)


@_versioned
def move_links(old: Records, new: Records) -> None:
    hash_table.move_links(old, new)
