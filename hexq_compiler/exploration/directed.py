"""The default method: decide what is still unknown, go and try it, and stop when nothing is.

Each round builds the model and its levels afresh from all experience, so an exit found late
repairs the hierarchy, and then serves the most urgent kind of demand that can be served.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain

from hexq_compiler.exits import Model
from hexq_compiler.experience import BudgetSpent, Demand, Experience
from hexq_compiler.exploration import demands
from hexq_compiler.exploration.finding import Finding
from hexq_compiler.hierarchy.flat import FlatSolution
from hexq_compiler.hierarchy.judge import best_hierarchy
from hexq_compiler.levels import Level, decompose
from hexq_compiler.ordering import count_changes, essential_model, tracking_model
from hexq_compiler.travel.logbook import Logbook
from hexq_compiler.travel.traveller import Traveller

STARTS = 1000  # resets that show where episodes begin
ROUND = 300  # the least steps between two analyses; later, a quarter of all steps so far
PLACE_TRIES = {False: 3, True: 8}  # of each action at each abstract state, by whether the world is noisy
UNJUDGED_SAMPLES = 60  # behind each rule that may be noisy, in a world too large for the stopping rule
MOST_THOROUGH = 8  # times the usual tries, while no way is known to end the task
PERSISTENCE = 300_000  # steps and resets after which no effort is doubled


class DirectedSearch:
    def __init__(self, experience: Experience, discount: float) -> None:
        self.experience, self.discount = experience, discount
        self.thoroughness = 1
        self.needed: set[int] = set()  # variables that are proved to matter
        self.logbook = Logbook(experience)

    def run(self) -> Finding:
        try:
            self.experience.sample_starts(STARTS)
            self.experience.wander(ROUND)
            while (model := self._round()) is None:
                pass
        except BudgetSpent:
            return self.best_so_far()
        return self._finding(model, cut_short=False)

    def best_so_far(self) -> Finding:
        self.experience.forget_untried_starts()
        return self._finding(tracking_model(self.experience), cut_short=True)

    def _finding(self, model: Model, *, cut_short: bool) -> Finding:
        return Finding(best_hierarchy(model, self.discount), count_changes(self.experience, evenly=True), cut_short)

    def _round(self) -> Model | None:
        """Analyses and explores. Returns the final model if nothing was left to try."""
        experience, tracking = self.experience, tracking_model(self.experience)
        levels = decompose(tracking)
        traveller = Traveller(levels, self.logbook)
        start, allowance = experience.steps, max(ROUND, experience.steps // 4)
        for wanted in self._exploring(levels):
            traveller.pursue(wanted, allowance)
            if experience.steps > start + allowance // 2:
                break
        if experience.steps > start:
            return None
        model, doubts = essential_model(tracking, self.needed)
        checks = chain([doubts], self._checking(model, levels))
        return None if any(traveller.pursue(wanted, allowance) for wanted in checks) else model

    def _exploring(self, levels: list[Level]) -> Iterator[Iterable[Demand]]:
        """What finds the hierarchy, the most urgent first."""
        yield levels[0].model.doubts(suspected=True)
        yield demands.at_exit_states(levels, 1)
        yield from self._coverage(levels)
        yield levels[0].model.doubts(suspected=False)

    def _checking(self, model: Model, levels: list[Level]) -> Iterator[Iterable[Demand]]:
        """What makes sure of the result. Each is asked for only if the last had nothing to go for."""
        yield model.doubts(suspected=True)
        yield demands.of_noisy_rules(model)
        yield model.doubts(suspected=False)
        if len(levels) > 1 and not levels[0].model.states_if_small:
            yield demands.of_noisy_rules(model, UNJUDGED_SAMPLES)
            while not model.ends and self._doubles_thoroughness():
                yield from self._coverage(levels)
            return
        flat = FlatSolution(model, self.discount)
        while not flat.every_start_can_end and self._doubles_thoroughness():
            yield from self._coverage(levels)
        yield demands.of_best_policy(flat)
        if flat.is_noisy and self._persists:
            yield demands.of_shaky_rules(flat, is_flat=len(levels) == 1)

    def _coverage(self, levels: list[Level]) -> Iterator[Iterable[Demand]]:
        model = levels[0].model
        yield demands.everywhere(model, self.thoroughness)
        yield demands.at_exit_states(levels, PLACE_TRIES[bool(model.noisy_actions)] * self.thoroughness)
        yield demands.of_noisy_rules(model)

    @property
    def _persists(self) -> bool:
        return self.experience.steps + self.experience.resets < PERSISTENCE

    def _doubles_thoroughness(self) -> bool:
        if self.thoroughness >= MOST_THOROUGH or not self._persists:
            return False
        self.thoroughness *= 2
        return True
