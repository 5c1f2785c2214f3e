"""Solves sub-MDPs on a model, by the dynamic programming that the paper's section 4.2 suggests."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from alisp_py.mdp.arrays import Bools, Floats, Ints, selection
from alisp_py.mdp.decision_process import NEARLY_ONE, Mdp
from alisp_py.mdp.linear_system import LinearSystem
from alisp_py.mdp.policy_iteration import iterate_policies
from alisp_py.mdp.value_iteration import iterate_values
from hexq_compiler.levels import ARRIVED, Level, Value
from hexq_compiler.settings import SETTINGS
from hexq_compiler.transitions import State, as_states

REWARD, DISCOUNT, PSEUDO = range(3)  # the parts of a `Value`, as columns


def best_policy(mdp: Mdp) -> tuple[Floats, Ints]:
    """The values and the policy of a discounted process."""
    never = np.zeros(mdp.size, bool)
    return iterate_policies(mdp, never, iterate_values(mdp, never))


def solve_sub_mdp(owners: Ints, onward: sparse.csr_array, earned: Floats, usable: Bools | bool = True) -> Floats:
    """Each node's value, by part, under the policy with the most reward and pseudo-reward.

    The arguments are by option: its node, the discounted chance of each next node, and what it earns by part.
    """
    mdp = Mdp.of(owners, onward, earned[:, REWARD] + earned[:, PSEUDO])
    mdp.usable = mdp.or_else(mdp.usable & usable, mdp.usable)
    policy = best_policy(mdp)[1]
    return LinearSystem(mdp.chain(policy)).solve(earned[policy])


def solve_levels(levels: list[Level], discount: float) -> None:
    """Fills in the exit Q-function of every level."""
    for level in levels:
        for target in dict.fromkeys(target for targets in level.targets.values() for target in targets):
            # Values must exist even where a model's errors leave no path to the target.
            _solve_target(level, target, min(discount, NEARLY_ONE))


def _solve_target(level: Level, target: State, discount: float) -> None:
    """Definition 2 and equation 2. A node is a pair of an abstract state and action, or a state that one leads to."""
    starts = [each for each, region in level.regions.items() if target in level.targets[region]]
    if not (pairs := [(each, action) for each in starts for action in level.choices(each, target) if action]):
        return
    successors = [level.successors(*pair) for pair in pairs]
    states = list(dict.fromkeys(state for each in successors for _, state in each if state != level.model.goal))
    nodes = {key: node for node, key in enumerate([*pairs, *states])}

    def options() -> Iterator[tuple[int, Value, list[tuple[float, Any]]]]:
        for pair, afters in zip(pairs, successors, strict=True):
            ends = sum(chance for chance, state in afters if state not in nodes)
            arrives = sum(chance for chance, state in afters if level.is_at(level.abstract(state), target))
            earned = Value(level.internal[pair[0]][pair[1]].reward, discount * ends, level.pseudo_reward * arrives)
            yield nodes[pair], earned, [(discount * chance, state) for chance, state in afters if state in nodes]
        for state in states:
            here, below = level.abstract(state), level.values_below(state)
            for action in level.choices(here, target):
                reward, delay, _ = below.get(action.prefix if action else target[: level.start], ARRIVED)
                yield nodes[state], Value(reward, 0 if action else delay), [(delay, (here, action))] if action else []

    owners, earned, onward = zip(*options(), strict=True)
    cells = [(option, nodes[key], chance) for option, each in enumerate(onward) for chance, key in each]
    rows, columns, chances = np.array(cells).reshape(-1, 3).T
    matrix = selection(rows.astype(int), columns.astype(int), (len(owners), len(nodes)), chances)
    values = solve_sub_mdp(np.array(owners), matrix, np.array(earned)).tolist()
    for (abstract, action), value in zip(pairs, values, strict=False):
        level.exit_q[target, abstract][action] = Value(*value)


def is_safe(level: Level, states: Ints, q: Floats) -> bool:
    """Whether no choice would change if the level knew what follows it.

    With discounting, a large value after the exit can favour a faster, costlier route. What follows a target is one of
    the values `q` there. Those are by state and action, with NaN for an illegal one.
    """
    externals = defaultdict[State, list[float]](list)
    for prefix, least, most in zip(as_states(states[: level.width]), np.nanmin(q, 1), np.nanmax(q, 1), strict=True):
        externals[prefix] += least - SETTINGS.loss * abs(least), most  # the hierarchy may earn a little less
    bounds = {prefix: (min(each), max(each)) for prefix, each in externals.items()}
    for prefix in bounds:
        for target in bounds.keys() & level.targets[level.region(prefix)]:
            if len(choices := level.q(level.abstract(prefix), target, level.values_below(prefix))) > 1:
                reward, discount, pseudo = np.array([*choices.values()]).T
                scores = np.array([reward + pseudo, *(reward + discount * each for each in bounds[target])])
                own, *informed = np.isclose(scores, scores.max(axis=1, keepdims=True), rtol=1e-9, atol=0)
                if (own & ~np.all(informed, axis=0)).any():
                    return False
    return True
