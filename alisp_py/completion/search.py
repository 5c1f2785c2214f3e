"""The search for the fewest rules that lose no more than the tolerance.

It works from small programs upwards. Rules are added one at a time, and refitted to the places that they themselves
lead to, until they pass. Then they are taken away for as long as a repair can be found, and last their tests are made
plainer. The policy's values only propose: it is always the return that decides.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import count
from math import inf, isclose
from typing import NamedTuple

import numpy as np

from alisp_py.completion.decision_lists import MAX_COMPARISONS, DecisionList, Rules
from alisp_py.completion.judge import Judge
from alisp_py.completion.proposals import NEIGHBOURS, Proposer, shorter
from alisp_py.completion.settings import SETTINGS
from alisp_py.completion.terms import Term


class Candidate(NamedTuple):
    """Rules with the fields of their `Estimate`. They are `confirmed` once tried as text, on fresh seeds."""

    rules: Rules
    size: int  # the leaves in the finished text
    confirmed: bool
    loss: float
    error: float
    trained: float
    finished: float
    episodes: int

    @property
    def passes(self) -> bool:
        return self.loss <= 1


class Search:
    """After each trial, `report` is given the number of trials so far and the size of that trial's program."""

    def __init__(self, judge: Judge, report: Callable[[int, int], object]) -> None:
        self.judge, self.budget, self.size_of, self.report = judge, judge.budget, judge.rewriter.size, report
        self.random = np.random.default_rng(judge.random.randrange(2**32))
        self.proposer = Proposer(judge.fitters({}), self.random)
        self.tried: dict[tuple[DecisionList, ...], Candidate] = {}
        self._given_up: set[int] = set()  # sizes

    def fewest(self) -> Rules:
        """One rule for each choice."""
        unreached = {
            label: DecisionList((), Term(f"(first {each.terms.options})" if each.terms.choice.operands else "0"))
            for label, each in self.judge.samples.items()
        }
        return unreached | {label: fitter.constant() for label, fitter in self.proposer.fitters.items()}

    def best_so_far(self) -> Candidate | None:
        passing = (each for each in reversed(self.tried.values()) if each.passes)
        return min(passing, key=lambda each: each.size, default=None)

    def run(self, most_rules: int) -> Candidate:
        best = self._grow(most_rules)
        if not best.passes:
            best = self._improve(self._least_bad(most_rules), 2 * SETTINGS.attempts)
        if not best.passes:
            best = self._least_bad(most_rules)
            return best if best.confirmed else Candidate(best.rules, best.size, True, *self.judge.confirm(best.rules))
        while self.budget.spent < 1 and (smaller := self._shrink(best)):
            best = smaller
        return self._simplify(best if self.judge.is_exact or self.judge.stepper.is_transient else self._polish(best))

    def _grow(self, most_rules: int) -> Candidate:
        """Adds rules until they pass. With sampled returns each size gets a search, and the smallest the longest."""
        current, idle = self._try(self.fewest()), 0
        for turn in count(1):
            if current.passes or idle > 3 or (self.budget.spent >= 1 and turn > 1):
                break
            self._learn_from(current, current)
            width = MAX_COMPARISONS if self.judge.is_exact or turn > 1 else 1
            rules = refitted = self.proposer.refitted(current.rules)
            for _ in range(1 + current.size // 8):  # a long program grows by several rules at once
                longer = self.proposer.grown(rules, width)
                rules = longer if self.size_of(longer) <= most_rules else rules
            idle = idle + 1 if rules is refitted else 0
            current = self._try(self.proposer.refitted(rules, width))
            if not self.judge.is_exact:
                current = self._improve(current, SETTINGS.attempts // turn**2, SETTINGS.first_rule_share / turn**2)
        return current

    def _shrink(self, best: Candidate) -> Candidate | None:
        """The repair starts from the better of a program with one rule less and the best that was tried before."""
        options = sorted(shorter(best.rules), key=self.proposer.cost) or [best.rules]
        # The values overrate a rule that only the trained program needs. Exact trials are cheap enough to find it.
        trials = (each for each in options if self.judge.is_exact and self.budget.spent < 1)
        rules = next((each for each in trials if self._try(each, 1).passes), options[0])
        if not self._try(rules, 1).passes:
            self._try(self.proposer.refitted(rules), 1)
        smaller = (each for each in self.tried.values() if each.size < best.size)
        found = min(smaller, key=lambda each: each.loss, default=best)
        found = self._improve(found, 0 if found.size in self._given_up else SETTINGS.attempts)
        return found if found.passes and found.size < best.size else None

    def _improve(self, best: Candidate, attempts: int, share: float = 1.0) -> Candidate:
        """Hill climbing on the return, at the same size, until it passes or so many attempts in a row are in vain.

        It takes more than its `share` of the budget only while it is within chance of passing.
        """
        latest, vain, limit = best, 0.0, min(self.budget.spent + share, 1)
        for turn in count() if shorter(best.rules) else ():
            is_near = best.loss - 2 * best.error <= 1
            if best.passes or vain >= attempts or self.budget.spent >= (1 if is_near else limit):
                break
            # Small changes cannot mend a program that has lost half of the gain. Its own states can.
            is_sampled, is_far = not self.judge.is_exact, best.loss > 0.5 / SETTINGS.tolerance
            if turn % 4 == 0 or (is_sampled and is_far):
                self._learn_from(latest, best)
            rules = self._varied(best.rules) if turn % 2 and is_sampled and not is_far else self._rebuilt(best.rules)
            # An exact trial costs little, and a repeat shows that there is little left to try.
            vain += 3 if self._known(rules) else 1 if is_sampled else 0.5
            latest = self._try(rules, best.loss)
            if latest.size <= best.size and latest.loss < best.loss:
                best, vain = latest, 0 if latest.loss < 0.9 * best.loss else vain
        if vain >= SETTINGS.attempts:
            self._given_up.add(best.size)
        return best

    def _polish(self, best: Candidate) -> Candidate:
        """Sampled returns may pass a program by luck. A table's values are more precise, and may know a better one."""
        rules, cost = best.rules, self.proposer.cost
        for _ in range(SETTINGS.attempts if self.budget.spent < 1 else 0):
            rules = min(rules, self.proposer.refitted(self.proposer.rebuilt(rules, MAX_COMPARISONS)), key=cost)
        found = self._try(rules, 1)
        return found if found.passes and found.size <= best.size else best

    def _simplify(self, best: Candidate) -> Candidate:
        """Takes out comparisons that the return does not miss, those first that the values miss least."""
        limit, cost = min(self.budget.spent + SETTINGS.plainer_share, 1), self.proposer.cost
        while True:
            allowance = cost(best.rules) + 2 * self.judge.tolerance
            plainer = (each for each, saved in self.proposer.neighbours(best.rules) if saved > 0.25)
            cheapest = sorted((each for each in plainer if cost(each) <= allowance), key=cost)[:NEIGHBOURS]
            trials = (self._try(each, 1) for each in cheapest if self.budget.spent < limit)
            found = next((each for each in trials if each.passes and each is not best), None)
            if found is None:
                return best
            best = found

    def _least_bad(self, most_rules: int) -> Candidate:
        """The shortest of those that cannot be told from the best. A loss that is little known counts as large."""
        bounds = [(each.loss + 2 * each.error, each) for each in self.tried.values() if each.size <= most_rules]
        least, best = min(bounds, key=lambda pair: pair[0])
        near = (pair for pair in bounds if pair[0] <= least + best.error + 1e-6)
        return min(near, key=lambda pair: (pair[1].size, pair[0]))[1]

    def _rebuilt(self, rules: Rules) -> Rules:
        """A program's only test gets a random width, as rough values would always make it as wide as they may."""
        is_only = not self.judge.is_exact and sum(len(each.rules) for each in rules.values()) == 1
        width = int(self.random.integers(MAX_COMPARISONS)) + 1 if is_only else MAX_COMPARISONS
        rebuilt = self.proposer.rebuilt(rules, width)
        return rebuilt if self._known(refitted := self.proposer.refitted(rebuilt, width)) else refitted

    def _varied(self, rules: Rules) -> Rules:
        fresh = [each for each, _ in self.proposer.neighbours(rules) if not self._known(each)]
        return fresh[self.random.integers(len(fresh))] if fresh else rules

    def _try(self, rules: Rules, rival: float = inf) -> Candidate:
        """A program goes on to the fresh seeds unless the shared ones speak against it."""
        if known := self._known(rules):
            return known
        estimate = self.judge.estimate(rules, rival)
        is_promising = estimate.loss - min(estimate.error, 1) <= 1
        estimate = self.judge.confirm(rules) if is_promising else estimate
        candidate = self.tried[tuple(rules.values())] = Candidate(rules, self.size_of(rules), is_promising, *estimate)
        self.report(len(self.tried), candidate.size)
        return candidate

    def _known(self, rules: Rules) -> Candidate | None:
        """An earlier trial of these rules. Over floats, rules of equal cost count as one test written two ways."""
        others, cost = self.tried.values() if self.judge.stepper.is_transient else (), self.proposer.cost
        twins = (each for each in others if isclose(cost(each.rules), cost(rules)))
        return self.tried.get(tuple(rules.values())) or next(twins, None)

    def _learn_from(self, candidate: Candidate, best: Candidate) -> None:
        self.judge.learn_from(candidate.rules, candidate.loss - 2 * candidate.error)
        self.proposer = Proposer(self.judge.fitters(best.rules), self.random)
