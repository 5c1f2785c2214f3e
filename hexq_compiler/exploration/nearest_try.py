"""Walks to the nearest state where a try is needed, by Dijkstra's algorithm on the model."""

from __future__ import annotations

from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from alisp_py.jit import compiled_on_first_call
from alisp_py.mdp.arrays import NONE, Floats, Ints, starts_of
from hexq_compiler.exploration.contexts import Shortfall
from hexq_compiler.model.enumeration import FlatModel
from hexq_compiler.settings import SETTINGS

OPEN, DONE, BARREN = range(3)  # a try may be needed in a state; none is; none is in any state that it leads to


class Edges(NamedTuple):
    """State s has the edges from `first[s]` up to `first[s + 1]`. `risks` has each action's chance to leave it."""

    first: Ints
    heads: Ints
    actions: Ints
    chances: Floats
    costs: Floats
    risks: Floats


def edges_of(model: FlatModel) -> Edges:
    steps = model.transitions
    leaves = (steps.before != steps.after) | steps.ended
    risks = np.bincount(steps.before * model.actions + steps.action, steps.weight * leaves, model.legal.size).astype(
        float
    )
    rows = np.flatnonzero(leaves & ~steps.ended & (steps.weight >= SETTINGS.missed))
    edges = steps.take(rows[np.argsort(steps.before[rows], kind="stable")])
    first = starts_of(np.bincount(edges.before, minlength=model.size))
    return Edges(first, edges.after, edges.action, edges.weight, 1 / edges.weight, risks.reshape(model.legal.shape))


class NearestTry:
    """Picks actions that make the tries of one shortfall."""

    def __init__(self, edges: Edges, shortfall: Shortfall) -> None:
        self.edges, self.shortfall = edges, shortfall
        self._status = np.where(np.diff(shortfall.first) > 0, OPEN, DONE)
        self._failures: dict[int, int] = {}
        self._path: dict[int, int] = {}  # the edge to take in each state on the way

    def action(self, state: int, steps_left: int) -> int | None:
        """None if nothing that is needed can be reached in time."""
        if self._status[state] == OPEN:
            if (action := _action_here(state, *self.shortfall, self.edges.risks)) != NONE:
                self._path = {}
                return action
            self._status[state] = DONE
        if state not in self._path and self._status[state] != BARREN:
            first, heads, _, _, costs, risks = self.edges
            self._path = dict(_nearest(state, steps_left, first, heads, costs, *self.shortfall, risks, self._status))
        return int(self.edges.actions[self._path[state]]) if state in self._path else None

    def note(self, state: int, action: int, after: int) -> None:
        """Counts a try, and loses faith in an edge that keeps failing."""
        if self._status[state] == OPEN:
            _count(state, action, *self.shortfall)
        if (edge := self._path.get(state)) is None:
            return
        if after == self.edges.heads[edge]:
            self._failures.pop(edge, None)
            return
        self._failures[edge] = failures = self._failures.get(edge, 0) + 1
        if max(1 - self.edges.chances[edge], 0) ** failures < SETTINGS.missed:
            self.edges.costs[edge], self._path = np.inf, {}


@compiled_on_first_call
def _count(state: int, action: int, first: Ints, contexts: Ints, needed: Ints) -> None:
    for slot in range(first[state], first[state + 1]):
        needed[contexts[slot], action] -= 1


@register_jitable
def _needed_action(state: int, first: Ints, contexts: Ints, needed: Ints, risks: Floats) -> int:
    """One that is likely to stay goes first, as the others lead away. Then the one that is needed most."""
    best, found = -np.inf, NONE
    for action in range(needed.shape[1]):
        count = 0
        for slot in range(first[state], first[state + 1]):
            count += max(needed[contexts[slot], action], 0)
        score = count / (count + 1) - np.floor(risks[state, action] + 0.5)
        if count and score > best:
            best, found = score, action
    return found


_action_here = compiled_on_first_call(_needed_action)


@compiled_on_first_call
def _nearest(
    start: int,
    steps_left: int,
    first_edges: Ints,
    heads: Ints,
    costs: Floats,
    first: Ints,
    contexts: Ints,
    needed: Ints,
    risks: Floats,
    status: Ints,
) -> list[tuple[int, int]]:
    """Each state on the way to the nearest one where a try is needed, with the edge to take there."""
    best = {start: (0.0, 0, NONE, NONE)}  # the shortest way to each state: its cost, length, last state and last edge
    queue, path, is_complete = [(0.0, start)], [(start, NONE)][:0], True
    while queue:
        distance, state = heappop(queue)
        least, length, _, _ = best[state]
        if distance > least or status[state] == BARREN:
            continue
        if status[state] == OPEN and _needed_action(state, first, contexts, needed, risks) != NONE:
            while state != start:
                _, _, state, edge = best[state]
                path.append((state, edge))
            return path
        status[state] = DONE
        if length + 1 >= steps_left:
            is_complete = False
            continue
        for edge in range(first_edges[state], first_edges[state + 1]):
            head, further = heads[edge], distance + costs[edge]
            if further < (best[head][0] if head in best else np.inf):
                best[head] = further, length + 1, state, edge
                heappush(queue, (further, head))
    if is_complete:
        for state in best:
            status[state] = BARREN
    return path
