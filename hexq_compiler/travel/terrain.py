"""What to expect of each action in each state: the model's prediction, corrected by what has happened there."""

from __future__ import annotations

from typing import NamedTuple

from hexq_compiler.exits import Model
from hexq_compiler.experience import State
from hexq_compiler.pools import Rule
from hexq_compiler.travel.logbook import Logbook

ENDING_COST = 30  # in steps
MODEL_WEIGHT = 3  # tries in a state that count for as much as the model's prediction
OWN_TRIES = 20  # after which a state's own outcomes are all that is believed
EXPECTED = 0.7  # the chance below which an outcome has its state looked at afresh


class Junction(NamedTuple):
    """What the actions do in one state."""

    chances: list[dict[State, float]]  # by action; what is missing from 1 ends the episode
    links: dict[State, tuple[float, int]]  # the cost of the best action for each neighbour, and that action
    risks: list[float]  # by action: least if it stays here, and most if it ends the episode
    untried: list[int]


class Terrain(dict[State, Junction]):
    """Each state's junction, worked out when it is first asked for."""

    def __init__(self, model: Model, logbook: Logbook) -> None:
        self.model, self.logbook = model, logbook

    def step(self, here: State, action: int) -> None:
        (state, _, ended), _ = self.model.experience.step(action)
        after = self.model.view(state)
        self.logbook.note(here, action, None if ended else after)
        junction = self.get(here)
        if junction and (action in junction.untried or junction.chances[action].get(after, 0) < EXPECTED):
            del self[here]

    def __missing__(self, state: State) -> Junction:
        own, actions = self.logbook.outcomes.get(state, {}), len(self.model.actions)
        junction = chances, links, risks, untried = Junction([{state: 1.0}] * actions, {}, [0.0] * actions, [])
        for action, rule in enumerate(self.model.rules_in(state)):
            outcomes = own.get(action)
            if not (rule.count or outcomes):
                untried.append(action)
            elif not (rule.leaves or (outcomes and (len(outcomes) > 1 or state not in outcomes))):
                continue  # it stays here, as most actions do in most worlds
            row = self._blend(state, rule, outcomes)
            cost = 1 + ENDING_COST * (1 - sum(row.values()))
            for after, chance in row.items():
                if after != state and ((link := links.get(after)) is None or cost / chance < link[0]):
                    links[after] = cost / chance, action
            chances[action], risks[action] = row, cost - row.get(state, 0)
        self[state] = junction
        return junction

    def _blend(self, state: State, rule: Rule, outcomes: dict[State | None, int] | None) -> dict[State, float]:
        """The chance of each next state, from an action's rule and its own outcomes in this state."""
        tries = sum(outcomes.values()) if outcomes else 0
        weight = MODEL_WEIGHT if rule.count and tries < OWN_TRIES else 0
        total, chances = weight + tries, {}
        for chance, head, _ in rule.branches if weight else ():
            if head is not None and (predicted := head + state[len(head) :]) != self.model.goal:
                chances[predicted] = chance * weight / total
        for seen, times in outcomes.items() if outcomes else ():
            if seen:
                chances[seen] = chances.get(seen, 0) + times / total
        return chances
