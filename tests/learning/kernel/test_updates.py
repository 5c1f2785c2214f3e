"""ALispQ's rules alone, against numbers worked by hand."""

import pytest

from alisp_py.learning.kernel import novelty, updates


def test_the_completion_is_the_discounted_inside_of_the_next_option():
    assert updates.completion_target(0.9**2, -3 + 13) == pytest.approx(8.1)


def test_the_external_value_is_the_discounted_rest():
    assert updates.external_target(0.5, 10, 14) == 2
    assert updates.external_target(0.5, 0, 14) == 7  # a return has no inside


def test_an_update_moves_a_share_of_the_way():
    assert updates.td_update(4, 12, 0.25) == 6


@pytest.mark.parametrize(("count", "step_size"), [(1, 1), (11, 0.5), (100_000, 0.001)])
def test_the_schedule(count, step_size):
    assert updates.scheduled_step_size(count) == pytest.approx(step_size)


@pytest.mark.parametrize(
    ("earlier", "error", "step_size"), [([-2, 0], -1, 1), ([-2, 0], 1, 0), ([3, -3], 1, 0), ([99, -1], 1, 0.98**32)]
)
def test_the_step_size_stays_large_while_the_errors_keep_their_sign(earlier, error, step_size):
    mean, size = sum(earlier) / 2, sum(map(abs, earlier)) / 2
    assert updates.tracking_step_size(error, mean, size) == pytest.approx(step_size)


def test_the_bonuses():
    assert novelty.count_bonus(3) == 0.25
    assert novelty.confidence_bonus(3, 36) == 0.5
