"""SSR-equivalence, Definition 4 of the ALisp paper, which makes an abstraction hold while the policy is still bad.

The members of an entry must have the same distribution over next entries, under every policy that the tables can
hold. Each node has an arbitrary mark that stands for its entries, and callees follow an arbitrary random policy.
Distributions that then have the same mean mark are the same.
"""

from __future__ import annotations

import numpy as np

from alisp_py.exact.safety.contexts import Contexts
from alisp_py.exact.safety.proof import SLACK
from alisp_py.exact.solver.entries import Pool
from alisp_py.exact.solver.process import Process
from alisp_py.exact.solver.solved import Solved
from alisp_py.joint.schemes import COMPLETION, EXTERNAL, REWARD
from alisp_py.mdp.arrays import Bools, Floats, ratio, selection, without_rows
from alisp_py.mdp.graph import reachable
from alisp_py.mdp.linear_system import LinearSystem


def ssr_violations(solved: Solved, contexts: Contexts) -> tuple[Bools, Bools]:
    """The options whose completion entry, and those whose external entry, breaks condition 1."""
    process, pools = solved.process, solved.entries.stored
    inner, outer = contexts.inner_marks, contexts.outer_marks
    returned, inner, outer = _next_means(solved, inner, np.column_stack([np.ones(len(inner)), inner, outer])).T
    # Where a call's discount is a factor of its own, only the distribution given a return must agree.
    is_factor = process.is_call & process.menus.scheme.factored
    chances, counted = np.where(is_factor, 0.0, returned), ~is_factor | (returned > 0)
    completion = _unequal(pools[COMPLETION], ratio(inner, returned) + chances, counted)
    external = _unequal(pools[EXTERNAL], ratio(outer, returned) + chances, counted)
    return completion, external & contexts.varies[process.mdp.owner]


def ssr_by_subroutine(solved: Solved, violations: Bools) -> dict[str, bool]:
    """Whether each subroutine's completion entries meet condition 1, and its reward entries condition 2."""
    process = solved.process
    broken = violations | _unequal(solved.entries.stored[REWARD], process.mdp.rewards, process.is_action)
    failing = {process.step(option).site.function for option in _one_of_each_template(process, broken)}
    functions = (process.step(option).site.function for option in _one_of_each_template(process, ~process.is_exit))
    return {str(function): function not in failing for function in functions}


def _one_of_each_template(process: Process, among: Bools) -> list[int]:
    options = np.flatnonzero(among)
    return options[np.unique(process.template[options], return_index=True)[1]].tolist()


def _next_means(solved: Solved, marks: Floats, values: Floats) -> Floats:
    """For each option, the expected values at its subroutine's next node. Callees choose at random, by their marks."""
    lifted, usable = solved.lifted, solved.process.mdp.usable
    rows = np.flatnonzero(usable[lifted.option] & ~lifted.is_own)
    owners = lifted.owner[rows]
    weights = 2 + np.sin(11 * marks[lifted.node[owners]] + 3 * (rows - lifted.first[owners]))
    policy = selection(owners, rows, lifted.transitions.shape[::-1], weights / np.bincount(owners, weights)[owners])
    chain, known = policy @ lifted.passing, np.zeros((len(lifted.node), values.shape[1]))
    known[lifted.own_vertex] = values
    returning = reachable(chain.T.tocsr(), known[:, 0] > 0)
    return lifted.onward @ LinearSystem(without_rows(chain, ~returning)).solve(known)


def _unequal(pool: Pool, values: Floats, counted: Bools) -> Bools:
    """The options whose entry has counted members with different values."""
    spread = pool.highest(np.where(counted, values, -np.inf)) - pool.lowest(np.where(counted, values, np.inf))
    return pool.read((spread > SLACK * np.abs(values).max()).astype(float)) > 0
