"""A factored model: for each action, a decision list of its effect on each variable.

The variables are predicted fastest first, and a rule may test the new values of those before its own. So one slip
can change two variables together. The end of the task and the reward come last, with one list each for all actions.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from alisp_py import ALispError
from alisp_py.breadth_first import breadth_first
from alisp_py.mdp.arrays import NONE, Bools, Floats, Ints, spans
from hexq_compiler.experience import Experience
from hexq_compiler.groups import Groups, grouped
from hexq_compiler.model.rewards import RewardSamples
from hexq_compiler.model.rules import ZERO, DecisionList, Features, Rule, Test, learn, log_evidence
from hexq_compiler.ordering import Changes, count_changes
from hexq_compiler.settings import SETTINGS
from hexq_compiler.variables import variables_in_order

# Examples have a column for each old value, then for each new one, and then these.
ACTION, ENDED = -3, -2
UNCHANGED = np.iinfo(np.int32).min  # an effect


class Effect(NamedTuple):
    """The new value is an outcome of the rules plus the column `base`: it is added, set or copied."""

    base: int
    rules: DecisionList


class Outcomes(NamedTuple):
    """A row for each way that an action may turn out. `after` is by variable."""

    before: Ints
    action: Ints
    after: Ints
    reward: Floats
    ended: Bools
    chance: Floats

    def take(self, rows: Bools) -> Outcomes:
        return Outcomes._make(each[..., rows] for each in self)


def joined(parts: Iterable[Outcomes]) -> Outcomes:
    return Outcomes._make(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))


class FactoredModel:
    """Its `variables` are in order of frequency, and `steps` is the experience in their terms, with mean rewards.

    `effects` is by action and variable, and leaves out what never changed. `legality` is by action. An
    `exogenous` variable changes whatever is done.
    """

    def __init__(self, experience: Experience, threshold: float) -> None:
        self.experience, self.actions = experience, experience.actions
        variables, steps = variables_in_order(experience)
        changes = count_changes(steps, evenly=True)
        order = changes.fastest_first
        self.changes = Changes([changes.counts[each] for each in order], [changes.rates[each] for each in order])
        self.variables, self.count = [variables[each] for each in order], len(order)
        self.sizes = [len(variable.values) for variable in self.variables]
        samples = RewardSamples(steps.over(order))
        self.steps = steps = samples.steps
        self.reward_noise = samples.noise
        self.redundant = self._blank_redundant()
        self.live = np.unique([*experience.starts, *steps.after[~steps.ended].tolist()])  # states that may be acted in
        self.legal = experience.legal()
        self.exogenous = {variable for variable in range(self.count) if self._ignores_actions(variable)}
        pairs, steered = steps.pairs(), set(range(self.count)) - self.exogenous
        self._in_noise = any(pairs.varies(steps.values[variable][steps.after]).any() for variable in steered)
        self._learn = partial(learn, threshold=threshold, in_noise=False)

        columns = _columns(steps.values[:, steps.before], steps.values[:, steps.after], steps.action, steps.ended)
        self.effects = [dict(self._learn_effects(columns, steps.action == action)) for action in self.actions]
        features = self._features(range(self.count), new_first=True) | {(ACTION, ZERO): 1.0}
        self.ending = self._learn_ending(columns, features)
        learn_reward = partial(self._learn, features={(ENDED, ZERO): 1.0} | features)
        if self.reward_noise:
            # Each way to end may have a prize of its own.
            endings = np.where(steps.ended, self.ending.matches(columns), NONE)
            rewards = samples.estimates(endings, columns, partial(learn_reward, in_noise=True), threshold)
            self.steps = steps = steps._replace(reward=rewards)
        self.rewards, kinds = np.unique(steps.reward, return_inverse=True)
        self.reward = learn_reward(columns, kinds, steps.weight)
        visited, ones = _columns(steps.values[:, self.live]), np.ones(len(self.live))
        self.legality = [
            self._learn(visited, legal.astype(int), ones, self._features([])) for legal in self.legal[self.live].T
        ]

    def _blank_redundant(self) -> set[int]:
        """Sets to 0 each fast variable that the others determine, such as what lies ahead of the agent."""
        values, found = self.steps.values, set()
        for variable in np.flatnonzero(np.array(self.changes.rates) >= SETTINGS.minor).tolist():
            if not grouped(np.delete(values, variable, axis=0)).varies(values[variable]).any():
                values[variable] = 0
                found.add(variable)
        return found

    def _ignores_actions(self, variable: int) -> bool:
        """Whether it changes under every action, and under each alike."""
        steps = self.steps.take(~self.steps.ended)
        differences = steps.values[variable][steps.after] - steps.values[variable][steps.before]
        if len(np.unique(steps.action[differences != 0])) < len(self.actions):
            return False
        kinds = Groups(differences).numbers
        counts = np.zeros((len(self.actions), kinds.max() + 1))
        np.add.at(counts, (steps.action, kinds), steps.weight)
        return sum(map(log_evidence, counts)) < log_evidence(counts.sum(axis=0)) + SETTINGS.final_gain

    def _learn_effects(self, columns: Ints, rows: Bools) -> Iterator[tuple[int, Effect]]:
        columns, tries, changing = np.ascontiguousarray(columns[:, rows]), self.steps.weight[rows], list[int]()
        for variable in range(self.count):
            new = columns[self.count + variable]
            if (changed := new != columns[variable]).any():
                sources = (other for other in range(self.count) if self.sizes[other] > 2)
                bases = [variable, ZERO] if self.sizes[variable] > 2 else [ZERO]
                base = min([*bases, *sources], key=lambda base: len(np.unique((new - columns[base])[changed])))
                effects = np.where(changed, new - columns[base], UNCHANGED)
                rules = self._learn(columns, effects, tries, self._features(changing), in_noise=self._in_noise)
                yield variable, Effect(base, rules)
                changing.append(variable)

    def _learn_ending(self, columns: Ints, features: Features) -> DecisionList:
        """While the state arrived at tells whether the task ends, nothing else is asked.

        Noise is then assumed, so that a rule about a goal stays narrow until examples widen it.
        """
        steps, count = self.steps, self.count
        if is_told := not Groups(*steps.values[:, steps.after]).varies(steps.ended).any():
            features = {key: each for key, each in features.items() if key[0] >= count and key[1] != key[0] - count}
        return self._learn(columns, steps.ended.astype(int), steps.weight, features, in_noise=is_told)

    def _features(self, known: Sequence[int], *, new_first: bool = False) -> Features:
        """What a rule may test, once the new values of these variables are known. Ties go to the first."""
        old, new = range(self.count), [self.count + variable for variable in known]

        def preference(column: int) -> float:
            return SETTINGS.unlikely if column % self.count in self.exogenous else 1.0

        features = {(column, ZERO): preference(column) for column in ([*new, *old] if new_first else [*old, *new])}
        features |= {(column, column - self.count): preference(column) for column in new}
        wide = [
            variable for variable in old if self.sizes[variable] > 2 and variable not in self.exogenous | self.redundant
        ]
        for fast in [each for each in wide if self.sizes[each] > 3][: SETTINGS.related]:
            for column in {fast, self.count + fast}.intersection([*old, *new]):
                features |= {(column, other): SETTINGS.unlikely for other in wide if other > fast}
        return features

    def tested(self, tests: Sequence[Test]) -> set[int]:
        return {column % self.count for test in tests for column in test[:2] if column >= 0}

    def causes(self, variable: int, actions: Sequence[int]) -> set[int]:
        """The other variables on which its new value depends, under these actions."""
        effects = [self.effects[action][variable] for action in actions if variable in self.effects[action]]
        bases = {effect.base for effect in effects} - {ZERO}
        return bases.union(*(self.tested(effect.rules.tests) for effect in effects)) - {variable}

    def with_causes(self, variables: set[int]) -> list[int]:
        """These, those that bear on rewards, endings or legal actions, and all on which any of them depends."""
        direct = variables.union(*(self.tested(each.tests) for each in (self.ending, self.reward, *self.legality)))
        return sorted(breadth_first(direct, lambda each: self.causes(each, self.actions))) or [self.count - 1]

    def controllable(self) -> set[int]:
        """All variables but those that change by themselves, whatever is done and whatever the others are."""
        caused = {each for each in self.exogenous if self.causes(each, self.actions)}
        return set(range(self.count)) - self.exogenous - self.redundant | caused

    @property
    def is_cut_off(self) -> bool:
        """Whether some list ran out of rules."""
        lists = [self.ending, self.reward, *(effect.rules for effects in self.effects for effect in effects.values())]
        return any(len(each.rules) > SETTINGS.most_rules for each in lists)

    def rules(self) -> Iterator[tuple[Rule, Bools, int]]:
        """Each rule, with its actions and its variable. A reward, an ending or legality counts as a last variable."""
        for actions, effects, legality in zip(np.eye(len(self.actions)) > 0, self.effects, self.legality, strict=True):
            for variable, effect in effects.items():
                yield from ((rule, actions, variable) for rule in effect.rules.rules)
            yield from ((rule, actions, self.count) for rule in legality.rules)
        for rule in self.ending.rules + self.reward.rules:
            yield rule, np.ones(len(self.actions), bool), self.count

    def holds(self, rule: Rule, states: Ints, ignored: Container[int] = ()) -> Bools:
        """The states that pass a rule's tests of values, old or new. Some variables may be `ignored`."""
        columns, found = np.vstack([states, np.zeros_like(states[0])]), np.ones(states.shape[1], bool)
        for column, minus, low, high in rule.tests:
            test = Test(column % self.count, ZERO if minus == ZERO else minus % self.count, low, high)
            if column >= 0 and test.minus != test.column not in ignored:
                found &= test.holds(columns, slice(None))
        return found

    def predict_legal(self, states: Ints) -> Bools:
        """By state and action. What is sometimes legal counts as legal."""
        columns = _columns(states)
        return np.column_stack(
            [each.outcomes[each.first_outcomes[each.matches(columns) + 1] - 1] > 0 for each in self.legality]
        )

    def predict(self, states: Ints, tracked: Sequence[int]) -> Outcomes:
        """What each action may do in each of these states. The variables that are not tracked stay as they are."""
        outcomes = joined(self._predict(states, action, tracked) for action in self.actions)
        return without_blocked_slips(outcomes, states) if self._in_noise else outcomes

    def _predict(self, states: Ints, action: int, tracked: Sequence[int]) -> Outcomes:
        columns, before, chance = _columns(states, action=action), np.arange(states.shape[1]), np.ones(states.shape[1])

        def outcomes_of(rules: DecisionList) -> Ints:
            """A row that has several outcomes becomes a row for each."""
            nonlocal columns, before, chance
            matches = rules.matches(columns)
            if not rules.is_noisy:
                return rules.outcomes[matches]
            lengths = np.diff(rules.first_outcomes)[matches]
            if lengths.sum() > 4 * SETTINGS.most_outcomes:
                message = f"this world has too many states and chance outcomes: over {4 * SETTINGS.most_outcomes:,}"
                raise ALispError(message, hints=["a `defstate` of the features that matter makes them fewer"])
            slots, rows = spans(rules.first_outcomes, matches), np.repeat(np.arange(len(before)), lengths)
            columns, before, chance = columns.take(rows, axis=1), before[rows], chance[rows] * rules.chances[slots]
            return rules.outcomes[slots]

        for variable, (base, rules) in self.effects[action].items():
            if variable in tracked:
                new = outcomes_of(rules) + columns[base]
                is_known = (new >= 0) & (new < self.sizes[variable])
                columns[self.count + variable] = np.where(is_known, new, columns[variable])
        ended = outcomes_of(self.ending)
        columns[ENDED] = ended
        reward = self.rewards[outcomes_of(self.reward)]
        return Outcomes(before, columns[ACTION], columns[self.count : ACTION], reward, columns[ENDED] > 0, chance)


def without_blocked_slips(outcomes: Outcomes, states: Ints) -> Outcomes:
    """A slip that does what another action usually does is blocked wherever that action is.

    It would take many tries to see that a rare slip never passes a wall, and a policy might wait for it to.
    """
    before, action, after, _, _, chance = outcomes
    differences, is_likely = after - states[:, before], chance >= 0.5
    changes = Groups(*differences).numbers
    by_action, by_state, pairs = Groups(changes, action), Groups(changes, before), Groups(before, action)
    is_usual = (by_action.sum(is_likely) >= SETTINGS.common * len(states.T))[by_action.numbers] & differences.any(0)
    is_kept = ~np.isin(changes, changes[is_usual]) | by_state.any(is_usual | is_likely)[by_state.numbers]
    is_kept |= ~pairs.any(is_kept)[pairs.numbers]
    return outcomes._replace(chance=chance / pairs.sum(chance * is_kept)[pairs.numbers]).take(is_kept)


def _columns(old: Ints, new: Ints | None = None, action: Ints | int = 0, ended: Bools | bool = False) -> Ints:
    columns = np.zeros((2 * len(old) + 3, old.shape[1]), np.int32)
    columns[: len(old)], columns[len(old) : ACTION] = old, old if new is None else new
    columns[ACTION], columns[ENDED] = action, ended
    return columns
