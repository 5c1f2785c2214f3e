"""The search for the fewest rules that lose no more than the tolerance.

It works from small programs upwards. Rules are added one at a time, and refitted to the places that they themselves
lead to, until they pass. Then they are taken away for as long as a repair can be found, and last their tests are made
plainer. The policy's values only propose: it is always the return that decides.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import count
from math import inf, isclose
from typing import NamedTuple

import numpy as np

from alisp_py.completion.choosers import Estimate
from alisp_py.completion.comparisons import Comparison
from alisp_py.completion.decision_lists import MAX_COMPARISONS, DecisionList, Fitter, Rule
from alisp_py.completion.judge import Judge, Rules
from alisp_py.completion.settings import SETTINGS
from alisp_py.completion.terms import Term

NEIGHBOURS = 12  # of a comparison: those that agree with it most, and so are worth trying in its place


class Candidate(NamedTuple):
    rules: Rules
    size: int  # the leaves in the finished text
    estimate: Estimate
    confirmed: bool  # the estimate is of its text and on fresh seeds, as it must be to pass

    @property
    def passes(self) -> bool:
        return self.estimate.passes

    @property
    def loss(self) -> float:
        return self.estimate.loss

    @property
    def error(self) -> float:
        return self.estimate.error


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
        self.budget, self.random = judge.budget, np.random.default_rng(judge.random.randrange(2**32))
        self.tried: dict[tuple[DecisionList, ...], Candidate] = {}
        self.fitters: dict[str, Fitter] = {}
        self._given_up: set[int] = set()  # sizes
        self._renew_fitters({})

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
            best = self._improve(self._least_bad(most_rules), 2 * SETTINGS.attempts)
        if not best.passes:
            best = self._least_bad(most_rules)
            return best if best.confirmed else best._replace(estimate=self.confirm(best.rules))
        while self.budget.spent < 1 and (shorter := self._shrink(best)):
            best = shorter
        return self._simplify(best)

    def _grow(self, most_rules: int) -> Candidate:
        """Where returns are sampled the values may be rough, so each size gets a search: the smallest get the most."""
        current, idle = self._try(self.fewest()), 0
        for turn in count(1):
            if current.passes or idle > 3 or (self.budget.spent >= 1 and turn > 1):
                break
            self._learn_from(current, current)
            width = MAX_COMPARISONS if self.judge.is_exact or turn > 1 else 1
            refitted = self._refitted(current.rules)
            grown = self._longer(refitted, width, most_rules)
            before, idle = current, idle + 1 if grown is refitted else 0
            current = self._try(self._refitted(grown, width))
            if not (self.judge.is_exact or current.passes):
                if current.loss > before.loss and self.budget.spent < 1:  # refitting undid what the return taught
                    kept = self._try(self._longer(before.rules, width, most_rules), current.loss)
                    current = kept if kept.size > before.size and kept.loss < current.loss else current
                current = self._improve(current, SETTINGS.attempts // turn**2, SETTINGS.first_rule_share / turn**2)
        return current

    def _longer(self, rules: Rules, width: int, most_rules: int) -> Rules:
        """A long program grows by several rules at once."""
        for _ in range(1 + self.size_of(rules) // 8):
            longer = self._grown(rules, width)
            rules = longer if longer and self.size_of(longer) <= most_rules else rules
        return rules

    def _shrink(self, best: Candidate) -> Candidate | None:
        """The repair starts from the better of a program with one rule less and the best that was tried before."""
        shorter = min(self._shorter(best.rules), key=self._cost, default=None)
        if shorter is None:
            return None
        if not self._try(shorter, 1).passes:
            self._try(self._refitted(shorter), 1)
        smaller = (each for each in self.tried.values() if each.size < best.size)
        found = min(smaller, key=lambda each: each.loss, default=best)
        found = self._improve(found, 0 if found.size in self._given_up else SETTINGS.attempts)
        return found if found.passes and found.size < best.size else None

    def _improve(self, best: Candidate, attempts: int, share: float = 1.0) -> Candidate:
        """Hill climbing on the return, at the same size, until it passes or so many attempts in a row are in vain.

        It takes more than its `share` of the budget only while it is within chance of passing.
        """
        latest, vain, limit = best, 0.0, min(self.budget.spent + share, 1)
        for turn in count() if self._shorter(best.rules) else ():
            is_near = best.loss - 2 * best.error <= 1
            if best.passes or vain >= attempts or self.budget.spent >= (1 if is_near else limit):
                break
            # Small changes cannot mend a program that has lost half of the gain. Its own states can.
            is_rough, is_far = not self.judge.is_exact, best.loss > 0.5 / SETTINGS.tolerance
            if turn % 4 == 0 or (is_rough and is_far):
                self._learn_from(latest, best)
            rules = self._varied(best.rules) if turn % 2 and is_rough and not is_far else self._rebuilt(best.rules)
            # An exact trial costs little, and a repeat shows that there is little left to try.
            vain += 3 if self._known(rules) else 0.5 if self.judge.is_exact else 1
            latest = self._try(rules, best.loss)
            if latest.size <= best.size and latest.loss < best.loss:
                best, vain = latest, 0 if latest.loss < 0.9 * best.loss else vain
        if vain >= SETTINGS.attempts:
            self._given_up.add(best.size)
        return best

    def _simplify(self, best: Candidate) -> Candidate:
        """Takes out comparisons that the return does not miss, those first that the values miss least."""
        limit = min(self.budget.spent + SETTINGS.plainer_share, 1)
        while True:
            allowance = self._cost(best.rules) + 2 * self.judge.tolerance
            plainer = sorted(
                (each for each in self._plainer(best.rules) if self._cost(each) <= allowance), key=self._cost
            )
            trials = (self._try(each, 1) for each in plainer[:NEIGHBOURS] if self.budget.spent < limit)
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

    def _try(self, rules: Rules, rival: float = inf) -> Candidate:
        """A program goes on to the fresh seeds unless the shared ones speak against it."""
        if known := self._known(rules):
            return known
        estimate = self.judge.estimate(rules, rival)
        is_promising = estimate.loss - min(estimate.error, 1) <= 1
        candidate = Candidate(
            rules, self.size_of(rules), self.confirm(rules) if is_promising else estimate, is_promising
        )
        self.tried[tuple(rules.values())] = candidate
        self.report(len(self.tried), candidate.size)
        return candidate

    def _known(self, rules: Rules) -> Candidate | None:
        """Over floats, rules that cost just the same are one test written in two ways."""
        others = self.tried.values() if self.judge.stepper.is_transient else ()
        twins = (each for each in others if isclose(self._cost(each.rules), self._cost(rules)))
        return self.tried.get(tuple(rules.values())) or next(twins, None)

    def _learn_from(self, candidate: Candidate, best: Candidate) -> None:
        self.judge.learn_from(candidate.rules, candidate.estimate)
        self._renew_fitters(best.rules)

    def _renew_fitters(self, best: Rules) -> None:
        tolerance, imitation = self.judge.tolerance, self.judge.imitation
        fitters = {
            label: each.fitter(tolerance, imitation, best.get(label)) for label, each in self.judge.samples.items()
        }
        self.fitters = {label: fitter for label, fitter in fitters.items() if fitter}

    def _cost(self, rules: Rules) -> float:
        return sum(fitter.cost(rules[label]) for label, fitter in self.fitters.items())

    def _refitted(self, rules: Rules, width: int = MAX_COMPARISONS) -> Rules:
        return {**rules, **{label: fitter.refitted(rules[label], width) for label, fitter in self.fitters.items()}}

    def _grown(self, rules: Rules, width: int, share: float = 1.0) -> Rules | None:
        """With one more rule, at the choice where it saves most. It may use a random `share` of the comparisons."""
        longer = {
            label: fitter.grown(rules[label], width, self.random.random(len(fitter.table.comparisons)) < share)
            for label, fitter in self.fitters.items()
        }
        return min(({**rules, label: each} for label, each in longer.items() if each), key=self._cost, default=None)

    def _shorter(self, rules: Rules) -> list[Rules]:
        return [{**rules, label: shorter} for label, each in rules.items() for shorter in each.shorter()]

    def _rebuilt(self, rules: Rules) -> Rules:
        """With a few rules taken out at random, and as many fitted anew."""
        taken = 0
        for _ in range(self.random.integers(1, 5)):
            if shorter := self._shorter(rules):
                rules, taken = shorter[self.random.integers(len(shorter))], taken + 1
        is_first_test = not (self.judge.is_exact or self._shorter(rules)) and taken == 1
        width = int(self.random.integers(MAX_COMPARISONS)) + 1 if is_first_test else MAX_COMPARISONS
        for _ in range(taken):
            rules = self._grown(rules, width, self.random.uniform(0.4, 1)) or rules
        refitted = self._refitted(rules, width)
        return rules if self._known(refitted) else refitted

    def _varied(self, rules: Rules) -> Rules:
        """With one comparison replaced by a neighbour, which most often has another threshold."""
        fresh = [each for each, _, new in self._neighbours(rules) if new and not self._known(each)]
        return fresh[self.random.integers(len(fresh))] if fresh else rules

    def _plainer(self, rules: Rules) -> Iterator[Rules]:
        return (each for each, old, new in self._neighbours(rules) if not new or new.complexity < old.complexity - 0.25)

    def _neighbours(self, rules: Rules) -> Iterator[tuple[Rules, Comparison, Comparison | None]]:
        """Each program with one comparison taken out or replaced, with the old one and the new."""
        for label, fitter in self.fitters.items():
            for at, rule in enumerate(rules[label].rules):
                for slot, old in enumerate(rule.test.comparisons):
                    for new in [*([None] if rule.test.connectives else []), *fitter.table.nearest(old, NEIGHBOURS)]:
                        if not (test := rule.test.replaced(slot, new)).is_redundant:
                            yield {**rules, label: rules[label].spliced(at, at + 1, Rule(test, rule.result))}, old, new
