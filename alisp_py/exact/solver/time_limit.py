"""The best mean return within a time limit. A policy has no clock, so it is sought through the choice of a discount."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from math import inf, log2

import numpy as np

from alisp_py.exact.solver.process import Process
from alisp_py.mdp.arrays import Ints, spans, starts_of
from alisp_py.mdp.decision_process import NEARLY_ONE
from alisp_py.mdp.optimum import Optimum
from alisp_py.mdp.policy_iteration import TIE

NEGLIGIBLE = 1e-5  # the share of the mean return that is not worth a search
LONGEST = 4  # horizons are tried up to 2^LONGEST times the limit


def limit_matters(process: Process, optimum: Optimum) -> bool:
    """Whether even a policy with a clock could earn more within the limit than the undiscounted optimum does."""
    bound = _backward_induction(process, optimum)
    return process.mean_return(optimum.policy) < bound - NEGLIGIBLE * abs(bound)


def best_discount(limit: int, mean_return: Callable[[float], float]) -> float:
    """Tries horizons 1 / (1 - γ) that halve, and then looks closer round the best. A tie goes to the longer one."""

    def discount(exponent: float) -> float:
        return 1 - 2.0**-exponent

    earned, best = cache(lambda exponent: mean_return(discount(exponent))), inf
    longest = log2(limit) + LONGEST

    def consider(*exponents: float) -> None:
        nonlocal best
        for each in exponents:
            if each >= 0 and earned(each) - TIE * abs(earned(each)) > earned(best):
                best = each

    consider(-log2(1 - NEARLY_ONE), *np.arange(longest, 0, -1), 0)
    for step in (1 / 2, 1 / 4):
        consider(best + step, best - step)
    return discount(best)


def _backward_induction(process: Process, optimum: Optimum) -> float:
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
