"""Recursive optimality, as MAXQ has it: each subroutine does its best until it returns, given what its callees do.

So the levels are solved from the deepest up, each with the policies below it held fixed.
"""

from __future__ import annotations

import numpy as np

from alisp_py.exact.solver.greedy import pass_gates, would_idle
from alisp_py.exact.solver.process import Process
from alisp_py.mdp.optimum import Optimum, optimise
from alisp_py.mdp.policy_iteration import TIE


def optimise_recursively(process: Process, method: str) -> Optimum:
    """The values are what each node earns until its subroutine returns."""
    usable, idles = process.mdp.usable.copy(), np.zeros(process.mdp.size, bool)
    by_level = []
    for level in process.deepest_first():
        here, unbarred = process.at(level), pass_gates(process, level, idles).open
        nodes, options = slice(here.size), slice(len(unbarred))  # this level's share of `mdp`
        usable[level.options] = here.or_else(unbarred & here.usable, here.usable)
        mdp = process.until_return(level, usable)
        found = optimise(mdp, method)
        usable[level.options] = mdp.marked(found.policy)[options]

        values, best = found.values[nodes], found.policy[nodes]
        totals = np.where(np.abs(values) <= TIE * np.abs(values).max(), 0.0, values)
        totals = np.where(unbarred[best] & found.viable[best], totals, -np.inf)
        idles[level.nodes] = would_idle(here, process.is_exit[level.options] & unbarred, best, totals)
        # Options behind a closed gate, too, need their values.
        viable = here.usable & ~mdp.risks(~mdp.offers(found.viable))[options]
        q, tied, policy = found.q[options], found.tied[options], best + level.options.start
        by_level.append(Optimum(values, q, viable, tied, found.restful[nodes], policy, found.stops[nodes]))
    return Optimum(*map(np.concatenate, zip(*by_level[::-1], strict=True)))
