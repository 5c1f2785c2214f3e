"""The hierarchy: abstract states and actions, level upon level (the paper's sections 4.3 and 5)."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import groupby
from math import inf
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from alisp_py.mdp.arrays import Ints
from hexq_compiler.exits import Prediction, PrefixModel
from hexq_compiler.groups import Groups
from hexq_compiler.regions import find_regions
from hexq_compiler.settings import SETTINGS
from hexq_compiler.transitions import State, as_states

Place = tuple[int, ...]  # an abstract state (equation 1): the region of the level below, then this level's variables
WHOLE_TASK: State = ()  # the target of a top level that has no goal state


class AbstractAction(NamedTuple):
    """To go to a prefix and take an action there. The exits of one level are the options of the next."""

    state: State
    action: int

    def at(self, place: Place) -> State:
        """The prefix where the action is taken, when this is an option at a place of the next level."""
        return self.state + place[1:]


Leads = dict[Place, dict[AbstractAction, list[Place]]]  # where each option may lead


class Value(NamedTuple):
    """The reward on the way to a target, the discount that has accrued on arrival, and the pseudo-reward for it."""

    reward: float
    discount: float
    pseudo: float = 0.0


ARRIVED = Value(0.0, 1.0)


class Level:
    """The variables from `start` up to `width` in the model's order, on top of the level `below`.

    Its states are *places*, and its actions *options*: the exits of the level below. At each place an option is
    either one of the `moves`, which stay in the place's region, or one of that region's `exits`.

    There is a sub-MDP for each of a region's `targets`. It takes moves until it is at the target's place, and then
    hands over to the level below; with `detours` it may also pass through that place. It pays itself a `prize` for
    arriving. Beyond Definition 1, a move that pays is an exit, as a sub-MDP might repeat it for ever; and so is one
    that is free, if there is no prize.
    """

    def __init__(
        self, model: PrefixModel, below: Level | None, width: int, *, detours: bool = False, prize: float = 0.0
    ) -> None:
        self.model, self.below, self.width, self.prize = model, below, width, prize
        self.start: int = below.width if below else 0
        self.is_top = width == model.width
        is_flat = self.is_top and below is None
        self.goal = model.goal[:width] if model.goal and not is_flat else None
        self._is_whole_task = self.is_top and self.goal is None
        self._actions = [AbstractAction((), action) for action in model.actions]

        met = _places_met(model, below, width)
        by_place = Groups(*met)
        self.predictions, leads = self._gather(as_states(met[:, by_place.firsts]))
        self.regions, self.leaving = self._partition(leads)
        self.region_count = len(set(self.regions.values()))
        # The region of each state that was met. Their places are the first that `regions` lists.
        self.met_regions: Ints = np.array([*self.regions.values()])[by_place.numbers]

        self.moves, self.exits = self._moves_and_exits()
        self.targets = self._targets()
        self.target_places = {t: self.place(t) for targets in self.targets.values() for t in targets if t}
        self.detours = detours and below is not None and any(map(self.moves.get, self.target_places.values()))
        # Equation 2, the exit Q-function: by target, place and option, the value from the option's action onwards.
        self.exit_q: dict[tuple[State, Place], dict[AbstractAction, Value]] = defaultdict(dict)
        self._below: dict[State, dict[State, Value]] = {}

    def place(self, state: State) -> Place:
        """Equation 1, as a tuple."""
        return (self.below.region(state) if self.below else 0, *state[self.start : self.width])

    def region(self, state: State) -> int:
        return self.regions.get(self.place(state), 0) if self.region_count > 1 else 0

    def options(self, place: Place) -> list[AbstractAction]:
        return self.below.exits[place[0]] if self.below else self._actions

    def successors(self, place: Place, option: AbstractAction) -> list[tuple[float, State]]:
        prediction = self.predictions[place][option]
        return prediction.successors(option.at(place)) if prediction else []

    def _gather(self, met: list[Place]) -> tuple[dict[Place, dict[AbstractAction, Prediction | None]], Leads]:
        """What each option does at the places that were met, and at those that the options lead to."""
        places = list(dict.fromkeys([*met, self.place(self.goal)] if self.goal else met))
        predictions: dict[Place, dict[AbstractAction, Prediction | None]] = {}
        leads: Leads = {place: {} for place in places}
        for place in places:
            predictions[place] = {}
            for state, options in groupby(self.options(place), attrgetter("state")):
                by_action = self.model.predictions_at(point := state + place[1:])
                for option in options:
                    predictions[place][option] = prediction = by_action[option.action]
                    leads[place][option] = afters = []
                    for _, after in prediction.successors(point) if prediction else ():
                        afters.append(found := self.place(after))
                        if found not in leads and after != self.model.goal:
                            leads[found] = {}
                            places.append(found)
        return predictions, leads

    def _partition(self, leads: Leads) -> tuple[dict[Place, int], set[tuple[Place, AbstractAction]]]:
        """Each place's region, and the options that are exits there."""
        if self._is_whole_task:
            return dict.fromkeys(self.predictions, 0), set()
        goal = self.place(self.goal) if self.goal else None
        if self.is_top and goal:
            leads[goal] = {}
        unpredictable = {
            (place, option)
            for place in leads
            for option in leads[place]
            if (found := self.predictions[place][option]) is None
            or found.reward > 0
            or not (found.reward or self.prize)
        }
        return find_regions(leads, unpredictable, goal)

    def _moves_and_exits(self) -> tuple[dict[Place, dict[AbstractAction, Prediction]], dict[int, list[AbstractAction]]]:
        moves: dict[Place, dict[AbstractAction, Prediction]] = {place: {} for place in self.predictions}
        exits = defaultdict(list)
        for place, predictions in self.predictions.items():
            for option, prediction in predictions.items():
                if prediction is None or (place, option) in self.leaving:
                    exits[self.regions[place]].append(AbstractAction(option.at(place), option.action))
                else:
                    moves[place][option] = prediction
        if self._is_whole_task:
            return moves, exits
        # On the way to a target there is no use for an option that is known to change nothing anywhere.
        useful = {option for each in moves.values() for option, prediction in each.items() if not prediction.is_idle}
        return {place: {o: each[o] for o in each if o in useful} for place, each in moves.items()}, exits

    def _targets(self) -> dict[int, list[State]]:
        """By region: the states where its exits are taken, and the goal."""
        if self.is_top:
            return {region: [self.goal or WHOLE_TASK] for region in range(self.region_count)}
        targets = {
            region: dict.fromkeys(state for state, _ in self.exits[region]) for region in range(self.region_count)
        }
        if self.goal:
            targets[self.region(self.goal)][self.goal] = None
        return {region: list(states) for region, states in targets.items()}

    @property
    def is_shattered(self) -> bool:
        """Whether it has so many regions that it saves nothing. This stands in for section 4's count of Q values."""
        return self.region_count > SETTINGS.shattered * len(self.regions)

    @property
    def exit_count(self) -> int:
        return sum(map(len, self.exits.values()))

    @property
    def full_table(self) -> int:
        """The values for every target, place and option, as the paper's section 7 counts them."""
        return sum(len(self.targets[region]) * len(self.options(place)) for place, region in self.regions.items())

    def choices(self, place: Place, target: State) -> list[AbstractAction | None]:
        """The options on the way to a target. None stands for handing over to the level below."""
        moves = self.moves.get(place, {})
        if place != self.target_places.get(target):
            return [*moves]
        return [None, *moves] if self.detours else [None]

    def q(self, place: Place, target: State, below: dict[State, Value]) -> dict[AbstractAction | None, Value]:
        """Equation 3: the value of each choice, given the value of reaching each target of the level below."""
        completions, found = self.exit_q.get((target, place), {}), {}
        for option in self.choices(place, target):
            reward, discount, _ = below.get(option.state if option else target[: self.start], ARRIVED)
            rest, rest_discount, pseudo = completions.get(option, ARRIVED) if option else ARRIVED
            found[option] = Value(reward + discount * rest, discount * rest_discount, discount * pseudo)
        return found

    def best(self, place: Place, target: State, below: dict[State, Value]) -> tuple[AbstractAction | None, Value]:
        choices = self.q(place, target, below).items()
        return max(choices, key=lambda each: each[1].reward + each[1].pseudo, default=(None, ARRIVED))

    def values(self, state: State, below: dict[State, Value]) -> dict[State, Value]:
        """The value of reaching each target, given that of reaching each target of the level below."""
        place = self.place(state)
        return {target: self.best(place, target, below)[1] for target in self.targets[self.region(state)]}

    def values_below(self, state: State) -> dict[State, Value]:
        """Once the lower levels are solved. Each is evaluated once, so the cost is linear in depth."""
        if self.below is None:
            return {}
        if (prefix := state[: self.start]) not in self._below:
            self._below[prefix] = self.below.values(state, self.below.values_below(state))
        return self._below[prefix]


def _places_met(model: PrefixModel, below: Level | None, width: int) -> Ints:
    """The place of each state that was met, as a column."""
    if below is None:
        return np.vstack([np.zeros_like(model.met[0]), model.met[:width]])
    return np.vstack([below.met_regions, model.met[below.width : width]])


def decompose(
    model: PrefixModel,
    *,
    joined: Collection[int] = (),
    most_options: float = inf,
    detours: bool = False,
    prize: float = 0.0,
) -> list[Level]:
    """The levels, lowest first (section 4); none if one would be too large.

    A level that saves nothing takes in the next variable too, as does one whose width is `joined`.
    """
    levels: list[Level] = []
    for width in sorted(set(range(1, model.width + 1)).difference(joined)):
        below = levels[-1] if levels else None
        per_place = below.exit_count / below.region_count if below else len(model.actions)
        if len(Groups(*_places_met(model, below, width))) * per_place > most_options:
            return []
        level = Level(model, below, width, detours=detours, prize=prize)
        if level.is_top or not level.is_shattered:
            levels.append(level)
    return levels


def stacked(model: PrefixModel, widths: Iterable[int], *, prize: float) -> list[Level]:
    """Levels that end at these widths, whatever they save."""
    levels: list[Level] = []
    for width in widths:
        levels.append(Level(model, levels[-1] if levels else None, width, prize=prize))
    return levels


def is_complete(levels: list[Level]) -> bool:
    """Whether the top level can be carried out: one that seeks a goal must be sure to reach it."""
    return levels[-1].region_count == 1 and not levels[-1].exit_count
