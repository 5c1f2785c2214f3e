"""The options that are still reachable when a callee may return without acting, given bounds on the learner's errors.

A call that is taken must act, so a callee that could return at once has an opening without its exits. If the callee
is sure to return, only exploration leads there. What it chooses there is then no choice of the program's policy.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from alisp_py.exact.safety.external_errors import Bounds
from alisp_py.exact.solver.greedy import pass_gates
from alisp_py.exact.solver.solved import Solved
from alisp_py.mdp.arrays import NONE, Bools


class OpenOptions(NamedTuple):
    sure: Bools  # the options that are open whatever the errors
    possible: Bools  # those that may be
    consulted: Bools  # the nodes whose choice may be followed, or may sway a caller


def open_options(solved: Solved, bounds: Bounds) -> OpenOptions:
    process, mdp, optimum, slack = solved.process, solved.process.mdp, solved.optimum, bounds.slack
    if (process.gate == NONE).all():
        return OpenOptions(mdp.usable, mdp.usable, np.ones(mdp.size, bool))
    surely, possibly = np.zeros((2, len(mdp.usable)), bool)
    must_idle, may_idle = np.zeros((2, mdp.size), bool)
    lowest, highest = (optimum.values + error for error in bounds.at_nodes())
    for layer in reversed(process.layers):
        here, options, nodes = process.at(layer), layer.options, layer.nodes
        least, most = pass_gates(process, layer, must_idle), pass_gates(process, layer, may_idle)
        surely[options], possibly[options] = least.reached & ~most.passable, most.reached & ~least.passable
        exits = process.is_exit[options]
        acting_may_lose = (lowest[nodes] <= slack) | ~here.offers(~exits & surely[options])
        must_idle[nodes] = here.offers(exits & surely[options]) & (highest[nodes] < -slack)
        may_idle[nodes] = here.offers(exits & possibly[options]) & acting_may_lose
    # Where the gates leave nothing, the runtime ignores them.
    sure = mdp.usable & (surely | ~mdp.offers(possibly & mdp.usable)[mdp.owner])
    possible = mdp.usable & (possibly | ~mdp.offers(surely & mdp.usable)[mdp.owner])

    # `highest` is that of the optimal options. To be left out, an opening must idle whichever it would choose.
    tempting = possibly & mdp.usable & (optimum.q + bounds.high >= -slack)
    consulted = ~(process.must_act & must_idle) | mdp.offers(tempting)
    consulted[process.target[possibly & process.is_call]] = True
    return OpenOptions(sure, possible, process.with_callees(consulted, possible))
