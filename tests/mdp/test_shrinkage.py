"""Means of noisy rewards, shrunk towards what their group has in common."""

import numpy as np
import pytest

from alisp_py.mdp.shrinkage import shrunk_means


def estimates(truth, noise, groups=None):
    """The plain and the shrunk means of 2 to 40 samples of each."""
    random = np.random.default_rng(0)
    samples = [random.normal(*each, random.integers(2, 41)) for each in np.broadcast(truth, noise)]
    counts, sums, squares = np.array([(len(each), each.sum(), each @ each) for each in samples]).T
    groups = np.zeros(len(truth), int) if groups is None else groups
    return sums / counts, shrunk_means(groups, counts, sums, squares, 4.0)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_equal_means_become_one_in_each_group_and_a_prize_stays(scale):
    truth = scale * np.array([50] + [-1] * 199 + [0] * 200)
    plain, shrunk = estimates(truth, 3 * scale, np.repeat([7, 3], 200))
    assert shrunk[0] == plain[0]
    assert np.ptp(shrunk[1:200]) == 0
    assert shrunk[1] == pytest.approx(-scale, rel=0.15)
    assert not shrunk[200:].any()


def test_means_that_differ_keep_their_order_and_come_nearer_to_the_truth():
    truth = 5 + np.random.default_rng(1).normal(size=1000)
    plain, shrunk = estimates(truth, 4)
    assert np.corrcoef(shrunk, truth)[0, 1] > np.corrcoef(plain, truth)[0, 1]
    assert np.std(shrunk - truth) < 0.8 * np.std(plain - truth)


def test_a_few_noisy_means_among_exact_ones_are_left_alone():
    plain, shrunk = estimates(np.full(50, 0.1), np.repeat([0, 1], [45, 5]))
    assert (shrunk == plain).all()
