"""DAgger (Ross, Gordon and Bagnell 2011): rules are fitted to the states that the rules tried so far have led to."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import inf, isfinite
from typing import NamedTuple

from alisp_py.completion.choosers import FAILURE, Visit
from alisp_py.completion.decision_lists import Fitter, Rules
from alisp_py.completion.evaluator import RuleEvaluator
from alisp_py.completion.samples import Sample, Samples
from alisp_py.completion.settings import SETTINGS

UNTRAINED_WEIGHT = 0.002  # of the states that random choices reach: enough that rules do not idle there


class Taken(NamedTuple):
    """An option, and how often an episode takes it there."""

    sample: Sample
    option: int | None
    times: float


class Dataset:
    """The samples of every choice. It starts with the states that the trained program and random choices visit."""

    def __init__(self, evaluator: RuleEvaluator) -> None:
        self.evaluator = evaluator
        self.samples = {
            label: Samples(terms, evaluator.greedy, evaluator.budget) for label, terms in evaluator.terms.items()
        }
        self.imitation = 0.0  # a cost of differing from the policy, for when its values cannot explain a loss
        for sample, _, times in self._taken(evaluator.untrained_visits):
            sample.trained_visits = min(sample.trained_visits + UNTRAINED_WEIGHT * times, UNTRAINED_WEIGHT)
        for sample, _, times in self._taken(evaluator.trained_visits):
            sample.trained_visits += times

    def fitters(self, best: Rules) -> dict[str, Fitter]:
        """One for each choice that has been reached."""
        return {
            label: samples.fitter(self.evaluator.tolerance, self.imitation, best.get(label))
            for label, samples in self.samples.items()
            if any(samples)
        }

    def add(self, rules: Rules, loss: float) -> None:
        """Adds the states that rules with this loss lead to. Visits are capped, or a loop would outweigh the rest."""
        taken = self._taken(self.evaluator.visits(rules))
        for samples in self.samples.values():
            for sample in samples:
                sample.trial_visits *= SETTINGS.memory
        scale = min(1, 3 * self.evaluator.mean_length / max(sum(each.times for each in taken), 1e-9))
        for sample, _, times in taken:
            sample.trial_visits += (1 - SETTINGS.memory) * times * scale
        if 1 < loss < FAILURE:
            self._raise_imitation(taken, loss)

    def _taken(self, visits: Iterable[Visit]) -> list[Taken]:
        found: list[Taken] = []
        for decisions, times, failed in visits:
            taken = [Taken(self.samples[str(at.label)].at(at), option, times) for at, option in decisions]
            if failed:
                _forbid_cycle(taken)
            found += taken
        return found

    def _raise_imitation(self, taken: Iterable[Taken], loss: float) -> None:
        """If the values are right, the loss is the sum of the advantages on the way (Kakade and Langford 2002).

        Where it is far more, as when an option ties with the best but makes no progress, every mistake gets a cost.
        """
        tolerance = self.evaluator.tolerance
        mistakes = [(sample.costs[at], times) for sample, at, times in taken if at is not None and at != sample.best]
        unexplained = loss * tolerance - 4 * sum(cost * times for cost, times in mistakes)
        if isfinite(unexplained) and (number := sum(times for _, times in mistakes)):
            self.imitation = max(self.imitation, min(unexplained, 10 * tolerance) / number)


def _forbid_cycle(failed: Sequence[Taken]) -> None:
    """If each option was possible, they failed by going round in a cycle. The last mistake is then ruled out."""
    options = [(sample, option) for sample, option, _ in failed if option is not None and sample.costs[option] != inf]
    mistakes = [(sample, option) for sample, option in options if option != sample.best]
    if mistakes and len(options) == len(failed):
        sample, option = mistakes[-1]
        sample.costs[option] = inf
