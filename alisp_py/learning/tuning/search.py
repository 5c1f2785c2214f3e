"""CMA-ES (Hansen and Ostermeier 2001) with restarts. Its course follows from its seed and the scores."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from alisp_py.learning.tuning.settings import SETTINGS
from alisp_py.learning.tuning.space import Constants, Space
from alisp_py.mdp.arrays import Floats

if TYPE_CHECKING:
    from cmaes import CMA


class Search:
    def __init__(self, space: Space, start: Floats, seed: int) -> None:
        self.space = space
        self.history: list[list[float]] = []  # each generation's scores
        self.population = round(SETTINGS.population_factor * (4 + math.floor(3 * math.log(space.dimension))))
        self._random = np.random.default_rng(seed)
        self._earlier: list[tuple[float, Constants]] = []  # where earlier runs ended, with the score there
        self._luckiest = (-math.inf, space.initial)
        self._recent: list[Constants] = []  # the best two and the centre of each generation, the latest first
        self._optimiser = self._new_run(start)
        self._ties = 0
        self._points = self._ask()

    @property
    def candidates(self) -> list[Constants]:
        """The generation to score next. The first of them is the centre of the distribution."""
        return [self.space.constants_at(point) for point in self._points]

    @property
    def centre(self) -> Constants:
        return self.space.constants_at(self._points[0])

    @property
    def episodes(self) -> int:
        """For each of the candidates."""
        return 1 + self._optimiser.generation // SETTINGS.generations_per_episode

    def tell(self, scores: Sequence[float]) -> None:
        ranked = sorted(zip(scores, self.candidates, strict=True), key=lambda pair: -pair[0])
        self._recent = [ranked[0][1], ranked[1][1], self.centre, *self._recent][: SETTINGS.finalists]
        self._luckiest = max(ranked[0], self._luckiest, key=lambda pair: pair[0])
        self._ties = self._ties + 1 if min(scores) == max(scores) else 0
        if not self._ties:  # a tie says nothing, and would move the centre at random
            self._optimiser.tell([(point, -score) for point, score in zip(self._points, scores, strict=True)])
        is_flat = self._ties >= (SETTINGS.ties_to_restart if self._optimiser.generation else 1)
        if is_flat or self._points.std(axis=0).max() < SETTINGS.converged or self._optimiser.should_stop():
            self._earlier.append((scores[0], self.centre))
            self._optimiser, self._ties = self._new_run(self._random.random(self.space.dimension)), 0
        self.history.append(list(scores))
        self._points = self._ask()

    def finalists(self) -> list[Constants]:
        """The likeliest to be best, first. The centre averages out noise, and a single candidate may be ahead of it."""
        earlier = [constants for _, constants in sorted(self._earlier, key=lambda pair: -pair[0])]
        return [self.centre, *earlier[:1], self._luckiest[1], *earlier[1:2], *self._recent]

    def _new_run(self, centre: Floats) -> CMA:
        from cmaes import CMA  # it takes a second to import, which a few combinations need not wait for

        seed = int(self._random.integers(2**32))
        return CMA(centre, SETTINGS.step_size, seed=seed, population_size=self.population)

    def _ask(self) -> Floats:
        return np.array([self._optimiser.mean, *(self._optimiser.ask() for _ in range(self.population - 1))])
