"""The hierarchy: abstract states and actions, level upon level (the paper's sections 4.3 and 5)."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import NamedTuple

import numpy as np

from hexq_compiler.exits import Model
from hexq_compiler.experience import State, as_states
from hexq_compiler.groups import Groups, Integers
from hexq_compiler.pools import Rule
from hexq_compiler.regions import find_regions

SHATTERED = 0.75  # regions per state above which a level saves nothing

Place = tuple[int, ...]  # an abstract state: the region of the level below, then this level's variables
WHOLE_TASK: State = ()  # the target of a top level that has no goal state


class Exit(NamedTuple):
    """An action taken at a prefix. The exits of one level are the abstract actions of the next."""

    state: State
    action: int

    def at(self, place: Place) -> State:
        """The prefix where the action is taken, when this is an option at a place of the next level."""
        return self.state + place[1:]


Leads = dict[Place, dict[Exit, list[Place]]]  # where each option may lead


class Value(NamedTuple):
    """The reward on the way to a target, and the discount that has accrued on arrival."""

    reward: float
    discount: float

    def followed_by(self, external: float) -> float:
        return self.reward + self.discount * external


ARRIVED = Value(0.0, 1.0)
Score = tuple[float, float, Exit | None]  # a choice after its value, in a plain tuple as very many are made


class Level:
    """The variables from `start` up to `width` in the model's order, on top of the level `below`.

    Its states are *places*, and its actions *options*: the exits of the level below. At each place an option is
    either one of the `moves`, which stay in the place's region, or one of that region's `exits`.

    There is a sub-MDP for each of a region's `targets`. It takes moves until it is at the target's
    place, and then hands over to the level below; with `detours` it may also pass through that place.
    """

    def __init__(self, model: Model, below: Level | None, width: int, detours: bool = False) -> None:
        self.model, self.below, self.width = model, below, width
        self.start: int = below.width if below else 0
        self.is_top = width == len(model.order)
        is_flat = self.is_top and below is None
        self.goal = model.goal[:width] if model.goal and not is_flat else None
        self._is_whole_task = self.is_top and self.goal is None
        self._actions = [Exit((), action) for action in model.actions]

        met = np.vstack([below.met_regions if below else np.zeros_like(model.met[0]), model.met[self.start : width]])
        by_place = Groups(*met)
        self.rules, leads = self._gather_rules(as_states(met[:, by_place.firsts]))
        self.regions, self.leaving = self._partition(leads)
        self.region_count = len(set(self.regions.values()))
        # The region of each state that was met. Their places are the first that `regions` lists.
        self.met_regions: Integers = np.array([*self.regions.values()])[by_place.numbers]

        self.moves, self.exits = self._moves_and_exits()
        self.targets = self._targets()
        self.target_places = {t: self.place(t) for targets in self.targets.values() for t in targets if t}
        self.detours = detours and below is not None and any(map(self.moves.get, self.target_places.values()))
        # Equation 2: by target and place, and then by option, the value from the option's own action onwards.
        self.completions: dict[tuple[State, Place], dict[Exit, Value]] = defaultdict(dict)

    def place(self, state: State) -> Place:
        return (self.below.region(state) if self.below else 0, *state[self.start : self.width])

    def region(self, state: State) -> int:
        return self.regions.get(self.place(state), 0) if self.region_count > 1 else 0

    def prefixes_of(self, states: Iterable[State]) -> Iterable[State]:
        """The different ones, as far as this level sees."""
        return dict.fromkeys(state[: self.width] for state in states)

    def options(self, place: Place) -> list[Exit]:
        return self.below.exits[place[0]] if self.below else self._actions

    def successors(self, place: Place, option: Exit) -> list[tuple[float, State]]:
        rule = self.rules[place][option]
        return rule.successors(option.at(place)) if rule else []

    def _gather_rules(self, met: list[Place]) -> tuple[dict[Place, dict[Exit, Rule | None]], Leads]:
        """What each option does at the places that were met, and at those that the options lead to."""
        places = list(dict.fromkeys([*met, self.place(self.goal)] if self.goal else met))
        rules: dict[Place, dict[Exit, Rule | None]] = {}
        leads: Leads = {place: {} for place in places}
        for place in places:
            rules[place] = {}
            for state, options in groupby(self.options(place), attrgetter("state")):
                by_action = self.model.rules_at(point := state + place[1:])
                for option in options:
                    rules[place][option] = rule = by_action[option.action]
                    leads[place][option] = afters = []
                    for _, after in rule.successors(point) if rule else ():
                        afters.append(found := self.place(after))
                        if found not in leads and after != self.model.goal:
                            leads[found] = {}
                            places.append(found)
        return rules, leads

    def _partition(self, leads: Leads) -> tuple[dict[Place, int], set[tuple[Place, Exit]]]:
        """Each place's region, and the options that are exits there."""
        if self._is_whole_task:
            return dict.fromkeys(self.rules, 0), set()
        goal = self.place(self.goal) if self.goal else None
        if self.is_top and goal:
            leads[goal] = {}
        # A move that costs nothing is left to the top level: a sub-MDP might repeat it for ever.
        unpredictable = {
            (place, option)
            for place in leads
            for option in leads[place]
            if (rule := self.rules[place][option]) is None or rule.reward >= 0
        }
        return find_regions(leads, unpredictable, goal)

    def _moves_and_exits(self) -> tuple[dict[Place, dict[Exit, Rule]], dict[int, list[Exit]]]:
        moves: dict[Place, dict[Exit, Rule]] = {place: {} for place in self.rules}
        exits = defaultdict(list)
        for place, rules in self.rules.items():
            for option, rule in rules.items():
                if rule is None or (place, option) in self.leaving:
                    exits[self.regions[place]].append(Exit(option.at(place), option.action))
                else:
                    moves[place][option] = rule
        if self._is_whole_task:
            return moves, exits
        # On the way to a target there is no use for an option that is known to change nothing anywhere.
        useful = {option for rules in moves.values() for option, rule in rules.items() if rule.leaves or not rule.count}
        return {place: {o: rule for o, rule in rules.items() if o in useful} for place, rules in moves.items()}, exits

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
    def exit_count(self) -> int:
        return sum(map(len, self.exits.values()))

    @property
    def is_shattered(self) -> bool:
        return self.region_count > SHATTERED * len(self.regions)

    def choices(self, place: Place, target: State) -> list[Exit | None]:
        """The options on the way to a target. None stands for handing over to the level below."""
        moves = self.moves.get(place, {})
        if place != self.target_places.get(target):
            return [*moves]
        return [None, *moves] if self.detours else [None]

    def scores(self, place: Place, target: State, below: dict[State, Value]) -> list[Score]:
        """The value of each choice, given the value of reaching each target of the level below."""
        completions, scores = self.completions.get((target, place), {}), list[Score]()
        for option in self.choices(place, target):
            if option:
                reward, discount = below.get(option.state, ARRIVED)
                rest, rest_discount = completions.get(option, ARRIVED)
                scores.append((reward + discount * rest, discount * rest_discount, option))
            else:
                scores.append((*below.get(target[: self.start], ARRIVED), None))
        return scores

    def best(self, place: Place, target: State, below: dict[State, Value]) -> Score:
        """Equation 3."""
        return max(self.scores(place, target, below) or [(*ARRIVED, None)], key=itemgetter(0))

    def values(self, state: State, below: dict[State, Value]) -> dict[State, Value]:
        """The value of reaching each target, given that of reaching each target of the level below."""
        place = self.place(state)
        return {target: Value(*self.best(place, target, below)[:2]) for target in self.targets[self.region(state)]}

    def values_below(self, state: State) -> dict[State, Value]:
        """Each level is evaluated once, so the cost is linear in depth."""
        return self.below.values(state, self.below.values_below(state)) if self.below else {}


def decompose(model: Model, *, joined: Collection[int] = (), detours: bool = False) -> list[Level]:
    """The levels, lowest first. None ends after a number of variables in `joined`, or where it is shattered."""
    levels: list[Level] = []
    for width in range(1, len(model.order) + 1):
        if width not in joined:
            level = Level(model, levels[-1] if levels else None, width, detours)
            if level.is_top or not level.is_shattered:
                levels.append(level)
    return levels


def is_complete(levels: list[Level]) -> bool:
    """Whether the top level can be carried out: one that seeks a goal must be sure to reach it."""
    return levels[-1].region_count == 1 and not levels[-1].exit_count
