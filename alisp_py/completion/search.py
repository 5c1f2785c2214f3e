"""The search for the fewest rules that lose no more than the tolerance.

It works from small programs upwards. Rules are added one at a time, and refitted to the states that they themselves
lead to, until they pass. Then they are taken away for as long as a repair can be found, and last their tests are made
simpler. The policy's values only propose: it is always the return that decides.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import count
from math import inf, isclose
from typing import NamedTuple

import numpy as np

from alisp_py.completion.choosers import FAILURE, Estimate
from alisp_py.completion.dagger import Dataset
from alisp_py.completion.decision_lists import MAX_COMPARISONS, DecisionList, Rules
from alisp_py.completion.evaluator import RuleEvaluator
from alisp_py.completion.proposals import NEIGHBOURS, Proposer, shorter
from alisp_py.completion.settings import SETTINGS
from alisp_py.completion.terms import Term


class TriedRules(NamedTuple):
    """Rules that have been tried. They are `confirmed` once tried as text, on fresh seeds."""

    rules: Rules
    size: int  # the leaves in the finished text
    confirmed: bool
    estimate: Estimate

    @property
    def loss(self) -> float:
        return self.estimate.loss

    @property
    def passes(self) -> bool:
        return self.loss <= 1


class RuleSearch:
    """After each trial, `report` is given the number of trials so far and the size of that trial's program."""

    def __init__(self, evaluator: RuleEvaluator, report: Callable[[int, int], object]) -> None:
        self.evaluator, self.dataset, self.report = evaluator, Dataset(evaluator), report
        self.budget, self.size_of, self.is_exact = evaluator.budget, evaluator.rewriter.size, evaluator.is_exact
        self.is_transient = evaluator.stepper.is_transient
        self.random = np.random.default_rng(evaluator.random.randrange(2**32))
        self.proposer = Proposer(self.dataset.fitters({}), self.random)
        self.tried: dict[tuple[DecisionList, ...], TriedRules] = {}
        self._given_up: set[int] = set()  # sizes

    def fewest(self) -> Rules:
        """One rule for each choice."""
        unreached = {
            label: DecisionList((), Term(f"(first {terms.options})" if terms.choice.operands else "0"))
            for label, terms in self.evaluator.terms.items()
        }
        return unreached | {label: fitter.constant() for label, fitter in self.proposer.fitters.items()}

    def best_so_far(self) -> TriedRules | None:
        passing = (each for each in reversed(self.tried.values()) if each.passes)
        return min(passing, key=lambda each: each.size, default=None)

    def run(self, most_rules: int) -> TriedRules:
        best = self._grow(most_rules)
        if not best.passes:
            best = self._improve(self._best_failing(most_rules), 2 * SETTINGS.attempts)
        if not best.passes:
            best = self._best_failing(most_rules)
            return (
                best if best.confirmed else TriedRules(best.rules, best.size, True, self.evaluator.confirm(best.rules))
            )
        while self.budget.spent < 1 and (smaller := self._shrink(best)):
            best = smaller
        return self._simplify(best if self.is_exact or self.is_transient else self._refit_by_values(best))

    def _grow(self, most_rules: int) -> TriedRules:
        """Adds rules until they pass. With sampled returns each size gets a search, and the smallest the longest."""
        current, stalled = self._try(self.fewest()), 0
        for turn in count(1):
            if current.passes or stalled > 3 or (self.budget.spent >= 1 and turn > 1):
                break
            if stalled == 2 and 1 < current.loss - 2 * current.estimate.error < FAILURE:
                self.dataset.imitate(current.loss)
            self._learn_from(current, current)
            width = MAX_COMPARISONS if self.is_exact or turn > 1 else 1
            rules = refitted = self.proposer.refitted(current.rules)
            for _ in range(1 + current.size // 8):  # a long program grows by several rules at once
                longer = self.proposer.grown(rules, width)
                rules = longer if self.size_of(longer) <= most_rules else rules
            stalled = stalled + 1 if rules is refitted else 0
            current = self._try(self.proposer.refitted(rules, width))
            if not self.is_exact:
                current = self._improve(current, SETTINGS.attempts // turn**2, SETTINGS.first_rule_share / turn**2)
        return current

    def _shrink(self, best: TriedRules) -> TriedRules | None:
        """The repair starts from the better of a program with one rule less and the best that was tried before."""
        options = sorted(shorter(best.rules), key=self.proposer.cost) or [best.rules]
        # The values overrate a rule that only the trained program needs. Exact trials are cheap enough to find it.
        rules = options[0]
        if self.is_exact:
            rules = next((each for each in options if self.budget.spent < 1 and self._try(each, rival=1).passes), rules)
        if not self._try(rules, rival=1).passes:
            self._try(self.proposer.refitted(rules), rival=1)
        smaller = (each for each in self.tried.values() if each.size < best.size)
        found = min(smaller, key=lambda each: each.loss, default=best)
        found = self._improve(found, 0 if found.size in self._given_up else SETTINGS.attempts)
        return found if found.passes and found.size < best.size else None

    def _improve(self, best: TriedRules, attempts: int, share: float = 1.0) -> TriedRules:
        """Hill climbing on the return, at the same size, until it passes or so many attempts in a row are in vain.

        It takes more than its `share` of the budget only while it is within chance of passing.
        """
        if not shorter(best.rules):  # it has no test to change
            return best
        latest, failures, limit = best, 0.0, min(self.budget.spent + share, 1)
        for turn in count():
            is_near = best.loss - 2 * best.estimate.error <= 1
            if best.passes or failures >= attempts or self.budget.spent >= (1 if is_near else limit):
                break
            # Small changes cannot mend a program that has lost half of the gain. Its own states can.
            is_sampled, is_far = not self.is_exact, best.loss > 0.5 / SETTINGS.tolerance
            if turn % 4 == 0 or (is_sampled and is_far):
                self._learn_from(latest, best)
            rules = self._varied(best.rules) if turn % 2 and is_sampled and not is_far else self._rebuilt(best.rules)
            if self._known(rules):  # a repeat shows that there is little left to try
                failures += 3
            else:
                failures += 1 if is_sampled else 0.5  # an exact trial costs little
            latest = self._try(rules, rival=best.loss)
            if latest.size <= best.size and latest.loss < best.loss:
                if latest.loss < 0.9 * best.loss:  # a smaller gain does not count as progress
                    failures = 0
                best = latest
        if failures >= SETTINGS.attempts:
            self._given_up.add(best.size)
        return best

    def _refit_by_values(self, best: TriedRules) -> TriedRules:
        """Sampled returns may pass a program by luck. A table's values are more precise, and may know a better one."""
        rules, cost = best.rules, self.proposer.cost
        for _ in range(SETTINGS.attempts if self.budget.spent < 1 else 0):
            rules = min(rules, self.proposer.refitted(self.proposer.rebuilt(rules, MAX_COMPARISONS)), key=cost)
        found = self._try(rules, rival=1)
        return found if found.passes and found.size <= best.size else best

    def _simplify(self, best: TriedRules) -> TriedRules:
        """Takes out comparisons that the return does not miss, those first that the values miss least."""
        limit, cost = min(self.budget.spent + SETTINGS.simplify_share, 1), self.proposer.cost
        while True:
            allowance = cost(best.rules) + 2 * self.evaluator.tolerance
            simpler = (each for each, saved in self.proposer.neighbours(best.rules) if saved > 0.25)
            cheapest = sorted((each for each in simpler if cost(each) <= allowance), key=cost)[:NEIGHBOURS]
            trials = (self._try(each, rival=1) for each in cheapest if self.budget.spent < limit)
            found = next((each for each in trials if each.passes and each is not best), None)
            if found is None:
                return best
            best = found

    def _best_failing(self, most_rules: int) -> TriedRules:
        """The shortest of those that cannot be told from the best. A loss that is little known counts as large."""
        bounds = [
            (each.loss + 2 * each.estimate.error, each) for each in self.tried.values() if each.size <= most_rules
        ]
        least, best = min(bounds, key=lambda pair: pair[0])
        near = (pair for pair in bounds if pair[0] <= least + best.estimate.error + 1e-6)
        return min(near, key=lambda pair: (pair[1].size, pair[0]))[1]

    def _rebuilt(self, rules: Rules) -> Rules:
        """A program's only test gets a random width, as rough values would always make it as wide as they may."""
        is_only = not self.is_exact and sum(len(each.rules) for each in rules.values()) == 1
        width = int(self.random.integers(MAX_COMPARISONS)) + 1 if is_only else MAX_COMPARISONS
        rebuilt = self.proposer.rebuilt(rules, width)
        return rebuilt if self._known(refitted := self.proposer.refitted(rebuilt, width)) else refitted

    def _varied(self, rules: Rules) -> Rules:
        fresh = [each for each, _ in self.proposer.neighbours(rules) if not self._known(each)]
        return fresh[self.random.integers(len(fresh))] if fresh else rules

    def _try(self, rules: Rules, rival: float = inf) -> TriedRules:
        """A program goes on to the fresh seeds unless the shared ones speak against it."""
        if known := self._known(rules):
            return known
        estimate = self.evaluator.estimate(rules, rival)
        is_promising = estimate.loss - min(estimate.error, 1) <= 1
        estimate = self.evaluator.confirm(rules) if is_promising else estimate
        candidate = self.tried[tuple(rules.values())] = TriedRules(rules, self.size_of(rules), is_promising, estimate)
        self.report(len(self.tried), candidate.size)
        return candidate

    def _known(self, rules: Rules) -> TriedRules | None:
        """An earlier trial of these rules. Over floats, rules of equal cost count as one test written two ways."""
        known, cost = self.tried.get(tuple(rules.values())), self.proposer.cost
        if known or not self.is_transient:
            return known
        return next((each for each in self.tried.values() if isclose(cost(each.rules), cost(rules))), None)

    def _learn_from(self, candidate: TriedRules, best: TriedRules) -> None:
        self.dataset.add(candidate.rules, candidate.loss - 2 * candidate.estimate.error)
        self.proposer = Proposer(self.dataset.fitters(best.rules), self.random)
