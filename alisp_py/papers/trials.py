"""How long each trial takes while an agent learns, which is what the HEXQ paper plots."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

import hexq_compiler
from alisp_py.api.program import Program
from alisp_py.experiments.curves import Band
from alisp_py.experiments.plots import draw_bands
from alisp_py.experiments.sheet import Sheet
from alisp_py.language.runtime import deep_stack
from alisp_py.learning.episodes import simulated_lengths
from alisp_py.learning.learner import Learner
from alisp_py.mdp.arrays import Floats
from alisp_py.papers.study import bundled
from alisp_py.pictures import picture

NO_LIMIT = 2**31 - 1  # the paper's trials end only at the goal
SPANS = 80  # successive trials are averaged in about so many spans, which grow geometrically


def _unlimited(name: str, arguments: Mapping[str, Any]) -> Program:
    return bundled(name, env_args=arguments, episode_limit=NO_LIMIT)


@deep_stack
def by_learner(name: str, arguments: Mapping[str, Any], trials: int, seed: int, *, learner: str) -> list[int]:
    """With the paper's settings: a learning rate of 0.25, and no exploration but that of values that start at 0."""
    training = _unlimited(name, arguments).learner(learner, seed=seed, learning_rate=0.25, decay=False, epsilon=0)
    assert isinstance(training, Learner)
    return simulated_lengths(training.run, trials)


def by_paper_hexq(name: str, arguments: Mapping[str, Any], trials: int, seed: int, **options: Any) -> list[int]:
    world = _unlimited(name, arguments)
    return hexq_compiler.discover(world, method="paper", seed=seed, trials=trials, **options).episode_lengths


def by_default_discovery(name: str, arguments: Mapping[str, Any], trials: int, seed: int) -> list[int]:
    """It abandons episodes as it likes, so all its steps are charged to the first trial of the program it writes."""
    found = hexq_compiler.discover(bundled(name, env_args=arguments), seed=seed)
    first, *rest = found.program.run(found.policy, episodes=trials, seed=seed).lengths
    return [found.steps + first, *rest]


def first_lasting(holds: np.ndarray, length: int) -> int | None:
    """The first trial, counted from 1, that begins so many in a row for which something holds."""
    starts = np.flatnonzero(np.lib.stride_tricks.sliding_window_view(holds, length).all(axis=1))
    return int(starts[0]) + 1 if len(starts) else None


def trials_to_converge(lengths: Floats, bound: float, window: int) -> int | None:
    """How many trials come before the first `window` whose mean length, over all runs, is within the bound."""
    means = np.convolve(lengths.mean(axis=0), np.full(window, 1 / window), "valid")
    first = first_lasting(means <= bound, 1)
    return first and first - 1


def means_table(methods: Mapping[str, Floats]) -> Sheet:
    rows = [
        (label, trial, mean)
        for label, lengths in methods.items()
        for trial, mean in enumerate(lengths.mean(axis=0).tolist(), 1)
    ]
    return Sheet(("method", "trial", "mean steps"), rows)


def save_trials(path: Path, methods: Mapping[str, Floats], optimal: float, title: str) -> None:
    """`methods` holds each method's lengths, by run and trial."""
    each, totals = {}, {}
    for label, lengths in methods.items():
        spans = list(pairwise([0, *np.unique(np.geomspace(1, lengths.shape[1], SPANS).round().astype(int))]))
        each[label] = Band.of([[((a + 1 + b) / 2, run[a:b].mean()) for a, b in spans] for run in lengths])
        totals[label] = Band.of([[(b, run[b - 1]) for _, b in spans] for run in lengths.cumsum(axis=1)])
    with picture(path, 10.5, 4.6) as figure:
        left, right = figure.subplots(1, 2, subplot_kw={"xscale": "log", "yscale": "log", "xlabel": "trial"})
        left.set(title=title, ylabel="steps in the trial")
        right.set(ylabel="steps in all")
        draw_bands(left, each, {"optimal": optimal})
        draw_bands(right, totals, {})
        right.get_legend().remove()
