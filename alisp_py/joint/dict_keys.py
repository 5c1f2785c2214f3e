"""The names that a program knows a Dict observation's keys by."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

# A key must not redefine these: every program needs some of them, and generated programs use the rest.
RESERVED = frozenset(
    {"root", "nil", "obs", "action", "call", "choice", "choose", "quote", "function", "nth", "list", "member", "equal"}
    | {"and", "or", "not", "if", "cond", "case", "when", "unless", "loop", "let", "progn", "return"}
)


def component_names(keys: Sequence[str]) -> list[str]:
    """A different name for each key. Symbols ignore case, so keys that differ only in case go by their position."""
    by_position = [f"obs-{index}" for index in range(len(keys))]
    counts = Counter(key.lower() for key in keys)
    names = [key.lower() if counts[key.lower()] == 1 else other for key, other in zip(keys, by_position, strict=True)]
    return names if len(set(names)) == len(names) else by_position


def is_callable(name: str) -> bool:
    """Whether `(name)` can stand for a key in a program's text."""
    return name not in RESERVED and bool(re.fullmatch(r"[a-z][a-z0-9_-]*", name))
