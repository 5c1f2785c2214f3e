import numpy as np

from alisp_py.learning.tuning.scoring import next_episodes


def test_episodes_grow_only_with_noise_that_changes_the_ranks():
    merits, hard_seeds = np.arange(10.0)[:, None], np.array([0, -500, 300])
    noise = np.random.default_rng(0).normal(0, 20, (10, 3))
    assert next_episodes(3, merits + hard_seeds, 1) == 2
    assert next_episodes(3, merits + hard_seeds + noise, 1) == 4


def test_one_episode_is_checked_against_a_second_now_and_then():
    assert [next_episodes(1, np.ones((10, 1)), generations) for generations in range(1, 7)] == [1, 1, 2, 1, 1, 2]
