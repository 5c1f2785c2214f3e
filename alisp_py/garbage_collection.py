"""Python's collector, for work that makes very many objects that live on, and would be searched in vain."""

from __future__ import annotations

import gc
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

THRESHOLDS = 100_000, 100  # new objects between two collections, and collections between two of older objects

P = ParamSpec("P")
R = TypeVar("R")


def seldom_collecting(function: Callable[P, R]) -> Callable[P, R]:
    @wraps(function)
    def patiently(*arguments: P.args, **options: P.kwargs) -> R:
        before = gc.get_threshold()
        if before[0]:  # otherwise the collector is off
            gc.set_threshold(*THRESHOLDS)
        try:
            return function(*arguments, **options)
        finally:
            gc.set_threshold(*before)

    return patiently
