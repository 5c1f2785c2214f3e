"""Goes to the states where tries are wanted, and makes them."""

from __future__ import annotations

from collections.abc import Iterable
from math import inf

from hexq_compiler.hierarchy.levels import Level
from hexq_compiler.modelling.experience import Demand, State
from hexq_compiler.search.logbook import Logbook
from hexq_compiler.search.terrain import Path, Terrain
from hexq_compiler.search.wants import Wants

NEARBY = 200  # states searched one by one in a large world, before the hierarchy is asked the way
STRUGGLE = 100  # steps beyond the length of a path, after which it is replaced by a cautious one
PATIENCE = 1000  # steps spent on the way to a state before it is given up


class Traveller:
    """Travels by one model and its levels."""

    def __init__(self, levels: list[Level], is_small: bool, logbook: Logbook) -> None:
        self.terrain, self.model = Terrain(levels, logbook), levels[0].model
        self.effort = logbook.effort
        self.searches_all = is_small or len(levels) == 1
        self.patience = PATIENCE if self.searches_all else max(PATIENCE, self.model.experience.steps // 10)
        self.most_resets = 200 + 5 * len(self.model.starts) if self.searches_all else 30
        self._cautious: dict[State, Path] = {}

    def pursue(self, demands: Iterable[Demand], steps: int) -> bool:
        """Makes wanted tries for at most so many steps, and says whether there was anything to go for."""
        experience = self.model.experience
        self.wants = Wants(self.model, (demand for demand in demands if self.effort.get(demand[0], 0) <= self.patience))
        if not self.wants.left:
            return False
        self._barren: set[State] = set()
        self._forget_journey()
        start, futile_resets = experience.steps, 0
        while experience.steps < start + steps and futile_resets < self.most_resets:
            here = self.model.view(experience.state)
            if (action := self._wanted_action(here)) is not None:
                for prefix in self.wants.covering(here):
                    self.effort.pop(prefix, None)
                futile_resets = 0
                self._forget_journey()
            elif (action := self._travel(here)) is None:
                if not self.wants.left:
                    break
                futile_resets += 1
                experience.reset()
                continue
            self.terrain.step(action)
            for prefix in self.wants.covering(here):
                self.wants.count(prefix, action)
        return experience.steps > start

    def _forget_journey(self) -> None:
        self._destination: State = ()
        self._path: Path = {}

    def _wanted_action(self, state: State) -> int | None:
        junction = self.terrain.junction(state)
        if wanted := [self.wants.left[prefix] for prefix in self.wants.covering(state)]:
            return next(action for action in junction.gentlest_first if any(action in left for left in wanted))
        return junction.untried[0] if junction.untried and self.effort[state] <= self.patience else None

    def _travel(self, here: State) -> int | None:
        """The next action on the way to a wanted state, or None if there is no way from here."""
        if (action := self._continue(here)) is None:
            self._destination, self._path = self._choose_journey(here)
            if (action := self._continue(here)) is None:
                return None
        self.effort[self._destination] += 1
        if self.effort[self._destination] > self.patience:
            self.wants.left.pop(self._destination, None)
            self._forget_journey()
        return action

    def _continue(self, here: State) -> int | None:
        return self._path.get(here) if self._path else self.terrain.leap(here, self._destination)

    def _choose_journey(self, here: State) -> tuple[State, Path]:
        """The nearest destination and the way there, which is empty if the hierarchy is to lead."""
        limit = inf if self.searches_all else NEARBY
        if found := self.terrain.nearest(here, lambda s: self._wanted_action(s) is not None, self._barren, limit):
            state, path = found
            destination = next(iter(self.wants.covering(state)), state)
            if (
                self.searches_all
                and self.effort[destination] > STRUGGLE + len(path)
                and destination not in self._cautious
            ):
                self._cautious[destination] = self.terrain.cautious_path(here, destination)
            cautious = self._cautious.get(destination, {})
            return destination, cautious if here in cautious else path
        if here in self._barren:
            return (), {}

        def slowest_difference(prefix: State) -> int:
            return max(index for index, value in enumerate(prefix) if value != here[index])

        by_distance = sorted(self.wants.left, key=slowest_difference)
        return next((prefix for prefix in by_distance if self.terrain.leap(here, prefix) is not None), ()), {}
