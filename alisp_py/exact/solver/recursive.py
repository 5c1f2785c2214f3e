"""Recursive optimality, as MAXQ has it: each subroutine does its best until it returns, given what its callees do.

So the layers are solved from the deepest up, each with the policies below it held fixed.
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
    by_layer = []
    for layer in reversed(process.layers):
        here, is_open = process.at(layer), pass_gates(process, layer, idles).open
        nodes, options = slice(here.size), slice(len(is_open))  # this layer's share of `mdp`
        usable[layer.options] = here.or_else(is_open & here.usable, here.usable)
        mdp = process.until_return(layer, usable)
        found = optimise(mdp, method)
        usable[layer.options] = mdp.marked(found.policy)[options]

        values, best = found.values[nodes], found.policy[nodes]
        totals = np.where(np.abs(values) <= TIE * np.abs(values).max(), 0.0, values)
        totals = np.where(is_open[best] & found.viable[best], totals, -np.inf)
        idles[layer.nodes] = would_idle(here, process.is_exit[layer.options] & is_open, best, totals)
        # Options behind a closed gate, too, need their values.
        viable = here.usable & ~mdp.risks(~mdp.offers(found.viable))[options]
        q, tied, policy = found.q[options], found.tied[options], best + layer.options.start
        by_layer.append(Optimum(values, q, viable, tied, found.restful[nodes], policy, found.stops[nodes]))
    return Optimum(*map(np.concatenate, zip(*by_layer[::-1], strict=True)))
