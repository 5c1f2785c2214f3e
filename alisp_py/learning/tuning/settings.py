"""How constants are searched for. One setting serves every task."""

from __future__ import annotations

from typing import NamedTuple


class TuningSettings(NamedTuple):
    step_size: float = 0.25  # of each range at first, so that nearly all of it lies within two deviations
    extra_candidates: int = 4  # beyond CMA-ES's usual number, as returns are noisy and have local optima
    noise_share: float = 0.3  # of the variance of a generation's scores; above it, candidates play more episodes
    generations_per_check: int = 3  # one in so many plays a second episode, in case noise has come to matter
    converged: float = 1e-5  # of each range; a run that has come so close starts again elsewhere
    ties_to_restart: int = 3  # generations in a row; one tie may be the luck of its episodes
    most_enumerated: int = 32  # combinations, each of which is then simply tried
    list_rate: float = 0.5  # how far the chances of a list's elements move towards those of a generation's better half
    generations_to_lead: int = 3  # in a row, before a checkpoint prefers the centre to the confirmed best
    finalists: int = 12  # rare failures set good candidates apart, and a generation's few episodes miss those
    confirmation_share: float = 0.2  # of the steps, for choosing among the finalists on fresh episodes
    # With choices to learn as well. The steps that these leave go to the choices, under the constants that won.
    search_share: float = 0.45
    training_share: float = 2 / 3  # of a generation's or a round's steps; the rest scores what was learnt
    generations_power: float = 0.25  # n steps make n ** 0.25 generations, so each is longer when there are more steps


SETTINGS = TuningSettings()
