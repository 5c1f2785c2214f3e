"""What every exact command needs of the interpreter while it runs."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ParamSpec, TypeVar

from alisp_py.language.runtime import deep_stack

YOUNG_OBJECTS = 500_000

P = ParamSpec("P")
R = TypeVar("R")


def large_job(function: Callable[P, R]) -> Callable[P, R]:
    return deep_stack(_seldom_collecting()(function))


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Millions of states and menus all live on. At Python's usual pace, searching them for garbage doubles the time."""
    young, *older = gc.get_threshold()
    gc.set_threshold(young and max(young, YOUNG_OBJECTS), *older)
    try:
        yield
    finally:
        gc.set_threshold(young, *older)
