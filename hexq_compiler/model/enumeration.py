"""Lists the states that a factored model leads to, and every outcome of each action in each."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln

from alisp_py.cached import cached_property
from alisp_py.mdp.arrays import NONE, Bools, Floats, Ints
from alisp_py.mdp.counts import Counts
from alisp_py.mdp.decision_process import Mdp
from hexq_compiler.groups import Groups, grouped, keys_of, positions, ranks
from hexq_compiler.model.combinations import Combinations
from hexq_compiler.model.factored import FactoredModel, Outcomes
from hexq_compiler.settings import SETTINGS
from hexq_compiler.transitions import Transitions


class FlatModel:
    """A factored model, state by state. Variables that are not `tracked` have the value 0.

    The first `size` of the states in `transitions` can be acted in, and the others only end the task. `starts` has
    the share of the episodes that began in each, and `may_start` adds those where one could have.
    `tries`, `legal` and `surprising` are by state and action.

    What experience contradicts is replaced by its counts. An outcome in an unfamiliar state is taken to be blocked,
    unless the model is `optimistic` and the outcome likely. An illegal action stays where it is, at the worst reward.
    """

    size: int
    tries: Floats
    surprising: Bools

    def __init__(self, factored: FactoredModel, tracked: Sequence[int], *, optimistic: bool) -> None:
        self.factored, self.tracked, self.variables = factored, list(tracked), factored.variables
        self.actions, self.optimistic = len(factored.actions), optimistic
        met = factored.met(tracked)
        self._combinations = Combinations(met[:, factored.live], self.tracked)
        self.program, drawn = factored.experience.world.program, factored.experience.starts
        starts = self._possible_starts(met, met[:, list(drawn)], np.array(list(drawn.values()), float))
        self._list_states(_distinct(np.hstack([_distinct(met[:, factored.live]), starts])), met)
        self.starts = np.bincount(self.numbers_of(met[:, list(drawn)]), list(drawn.values()), self.size) / drawn.total()
        self.may_start = np.isin(self._keys, keys_of(starts))

    @property
    def values(self) -> Ints:
        """By variable and state, of those that can be acted in."""
        return self.transitions.values[:, : self.size]

    def numbers_of(self, states: Ints) -> Ints:
        """NONE for those that are not listed."""
        return positions(self._keys, keys_of(states))

    def mdp(self, discount: float) -> Mdp:
        steps = self.transitions
        counts = Counts(
            steps.before, steps.action, np.where(steps.ended, NONE, steps.after), steps.reward, steps.weight
        )
        mdp = counts.mdp(self.size, self.actions, discount)
        mdp.usable = self.legal.ravel()
        return mdp

    @cached_property
    def noisy(self) -> Bools:
        """By state and action: whether it may turn out in more than one way."""
        steps = self.transitions
        pairs = steps.before * self.actions + steps.action
        return (np.bincount(pairs, minlength=self.legal.size) > 1).reshape(self.legal.shape)

    @property
    def noise(self) -> float:
        """The chance that a noisy action does not turn out in its likeliest way, on average."""
        steps, likeliest = self.transitions, np.zeros(self.legal.shape)
        np.maximum.at(likeliest, (steps.before, steps.action), steps.weight)
        return float(1 - likeliest[self.noisy].mean()) if self.noisy.any() else 0.0

    @cached_property
    def common_changes(self) -> Bools:
        """By variable and action: whether the action changes it in a good share of the states."""
        steps = self.transitions.take(~self.transitions.ended)
        totals = [
            np.bincount(steps.action, steps.weight * steps.changes(each), self.actions)
            for each in range(len(self.values))
        ]
        return np.array(totals) >= SETTINGS.common * self.size

    @cached_property
    def moves(self) -> Bools:
        """The actions that commonly change something."""
        return np.logical_or.reduce(self.common_changes)

    @cached_property
    def steps_cost(self) -> bool:
        """Whether going on nearly always costs something. If not, a subroutine has no reason of its own to finish."""
        steps = self.transitions
        going_on = ~steps.ended & self.legal[steps.before, steps.action]
        return bool(steps.weight[going_on] @ (steps.reward[going_on] >= 0) < SETTINGS.common * self.size)

    @cached_property
    def wins(self) -> Bools:
        """The transitions that end the task well or, in a world with no such ending, that pay."""
        steps = self.transitions
        usual = np.median(steps.reward[~steps.ended]) if not steps.ended.all() else 0
        wins = steps.ended & ((steps.reward > 0) | (self.steps_cost & (steps.reward >= usual)))
        return wins if wins.any() else steps.reward > 0

    def _possible_starts(self, met: Ints, drawn: Ints, times: Floats) -> Ints:
        """Those that were drawn, and the other familiar ones if their number is as the draws suggest (Chao 1984).

        A state that has only ever ended the task is not taken for a start.
        """
        times = grouped(drawn).sum(times)
        once, twice = np.count_nonzero(times == 1), np.count_nonzero(times == 2)
        limit = min(3 * (len(times) + once**2 / (2 * twice + 2)), SETTINGS.most_outcomes / self.actions / 5)
        others = Combinations(drawn, self.tracked).all_familiar(limit) if once else None
        final = np.setdiff1d(keys_of(met), keys_of(met[:, self.factored.live]))
        return drawn if others is None else others[:, ~np.isin(keys_of(others), final)]

    def _list_states(self, frontier: Ints, met: Ints) -> None:
        """Breadth first from the states that were met."""
        self._keys, layers, parts = keys_of(frontier), [frontier], list[Outcomes]()
        legal, count = [], 0
        while frontier.size:
            first = len(self._keys) - frontier.shape[1]
            outcomes, tries = self.factored.predict(frontier, self.tracked), np.zeros((len(frontier.T), self.actions))
            legal.append(self.factored.predict_legal(frontier))
            if not parts:
                outcomes = self._with_experience(outcomes, met, legal[0])
                tries = self.tries
            legal[-1][~legal[-1].any(axis=1)] = True
            count += len(outcomes.before)
            outcomes, new = self._blocked(outcomes, frontier, legal[-1], tries, count < SETTINGS.most_outcomes)
            parts.append(outcomes._replace(before=outcomes.before + first))
            layers.append(frontier := _distinct(outcomes.after[:, new]))
            self._keys = np.append(self._keys, keys_of(frontier))

        before, action, after, reward, ended, chance = (np.concatenate(each, -1) for each in zip(*parts, strict=True))
        self.size, self.legal, numbers = len(self._keys), np.vstack(legal), self.numbers_of(after)
        final = _distinct(after[:, numbers == NONE])
        numbers[numbers == NONE] = self.size + positions(keys_of(final), keys_of(after[:, numbers == NONE]))
        values = np.hstack([*layers, final]).astype(np.int64)
        self.transitions = Transitions(values, before, action.astype(np.int64), numbers, reward, ended, chance)
        unvisited = (0, self.size - len(self.tries)), (0, 0)
        self.tries, self.surprising = np.pad(self.tries, unvisited), np.pad(self.surprising, unvisited)

    def _blocked(
        self, outcomes: Outcomes, states: Ints, legal: Bools, tries: Floats, has_room: bool
    ) -> tuple[Outcomes, Bools]:
        """The outcomes with those that cannot happen staying where they are, and which of them lead to a new state."""
        before, action, after, reward, ended, chance = outcomes
        illegal = ~legal[before, action]
        new = ~ended & ~illegal & (self.numbers_of(after) == NONE)
        rows = np.flatnonzero(new)
        likely = chance[rows] * (1 - chance[rows]) ** tries[before[rows], action[rows]] >= SETTINGS.likely
        new[rows] = has_room & (self._combinations.familiar(after[:, rows]) | (likely & self.optimistic))
        stays = illegal.copy()
        stays[rows] = ~new[rows]
        after[:, stays] = states[:, before[stays]]
        reward[illegal], ended[illegal] = min(self.factored.rewards[0], 0) or -1, False
        return outcomes, new

    def _with_experience(self, predicted: Outcomes, met: Ints, legal: Bools) -> Outcomes:
        """Holds the predictions against the steps that were taken, and notes the legal actions that were seen."""
        factored, steps, numbers = self.factored, self.factored.steps, self.numbers_of(met)
        legal[numbers[factored.live]] = False
        np.logical_or.at(legal, numbers[factored.live], factored.legal[factored.live])
        seen = Outcomes(
            numbers[steps.before], steps.action, met[:, steps.after], steps.reward, steps.ended, steps.weight
        )
        pairs = seen.before * self.actions + seen.action
        tries = np.bincount(pairs, seen.chance, legal.size).astype(float)

        tried = Outcomes._make(
            each[..., tries[predicted.before * self.actions + predicted.action] > 0] for each in predicted
        )
        both = Outcomes._make(np.concatenate(each, -1) for each in zip(seen, tried, strict=True))
        kinds = Groups(both.before, both.action, ranks(keys_of(both.after)), ranks(both.reward), both.ended)
        is_seen = np.arange(len(both.before)) < len(pairs)
        times, chances = kinds.sum(both.chance * is_seen), kinds.sum(both.chance * ~is_seen)
        owners, times, chances = pairs[kinds.firsts[times > 0]], times[times > 0], chances[times > 0]
        evidence = _evidence_against(owners, times, chances, tries)

        contradicted = evidence > SETTINGS.suspicion + np.log(len(pairs))
        self.surprising = (evidence > 2 * SETTINGS.suspicion).reshape(legal.shape)
        self.tries = tries.reshape(legal.shape)
        self.tries[np.isin(np.arange(len(legal)), numbers[factored.live])[:, None] & ~legal] = SETTINGS.most_tries
        kept = np.append(contradicted[pairs], ~contradicted[predicted.before * self.actions + predicted.action])
        seen = seen._replace(chance=seen.chance / tries[pairs])
        return Outcomes._make(np.concatenate(each, -1)[..., kept] for each in zip(seen, predicted, strict=True))


def _evidence_against(pairs: Ints, times: Floats, chances: Floats, tries: Floats) -> Floats:
    """For each pair, the log Bayes factor of a Dirichlet process around its predicted chances against those chances."""
    possible = np.where(chances > 0, chances, 1)
    terms = gammaln(times + possible) - gammaln(possible) - times * np.log(possible)
    return np.bincount(pairs, np.where(chances > 0, terms, np.inf), len(tries)) - gammaln(tries + 1)


def _distinct(states: Ints) -> Ints:
    return states[:, np.unique(keys_of(states), return_index=True)[1]]
