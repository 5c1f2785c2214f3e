"""Learns a decision list: a default outcome, and exceptions that are conjunctions generalised from examples.

Conjunctions grow as in FOIL (Quinlan 1990), or shrink from one example. Where no two examples contradict each other,
every exception gets a rule. Where there is noise, a rule must explain the examples by more than it costs to state.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from math import inf, lgamma, log
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from alisp_py.jit import compiled_on_first_call
from alisp_py.mdp.arrays import NONE, Bools, Floats, Ints, starts_of
from hexq_compiler.groups import Groups
from hexq_compiler.settings import SETTINGS

ZERO = -1  # the last column of the examples holds zeros
RANGED = SETTINGS.range_preference  # numba reads only plain constants


class Test(NamedTuple):
    """That one column less another lies between two bounds."""

    column: int
    minus: int
    low: int
    high: int

    def holds(self, columns: Ints, rows: Ints | slice) -> Bools:
        difference = columns[self.column][rows] - columns[self.minus][rows]
        return (self.low <= difference) & (difference <= self.high)


Tests = tuple[Test, ...]  # all must hold
NO_EXCEPTION: tuple[float, Tests] = -inf, ()
Features = dict[tuple[int, int], float]  # what a test may look at, and how readily, from 0 to 1


class Rule(NamedTuple):
    """The outcomes where all the tests hold, from so many `tries`. If tentative, noise might have made it."""

    tests: Tests
    outcomes: Ints
    chances: Floats
    tries: float
    is_tentative: bool


class DecisionList:
    """The first rule whose tests hold applies. The last has none."""

    def __init__(self, rules: list[Rule]) -> None:
        self.rules = rules
        self.tests = [test for rule in rules for test in rule.tests]
        self._tests = np.array(self.tests, np.int64).reshape(-1, 4)
        self._first_tests = starts_of(np.array([len(rule.tests) for rule in rules]))
        self.first_outcomes = starts_of(np.array([len(rule.outcomes) for rule in rules]))
        self.outcomes = np.concatenate([rule.outcomes for rule in rules])
        self.chances = np.concatenate([rule.chances for rule in rules])
        self.is_noisy = len(self.outcomes) > len(rules)

    def matches(self, columns: Ints) -> Ints:
        """The number of the rule that applies to each example."""
        return _first_matches(np.ascontiguousarray(columns), self._tests, self._first_tests)


@register_jitable
def log_evidence(counts: Floats) -> float:
    """Of these counts of outcomes, if it is as likely that one is certain as that their chances are Dirichlet(½)."""
    size, seen = len(counts), 0
    mixed = lgamma(size / 2) - lgamma(counts.sum() + size / 2)
    for count in counts:
        if count > 0:
            mixed, seen = mixed + lgamma(count + 0.5) - lgamma(0.5), seen + 1
    return float(np.logaddexp(mixed, -log(size)) if seen == 1 else mixed) - log(2)


def learn(
    columns: Ints, outcomes: Ints, tries: Floats, features: Features, *, threshold: float, in_noise: bool
) -> DecisionList:
    """The examples are given by column. `in_noise` says to expect noise even if these examples do not prove any.

    A rule in noise must gain `threshold` nats more than it costs.
    """
    kinds, classes = np.unique(outcomes, return_inverse=True)
    if len(kinds) == 1:
        return DecisionList([Rule((), kinds, np.ones(1), tries.sum(), False)])
    induction = _Induction(np.ascontiguousarray(columns), kinds, classes, tries, features, threshold)
    induction.is_noisy |= in_noise
    induction.cover(np.arange(len(classes)), (), is_tentative=False)
    return DecisionList(induction.rules)


class _Induction:
    def __init__(
        self, columns: Ints, kinds: Ints, classes: Ints, tries: Floats, features: Features, threshold: float
    ) -> None:
        self.columns, self.kinds, self.classes, self.tries = columns, kinds, classes, tries
        self.features, self.threshold = features, threshold
        self._features, self._preferences = np.array(list(features)), np.array(list(features.values()))
        self._ranks = {feature: rank for rank, feature in enumerate(features)}
        self._span = int(columns.max())
        alike = Groups(*columns[np.unique(self._features)])
        self.is_noisy = bool(alike.varies(classes).any())
        self._examples = alike.numbers
        self.rules: list[Rule] = []

    def cover(self, rows: Ints, context: Tests, *, is_tentative: bool) -> None:
        """Adds the rules for the examples in which the `context` holds: the exceptions, and then the default."""
        default = int(np.bincount(self.classes[rows]).argmax())
        while len(self.rules) < SETTINGS.most_rules and np.count_nonzero(self._counts(rows)) > 1:
            gain, tests = (self._noisy_exception if self.is_noisy else self._certain_exception)(rows, default)
            if not tests:
                break
            inside = self._truths(rows, tests).all(axis=0)
            self.cover(rows[inside], context + tests, is_tentative=gain < 2 * SETTINGS.final_gain)
            rows = rows[~inside]
        self.rules.append(self._rule(rows, context, is_tentative))

    def _rule(self, rows: Ints, tests: Tests, is_tentative: bool) -> Rule:
        counts, examples = self._counts(rows), np.bincount(self.classes[rows], minlength=len(self.kinds))
        if not self.is_noisy:
            counts[np.arange(len(counts)) != examples.argmax()] = 0
        elif counts[examples == 1].sum() < SETTINGS.rare_outcome * counts.sum():
            counts[examples == 1] = 0
        return Rule(tests, self.kinds[counts > 0], counts[counts > 0] / counts.sum(), counts.sum(), is_tentative)

    def _certain_exception(self, rows: Ints, default: int) -> tuple[float, Tests]:
        """A conjunction that holds for examples of only one outcome, with no test to spare."""
        examples = np.bincount(self.classes[rows], minlength=len(self.kinds))
        examples[default] = 0
        is_hit = self.classes == examples.argmax()
        tests = self._grow(rows, is_hit, np.ones(len(is_hit)))
        # A common outcome that one test mostly decides is a default of its own, with its own exceptions. No conjunction
        # could say that a step ahead succeeds unless something is in the way.
        hits, passes = is_hit[rows], np.logical_and.reduce(self._truths(rows, tests[:1]))
        if hits.mean() >= SETTINGS.minor and passes[hits].all() and hits[passes].mean() > 0.5:
            return inf, tests[:1]
        truths, kept = self._truths(rows[~is_hit[rows]], tests), list(range(len(tests)))
        for index in sorted(kept, key=lambda index: self.features[tests[index][:2]]):
            if not truths[others := [each for each in kept if each != index]].all(axis=0).any():
                kept = others
        return inf, tuple(tests[index] for index in kept)

    def _noisy_exception(self, rows: Ints, default: int) -> tuple[float, Tests]:
        """The conjunction that best explains noisy examples, if one is worth having, and what it gains."""
        counts = self._counts(rows)
        others = [each for each in np.argsort(-counts).tolist() if each != default and counts[each]]
        del others[SETTINGS.grown_outcomes : -SETTINGS.grown_outcomes]
        grown = [self._grow(rows, self.classes == each, self.tries) for each in others]
        grown += [self._description(rows, each) for each in others]
        best = max((self._pruned(rows, tests, SETTINGS.test_cost) for tests in grown), default=NO_EXCEPTION)
        if best[0] >= self.threshold:
            return best
        # A rare outcome that comes again where it came once is no noise, however little is known of its cause.
        for outcome in (each for each in others if counts[each] < SETTINGS.rare_outcome * counts.sum()):
            is_hit = self.classes == outcome
            examples = np.unique(self._examples[rows[is_hit[rows]]])
            tries = self.tries[rows[np.isin(self._examples[rows], examples)]].sum()
            if (counts[outcome] - len(examples) + 1) / (tries - len(examples) + 2) >= SETTINGS.repeatable:
                return 0.0, self._pruned(rows, self._description(rows, outcome), SETTINGS.test_cost / 4)[1]
        return NO_EXCEPTION

    def _description(self, rows: Ints, outcome: int) -> Tests:
        """All about the example that showed an outcome most often."""
        hits = rows[self.classes[rows] == outcome]
        example = self.columns[:, hits[self.tries[hits].argmax()]].tolist()
        plain = [feature for feature, preference in self.features.items() if preference == 1 or feature[1] == ZERO]
        return tuple(Test(*feature, *[example[feature[0]] - example[feature[1]]] * 2) for feature in plain)

    def _pruned(self, rows: Ints, tests: Tests, cost: float) -> tuple[float, Tests]:
        """The tests that pay for themselves at this cost, and what they gain beyond it."""
        if (truths := self._truths(rows, tests)).all():
            return NO_EXCEPTION
        lengths = np.array([1 / self.features[test[:2]] for test in tests])
        ranks = np.array([self._ranks[test[:2]] if test.low == test.high else NONE for test in tests])
        examples = self.classes[rows], self.tries[rows], self._counts(rows)
        gain, kept = _prune(truths, *examples, cost * lengths, ranks, cost / SETTINGS.test_cost)
        return gain, tuple(compress(tests, kept))

    def _grow(self, rows: Ints, is_hit: Bools, weights: Floats) -> Tests:
        """Adds the test with the most information gain, until only hits are left or no test tells them apart."""
        tests, hits = [], weights * is_hit
        while not is_hit[rows].all():
            feature, low, high = _best_test(
                self.columns, rows, hits, weights, self._features, self._preferences, self._span
            )
            if feature < 0:
                break
            tests.append(Test._make([*self._features[feature].tolist(), low, high]))
            rows = rows[self._truths(rows, tests[-1:])[0]]
        return tuple(tests)

    def _truths(self, rows: Ints, tests: Sequence[Test]) -> Bools:
        """By test and example."""
        return np.array([test.holds(self.columns, rows) for test in tests], bool).reshape(-1, len(rows))

    def _counts(self, rows: Ints) -> Floats:
        return np.bincount(self.classes[rows], self.tries[rows], len(self.kinds)).astype(float)


@compiled_on_first_call
def _prune(
    truths: Bools, classes: Ints, tries: Floats, counts: Floats, costs: Floats, ranks: Ints, rarity_cost: float
) -> tuple[float, Bools]:
    """Drops tests while that raises the log evidence of the split less its cost. Returns that gain and those kept."""
    size = len(truths)
    kept, failures = np.ones(size + 1, np.bool_), size - truths.sum(axis=0)
    while True:
        # The examples that each test alone keeps out, and in a last row those that pass all.
        freed, numbers = np.zeros((size + 1, len(counts))), np.zeros(size + 1)
        for row in np.flatnonzero(failures < 2):
            test = 0
            while test < size and (truths[test, row] or not kept[test]):
                test += 1
            freed[test, classes[row]] += tries[row]
            numbers[test] += 1
        best, dropped = -np.inf, size
        for left_out in np.flatnonzero(kept):
            test = int(left_out)
            inside, number = freed[size] + freed[test] * (test < size), numbers[size] + numbers[test] * (test < size)
            kept[test] = False
            cost = _cost(kept, costs, ranks) + rarity_cost * log(len(classes) / number)
            kept[test] = True
            score = log_evidence(inside) + log_evidence(counts - inside) - cost
            if number < len(classes) and (score > best or (score == best and test < size)):
                best, dropped = score, test
        if dropped == size:
            return best - log_evidence(counts), kept
        kept[dropped] = False
        failures -= ~truths[dropped]


@register_jitable
def _cost(kept: Bools, costs: Floats, ranks: Ints) -> float:
    """As in HEXQ, the values of the fastest variables together make one state, and so cost as one test."""
    given, leading = ranks[kept[:-1]], 0
    while leading in given:
        leading += 1
    return costs[kept[:-1] & ((ranks < 1) | (ranks >= leading))].sum()


@compiled_on_first_call
def _best_test(
    columns: Ints, rows: Ints, hits: Floats, tries: Floats, features: Ints, preferences: Floats, span: int
) -> tuple[int, int, int]:
    """The feature and bounds with the highest FOIL gain. A difference of columns is tested only for one value."""
    all_hits = all_tries = 0.0
    for row in rows:
        all_hits += hits[row]
        all_tries += tries[row]
    best, found = -np.inf, (-1, 0, 0)
    for feature in range(len(features)):
        column, minus = columns[features[feature, 0]], columns[features[feature, 1]]
        hits_at, tries_at = np.zeros(2 * span + 1), np.zeros(2 * span + 1)
        for row in rows:
            hits_at[column[row] - minus[row] + span] += hits[row]
            tries_at[column[row] - minus[row] + span] += tries[row]
        hits_below = tries_below = 0.0
        for value in range(-span, span + 1):
            hit, tried = hits_at[value + span], tries_at[value + span]
            if hit > 0:
                ranged = RANGED if features[feature, 1] == ZERO else 0.0
                for covered, among, low, high, preference in (
                    (hit, tried, value, value, 1.0),
                    (hits_below + hit, tries_below + tried, -span, value, ranged),
                    (all_hits - hits_below, all_tries - tries_below, value, span, ranged),
                ):
                    gain = preference * preferences[feature] * covered * log(covered / among * all_tries / all_hits)
                    if preference > 0 and among < (1 - 1e-9) * all_tries and gain > best:
                        best, found = gain, (feature, low, high)
            hits_below += hit
            tries_below += tried
    return found


@compiled_on_first_call
def _first_matches(columns: Ints, tests: Ints, first_tests: Ints) -> Ints:
    matches = np.zeros(columns.shape[1], np.int64)
    for row in range(len(matches)):
        rule = test = 0
        while test < first_tests[rule + 1]:
            if tests[test, 2] <= columns[tests[test, 0], row] - columns[tests[test, 1], row] <= tests[test, 3]:
                test += 1
            else:
                rule += 1
                test = first_tests[rule]
        matches[row] = rule
    return matches
