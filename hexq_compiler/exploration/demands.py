"""The kinds of try that the default method asks for."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from math import ceil, prod

from hexq_compiler.exits import SMALL_WORLD, Model
from hexq_compiler.experience import EVERY_ACTION, Demand
from hexq_compiler.exploration.confidence import shaky_rules
from hexq_compiler.hierarchy.flat import FlatSolution
from hexq_compiler.levels import Level
from hexq_compiler.pools import Rule

WINDOW = 2  # slower variables whose every value a level's actions are tried under
SWEEP = 6000  # tries shared out over the states and actions of a small world
MOST_SWEEPS = 8  # of those, for each state and action
SAMPLES = 24  # behind each rule that may be noisy, to begin with
REHEARSALS = 40  # episodes of the best policy that the tries of its actions should be worth


def everywhere(model: Model, thoroughness: int) -> Iterator[Demand]:
    """Every action in every state, if the world is small."""
    if states := model.states_if_small:
        # Variables that are not tracked cannot be steered, so more tries must meet more of their values.
        codes = model.experience.codes
        untracked = min(4, prod(len(codes[v]) for v in model.experience.variables if v not in model.order))
        tries = min(max(SWEEP // (len(states) * len(model.actions)), 1), MOST_SWEEPS)
        yield from product(states, [EVERY_ACTION], [tries * untracked * thoroughness])


def at_exit_states(levels: list[Level], tries: int) -> Iterator[Demand]:
    """Every action at each exit state of the level below, at each place, shared among the next variables' values."""
    for level in levels:
        model = level.model
        points = dict.fromkeys(option.at(place) for place, rules in level.rules.items() for option in rules)
        values = [range(len(model.experience.codes[v])) for v in model.order[level.width : level.width + WINDOW]]
        while values and len(points) * prod(map(len, values)) * len(model.actions) > 4 * SMALL_WORLD:
            values.pop()
        known = {state[: level.width + len(values)] for state in model.states_if_small}
        for point in points:
            cells = [point + rest for rest in product(*values)]
            cells = [cell for cell in cells if cell != model.goal and (not known or cell in known)]
            if cells:
                yield from product(cells, [EVERY_ACTION], [ceil(tries / len(cells))])


def of_noisy_rules(model: Model, samples: int = SAMPLES) -> Iterator[Demand]:
    """More tries of whatever an action does, if it was ever seen to be noisy: a few may have agreed by chance."""
    for (_, action), rule in model.rules.items():
        if rule and (rule.is_noisy or (action in model.noisy_actions and rule.leaves)):
            yield from _spread(model, rule, action, samples)


def of_best_policy(flat: FlatSolution) -> Iterator[Demand]:
    """More tries of what the best policy relies on, which might hide a rare mishap."""
    for row, visits in zip(flat.mdp.plan.rows, flat.visits, strict=True):
        action, rule = flat.choices[row]
        yield from _spread(flat.model, rule, action, min(SAMPLES, int(REHEARSALS * visits)))


def of_shaky_rules(flat: FlatSolution, *, is_flat: bool) -> Iterator[Demand]:
    """Twice the tries of the rules whose sampling error may be costing too much."""
    for action, rule in shaky_rules(flat, is_flat=is_flat):
        yield from _spread(flat.model, rule, action, 2 * rule.count)


def _spread(model: Model, rule: Rule, action: int, samples: int) -> Iterator[Demand]:
    """So many tries in all, shared among the contexts where the rule has been tried."""
    if 0 < rule.count < samples:
        contexts = model.contexts(rule)
        yield from product(contexts, [action], [ceil(samples / len(contexts))])
