"""What several runs' learning curves say together."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from alisp_py.mdp.arrays import Floats

Curve: TypeAlias = Sequence[tuple[float, float]]  # points of (steps, value), in order

RESAMPLES = 2000
CONFIDENCE = 0.95
NEAR = 0.05  # of the optimum's magnitude


class Band(NamedTuple):
    """The mean of some runs, and its bootstrap confidence interval."""

    steps: Floats
    mean: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, curves: Sequence[Curve]) -> Band:
        """Whole runs are resampled. Runs with different points are interpolated, once all have begun."""
        points = [np.array(curve, float).T for curve in curves]
        steps = np.unique(np.concatenate([own_steps for own_steps, _ in points]))
        steps = steps[steps >= max(own_steps[0] for own_steps, _ in points)]
        values = np.array([np.interp(steps, *own) for own in points])
        count = len(curves)
        weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES) / count
        low, high = np.quantile(weights @ values, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=0)
        return cls(steps, values.mean(axis=0), low, high)


def steps_to_stay_near(curve: Curve, target: float, tolerance: float | None = None) -> float:
    """The first point from which the curve never again falls short of `target` by more than the tolerance.

    Infinite if its last point does. The tolerance is by default 5% of the target's magnitude.
    """
    slack = NEAR * abs(target) if tolerance is None else tolerance
    reached = math.inf
    for steps, value in reversed(curve):
        if value < target - slack and not math.isclose(value, target - slack, abs_tol=1e-9):
            break
        reached = steps
    return reached
