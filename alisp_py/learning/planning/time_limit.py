"""What the time limit does to a plan.

With no declared discount the goal is the mean return, in which the limit counts. Tables cannot see the time, but a
discount makes a policy hurry, and makes a task with no end bounded. It is used only where it earns more.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from alisp_py.learning.kernel.layout import NONE, START, TERMINAL
from alisp_py.learning.run import Run
from alisp_py.mdp.markov_chain import Chain, Horizon

HORIZONS = (2, 1, 1 / 2, 1 / 4, 1 / 8)  # as multiples of the limit; a discount's horizon is 1 / (1 - discount)
NEGLIGIBLE = 1e-4  # as a share of the return


def earns_more(one: Horizon, other: Horizon) -> bool:
    return one.mean_return > other.mean_return + NEGLIGIBLE * abs(other.mean_return)


def discounts_for(limit: int) -> list[float]:
    return [1.0, *(1 - 1 / (limit * share) for share in HORIZONS if limit * share > 1)]


def within_limit(run: Run, limit: int) -> Horizon:
    """How the greedy policy of the last plan fares in the Markov chain that the counts make of the situations."""
    situations, slots, edges = map(run.graph.used, ("situations", "slots", "edges"))
    run.call("greedy_slots", taken := np.zeros(len(situations), np.int64))
    edges = edges[1:][edges["successor"][1:] != TERMINAL]
    weights = np.append(np.where(slots["weight"] > 0, slots["weight"], 1), 1)  # the last row is that of NONE
    chances = edges["weight"] / weights[edges["slot"]]
    successors = sparse.csr_array((chances, (edges["slot"], edges["successor"])), (len(weights), len(situations)))
    taken[taken == NONE] = len(slots)
    chain = Chain(successors[taken], (np.append(slots["rewards"], 0) / weights)[taken])
    return chain.within(successors[[START]].toarray()[0], limit)
