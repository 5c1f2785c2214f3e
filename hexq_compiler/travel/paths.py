"""The way to a state that is near, or in a small world, found state by state."""

from __future__ import annotations

from collections.abc import Callable
from heapq import heappop, heappush

import numpy as np
from scipy import sparse

from hexq_compiler.experience import State
from hexq_compiler.hierarchy.policy_iteration import Table
from hexq_compiler.travel.terrain import Terrain

HASTE = 0.99  # the discount of cautious travel

Path = dict[State, int]  # the action to take in each state


def nearest(
    terrain: Terrain, start: State, is_wanted: Callable[[State], bool], barren: set[State], limit: float
) -> tuple[State, Path] | None:
    """The nearest wanted state among `limit`, and the way there. States that lead to none join `barren`."""
    parents: dict[State, tuple[State, int]] = {}
    queue = [(0.0, start, start, 0)]
    while queue and len(parents) < limit:
        distance, state, parent, action = heappop(queue)
        if state in parents or state in barren:
            continue
        parents[state] = parent, action
        if is_wanted(state):
            found, path = state, {}
            while state != start:
                state, action = parents[state]
                path[state] = action
            return found, path
        for after, (cost, action) in terrain[state].links.items():
            if after not in parents:
                heappush(queue, (distance + cost, after, state, action))
    if not queue:
        barren.update(parents)
    return None


def cautious_path(terrain: Terrain, start: State, prefix: State) -> Path:
    """The best policy for reaching a prefix, where the shortest path has too many setbacks."""
    states, nodes, cells = [start], {start: 0}, []
    rewards: list[float] = []
    for state in states:
        for chances in terrain[state].chances:
            arrives = 0.0
            for after, chance in chances.items():
                if after[: len(prefix)] == prefix:
                    arrives += chance
                    continue
                if nodes.setdefault(after, len(states)) == len(states):
                    states.append(after)
                cells.append((len(rewards), nodes[after], HASTE * chance))
            rewards.append(arrives)
    rows, columns, weights = np.array(cells).reshape(-1, 3).T
    transitions = sparse.csr_array((weights, (rows.astype(int), columns.astype(int))), (len(rewards), len(states)))
    actions = len(terrain.model.actions)
    table = Table(np.arange(len(rewards)) // actions, np.array(rewards), transitions)
    plan = table.improve(table.evaluate(np.arange(len(states)) * actions))
    choices = zip(states, plan.rows.tolist(), plan.values, strict=True)
    return {state: row % actions for state, row, value in choices if value > 0}
