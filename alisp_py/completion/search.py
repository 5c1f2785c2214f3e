"""The search for the fewest rules that lose no more than the tolerance.

Rules are added one at a time, and refitted to the places that they themselves lead to, until they pass. Then they
are taken away for as long as a repair can be found, and last their tests are made plainer. The policy's values only
propose: it is always the return that decides.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from math import inf
from typing import NamedTuple

import numpy as np

from alisp_py.completion.comparisons import Comparison, rounded
from alisp_py.completion.decision_lists import DecisionList, Fitter, Rule, Test
from alisp_py.completion.judge import Judge, Rules
from alisp_py.completion.settings import SETTINGS
from alisp_py.completion.simulation import Estimate
from alisp_py.completion.terms import Term


class Candidate(NamedTuple):
    rules: Rules
    size: int  # the leaves in the finished text
    estimate: Estimate
    confirmed: bool = False

    @property
    def passes(self) -> bool:
        return self.confirmed and self.estimate.passes


class Search:
    """`size_of` counts a program's rules, and `confirm` tries its finished text. `report` hears of each trial."""

    def __init__(
        self,
        judge: Judge,
        size_of: Callable[[Rules], int],
        confirm: Callable[[Rules], Estimate],
        report: Callable[[int, int], object],
    ) -> None:
        self.judge, self.size_of, self.confirm, self.report = judge, size_of, confirm, report
        self.random = np.random.default_rng(judge.random.randrange(2**32))
        self.tried: dict[tuple[DecisionList, ...], Candidate] = {}
        self.fitters: dict[str, Fitter] = {}
        self._fitting = 0.0  # the work of earlier fitters
        self._renew_fitters()

    @property
    def spent(self) -> float:
        """The share of the budget."""
        return (self.judge.work + self._fitting + sum(each.work for each in self.fitters.values())) / self.judge.budget

    def fewest(self) -> Rules:
        """One rule for each choice."""
        unreached = {
            label: DecisionList((), Term(f"(first {each.terms.options})" if each.terms.choice.operands else "0"))
            for label, each in self.judge.samples.items()
        }
        return unreached | {label: fitter.constant() for label, fitter in self.fitters.items()}

    def best_so_far(self) -> Candidate | None:
        passing = (each for each in reversed(self.tried.values()) if each.passes)
        return min(passing, key=lambda each: each.size, default=None)

    def run(self, most_rules: int) -> Candidate:
        best = self._grow(most_rules)
        if not best.passes:
            return self._least_bad(most_rules)
        while self.spent < 1 and (shorter := self._shrink(best)):
            best = shorter
        return self._simplify(best)

    def _grow(self, most_rules: int) -> Candidate:
        """Where returns are sampled, the values may be rough, so each size gets a search of its own."""
        current, idle = self._try(self.fewest()), 0
        while not current.passes and self.spent < 2 and idle < SETTINGS.attempts:
            self._learn_from(current)
            rules = grown = self._refitted(current.rules)
            for _ in range(1 + current.size // 8):
                longer = self._grown(grown)
                grown = longer if longer and self.size_of(longer) <= most_rules else grown
            idle = idle + 1 if grown is rules else 0
            attempts = 0 if grown is not rules and (self.judge.is_exact or self.spent > 0.6) else SETTINGS.attempts
            current = self._improve(self._try(self._refitted(grown)), attempts // (1 + current.size // 8))
        return current

    def _shrink(self, best: Candidate) -> Candidate | None:
        shorter = min(self._shorter(best.rules), key=self._cost, default=None)
        if shorter is None:
            return None
        found = self._try(shorter)
        if not found.passes:
            attempts = SETTINGS.exact_attempts if self.judge.is_exact else SETTINGS.attempts
            found = self._improve(self._try(self._refitted(shorter)), attempts)
        return found if found.passes and found.size < best.size else None

    def _improve(self, best: Candidate, attempts: int) -> Candidate:
        """Hill climbing on the return, at the same size, until it passes or so many attempts in a row are in vain."""
        latest, vain = best, 0
        while not best.passes and vain < attempts and self.spent < 1:
            if vain % 4 == 0:
                self._learn_from(latest)
            rules = self._shifted(best.rules) if vain % 2 else None
            latest = self._try(rules or self._proposal(best.rules), best.estimate.loss)
            is_progress = latest.estimate.loss < 0.9 * best.estimate.loss
            vain = 0 if is_progress and latest.size <= best.size else vain + 1
            if latest.size <= best.size and latest.estimate.loss < best.estimate.loss:
                best = latest
        return best

    def _simplify(self, best: Candidate) -> Candidate:
        """Takes out comparisons that the return does not miss, those first that the values miss least."""
        limit = self.spent + 0.15
        while True:
            allowance = self._cost(best.rules) + 2 * self.judge.tolerances[0]
            plainer = sorted(
                (each for each in self._plainer(best.rules) if self._cost(each) <= allowance), key=self._cost
            )
            trials = (self._try(each, 1) for each in plainer[: SETTINGS.attempts] if self.spent < limit)
            found = next((each for each in trials if each.passes), None)
            if found is None:
                return best
            best = found

    def _least_bad(self, most_rules: int) -> Candidate:
        """Nothing has passed: the shortest of those that cannot be told from the best."""
        fitting = [each for each in self.tried.values() if each.size <= most_rules]
        best = min(fitting, key=lambda each: each.estimate.loss + each.estimate.error)
        bound = best.estimate.loss + best.estimate.error * 1.5 + 1e-6
        near = [each for each in fitting if each.estimate.loss + each.estimate.error <= bound]
        best = min(near, key=lambda each: (each.size, each.estimate.loss))
        return best._replace(estimate=self.confirm(best.rules), confirmed=True)

    def _try(self, rules: Rules, rival: float = inf) -> Candidate:
        key = tuple(rules.values())
        if key not in self.tried:
            estimate = self.judge.estimate(rules, rival)
            confirmed = self.confirm(rules) if estimate.passes else None
            self.tried[key] = Candidate(rules, self.size_of(rules), confirmed or estimate, confirmed is not None)
            self.report(len(self.tried), self.tried[key].size)
        self._fitting += 300  # so that the search ends even if it finds nothing new
        return self.tried[key]

    def _learn_from(self, candidate: Candidate) -> None:
        self.judge.learn_from(candidate.rules, candidate.estimate)
        self._renew_fitters()

    def _renew_fitters(self) -> None:
        self._fitting += sum(each.work + each.table.size for each in self.fitters.values())
        tolerance, imitation = float(self.judge.tolerances[0]), self.judge.imitation
        fitters = {label: samples.fitter(tolerance, imitation) for label, samples in self.judge.samples.items()}
        self.fitters = {label: fitter for label, fitter in fitters.items() if fitter}

    def _cost(self, rules: Rules) -> float:
        return sum(fitter.cost(rules[label]) for label, fitter in self.fitters.items())

    def _refitted(self, rules: Rules) -> Rules:
        return {**rules, **{label: fitter.refitted(rules[label]) for label, fitter in self.fitters.items()}}

    def _grown(self, rules: Rules, share: float = 1.0) -> Rules | None:
        """With one more rule, at the choice where it saves most. It may use a random `share` of the comparisons."""
        longer = {
            label: fitter.grown(rules[label], self.random.random(len(fitter.table.comparisons)) < share)
            for label, fitter in self.fitters.items()
        }
        return min(({**rules, label: each} for label, each in longer.items() if each), key=self._cost, default=None)

    def _shorter(self, rules: Rules) -> list[Rules]:
        return [{**rules, label: shorter} for label, each in rules.items() for shorter in each.shorter()]

    def _proposal(self, rules: Rules) -> Rules:
        """Where fitting is cheap beside a trial, several changes in a row are judged by the values alone."""
        limit, best = self.spent + SETTINGS.proposal_work / self.judge.budget, self._rebuilt(rules)
        for _ in range(SETTINGS.attempts):
            if self.spent < limit and tuple((other := self._rebuilt(best)).values()) not in self.tried:
                best = other if tuple(best.values()) in self.tried else min(best, other, key=self._cost)
        return best

    def _rebuilt(self, rules: Rules) -> Rules:
        """With a few rules taken out at random, and as many fitted anew."""
        taken = 0
        for _ in range(self.random.integers(1, 5)):
            if shorter := self._shorter(rules):
                rules, taken = shorter[self.random.integers(len(shorter))], taken + 1
        for _ in range(taken):
            rules = self._grown(rules, self.random.uniform(0.4, 1)) or rules
        refitted = self._refitted(rules)
        return rules if tuple(refitted.values()) in self.tried else refitted

    def _shifted(self, rules: Rules) -> Rules | None:
        """With one threshold moved at random, by a share of its term's spread. None if there are none to move."""
        movable = [
            (label, at, slot, numbers)
            for label, fitter in self.fitters.items()
            for at, (test, _) in enumerate(rules[label].rules)
            for slot, each in enumerate(test.comparisons)
            if each.operator in ("<", ">") and not isinstance(each.right, Term)
            if len(np.unique(numbers := fitter.table.numbers.get(each.left, ()))) > SETTINGS.categories
        ]
        if not movable:
            return None
        label, at, slot, numbers = movable[self.random.integers(len(movable))]
        comparison = rules[label].rules[at].test.comparisons[slot]
        assert isinstance(comparison.right, int | float)
        step = float(np.std(numbers) * self.random.choice([-1, 1]) * 2 ** self.random.uniform(-4, 0))
        moved = comparison._replace(right=rounded(comparison.right + step, abs(step) / 3))
        return _with_comparison(rules, label, at, slot, moved)

    def _plainer(self, rules: Rules) -> Iterator[Rules]:
        """Each program with one comparison less, or with a plainer one that mostly agrees in its place."""
        for label, fitter in self.fitters.items():
            table = fitter.table
            for at, (test, _) in enumerate(rules[label].rules):
                for slot, comparison in enumerate(test.comparisons):
                    if test.connectives:
                        yield _with_comparison(rules, label, at, slot, None)
                    differences = np.abs(table.matrix - table.holds(comparison)).sum(axis=1)
                    others = (table.comparisons[each] for each in np.argsort(differences, kind="stable")[:12])
                    for other in others:
                        if other.complexity < comparison.complexity - 0.25:
                            yield _with_comparison(rules, label, at, slot, other)


def _with_comparison(rules: Rules, label: str, at: int, slot: int, new: Comparison | None) -> Rules:
    """With one comparison of one rule replaced, or taken out."""
    (comparisons, connectives), result = rules[label].rules[at]
    comparisons = (*comparisons[:slot], *([new] if new else []), *comparisons[slot + 1 :])
    if not new:
        connectives = connectives[1:] if slot < 2 else connectives[:1]
    return {**rules, label: rules[label].spliced(at, at + 1, Rule(Test(comparisons, connectives), result))}
