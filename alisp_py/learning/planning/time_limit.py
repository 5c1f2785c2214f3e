"""What the time limit does to a plan.

With no declared discount the goal is the mean return, in which the limit counts. Tables cannot see the time, but a
discount makes a policy hurry, and makes a task with no end bounded. It is used only where it earns more.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from alisp_py.learning.graph import Graph
from alisp_py.learning.kernel.layout import NONE, START, TERMINAL
from alisp_py.learning.planning.slots import actions_that
from alisp_py.learning.run import Run
from alisp_py.mdp.markov_chain import Chain, Horizon


def may_pay_to_stall(graph: Graph, limit: int) -> bool:
    """Whether every step costs, and yet the last plan costs more than the cheapest step would until the limit."""
    situations, slots, edges = map(graph.used, ("situations", "slots", "edges"))
    starts, actions = edges[1:][edges["slot"][1:] == START], slots[actions_that(graph, end=False)]
    cheapest = ((actions["rewards"] + actions["shrinkage"]) / actions["weight"]).max() if len(actions) else 0.0
    planned = starts["weight"] @ situations["total"][starts["successor"]]
    return bool(cheapest < 0 and planned < limit * cheapest * slots["weight"][START])


def within_limit(run: Run, limit: int) -> Horizon:
    """How the greedy policy of the last plan fares in the Markov chain that the counts make of the situations."""
    situations, slots, edges = map(run.graph.used, ("situations", "slots", "edges"))
    run.call("greedy_slots", taken := np.zeros(len(situations), np.int64))
    edges = edges[1:][edges["successor"][1:] != TERMINAL]
    weights = np.append(np.where(slots["weight"] > 0, slots["weight"], 1), 1)  # the last row is that of NONE
    chances = edges["weight"] / weights[edges["slot"]]
    successors = sparse.csr_array((chances, (edges["slot"], edges["successor"])), (len(weights), len(situations)))
    taken[taken == NONE] = len(slots)
    chain = Chain(successors[taken], (np.append(slots["rewards"] + slots["shrinkage"], 0) / weights)[taken])
    return chain.within(successors[[START]].toarray()[0], limit)
