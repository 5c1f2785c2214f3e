"""Mean rewards that are not believed to differ by more than the samples show: an empirical Bayes estimate.

Under noise, the sample means of many states that pay the same lie above and below the truth. A planner finds a cycle
through the lucky ones, and takes it for gain without end. So like means are shrunk towards their common mean.
"""

from __future__ import annotations

import numpy as np

from alisp_py.mdp.arrays import Bools, Floats, Ints

ROUNDING = 1e-12  # of a mean square; a smaller variance is none


def is_noisy(counts: Floats, sums: Floats, squares: Floats) -> Bools:
    return (1 - ROUNDING) * counts * squares > sums**2


def shrunk_means(groups: Ints, counts: Floats, sums: Floats, squares: Floats, standard_errors: float) -> Floats:
    """The means of sets of samples, given their sizes, sums and sums of squares. Each set belongs to a group.

    A group's *typical* means lie within so many standard errors of their common mean. Any other stays as it is, and so
    does a group in which most sets are not typical or have no noise. A common mean that is as near to zero counts as
    zero, since a cycle would repeat the least gain for ever.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    means, variance = sums / counts, _typical_variance(groups, counts, sums, squares)

    def total(values: Floats | Bools) -> Floats:
        return np.bincount(groups, values).astype(float)[groups]

    with np.errstate(invalid="ignore", divide="ignore"):
        common = _medians(groups, means)
        for _ in range(2):  # the median is too rough a centre for the means that rest on most samples
            typical = counts * (means - common) ** 2 < standard_errors**2 * variance
            samples = total(typical * counts)
            common = total(typical * sums) / samples
        # Cochran's Q, less what chance might give it, estimates how much the true means vary.
        q = total(typical * counts * (means - common) ** 2) / variance
        spread = np.fmax(q - _chi_squared(total(typical) - 1, standard_errors), 0) * variance / samples
        shrunk = common + spread / (spread + variance / counts) * (means - common)
        shrunk -= common * (samples * common**2 < standard_errors**2 * variance)
    return np.where(typical & (total(typical) > total(~typical)), shrunk, means)


def _typical_variance(groups: Ints, counts: Floats, sums: Floats, squares: Floats) -> Floats:
    """Of one sample, in each set's group. A median leaves out the few sets with a noise of their own."""
    freedom = np.where(counts > 1, counts - 1, np.nan)
    deviations = is_noisy(counts, sums, squares) * (squares - sums**2 / counts)
    return _medians(groups, deviations / _chi_squared(freedom, 0))


def _chi_squared(freedom: Floats, z: float) -> Floats:
    """Wilson and Hilferty's quantile, for that of the normal distribution at z."""
    variance = 2 / (9 * freedom)
    return freedom * (1 - variance + z * np.sqrt(variance)) ** 3


def _medians(groups: Ints, values: Floats) -> Floats:
    """The lower median of each value's group, without its NaNs."""
    sizes, known = np.bincount(groups), np.bincount(groups, ~np.isnan(values)).astype(int)
    middles = np.cumsum(sizes) - sizes + (known - 1).clip(0) // 2
    return values[np.lexsort((values, groups))][middles][groups]
