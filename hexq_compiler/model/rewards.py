"""Replaces noisy rewards by their means, and believes no difference in them that chance explains.

A best policy seeks out every error upwards, and a loop that pays a little by chance would look like endless gain.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from alisp_py.mdp.arrays import Floats, Ints
from hexq_compiler.groups import Groups
from hexq_compiler.model.rules import DecisionList
from hexq_compiler.settings import SETTINGS
from hexq_compiler.transitions import Transitions

Classifier = Callable[[Ints, Ints, Floats], DecisionList]  # from the examples' columns, classes and tries


class RewardSamples:
    """In `steps`, those that differ only in their rewards are one. `noise` is the standard deviation among them."""

    def __init__(self, taken: Transitions) -> None:
        alike = Groups(taken.before, taken.action, taken.after, taken.ended)
        self._step, self._rewards, self._tries = alike.numbers, taken.reward, taken.weight
        means = alike.mean(taken.reward, taken.weight)
        self.steps = taken.take(alike.firsts)._replace(reward=means, weight=alike.sum(taken.weight))
        squares = taken.weight @ (taken.reward - means[alike.numbers]) ** 2
        self.noise = float(np.sqrt(squares / max(taken.weight.sum() - len(alike), 1)))

    def estimates(self, kinds: Ints, columns: Ints, classify: Classifier, threshold: float) -> Floats:
        """For each step, the reward of all that are like it. Steps of different `kinds` are first taken apart.

        A step that ends the task is on no cycle, so it gets their mean. Any other gets a lower confidence bound, or 0
        if the interval holds that. A difference in means counts if it gains `threshold` nats.
        """
        parts = np.zeros(len(kinds), int)
        for kind in np.unique(kinds):
            for rows in self._parts(np.flatnonzero(kinds[self._step] == kind), columns, classify):
                parts[self._step[rows]] = parts.max() + 1
        steps, margin = self.steps, self.noise * np.sqrt(2 * threshold)
        parts[~steps.ended] = -_pooled(Groups(parts[~steps.ended]), steps.take(~steps.ended), margin)
        alike = Groups(parts)
        means = alike.mean(steps.reward, steps.weight)[alike.numbers]
        margins = margin / np.sqrt(alike.sum(steps.weight))[alike.numbers]
        return np.where(steps.ended, means, np.where(np.abs(means) > margins, means - margins, 0))

    def _parts(self, rows: Ints, columns: Ints, classify: Classifier) -> Iterator[Ints]:
        """Splits some samples by rules for where rewards are high or low, and each part again on its own scale."""
        steps, rewards, tries = self._step[rows], self._rewards[rows], self._tries[rows]
        errors = rewards - np.average(rewards, weights=tries)
        outlier = np.sqrt(2 * (np.log(tries.sum()) + SETTINGS.tentative_gain))  # normal noise seldom goes so far
        edges = np.array([-outlier, -SETTINGS.high_reward, SETTINGS.high_reward, outlier])
        classes = np.digitize(errors, edges * np.sqrt(np.average(errors**2, weights=tries)))
        examples = Groups(steps, classes)
        described = columns[:, steps[examples.firsts]]
        matches = classify(described, classes[examples.firsts], examples.sum(tries)).matches(described)
        if len(rules := np.unique(matches)) == 1:
            yield rows
        else:
            for rule in rules:
                yield from self._parts(rows[matches[examples.numbers] == rule], columns, classify)


def _pooled(parts: Groups, steps: Transitions, margin: float) -> Ints:
    """Each step's part, once parts have joined larger ones from which a z-test cannot tell them. Few make short rules.

    `margin` is the error that chance may give one sample.
    """
    means, tries = parts.mean(steps.reward, steps.weight), parts.sum(steps.weight)
    joined, kept = np.arange(len(parts)), list[int]()
    for each in np.argsort(-tries).tolist():
        gaps = np.abs(means[kept] - means[each]) / np.sqrt(1 / tries[kept] + 1 / tries[each])
        if (gaps < margin).any():
            joined[each] = kept[gaps.argmin()]
        else:
            kept.append(each)
    return joined[parts.numbers]
