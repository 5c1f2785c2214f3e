"""Changes to a program's rules that the policy's values suggest. The search then tries them on the return."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from alisp_py.completion.decision_lists import MAX_COMPARISONS, Fitter, Rule, Rules

NEIGHBOURS = 12  # of a comparison: those that agree with it most, and so are worth trying in its place


class Proposer:
    """Holds a fitter for each choice that has been reached. A `width` is the most comparisons in a test."""

    def __init__(self, fitters: Mapping[str, Fitter], random: np.random.Generator) -> None:
        self.fitters, self.random = fitters, random

    def cost(self, rules: Rules) -> float:
        return sum(fitter.cost(rules[label]) for label, fitter in self.fitters.items())

    def refitted(self, rules: Rules, width: int = MAX_COMPARISONS) -> Rules:
        return rules | {label: fitter.refitted(rules[label], width) for label, fitter in self.fitters.items()}

    def grown(self, rules: Rules, width: int, share: float = 1.0) -> Rules:
        """Adds a rule where that saves most, if any does. Only a random `share` of the comparisons is tried."""
        longer = {
            label: fitter.grown(rules[label], width, self.random.random(len(fitter.table.comparisons)) < share)
            for label, fitter in self.fitters.items()
        }
        return min((rules | {label: each} for label, each in longer.items() if each), key=self.cost, default=rules)

    def rebuilt(self, rules: Rules, width: int) -> Rules:
        """Takes a few rules out at random, and fits as many anew."""
        taken = 0
        for _ in range(self.random.integers(1, 5)):
            if options := shorter(rules):
                rules, taken = options[self.random.integers(len(options))], taken + 1
        for _ in range(taken):
            rules = self.grown(rules, width, self.random.uniform(0.4, 1))
        return rules

    def neighbours(self, rules: Rules) -> Iterator[tuple[Rules, float]]:
        """Each program with one comparison taken out or replaced, and the complexity that this saves."""
        for label, fitter in self.fitters.items():
            for at, (test, result) in enumerate(rules[label].rules):
                for index, old in enumerate(test.comparisons):
                    removal = [None] if len(test.comparisons) > 1 else []
                    for new in [*removal, *fitter.table.nearest(old, NEIGHBOURS)]:
                        if not (changed := test.replaced(index, new)).is_redundant:
                            spliced = rules[label].spliced(at, at + 1, Rule(changed, result))
                            yield rules | {label: spliced}, test.complexity - changed.complexity


def shorter(rules: Rules) -> list[Rules]:
    """Each program with one rule less."""
    return [rules | {label: each} for label, fitted in rules.items() for each in fitted.shorter()]
