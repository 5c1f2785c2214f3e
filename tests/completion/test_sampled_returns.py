"""The sequential test, with made-up episodes."""

from math import inf

import numpy as np
import pytest

from alisp_py.completion import sampled_returns
from alisp_py.completion.sampled_returns import PairedTest, TrialEpisode
from alisp_py.completion.settings import Budget


def estimate(monkeypatch, total_of):
    """The trained program always earns 100, and 2 may be lost."""
    monkeypatch.setattr(
        sampled_returns, "play", lambda *given: TrialEpisode(total_of(given[-1]), total_of(given[-1]), 50)
    )
    test = PairedTest(lambda seed: TrialEpisode(100, 100, 50), 0, Budget(1e9, 25), errors=3, share=1)
    return test.estimate(None, None, 50, np.array([2.0, 2.0]), inf)


def test_a_run_of_equal_returns_does_not_hide_a_rare_failure(monkeypatch):
    assert estimate(monkeypatch, lambda seed: 0 if seed % 30 == 29 else 100).loss > 1


def test_an_equal_program_passes_and_a_bad_one_fails_at_once(monkeypatch):
    equal, bad = estimate(monkeypatch, lambda seed: 100), estimate(monkeypatch, lambda seed: 10)
    assert (equal.loss, equal.episodes) == (0, pytest.approx(75, abs=15))
    assert (bad.loss, bad.episodes) == (45, 4)
