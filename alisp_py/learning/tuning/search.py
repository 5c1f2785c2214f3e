"""CMA-ES (Hansen and Ostermeier 2001) for numbers, and the cross-entropy method (Rubinstein 1999) for lists.

Both restart together. Their course follows from the seed and the scores.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from alisp_py.diagnostics import ALispError
from alisp_py.learning.tuning.settings import SETTINGS
from alisp_py.learning.tuning.space import Constants, SearchPoint, Space
from alisp_py.mdp.arrays import Floats

VERSION = 2  # of the way that candidates are drawn; saved scores mean nothing under another
MAX_CONSTANTS = 500  # CMA-ES takes time as the cube of their number


class ConstantSearch:
    def __init__(self, space: Space, start: Constants, seed: int) -> None:
        if len(space.domains) > MAX_CONSTANTS:
            message = f"at most {MAX_CONSTANTS} constants can be tuned, not {len(space.domains):,}"
            raise ALispError(message, hints=["networks learn many numbers better: write a `choose`"])
        self.space = space
        self.history: list[list[float]] = []  # each generation's scores
        self.population = 4 + math.floor(3 * math.log(len(space.domains))) + SETTINGS.extra_candidates
        self._random = np.random.default_rng(seed)
        self._earlier: list[tuple[float, Constants]] = []  # where earlier runs ended, with the score there
        self._highest = (-math.inf, space.initial)  # the best score of any candidate, with its constants
        self._earlier_leader = (-math.inf, start)  # `leader` when the last run ended
        self._recent: list[Constants] = []  # the best two and the centre of each generation, the latest first
        self._generations = self._ties = 0  # of the present run
        self._start_run(space.coordinates_of(start))
        is_informed = start != space.initial
        if is_informed:  # its elements gain as much as they could from one generation
            for chances, (label, values) in zip(self._chances, space.unordered.items(), strict=True):
                chances += SETTINGS.list_rate * (np.equal(range(len(values)), values.index(start[label])) - chances)
        self._points = self._ask(everywhere=not is_informed)

    @property
    def candidates(self) -> list[Constants]:
        """The generation to score next. The first of them is the centre of the distribution."""
        return [self.space.constants_at(point) for point in self._points]

    @property
    def centre(self) -> Constants:
        return self.space.constants_at(self._points[0])

    @property
    def leader(self) -> tuple[float, Constants]:
        """The lowest of the centre's latest scores, and the centre. A new run must first overtake the earlier ones."""
        lowest = min(scores[0] for scores in self.history[-SETTINGS.generations_to_lead :])
        return (lowest, self.centre) if lowest > self._earlier_leader[0] else self._earlier_leader

    def tell(self, scores: Sequence[float]) -> None:
        ranked = sorted(zip(scores, self.candidates, strict=True), key=lambda pair: -pair[0])
        self.history.append(list(scores))
        self._recent = [ranked[0][1], ranked[1][1], self.centre, *self._recent][: SETTINGS.finalists]
        self._highest = max(ranked[0], self._highest, key=lambda pair: pair[0])
        self._ties = self._ties + 1 if min(scores) == max(scores) else 0
        if not self._ties:  # a tie says nothing, and would move the centre at random
            self._move(scores)
        if self._ties >= (SETTINGS.ties_to_restart if self._generations else 1) or self._has_converged():
            self._earlier.append((scores[0], self.centre))
            self._earlier_leader = self.leader
            self._start_run(self._random.random(len(self.space.ordered)))
        self._points = self._ask(everywhere=not self._generations)

    def finalists(self) -> list[Constants]:
        """The likeliest to be best, first. The centre averages out noise, and a single candidate may be ahead of it."""
        earlier = [constants for _, constants in sorted(self._earlier, key=lambda pair: -pair[0])]
        return [self.centre, *earlier[:1], self._highest[1], *earlier[1:2], *self._recent]

    def _start_run(self, centre: Floats) -> None:
        from cmaes import CMA  # it takes a second to import, which a few combinations need not wait for

        seed = int(self._random.integers(2**32))
        self._cma = CMA(centre, SETTINGS.step_size, seed=seed, population_size=self.population) if len(centre) else None
        self._chances = [np.full(len(values), 1 / len(values)) for values in self.space.unordered.values()]
        self._generations = self._ties = 0

    def _ask(self, *, everywhere: bool) -> list[SearchPoint]:
        """About one element of a candidate is drawn evenly, so that none is ever ruled out."""
        centre, *others = self._coordinates(everywhere)
        even = 1 / max(len(self._chances), 2)
        mixed = [(1 - even) * chances + even / len(chances) for chances in self._chances]
        points = [SearchPoint(centre, [int(chances.argmax()) for chances in self._chances])]
        for coordinates in others:
            points.append(
                SearchPoint(coordinates, [int(self._random.choice(len(chances), p=chances)) for chances in mixed])
            )
        return points

    def _coordinates(self, everywhere: bool) -> Floats:
        """The centre's, and then the other candidates'. Independent draws would leave more to luck.

        A run begins with a Latin hypercube (McKay and others 1979), which tries every part of each range. Later
        candidates come in opposite pairs (Brockhoff and others 2010), whose effects on the centre cancel if they tie.
        """
        from scipy.stats import qmc

        if not (cma := self._cma):
            return np.empty((self.population, 0))
        if everywhere:
            others = qmc.LatinHypercube(cma.dim, rng=self._random).random(self.population - 1)
        else:
            drawn = np.array([cma.ask() for _ in range(self.population // 2)])
            others = np.vstack([drawn, 2 * cma.mean - drawn])
        return np.vstack([cma.mean, others])[: self.population]

    def _move(self, scores: Sequence[float]) -> None:
        self._generations += 1
        if self._cma:
            self._cma.tell([(point.coordinates, -score) for point, score in zip(self._points, scores, strict=True)])
        ranks = 1 + np.argsort(np.argsort(np.negative(scores), kind="stable"))
        weights = np.maximum(np.log((self.population + 1) / 2 / ranks), 0)  # as CMA-ES weighs its candidates
        for chances, picks in zip(self._chances, np.transpose([point.picks for point in self._points]), strict=True):
            chances += SETTINGS.list_rate * (np.bincount(picks, weights, len(chances)) / weights.sum() - chances)

    def _has_converged(self) -> bool:
        spread = np.std([point.coordinates for point in self._points], axis=0)
        return bool(self._cma and (spread.max() < SETTINGS.converged or self._cma.should_stop()))
