"""The best mean return within a time limit, for a *stationary* policy: one that cannot see the time.

No quick method is sure to find that. Backward induction gives what a policy that saw the time would earn, and often the
undiscounted optimum earns as much. If not, discounts are tried, and then the policy is improved for the limit itself.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from alisp_py.exact.solver.process import Process
from alisp_py.exact.solver.solved import Solved
from alisp_py.joint.task import Task
from alisp_py.mdp.arrays import Bools, Floats, Ints, spans, starts_of
from alisp_py.mdp.decision_process import NEARLY_ONE
from alisp_py.mdp.discount_search import best_plan, discounts_between
from alisp_py.mdp.policy_iteration import TIE, UnboundedError

NEGLIGIBLE = 1e-5  # the share of the mean return that is not worth a search
LONGEST = 16  # horizons are tried up to so many times the limit
IMPROVEMENTS = 4  # from each first policy
MAX_STEPS, MAX_VALUES = 1_000, 10_000_000  # for those, which keep the value of every option at every step


def seeks_mean_return(task: Task) -> bool:
    return task.time_limited and not task.discount_declared


def bounded(solved: Solved) -> Solved:
    """The solution at the task's discount, unless only the time limit bounds its values."""
    return solved if solved.is_bounded or not seeks_mean_return(solved.process.task) else _best_discount(solved, np.inf)


def for_the_goal(solved: Solved) -> Solved:
    """The solution at the declared discount, or else the one that earns most within the time limit."""
    process, limit = solved.process, solved.process.task.episode_limit
    if not seeks_mean_return(process.task):
        return solved
    is_small = limit <= MAX_STEPS and limit * len(process.template) <= MAX_VALUES
    may_improve = is_small and solved.is_exact and not solved.recursive
    enough = _enough(solved) if solved.is_bounded or may_improve else np.inf
    with suppress(UnboundedError):
        if process.mean_return(solved.hierarchical.policy) >= enough and process.value(solved.policy) is not None:
            return solved
    best = _best_discount(solved, enough)
    if not may_improve or _mean_return(best) >= enough:
        return best
    policies = *_improvements(process, process.mdp.usable), *_improvements(process, process.mdp.marked(best.policy))
    improved = Solved(solved.discounted(1 - 1 / limit).process, solved.method, max(policies, key=process.mean_return))
    gain = _mean_return(improved) - _mean_return(best)
    return improved if gain > NEGLIGIBLE * abs(_mean_return(best)) else best


def _best_discount(solved: Solved, enough: float) -> Solved:
    discounts = 1.0, NEARLY_ONE, *discounts_between(LONGEST * solved.process.task.episode_limit), 0.0
    return best_plan(discounts, solved.discounted, _mean_return, margin=TIE, refinements=2, enough=enough)


def _mean_return(solved: Solved) -> float:
    try:
        return solved.process.mean_return(solved.policy)
    except UnboundedError:
        return -np.inf


def _enough(solved: Solved) -> float:
    """Almost the most that any policy can earn, even one that sees the time."""
    process, values = solved.process, np.zeros(solved.process.mdp.size)
    # The values of nodes with no viable option fall for ever, so the test of convergence leaves them out.
    watched = process.mdp.offers(solved.hierarchical.viable) if solved.is_bounded else slice(None)
    for _, latest in _backward_induction(process, process.mdp.usable):
        before, values = values, latest
        if np.abs(values - before)[watched].max() <= TIE * np.abs(values[watched]).max():
            break
    most = float(process.starts @ values)
    return most - NEGLIGIBLE * abs(most)


def _improvements(process: Process, among: Bools) -> Iterator[Ints]:
    """Policy iteration in which an option's Q is summed over all the times at which its node is visited.

    The first policy is the best that keeps to these options, and may see the time.
    """
    mdp, backwards = process.undiscounted, process.undiscounted.transitions.T.tocsr()
    for _ in range(IMPROVEMENTS):
        arriving, sums = process.starts, np.zeros(len(among))
        for q, _ in reversed(list(_backward_induction(process, among))):
            taken, here, arriving = mdp.marked(mdp.greedy(q, among)), arriving, np.zeros(mdp.size)
            while here.any():  # on through calls and exits
                visits = here[mdp.owner]
                sums += visits * q
                arriving += backwards @ (visits * (taken & process.takes_time))
                here = backwards @ (visits * (taken & ~process.takes_time))
        yield (policy := mdp.greedy(sums, mdp.usable))
        among = mdp.marked(policy)


def _backward_induction(process: Process, among: Bools) -> Iterator[tuple[Floats, Floats]]:
    """Q, and the best values among these options, with one step left, two, and so on (Puterman, section 4.5)."""
    mdp, values, order = process.undiscounted, np.zeros(process.mdp.size), list(_in_order_of_time(process))
    for _ in range(process.task.episode_limit):
        q, values = mdp.backup(values), np.zeros(mdp.size)
        for nodes, options, firsts in order:  # only actions use up a step
            q[options] = np.where(process.takes_time[options], q[options], values[process.onward[options]])
            values[nodes] = np.maximum.reduceat(np.where(among[options], q[options], -np.inf), firsts)
        yield q, values


def _in_order_of_time(process: Process) -> Iterator[tuple[Ints, Ints, Ints]]:
    """Groups of nodes, each after all that it leads to in no time; with their options, and where each node's begin."""
    mdp = process.undiscounted
    is_instant, waiting = mdp.usable & ~process.takes_time, np.ones(mdp.size, bool)
    while len(nodes := np.flatnonzero(waiting & ~mdp.offers(is_instant & waiting[process.onward]))):
        yield nodes, spans(mdp.first, nodes), starts_of(np.diff(mdp.first)[nodes])[:-1]
        waiting[nodes] = False
