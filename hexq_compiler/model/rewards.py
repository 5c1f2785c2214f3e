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

    def means(self, kinds: Ints, columns: Ints, classify: Classifier) -> Floats:
        """For each step, the mean reward of all that are like it. Steps of different `kinds` are first taken apart."""
        parts = np.zeros(len(kinds), int)
        for kind in np.unique(kinds):
            for rows in self._parts(np.flatnonzero(kinds[self._step] == kind), columns, classify):
                parts[self._step[rows]] = parts.max() + 1
        groups = Groups(parts[self._step])
        tries, means = groups.sum(self._tries), groups.mean(self._rewards, self._tries)
        # A few tries may agree by luck, so the noise of the whole world counts as one more.
        squares = groups.sum(self._tries * (self._rewards - means[groups.numbers]) ** 2) + self.noise**2
        found = np.zeros(len(kinds))
        found[self._step] = _pooled(means, squares / tries**2)[groups.numbers]
        return found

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


def _pooled(means: Floats, variances: Floats) -> Floats:
    """From the surest on, each mean takes the nearest value so far, at first 0, unless a z-test tells them apart."""
    values, errors, pooled = [0.0], [0.0], means.copy()
    for each in np.argsort(variances):
        gains = (means[each] - np.array(values)) ** 2 / (2 * (variances[each] + np.array(errors)))
        if gains.min() < SETTINGS.final_gain:
            pooled[each] = values[gains.argmin()]
        else:
            values.append(means[each])
            errors.append(variances[each])
    return pooled
