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

HOPELESS = 0.01  # the chance of so many failures in a row, at which an edge is no longer believed
OPEN, DONE, BARREN = range(3)  # a try may be needed in a state; none is; none is in any state that it leads to


class Graph(NamedTuple):
    """State s has the edges from `first[s]` up to `first[s + 1]`. `risks` is by state and action."""

    first: Ints
    heads: Ints
    actions: Ints
    chances: Floats
    costs: Floats
    risks: Floats


def graph_of(model: FlatModel) -> Graph:
    steps, shape = model.transitions, model.legal.shape
    pairs, moves = steps.before * model.actions + steps.action, steps.before != steps.after
    ending = np.bincount(pairs, steps.weight * steps.ended, model.legal.size) * SETTINGS.ending_cost
    risks = ending + np.bincount(pairs, steps.weight * moves, model.legal.size)
    rows = np.flatnonzero(moves & ~steps.ended & (steps.weight >= HOPELESS))
    edges = steps.take(rows := rows[np.argsort(steps.before[rows], kind="stable")])
    first, costs = starts_of(np.bincount(edges.before, minlength=model.size)), (1 + ending[pairs[rows]]) / edges.weight
    return Graph(first, edges.after, edges.action, edges.weight, costs, risks.reshape(shape))


class Search:
    """Picks actions that make the tries of one shortfall."""

    def __init__(self, graph: Graph, shortfall: Shortfall) -> None:
        self.graph, self.shortfall = graph, shortfall
        self._status = np.where(np.diff(shortfall.first) > 0, OPEN, DONE)
        self._failures: dict[int, int] = {}
        self._path: dict[int, int] = {}  # the edge to take in each state on the way

    def action(self, state: int, steps_left: int) -> int | None:
        """None if nothing that is needed can be reached in time."""
        if self._status[state] == OPEN:
            if (action := _action_here(state, *self.shortfall, self.graph.risks)) != NONE:
                self._path = {}
                return action
            self._status[state] = DONE
        if state not in self._path and self._status[state] != BARREN:
            graph = self.graph
            self._path = dict(
                _nearest(
                    state, steps_left, graph.first, graph.heads, graph.costs, *self.shortfall, graph.risks, self._status
                )
            )
        return int(self.graph.actions[self._path[state]]) if state in self._path else None

    def note(self, state: int, action: int, after: int) -> None:
        """Counts a try, and loses faith in an edge that keeps failing."""
        if self._status[state] == OPEN:
            _count(state, action, *self.shortfall)
        if (edge := self._path.get(state)) is None:
            return
        if after == self.graph.heads[edge]:
            self._failures.pop(edge, None)
            return
        self._failures[edge] = failures = self._failures.get(edge, 0) + 1
        if max(1 - self.graph.chances[edge], 0) ** failures < HOPELESS:
            self.graph.costs[edge], self._path = np.inf, {}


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
    distances = np.full(len(status), np.inf)
    parents, edges, lengths = np.empty_like(status), np.empty_like(status), np.empty_like(status)
    distances[start], lengths[start] = 0.0, 0
    queue, path, is_complete = [(0.0, start)], [(start, NONE)][:0], True
    while queue:
        distance, state = heappop(queue)
        if distance > distances[state] or status[state] == BARREN:
            continue
        if status[state] == OPEN and _needed_action(state, first, contexts, needed, risks) != NONE:
            while state != start:
                path.append((parents[state], edges[state]))
                state = parents[state]
            return path
        status[state] = DONE
        if lengths[state] + 1 >= steps_left:
            is_complete = False
            continue
        for edge in range(first_edges[state], first_edges[state + 1]):
            head = heads[edge]
            if distance + costs[edge] < distances[head]:
                distances[head], lengths[head] = distance + costs[edge], lengths[state] + 1
                parents[head], edges[head] = state, edge
                heappush(queue, (distances[head], head))
    for state in range(len(status)):
        if is_complete and distances[state] < np.inf:
            status[state] = BARREN
    return path
