"""Settings of the whole Python process, changed only while some thread is at work in this package."""

from __future__ import annotations

import gc
import sys
import threading
from collections.abc import Callable
from contextlib import ContextDecorator
from typing import Generic, TypeVar

MAX_CALL_DEPTH = 20_000
GC_THRESHOLDS = 100_000, 100  # new objects between two collections, and collections between two of older objects

T = TypeVar("T")


class Override(ContextDecorator, Generic[T]):
    """The first thread to enter changes the setting, and the last to leave puts it back."""

    def __init__(self, get: Callable[[], T], put: Callable[[T], object], changed: Callable[[T], T]) -> None:
        self._get, self._put, self._changed = get, put, changed
        self._users, self._lock = 0, threading.Lock()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._before = self._get()
                self._put(self._changed(self._before))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._put(self._before)


# Lisp calls are Python calls, and recursion is how Lisp loops.
deep_recursion = Override(sys.getrecursionlimit, sys.setrecursionlimit, lambda limit: max(limit, MAX_CALL_DEPTH))
# For work that makes very many objects that live on, and would be searched in vain. A first threshold of 0 is "off".
seldom_collecting = Override[tuple[int, ...]](
    gc.get_threshold, lambda thresholds: gc.set_threshold(*thresholds), lambda old: GC_THRESHOLDS if old[0] else old
)
