"""What the kernel's slots stand for, as arrays."""

from __future__ import annotations

import numpy as np

from alisp_py.joint.schemes import EXTERNAL
from alisp_py.learning.graph import Graph
from alisp_py.learning.kernel.layout import NONE, START, TERMINAL, Records
from alisp_py.mdp.shrinkage import is_noisy, shrunk_means


def entries_of(graph: Graph, slots: Records) -> Records:
    """For each slot, the numbers of its reward, completion and external entries."""
    situations = graph.used("situations")[TERMINAL + 1 :]
    firsts, bindings = (situations[name][situations["exit"] == NONE] for name in ("slots", "binding"))
    owners = np.searchsorted(firsts, slots, side="right") - 1
    starts = bindings[owners] + graph.parts * (slots - firsts[owners])
    return graph.bindings[starts[:, None] + np.arange(EXTERNAL + 1)]


def actions_that(graph: Graph, *, end: bool) -> Records:
    """The slots of actions that have at some time ended an episode, or that have at some time not."""
    slots, edges = graph.used("slots"), graph.used("edges")
    have = np.bincount(edges["slot"], (edges["successor"] == TERMINAL) == end, len(slots)) > 0
    have[START] = False
    return np.flatnonzero(have & (slots["callee"] == 0))


def shrink_rewards(graph: Graph, standard_errors: float) -> None:
    """Sets the slots' `shrinkage`, in a world where an episode can end but need not.

    Elsewhere no cycle can outlast its rivals, and the sample means are the better guide. One action tends to pay the
    same in many states, so its slots form a group.
    """
    slots = graph.used("slots")
    totals = slots["weight"], slots["rewards"], slots["squared_rewards"]
    if not is_noisy(*totals).any():
        return
    slots["shrinkage"], numbers, ending = 0, actions_that(graph, end=False), actions_that(graph, end=True)
    if not len(ending) or 2 * np.isin(numbers, ending).sum() >= len(numbers):
        return
    counts, sums, squares = (each[numbers] for each in totals)
    actions = np.unique([name.arguments for name in graph.tables.items], return_inverse=True)[1]
    groups = actions[graph.names["table"][entries_of(graph, numbers).max(axis=1)]]
    means = shrunk_means(groups, counts, sums, squares, standard_errors)
    slots["shrinkage"][numbers] = counts * means - sums
