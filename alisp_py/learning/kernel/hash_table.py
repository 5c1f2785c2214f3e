"""A hash table from a kind and two numbers to two numbers, with open addressing. Key 0 is a free place."""

from __future__ import annotations

import numpy as np

from alisp_py.learning.kernel.jit import compiled
from alisp_py.learning.kernel.layout import Record, Records


@compiled
def key_of(kind: int, a: int, b: int) -> int:
    return (kind << 58) | ((a + 1) << 29) | (b + 1)


@compiled
def place_of(links: Records, key: int) -> Record:
    """The link with this key, or the free place where it belongs."""
    mask = np.uint64(len(links) - 1)
    at = (np.uint64(key ^ (key >> 31)) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32) & mask
    while links[at].key != key and links[at].key != 0:
        at = (at + np.uint64(1)) & mask
    return links[at]


@compiled
def put(links: Records, key: int, value: int, extra: int) -> None:
    link = place_of(links, key)
    link.key, link.value, link.extra = key, value, extra


@compiled
def move_links(old: Records, new: Records) -> None:
    for at in range(len(old)):
        if old[at].key:
            put(new, old[at].key, old[at].value, old[at].extra)
