"""Lists the states that a factored model leads to, and every outcome of each action in each."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import ceil

import numpy as np
from scipy.special import gammaln

from alisp_py.cached import cached_property
from alisp_py.mdp.arrays import NONE, Bools, Floats, Ints, selection
from alisp_py.mdp.counts import Counts
from alisp_py.mdp.decision_process import Mdp
from alisp_py.mdp.graph import reachable
from hexq_compiler.groups import ColumnNumbering, Groups, ranks
from hexq_compiler.model.combinations import Combinations
from hexq_compiler.model.factored import FactoredModel, Outcomes, joined
from hexq_compiler.settings import SETTINGS
from hexq_compiler.transitions import Transitions
from hexq_compiler.variables import StateVariable


class FlatModel:
    """A factored model, state by state. Variables that are not `tracked` have the value 0.

    The first `size` of the states in `transitions` can be acted in, and the others only end the task. `starts` has
    the share of the episodes that began in each, and `may_start` adds those where one could have.
    `tries`, `legal` and `surprising` are by state and action. `met` has the states of the experience.

    What experience contradicts is replaced by its counts. An outcome in an unfamiliar state is taken to be blocked,
    unless the model is `optimistic` and the outcome likely. An illegal action stays where it is, at the worst reward.
    """

    def __init__(self, factored: FactoredModel, tracked: Sequence[int], *, optimistic: bool) -> None:
        self.factored, self.tracked, self.variables = factored, list(tracked), factored.variables
        self.actions, self.optimistic = len(factored.actions), optimistic
        self.met = met = factored.steps.values * np.isin(np.arange(factored.count), tracked)[:, None]
        self._combinations = Combinations(met[:, factored.live], self.tracked)
        self.program, drawn = factored.experience.world.program, factored.experience.starts
        starts = self._possible_starts(met[:, list(drawn)], np.array(list(drawn.values()), float))
        self._list_states(np.hstack([met[:, factored.live], starts]))
        self.starts = np.bincount(self.numbers_of(met[:, list(drawn)]), list(drawn.values()), self.size) / drawn.total()
        self.may_start = np.isin(np.arange(self.size), self.numbers_of(starts))

    @property
    def values(self) -> Ints:
        """By variable and state, of those that can be acted in."""
        return self.transitions.values[:, : self.size]

    @property
    def time_limit(self) -> int | None:
        """The one that bears on the goal. None does under a declared discount."""
        return None if self.program.task.discount_declared else self.factored.experience.world.time_limit

    def numbers_of(self, states: Ints) -> Ints:
        """NONE for those that cannot be acted in."""
        numbers = self._states.find(states)
        return np.where(numbers < self.size, numbers, NONE)

    def numbers_with(self, column: Callable[[StateVariable], Ints | list[int]]) -> Ints:
        """The same, given the numbers of each variable's values."""
        columns = [column(self.variables[each]) for each in self.tracked]
        states = np.zeros((self.factored.count, len(columns[0])), int)
        states[self.tracked] = columns
        return self.numbers_of(states)

    def by_pair(self, steps: Transitions, amounts: Floats | Bools) -> Floats:
        """Their sums by state and action."""
        sums = np.bincount(steps.before * self.actions + steps.action, amounts, self.legal.size)
        return sums.reshape(self.legal.shape).astype(float)

    def mdp(self, discount: float) -> Mdp:
        steps = self.transitions
        after = np.where(steps.ended, NONE, steps.after)
        counts = Counts(steps.before, steps.action, after, steps.reward, steps.weight)
        mdp = counts.mdp(self.size, self.actions, discount)
        mdp.usable = self.legal.ravel()
        return mdp

    @cached_property
    def noisy(self) -> Bools:
        """By state and action: whether it may turn out in more than one way."""
        return self.by_pair(self.transitions, self.transitions.weight > 0) > 1

    @property
    def noise(self) -> float:
        """The chance that a noisy action does not turn out in its likeliest way, on average."""
        steps, likeliest = self.transitions, np.zeros(self.legal.shape)
        np.maximum.at(likeliest, (steps.before, steps.action), steps.weight)
        return float(1 - likeliest[self.noisy].mean()) if self.noisy.any() else 0.0

    @cached_property
    def reward_tries(self) -> int:
        """Those whose mean tells a reward to within the regret, as a share of the range of the rewards."""
        noise, tolerance = self.factored.reward_noise, SETTINGS.regret * float(np.ptp(self.factored.rewards))
        if noise**2 > SETTINGS.most_tries * tolerance**2:
            return SETTINGS.most_tries
        return ceil((noise / tolerance) ** 2) if noise else 1

    @cached_property
    def common_changes(self) -> Bools:
        """By variable and action: whether the action changes it in a good share of the states."""
        steps = self.transitions.take(~self.transitions.ended)
        changes = [steps.weight * steps.changes(each) for each in range(self.factored.count)]
        totals = np.array([np.bincount(steps.action, each, self.actions) for each in changes])
        return totals >= SETTINGS.common * self.size

    @cached_property
    def moves(self) -> Bools:
        """The *moves* are the actions that commonly change something."""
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

    def can_win(self) -> Bools:
        going_on = self.transitions.take(~self.transitions.ended)
        backwards = selection(going_on.after, going_on.before, (self.size, self.size))
        return reachable(backwards, np.isin(np.arange(self.size), self.transitions.before[self.wins]))

    def _possible_starts(self, drawn: Ints, times: Floats) -> Ints:
        """Those that were drawn, and the other familiar ones if their number is as the draws suggest (Chao 1984).

        A state that has only ever ended the task is not taken for a start.
        """
        times = Groups(*drawn).sum(times)
        once, twice = np.count_nonzero(times == 1), np.count_nonzero(times == 2)
        limit = min(3 * (len(times) + once**2 / (2 * twice + 2)), SETTINGS.most_outcomes / self.actions / 5)
        if not once or (others := Combinations(drawn, self.tracked).all_familiar(limit)) is None:
            return drawn
        final = ColumnNumbering(self.met[:, self.factored.live]).add(self.met)
        return others[:, ColumnNumbering(final).find(others) == NONE]

    def _list_states(self, first_states: Ints) -> None:
        """Breadth first."""
        self._states, parts, legal, count = ColumnNumbering(first_states), list[Outcomes](), [], 0
        frontier = self._states.columns
        while frontier.size:
            outcomes, tries = self.factored.predict(frontier, self.tracked), np.zeros((len(frontier.T), self.actions))
            legal.append(self.factored.predict_legal(frontier))
            if not parts:
                outcomes = self._with_experience(outcomes, legal[0])
                tries = self.tries
            legal[-1][~legal[-1].any(axis=1)] = True
            count += len(outcomes.before)
            new = self._block(outcomes, frontier, legal[-1], tries, count < SETTINGS.most_outcomes)
            parts.append(outcomes._replace(before=outcomes.before + len(self._states) - len(frontier.T)))
            frontier = self._states.add(outcomes.after[:, new])

        before, action, after, reward, ended, chance = joined(parts)
        self.size, self.legal = len(self._states), np.vstack(legal)
        self._states.add(after[:, ended])
        values, numbers = self._states.columns.astype(np.int64), self._states.find(after)
        self.transitions = Transitions(values, before, action.astype(np.int64), numbers, reward, ended, chance)
        unvisited = (0, self.size - len(self.tries)), (0, 0)
        self.tries: Floats = np.pad(self.tries, unvisited)
        self.surprising: Bools = np.pad(self.surprising, unvisited)

    def _block(self, outcomes: Outcomes, states: Ints, legal: Bools, tries: Floats, has_room: bool) -> Bools:
        """Makes the outcomes that cannot happen stay where they are. Returns those that lead to a new state."""
        before, action, after, reward, ended, chance = outcomes
        illegal = ~legal[before, action]
        new = ~ended & ~illegal & (self._states.find(after) == NONE)
        rows = np.flatnonzero(new)
        always_failed = (1 - chance[rows]) ** tries[before[rows], action[rows]]
        likely = self.optimistic & (chance[rows] >= SETTINGS.likely) & (always_failed >= SETTINGS.missed)
        new[rows] = has_room & (self._combinations.familiar(after[:, rows]) | likely)
        stays = illegal.copy()
        stays[rows] = ~new[rows]
        after[:, stays] = states[:, before[stays]]
        reward[illegal], ended[illegal] = min(self.factored.rewards[0], 0) or -1, False
        return new

    def _with_experience(self, predicted: Outcomes, legal: Bools) -> Outcomes:
        """Holds the predictions against the steps that were taken, and notes the legal actions that were seen."""
        factored, steps, numbers = self.factored, self.factored.steps, self._states.find(self.met)
        legal[numbers[factored.live]] = False
        np.logical_or.at(legal, numbers[factored.live], factored.legal[factored.live])
        seen = Outcomes(numbers[steps.before], steps.action, self.met[:, steps.after], *steps[4:])
        pairs, predicted_pairs = (each.before * self.actions + each.action for each in (seen, predicted))
        tries = np.bincount(pairs, seen.chance, legal.size).astype(float)

        both = joined([seen, predicted.take(tries[predicted_pairs] > 0)])
        kinds = Groups(both.before, both.action, *both.after, ranks(both.reward), both.ended)
        is_seen = np.arange(len(both.before)) < len(pairs)
        times, chances = kinds.sum(both.chance * is_seen), kinds.sum(both.chance * ~is_seen)
        owners, times, chances = pairs[kinds.firsts[times > 0]], times[times > 0], chances[times > 0]
        evidence = _evidence_against(owners, times, chances, tries)

        contradicted = evidence > SETTINGS.tentative_gain + np.log(len(pairs))
        self.surprising = (evidence > 2 * SETTINGS.tentative_gain).reshape(legal.shape)
        self.tries = tries.reshape(legal.shape)
        self.tries[np.isin(np.arange(len(legal)), numbers[factored.live])[:, None] & ~legal] = SETTINGS.most_tries
        seen = seen._replace(chance=seen.chance / tries[pairs])
        return joined([seen.take(contradicted[pairs]), predicted.take(~contradicted[predicted_pairs])])


def _evidence_against(pairs: Ints, times: Floats, chances: Floats, tries: Floats) -> Floats:
    """For each pair, the log Bayes factor of a Dirichlet process around its predicted chances against those chances."""
    possible = np.where(chances > 0, chances, 1)
    terms = gammaln(times + possible) - gammaln(possible) - times * np.log(possible)
    return np.bincount(pairs, np.where(chances > 0, terms, np.inf), len(tries)) - gammaln(tries + 1)
