"""The default method: decide what is still unknown, go and try it, and stop when nothing is.

Each round builds the model and its levels afresh from all experience, so an exit found late
repairs the hierarchy, and then serves the most urgent kind of demand that can be served.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, product
from math import ceil, prod

from hexq_compiler.hierarchy.judge import SMALL_WORLD, FlatSolution, Hierarchy, best_hierarchy, small_world
from hexq_compiler.hierarchy.levels import Level, decompose
from hexq_compiler.modelling.experience import EVERY_ACTION, BudgetSpent, Demand, Experience, State
from hexq_compiler.modelling.model import Model
from hexq_compiler.modelling.pools import Rule
from hexq_compiler.modelling.variables import essential_model, tracking_model
from hexq_compiler.search.confidence import shaky_rules
from hexq_compiler.search.logbook import Logbook
from hexq_compiler.search.travel import Traveller

STARTS = 1000  # resets that show where episodes begin
ROUND = 300  # the least steps between two analyses; later, a quarter of all steps so far
WINDOW = 2  # slower variables whose every value a level's actions are tried under
PLACE_TRIES = {False: 3, True: 8}  # of each action at each abstract state, by whether the world is noisy
SWEEP = 6000  # tries shared out over the states and actions of a small world
SAMPLES = 24  # behind each rule that may be noisy, to begin with
UNJUDGED_SAMPLES = 60  # the same, in a world too large for the stopping rule
REHEARSALS = 40  # episodes of the best policy that the tries of its actions should be worth
MOST_THOROUGH = 8  # times the usual tries, while no way is known to end the task
PERSISTENCE = 300_000  # steps and resets after which no effort is doubled


class DirectedSearch:
    def __init__(self, experience: Experience, discount: float) -> None:
        self.experience, self.discount = experience, discount
        self.thoroughness = 1
        self.needed: set[int] = set()  # variables that are proved to matter
        self.logbook = Logbook(experience)

    def run(self) -> tuple[Hierarchy, bool]:
        """The hierarchy, and whether the budget ran out first."""
        experience = self.experience
        try:
            experience.sample_starts(STARTS)
            experience.wander(ROUND)
            while (model := self._round()) is None:
                pass
            return best_hierarchy(model, self.discount), False
        except BudgetSpent:
            experience.forget_untried_starts()
            return best_hierarchy(tracking_model(experience), self.discount), True

    def _round(self) -> Model | None:
        """Analyses and explores. Returns the final model if nothing was left to try."""
        experience, tracking = self.experience, tracking_model(self.experience)
        levels, states = decompose(tracking), small_world(tracking)
        self.logbook.turn_to(tracking)
        traveller = Traveller(levels, states is not None, self.logbook)
        start, allowance = experience.steps, max(ROUND, experience.steps // 4)
        for demands in self._exploring(levels, states):
            traveller.pursue(demands, allowance)
            if experience.steps > start + allowance // 2:
                break
        if experience.steps > start:
            return None
        model, doubts = essential_model(tracking, self.needed)
        checks = chain([doubts], self._checking(model, levels, states))
        return None if any(traveller.pursue(demands, allowance) for demands in checks) else model

    def _exploring(self, levels: list[Level], states: list[State] | None) -> Iterator[Iterable[Demand]]:
        """What finds the hierarchy, the most urgent first."""
        yield levels[0].model.doubts(suspected=True)
        yield _cells(levels, states, 1)
        yield from self._coverage(levels, states)
        yield levels[0].model.doubts(suspected=False)

    def _checking(self, model: Model, levels: list[Level], states: list[State] | None) -> Iterator[Iterable[Demand]]:
        """What makes sure of the result. Each is asked for only if the last had nothing to go for."""
        yield model.doubts(suspected=True)
        yield _noisy_rules(model, SAMPLES)
        yield model.doubts(suspected=False)
        if not states and len(levels) > 1:
            yield _noisy_rules(model, UNJUDGED_SAMPLES)
            while not model.ends and self._doubles_thoroughness():
                yield from self._coverage(levels, states)
            return
        flat = FlatSolution(model, self.discount)
        while not flat.every_start_can_end and self._doubles_thoroughness():
            yield from self._coverage(levels, states)
        yield _rehearsal(flat)
        if flat.is_noisy and self._persists:
            shaky = shaky_rules(flat, is_flat=len(levels) == 1)
            yield (demand for action, rule in shaky for demand in _spread(model, rule, action, 2 * rule.count))

    @property
    def _persists(self) -> bool:
        return self.experience.steps + self.experience.resets < PERSISTENCE

    def _doubles_thoroughness(self) -> bool:
        if self.thoroughness >= MOST_THOROUGH or not self._persists:
            return False
        self.thoroughness *= 2
        return True

    def _coverage(self, levels: list[Level], states: list[State] | None) -> Iterator[Iterable[Demand]]:
        model, codes = levels[0].model, self.experience.codes
        if states:
            # Variables that are not tracked cannot be steered, so more tries must meet more of their values.
            untracked = min(4, prod(len(codes[v]) for v in self.experience.variables if v not in model.order))
            tries = min(max(SWEEP // (len(states) * len(model.actions)), 1), PLACE_TRIES[True])
            yield product(states, [EVERY_ACTION], [tries * untracked * self.thoroughness])
        yield _cells(levels, states, PLACE_TRIES[bool(model.noisy_actions)] * self.thoroughness)
        yield _noisy_rules(model, SAMPLES)


def _cells(levels: list[Level], states: list[State] | None, tries: int) -> Iterator[Demand]:
    """Every action at each exit state of the level below, at each place, shared among the next variables' values."""
    for level in levels:
        model = level.model
        points = dict.fromkeys(option.state + place[1:] for place, rules in level.rules.items() for option in rules)
        values = [range(len(model.experience.codes[v])) for v in model.order[level.width : level.width + WINDOW]]
        while values and len(points) * prod(map(len, values)) * len(model.actions) > 4 * SMALL_WORLD:
            values.pop()
        known = states and {state[: level.width + len(values)] for state in states}
        for point in points:
            cells = [point + rest for rest in product(*values)]
            cells = [cell for cell in cells if cell != model.goal and (not known or cell in known)]
            if cells:
                yield from product(cells, [EVERY_ACTION], [ceil(tries / len(cells))])


def _noisy_rules(model: Model, samples: int) -> Iterator[Demand]:
    """More tries of whatever an action does, if it was ever seen to be noisy: a few may have agreed by chance."""
    for (prefix, action), rule in model.rules.items():
        if rule and (rule.is_noisy or (action in model.noisy_actions and rule.leaves(prefix))):
            yield from _spread(model, rule, action, samples)


def _rehearsal(flat: FlatSolution) -> Iterator[Demand]:
    """More tries of what the best policy relies on, which might hide a rare mishap."""
    for row, visits in zip(flat.mdp.plan.rows, flat.visits, strict=True):
        action, rule = flat.choices[row]
        yield from _spread(flat.model, rule, action, min(SAMPLES, int(REHEARSALS * visits)))


def _spread(model: Model, rule: Rule, action: int, samples: int) -> Iterator[Demand]:
    if 0 < rule.count < samples:
        contexts = model.contexts(rule)
        yield from product(contexts, [action], [ceil(samples / len(contexts))])
