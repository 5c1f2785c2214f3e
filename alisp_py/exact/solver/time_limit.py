"""The most that any policy can earn within a time limit, even one that sees the time."""

from __future__ import annotations

import numpy as np

from alisp_py.exact.solver.process import Process
from alisp_py.mdp.arrays import Ints, spans, starts_of
from alisp_py.mdp.optimum import Optimum
from alisp_py.mdp.policy_iteration import TIE


def backward_induction(process: Process, optimum: Optimum) -> float:
    """The finite-horizon optimum (Puterman, section 4.5). Only actions use up a step."""
    mdp, values = process.undiscounted, np.zeros(process.mdp.size)
    watched = mdp.offers(optimum.viable)  # the other values fall for ever
    order = _in_order_of_time(process)
    for _ in range(process.task.episode_limit):
        acting, before, values = mdp.backup(values), values, np.zeros(mdp.size)
        for nodes, options, firsts in order:
            q = np.where(process.takes_time[options], acting[options], values[process.onward[options]])
            values[nodes] = np.maximum.reduceat(np.where(mdp.usable[options], q, -np.inf), firsts)
        if np.abs(values - before)[watched].max() <= TIE * np.abs(values[watched]).max():
            break
    return float(process.starts @ values)


def _in_order_of_time(process: Process) -> list[tuple[Ints, Ints, Ints]]:
    """Groups of nodes, each after all that it leads to in no time; with their options, and where each node's begin."""
    mdp, groups = process.undiscounted, list[tuple[Ints, Ints, Ints]]()
    is_instant, waiting = mdp.usable & ~process.takes_time, np.ones(mdp.size, bool)
    while len(nodes := np.flatnonzero(waiting & ~mdp.offers(is_instant & waiting[process.onward]))):
        groups.append((nodes, spans(mdp.first, nodes), starts_of(np.diff(mdp.first)[nodes])[:-1]))
        waiting[nodes] = False
    return groups
