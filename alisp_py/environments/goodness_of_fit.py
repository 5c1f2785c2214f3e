"""Tests of whether draws follow the probabilities that a model gives them.

Each returns the logarithm of an e-value: a fair bet against the model, whose expected payoff is 1 if the model is
true. A payoff of N therefore has probability at most 1/N, however the draws were scheduled and whenever they stopped.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from math import lgamma, log

import numpy as np

CONCENTRATIONS = (2.0, 30.0, 1000.0)  # from "far from the model" to "close to it"
STAKES = (-0.9, -0.3, -0.1, 0.1, 0.3, 0.9)


def against_distribution(chances: Sequence[float], counts: Mapping[int, int]) -> float:
    """The likelihood ratio of Dirichlet mixtures centred on `chances` to `chances`, given each index's count."""
    draws = sum(counts.values())

    def log_ratio(weight: float) -> float:
        return (lgamma(weight) - lgamma(weight + draws)) + sum(
            lgamma(weight * chances[i] + count) - lgamma(weight * chances[i]) - count * log(chances[i])
            for i, count in counts.items()
        )

    return _log_mean([log_ratio(weight) for weight in CONCENTRATIONS])


def against_forecasts(forecasts: Counter[tuple[float, bool]]) -> float:
    """Bets that events happen more often, or less often, than forecast. Counts are of (forecast, happened)."""

    def log_payoff(stake: float) -> float:
        return sum(count * log(1 + stake * (happened - chance)) for (chance, happened), count in forecasts.items())

    return _log_mean([log_payoff(stake) for stake in STAKES])


def _log_mean(logarithms: Sequence[float]) -> float:
    return float(np.logaddexp.reduce(logarithms)) - log(len(logarithms))
