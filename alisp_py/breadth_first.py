"""The search of a graph that is given by a function, such as a program's calls or blocks."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

Node = TypeVar("Node")


def breadth_first(starts: Iterable[Node], successors: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """The starts and all that they lead to, each once, nearest first."""
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for node in found:
        for each in successors(node):
            if each not in seen:
                seen.add(each)
                found.append(each)
    return found
