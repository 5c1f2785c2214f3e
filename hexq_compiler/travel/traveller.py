"""Goes to the states where tries are wanted, and makes them."""

from __future__ import annotations

from collections.abc import Iterable
from math import inf

from hexq_compiler.experience import Demand, State
from hexq_compiler.levels import Level
from hexq_compiler.travel.logbook import Logbook
from hexq_compiler.travel.paths import Path, cautious_path, nearest
from hexq_compiler.travel.routes import Routes
from hexq_compiler.travel.terrain import Terrain
from hexq_compiler.travel.wants import Wants

NEARBY = 200  # states searched one by one in a large world, before the hierarchy is asked the way
STRUGGLE = 100  # steps beyond the length of a path, after which it is replaced by a cautious one
PATIENCE = 1000  # steps spent on the way to a state before it is given up


class Traveller:
    """Travels by one model and its levels, for one round."""

    def __init__(self, levels: list[Level], logbook: Logbook) -> None:
        self.model = levels[0].model
        logbook.turn_to(self.model)
        self.terrain, self.routes, self.effort = Terrain(self.model, logbook), Routes(levels), logbook.effort
        self.searches_all = bool(self.model.states_if_small) or len(levels) == 1
        self.patience = PATIENCE if self.searches_all else max(PATIENCE, self.model.experience.steps // 10)
        self.most_resets = 200 + 5 * len(self.model.starts) if self.searches_all else 30
        self._cautious: dict[State, Path] = {}

    def pursue(self, demands: Iterable[Demand], steps: int) -> bool:
        """Makes wanted tries for at most so many steps, and says whether there was anything to go for."""
        experience = self.model.experience
        self.wants = Wants(self.model, (demand for demand in demands if not self._is_given_up(demand[0])))
        if not self.wants.left:
            return False
        self._barren: set[State] = set()
        self._forget_journey()
        start, futile_resets = experience.steps, 0
        while experience.steps < start + steps and futile_resets < self.most_resets:
            here = self.model.view(experience.state)
            wanted = self.wants.covering(here)
            if (action := self._try(here, wanted)) is not None:
                futile_resets = 0
            elif (action := self._travel(here)) is None:
                if not self.wants.left:
                    break
                futile_resets += 1
                experience.reset()
                continue
            self.terrain.step(here, action)
            for prefix in wanted:
                self.wants.count(prefix, action)
        return experience.steps > start

    def _is_given_up(self, destination: State) -> bool:
        return self.effort.get(destination, 0) > self.patience

    def _is_wanted(self, state: State) -> bool:
        """Whether a demand covers it, or the model knows nothing of some action there."""
        return bool((self.terrain[state].untried and not self._is_given_up(state)) or self.wants.covering(state))

    def _try(self, here: State, wanted: list[State]) -> int | None:
        """The action to try here, if there is one. The gentlest goes first, as the others may lead away."""
        junction = self.terrain[here]
        actions = {action for prefix in wanted for action in self.wants.left[prefix]}
        if not actions and (not junction.untried or self._is_given_up(here)):
            return None
        for prefix in wanted:
            self.effort.pop(prefix, None)
        self._forget_journey()
        return min(sorted(actions), key=junction.risks.__getitem__) if actions else junction.untried[0]

    def _forget_journey(self) -> None:
        self._destination: State = ()
        self._path: Path = {}  # empty if the hierarchy is to lead

    def _travel(self, here: State) -> int | None:
        """The next action on the way to a wanted state, or None if there is no way from here."""
        if (action := self._continue(here)) is None:
            self._destination, self._path = self._near_journey(here) or (self._far_destination(here), {})
            if (action := self._continue(here)) is None:
                return None
        self.effort[self._destination] += 1
        if self._is_given_up(self._destination):
            self.wants.left.pop(self._destination, None)
            self._forget_journey()
        return action

    def _continue(self, here: State) -> int | None:
        return self._path.get(here) if self._path else self.routes.first_action(here, self._destination)

    def _near_journey(self, here: State) -> tuple[State, Path] | None:
        found = nearest(self.terrain, here, self._is_wanted, self._barren, inf if self.searches_all else NEARBY)
        if not found:
            return None
        state, path = found
        destination = next(iter(self.wants.covering(state)), state)
        is_struggling = self.searches_all and self.effort[destination] > STRUGGLE + len(path)
        if is_struggling and destination not in self._cautious:
            self._cautious[destination] = cautious_path(self.terrain, here, destination)
        cautious = self._cautious.get(destination, {})
        return destination, cautious if here in cautious else path

    def _far_destination(self, here: State) -> State:
        """A wanted prefix that the hierarchy can reach, and that differs from here only in fast variables if may be."""

        def slowest_difference(prefix: State) -> int:
            return max(index for index, value in enumerate(prefix) if value != here[index])

        by_distance = [] if here in self._barren else sorted(self.wants.left, key=slowest_difference)
        return next((prefix for prefix in by_distance if self.routes.first_action(here, prefix) is not None), ())
