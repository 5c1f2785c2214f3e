"""Joins strongly connected components into regions (the paper's section 4.2)."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping
from graphlib import TopologicalSorter
from itertools import compress
from typing import TypeVar

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from alisp_py.mdp.arrays import Bools, Ints
from hexq_compiler.groups import Groups

Node = TypeVar("Node", bound=Hashable)
Action = TypeVar("Action", bound=Hashable)


def find_regions(
    actions: Mapping[Node, Mapping[Action, Collection[Node]]],
    exits: Collection[tuple[Node, Action]],
    goal: Node | None = None,
) -> tuple[dict[Node, int], set[tuple[Node, Action]]]:
    """Each node's region, and the exits with those added that the regions need.

    `actions` gives the nodes that each action may lead to. From every node of a region, the actions that
    are not exits reach each of its exits, and the goal if it is there, with probability 1.
    """
    numbers = {node: number for number, node in enumerate(actions)}
    listed = [(node, action) for node in actions for action in actions[node]]
    owners = np.array([numbers[node] for node, _ in listed], int)
    is_exit = np.array([each in exits for each in listed], bool)
    edges = [(index, numbers[after]) for index, (node, action) in enumerate(listed) for after in actions[node][action]]
    by, heads = np.array(edges, int).reshape(-1, 2).T
    while True:
        by, heads = by[~is_exit[by]], heads[~is_exit[by]]
        graph = sparse.csr_matrix((np.ones(len(by)), (owners[by], heads)), shape=(len(actions), len(actions)))
        count, components = connected_components(graph, connection="strong")
        homes = components[owners]  # of each action
        crossing = homes[by] != components[heads]
        has_exit = np.isin(np.arange(count), homes[is_exit])
        has_goal = np.arange(count) == (-1 if goal is None else components[numbers[goal]])
        cores = _cores(homes[by[crossing]], components[heads[crossing]], has_exit | has_goal)
        leaves_core = np.isin(np.arange(len(listed)), by[crossing]) & (cores[homes] == homes)
        is_trapped = ~has_exit[homes] & ~np.isin(homes, homes[by[crossing]])  # a program must be able to act there too
        if not (leaves_core | is_trapped).any():
            regions = Groups(cores[components]).numbers.tolist()
            return dict(zip(actions, regions, strict=True)), set(compress(listed, is_exit))
        is_exit |= leaves_core | is_trapped


def _cores(tails: Ints, heads: Ints, is_core: Bools) -> Ints:
    """The component that names each one's region: the only core that its edges lead to, or else itself."""
    downstream = defaultdict(set)
    for tail, head in zip(tails.tolist(), heads.tolist(), strict=True):
        downstream[tail].add(head)
    cores = list(range(len(is_core)))
    for component in TopologicalSorter(downstream).static_order():
        reached = {cores[other] for other in downstream[component]}
        if len(reached) == 1 and not is_core[component]:
            cores[component] = reached.pop()
    return np.array(cores)
