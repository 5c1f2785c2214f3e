"""Holds a hierarchy against the best flat policy on the same model, and merges levels that lose value."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from itertools import pairwise, product
from math import dist, inf
from typing import NamedTuple

import numpy as np

from hexq_compiler.hierarchy.levels import ARRIVED, WHOLE_TASK, Level, decompose, is_complete
from hexq_compiler.hierarchy.planning import SubMDP, solve
from hexq_compiler.modelling.experience import State
from hexq_compiler.modelling.model import Model

SMALL_WORLD = 40_000  # states times actions, up to which a world is swept in full and solved flat
TOLERANCE = 0.02  # the share of the value that a noisy world's hierarchy may lose
ROUNDING = 1e-3
ENDLESS = 1e5  # steps in an episode


def small_world(model: Model) -> list[State] | None:
    return model.reachable(SMALL_WORLD / len(model.actions))


class FlatSolution:
    """The best policy on a model, with no hierarchy in its way."""

    def __init__(self, model: Model, discount: float) -> None:
        self.model = model
        self.level = Level(model, None, len(model.order))
        self.mdp = mdp = SubMDP(self.level, WHOLE_TASK, discount, model.starts)
        self.start = np.array([model.starts[state] for state in mdp.nodes]) / model.starts.total()
        self.visits = mdp.plan.visits(self.start)
        self.choices = [(option.action, self.level.moves[place][option]) for place, option in mdp.rows if option]
        # A value near zero may be the sum of large costs and prizes, so those set a floor to the scale.
        turnover = self.visits @ np.abs(mdp.table.rewards[mdp.plan.rows])
        self.scale = float(max(abs(self.start @ mdp.plan.values), turnover / 10))
        self.is_noisy = any(rule.is_noisy for _, rule in self.choices)

    @property
    def every_start_can_end(self) -> bool:
        return bool(self.mdp.can_end[self.start > 0].all())

    def is_matched_by(self, top: Level) -> bool:
        """Whether a solved hierarchy is as good: from every start, or on average if the world is noisy."""
        if self.visits.sum() > ENDLESS:  # then a value is set by how steps are counted, which differs
            return False
        values = [max(top.values(state).values()).reward for state in self.model.starts]
        losses = self.mdp.plan.values[: len(values)] - values
        if self.is_noisy:
            return bool(self.start[: len(values)] @ losses <= TOLERANCE * self.scale)
        return bool(losses.max() <= ROUNDING * self.scale)


class Hierarchy(NamedTuple):
    """Solved levels, lowest first. `lost_value` says that the result is flat because all others were turned down."""

    levels: list[Level]
    lost_value: bool = False


def best_hierarchy(model: Model, discount: float) -> Hierarchy:
    """The finest hierarchy that loses no value. A world too large to solve flat takes the first on trust."""
    can_judge = discount < 1 or small_world(model) is not None
    flat = cache(lambda model: FlatSolution(model, discount))
    lost_value = False
    for levels in _candidates(model, can_judge):
        if len(levels) == 1 or not is_complete(levels):
            continue
        solve(levels, discount)
        top = levels[-1]
        if not can_judge:
            return Hierarchy(levels)
        if flat(top.model).is_matched_by(top):
            states = top.model.reachable(inf) or []
            if discount == 1 or _needs_no_external(levels, states):
                for level in levels:
                    level.detours = level.detours and _takes_detours(level, states)
                return Hierarchy(levels)
        lost_value = True
    level = flat(model).level
    level.completions = flat(model).mdp.completions()
    return Hierarchy([level], lost_value)


def _takes_detours(level: Level, states: list[State]) -> bool:
    return any(
        level.best(place, target, level.values_below(prefix))[1]
        for prefix in dict.fromkeys(state[: level.width] for state in states)
        for target, place in level.target_places.items()
        if place == level.place(prefix)
    )


def _needs_no_external(levels: list[Level], states: list[State]) -> bool:
    """Whether each sub-MDP's best choices stay the best, whatever follows it.

    Under a discount a prize ahead is worth hurrying for, and a penalty is worth putting off. Values
    are linear in what follows, so it is enough to try the least and the most that can.
    """
    externals = [0.0]
    for above, level in pairwise(reversed(levels)):
        follows = [value.followed_by(e) for value, e in product(above.completions.values(), externals)]
        follows += externals if above.target_places else []  # it also hands over for its own target
        margin = TOLERANCE * max(map(abs, follows)) if level.model.noisy_actions else 0  # for sampling error
        externals = [min(follows) - margin, max(follows) + margin]
        for prefix in dict.fromkeys(state[: level.width] for state in states):
            place, below = level.place(prefix), level.values_below(prefix)
            for target in level.targets[level.region(prefix)]:
                values = [value for value, _ in level.scores(place, target, below)]
                ours = max(values, default=ARRIVED)
                # A tie counts too: the other choice might then be taken, and the completions would differ.
                others = [value for value in values if dist(value, ours) > 1e-7]
                if any(v.followed_by(e) > ours.followed_by(e) - 1e-9 for v, e in product(others, externals)):
                    return False
    return True


def _candidates(model: Model, can_judge: bool) -> Iterator[list[Level]]:
    """Hierarchies from the simplest to read to the most cautious."""
    if model.goal:
        yield decompose(model)
        model = Model(model.experience, model.order, seek_goal=False)
    if can_judge:
        yield decompose(model)
    joined: set[int] = set()
    yield (levels := decompose(model, detours=True))
    while len(levels) > 2:
        borders = [level.width for level in levels[:-1]]
        for border in borders:
            yield decompose(model, joined={*joined, border}, detours=True)
        joined.add(borders[0])
        levels = decompose(model, joined=joined, detours=True)
