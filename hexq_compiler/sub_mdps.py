"""Solves each level's sub-MDPs on the model, by the dynamic programming that the paper's section 4.2 suggests."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from alisp_py.mdp.arrays import Floats, Ints, selection
from alisp_py.mdp.decision_process import NEARLY_ONE, Mdp
from alisp_py.mdp.linear_system import LinearSystem
from alisp_py.mdp.policy_iteration import iterate_policies
from hexq_compiler.levels import ARRIVED, Level, Value
from hexq_compiler.settings import SETTINGS
from hexq_compiler.transitions import State, as_states


def solve_levels(levels: list[Level], discount: float) -> None:
    """Fills in the exit Q-function of every level."""
    for level in levels:
        for target in dict.fromkeys(target for targets in level.targets.values() for target in targets):
            # Values must exist even where a model's errors leave no way to the target.
            _solve_sub_mdp(level, target, min(discount, NEARLY_ONE))


def is_safe(level: Level, states: Ints, q: Floats) -> bool:
    """Whether no choice would change if the level knew what follows it. Under a discount, that may be worth a hurry.

    What follows a target is one of the values `q` there. Those are by state and action, with NaN for an illegal one.
    """
    externals = defaultdict[State, list[float]](list)
    for prefix, least, most in zip(as_states(states[: level.width]), np.nanmin(q, 1), np.nanmax(q, 1), strict=True):
        externals[prefix] += least - SETTINGS.loss * abs(least), most  # the hierarchy may earn a little less
    bounds = {prefix: (min(each), max(each)) for prefix, each in externals.items()}
    for prefix in bounds:
        for target in bounds.keys() & level.targets[level.region(prefix)]:
            if len(choices := level.q(level.place(prefix), target, level.values_below(prefix))) > 1:
                reward, discount, pseudo = np.array([*choices.values()]).T
                scores = np.array([reward + pseudo, *(reward + discount * each for each in bounds[target])])
                own, *informed = np.isclose(scores, scores.max(axis=1, keepdims=True), rtol=1e-9, atol=0)
                if (own & ~np.all(informed, axis=0)).any():
                    return False
    return True


def _solve_sub_mdp(level: Level, target: State, discount: float) -> None:
    """Definition 2 and equation 2, for the way to one target. Its nodes are the states where a move may end."""
    target_place = level.target_places.get(target)
    arrivals = {
        (place, option): level.successors(place, option)
        for place, region in level.regions.items()
        if target in level.targets[region]
        for option in level.choices(place, target)
        if option
    }
    states = [state for each in arrivals.values() for _, state in each if state != level.model.goal]
    states = states or [target or as_states(level.model.met[:, :1])[0]]  # an MDP cannot be empty
    nodes = {state: node for node, state in enumerate(dict.fromkeys(states))}

    # What each move's own action earns and leads to. A last row stands for handing over to the level below.
    moves = {key: number for number, key in enumerate(arrivals)}
    earned, cells = np.zeros((len(moves) + 1, len(Value._fields))), []
    earned[-1] = ARRIVED
    for (place, option), number in moves.items():
        earned[number, 0] = level.moves[place][option].reward
        for chance, state in arrivals[place, option]:
            earned[number, 2] += level.prize * chance * (level.place(state) == target_place)
            if state in nodes:
                cells.append((number, nodes[state], discount * chance))
            else:
                earned[number, 1] += discount * chance
    rows, columns, chances = np.array(cells).reshape(-1, 3).T
    onward = selection(rows.astype(int), columns.astype(int), (len(earned), len(nodes)), chances)

    # Each choice at a node is the way to a lower target, and then one of those rows.
    choices = []
    for state, node in nodes.items():
        place, below = level.place(state), level.values_below(state)
        for choice in level.choices(place, target):
            way = below.get(choice.state if choice else target[: level.start], ARRIVED)
            choices.append((node, moves[place, choice] if choice else len(moves), way.reward, way.discount))
    owners, then, way_rewards, way_discounts = np.array(choices).T
    lead = selection(np.arange(len(choices)), then.astype(int), (len(choices), len(earned)), way_discounts)
    rewards = lead @ earned
    rewards[:, 0] += way_rewards
    mdp = Mdp.of(owners.astype(int), lead @ onward, rewards[:, 0] + rewards[:, 2])
    policy = iterate_policies(mdp, np.zeros(mdp.size, bool))[1]

    completions = earned + onward @ LinearSystem(mdp.chain(policy)).solve(rewards[policy])
    for (place, option), completion in zip(moves, completions.tolist(), strict=False):
        level.exit_q[target, place][option] = Value(*completion)
