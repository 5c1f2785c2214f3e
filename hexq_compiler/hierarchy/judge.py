"""Holds a hierarchy against the best flat policy on the same model, and merges levels that lose value."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from itertools import pairwise, product
from math import dist
from typing import NamedTuple

from hexq_compiler.exits import Model
from hexq_compiler.experience import State
from hexq_compiler.hierarchy.flat import TOLERANCE, FlatSolution
from hexq_compiler.levels import ARRIVED, Level, Value, decompose, is_complete
from hexq_compiler.sub_mdps import solve


class Hierarchy(NamedTuple):
    """Solved levels, lowest first. `lost_value` says that the result is flat because all others were turned down."""

    levels: list[Level]
    lost_value: bool = False


def best_hierarchy(model: Model, discount: float) -> Hierarchy:
    """The finest hierarchy that loses no value. A world too large to solve flat takes the first on trust."""
    can_judge = discount < 1 or bool(model.states_if_small)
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
            states = top.model.all_states
            if discount == 1 or _needs_no_external(levels, states):
                for level in levels:
                    level.detours = level.detours and _takes_detours(level, states)
                return Hierarchy(levels)
        lost_value = True
    flat(model).mdp.write_completions()
    return Hierarchy([flat(model).level], lost_value)


def _takes_detours(level: Level, states: list[State]) -> bool:
    """Whether a move is ever better than handing over, at a target's own place."""
    return any(
        level.best(place, target, level.values_below(prefix))[-1]
        for prefix in level.prefixes_of(states)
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
        completions = [value for by_option in above.completions.values() for value in by_option.values()]
        follows = [value.followed_by(external) for value, external in product(completions, externals)]
        follows += externals if above.target_places else []  # it also hands over for its own target
        margin = TOLERANCE * max(map(abs, follows)) if level.model.noisy_actions else 0  # for sampling error
        externals = [min(follows) - margin, max(follows) + margin]
        for prefix in level.prefixes_of(states):
            place, below = level.place(prefix), level.values_below(prefix)
            for target in level.targets[level.region(prefix)]:
                values = [Value(reward, discount) for reward, discount, _ in level.scores(place, target, below)]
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
