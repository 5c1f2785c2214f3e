"""Evaluating a learner's policies along the way, and choosing the one to hand back."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from alisp_py.cached import cached_property
from alisp_py.diagnostics import ALispError
from alisp_py.environments.boundary import Environment
from alisp_py.learning.episodes import Episode
from alisp_py.learning.evaluation import Evaluation, Evaluator, standard_error
from alisp_py.learning.method import Method

MAX_EPISODES = 10_000
MIN_EXACT_NODES = 100_000  # a larger chain is evaluated exactly only if it has a node for each ten steps at most
FINALISTS = 3  # of sampled policies, as the best estimate is often a lucky one
ROUNDING = 1e-9  # exact figures that differ by a smaller share are equal


class EvaluatedPolicy(NamedTuple):
    steps: int
    evaluation: Evaluation
    snapshot: Any


class Selection:
    """Without `keeps_best`, the latest policy always wins."""

    def __init__(self, method: Method, evaluator: Evaluator, seed: list[int], *, keeps_best: bool) -> None:
        self.method, self.evaluator, self.keeps_best = method, evaluator, keeps_best
        self.task = evaluator.task
        self.finalists: list[EvaluatedPolicy] = []  # the best first
        self._seeds = np.random.default_rng(seed)

    def evaluate(self, steps: int, budget: float, most: float = np.inf) -> Evaluation | None:
        """Of the present policy, which has had so many steps.

        Any episodes take about `budget` steps in all. One that reaches `most` steps ends the attempt.
        """
        evaluation = self._exactly(steps, minds_cap=False)
        if evaluation is None:
            played = self.evaluator.play(self._environment, MAX_EPISODES, budget, most=most)
            if played[-1].steps >= most:
                return None
            evaluation = Evaluation.of(played)
        ahead = [each for each in self.finalists if self._exceeds(each.evaluation, evaluation)]
        places = 1 if evaluation.exact else FINALISTS
        if self.keeps_best and len(ahead) < places:
            behind = self.finalists[len(ahead) :]
            self.finalists = [*ahead, EvaluatedPolicy(steps, evaluation, self.method.snapshot()), *behind][:places]
        return evaluation

    def conclude(self, steps: int, budget: float, *, hurried: bool) -> tuple[EvaluatedPolicy, Evaluation]:
        """The policy to hand back, and the evaluation of the latest."""
        seed = int(self._seeds.integers(2**31))
        snapshot = self.method.snapshot() if hurried else self.method.final_snapshot()
        with self.method.using(snapshot):
            exact = self._exactly(steps)
            played = [] if exact else self.evaluator.play(self._environment, MAX_EPISODES, budget, seed)
        latest = EvaluatedPolicy(steps, exact or Evaluation.of(played), snapshot)
        rivals = [each for each in self.finalists if self._exceeds(each.evaluation, latest.evaluation)]
        if exact and rivals and rivals[0].evaluation.exact:
            with self.method.using(rivals[0].snapshot):
                rival = rivals[0]._replace(evaluation=self._exactly(steps) or rivals[0].evaluation)
            best = rival if self._exceeds(rival.evaluation, exact) else latest
        else:
            best = self._confirmed(latest, rivals, played, seed, budget) if rivals else latest
        if self.keeps_best:
            self.finalists = [best]
        return best, latest.evaluation

    def _confirmed(
        self, latest: EvaluatedPolicy, rivals: list[EvaluatedPolicy], played: list[Episode], seed: int, budget: float
    ) -> EvaluatedPolicy:
        """A rival must beat the latest policy on the same fresh episodes, by more than luck would give."""
        played = played or self._play(latest, MAX_EPISODES, budget, seed)
        best, best_lead = latest, 0.0
        for rival in rivals:
            again = self._play(rival, len(played), 2 * budget, seed)  # its episodes may be far longer
            leads = np.subtract(self._goals(again), self._goals(played[: len(again)]))
            if (lead := leads.mean() - self.method.significance * (standard_error(leads) or 0.0)) > best_lead:
                best, best_lead = rival, lead
        if best is latest:
            return latest
        # The episodes that picked it would flatter it.
        return best._replace(evaluation=Evaluation.of(self._play(best, MAX_EPISODES, budget, seed + len(played))))

    def _play(self, candidate: EvaluatedPolicy, episodes: int, budget: float, seed: int) -> list[Episode]:
        with self.method.using(candidate.snapshot):
            return self.evaluator.play(self._environment, episodes, budget, seed)

    def _goals(self, played: list[Episode]) -> list[float]:
        return [each.discounted if self.task.discount_declared else each.total for each in played]

    def _exceeds(self, one: Evaluation, other: Evaluation) -> bool:
        goal, others = (each.goal(self.task.discount_declared) for each in (one, other))
        return goal > others + ROUNDING * abs(others)

    def _exactly(self, steps: int, *, minds_cap: bool = True) -> Evaluation | None:
        return self.evaluator.exactly(max(MIN_EXACT_NODES, steps // 10), minds_cap=minds_cap)

    @cached_property
    def _environment(self) -> Environment:
        """Evaluating in a twin leaves the episode under way alone."""
        with suppress(ALispError):
            return self.task.environment.twin()
        return self.task.environment
