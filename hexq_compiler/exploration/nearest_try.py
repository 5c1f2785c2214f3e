"""Walks to the nearest state where a try is needed, by Dijkstra's algorithm on the model.

The search stops at the first such state, which is mostly a step or two away. SciPy's would visit every state.
"""

from __future__ import annotations

from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from alisp_py.jit import compiled_on_first_call
from alisp_py.mdp.arrays import NONE, Floats, Ints, starts_of
from hexq_compiler.exploration.contexts import Needs
from hexq_compiler.model.enumeration import FlatModel
from hexq_compiler.settings import SETTINGS

OPEN, DONE, ALL_DONE = range(3)  # a try may be needed in a state; none is; none is in any state that it leads to


class Edges(NamedTuple):
    """State s has the edges from `first[s]` up to `first[s + 1]`. `leaves` is the chance of it, by state and action."""

    first: Ints
    heads: Ints
    actions: Ints
    costs: Floats  # the tries that it takes on average
    leaves: Floats


def edges_of(model: FlatModel) -> Edges:
    steps = model.transitions
    steps = steps.take((steps.before != steps.after) | steps.ended)
    rows = np.flatnonzero(~steps.ended & (steps.weight >= SETTINGS.missed))
    edges = steps.take(rows[np.argsort(steps.before[rows], kind="stable")])
    first = starts_of(np.bincount(edges.before, minlength=model.size))
    return Edges(first, edges.after, edges.action, 1 / edges.weight, model.by_pair(steps, steps.weight))


class NearestTry:
    def __init__(self, edges: Edges, needs: Needs) -> None:
        self.edges, self.needs = edges, needs
        self._status = np.where(np.diff(needs.first) > 0, OPEN, DONE)
        self._failures: dict[int, int] = {}
        self._path: dict[int, tuple[int, int]] = {}  # each state's action and edge; the try itself has no edge

    def action(self, state: int) -> int | None:
        """None if nothing that is needed can be reached."""
        if state not in self._path:
            self._path = dict(_nearest(state, *self.edges, *self.needs, self._status))
        return self._path[state][0] if self._path else None

    def note(self, state: int, after: int) -> bool:
        """Counts the action as a try, or gives up an edge that keeps failing. Returns whether it was a try."""
        (action, edge), (first, contexts, tries) = self._path[state], self.needs
        if edge == NONE:
            tries[contexts[first[state] : first[state + 1]], action] -= 1
            self._path = {}
            return True
        self._failures[edge] = 0 if after == self.edges.heads[edge] else self._failures.get(edge, 0) + 1
        if (1 - 1 / self.edges.costs[edge]) ** self._failures[edge] < SETTINGS.missed:
            self.edges.costs[edge], self._path = np.inf, {}
        return False


@register_jitable
def _needed_action(tries: Ints, contexts: Ints, leaves: Floats) -> int:
    """In a state of these contexts. One that is likely to stay there goes first, and then the one needed most."""
    best, found = -np.inf, NONE
    for action in range(len(leaves)):
        count = 0
        for context in contexts:
            count += max(tries[context, action], 0)
        score = count / (count + 1) - np.floor(leaves[action] + 0.5)
        if count and score > best:
            best, found = score, action
    return found


@compiled_on_first_call
def _nearest(
    start: int,
    first_edges: Ints,
    heads: Ints,
    actions: Ints,
    costs: Floats,
    leaves: Floats,
    first: Ints,
    contexts: Ints,
    tries: Ints,
    status: Ints,
) -> list[tuple[int, tuple[int, int]]]:
    best = {start: (0.0, NONE, NONE)}  # the shortest path to each state: its cost, last state and last edge
    queue, path = [(0.0, start)], [(start, (NONE, NONE))][:0]
    while queue:
        distance, state = heappop(queue)
        if distance > best[state][0] or status[state] == ALL_DONE:
            continue
        if status[state] == OPEN:
            action = _needed_action(tries, contexts[first[state] : first[state + 1]], leaves[state])
            if action != NONE:
                path.append((state, (action, NONE)))
                while best[state][1] != NONE:
                    _, state, last = best[state]
                    path.append((state, (actions[last], last)))
                return path
            status[state] = DONE
        for edge in range(first_edges[state], first_edges[state + 1]):
            head, further = heads[edge], distance + costs[edge]
            if further < (best[head][0] if head in best else np.inf):
                best[head] = further, state, edge
                heappush(queue, (further, head))
    for state in best:
        status[state] = ALL_DONE
    return path
