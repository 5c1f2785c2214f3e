"""SSR-equivalence, Definition 4 of the ALisp paper, which makes an abstraction hold while the policy is still bad.

Distributions over next entries are compared by the `contexts`' hashes, while callees follow an arbitrary random policy.
Hashes are arbitrary too, so distributions that have the same mean hash are the same.

Condition 3, that the abstraction determines the policy, needs no test of its own. Wherever a choice may depend on the
external entries, those are part of its node's hash. So nodes that might choose differently count as different.
"""

from __future__ import annotations

from typing import NamedTuple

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


class Violations(NamedTuple):
    """The options whose entry for a part has members that break SSR-equivalence."""

    reward: Bools
    completion: Bools
    external: Bools


def ssr_equivalence_violations(solved: Solved, contexts: Contexts) -> Violations:
    """Definition 4: an entry's members have the same chances of each next entry (1), and the same reward (2)."""
    process, pools = solved.process, solved.entries.stored
    hashes = np.column_stack([np.ones(process.mdp.size), contexts.inner_hashes, contexts.outer_hashes])
    returned, inner, outer = _next_means(solved, contexts.inner_hashes, hashes).T
    # Where a call's discount is a factor of its own, only the distribution given a return must agree.
    is_factor = process.is_call & process.menus.scheme.factored
    chances, counted = np.where(is_factor, 0.0, returned), ~is_factor | (returned > 0)
    return Violations(
        _unequal(pools[REWARD], process.mdp.rewards, process.is_action),
        _unequal(pools[COMPLETION], ratio(inner, returned) + chances, counted),
        _unequal(pools[EXTERNAL], ratio(outer, returned) + chances, counted) & contexts.varies[process.mdp.owner],
    )


def ssr_by_subroutine(process: Process, violations: Violations) -> dict[str, bool]:
    """Whether each subroutine's reward and completion entries are SSR-equivalent."""
    failing = {step.site.function for step in process.steps_among(violations.reward | violations.completion)}
    functions = (step.site.function for step in process.steps_among(~process.is_exit))
    return {str(function): function not in failing for function in functions}


def _next_means(solved: Solved, hashes: Floats, values: Floats) -> Floats:
    """For each option, the expected values at its subroutine's next node. Callees choose at random, by their hashes."""
    lifted, usable = solved.lifted, solved.process.mdp.usable
    rows = np.flatnonzero(usable[lifted.option] & ~lifted.is_own)
    owners = lifted.owner[rows]
    weights = 2 + np.sin(11 * hashes[lifted.node[owners]] + 3 * (rows - lifted.first[owners]))
    policy = selection(owners, rows, lifted.transitions.shape[::-1], weights / np.bincount(owners, weights)[owners])
    chain, known = policy @ lifted.passing, np.zeros((len(lifted.node), values.shape[1]))
    known[lifted.own_vertex] = values
    returning = reachable(chain.T.tocsr(), known[:, 0] > 0)
    return lifted.onward @ LinearSystem(without_rows(chain, ~returning)).solve(known)


def _unequal(pool: Pool, values: Floats, counted: Bools) -> Bools:
    """The options whose entry has counted members with different values."""
    spread = pool.highest(np.where(counted, values, -np.inf)) - pool.lowest(np.where(counted, values, np.inf))
    return pool.read(spread > SLACK * np.abs(values).max())
