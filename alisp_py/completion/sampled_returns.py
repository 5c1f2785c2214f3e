"""What a chooser earns and where it goes, from episodes. Their chance comes from seeds, which choosers share."""

from __future__ import annotations

from collections.abc import Callable
from itertools import count
from math import hypot, inf, sqrt
from typing import NamedTuple

import numpy as np

from alisp_py.completion.choosers import FAILURE, Chooser, Decision, Estimate, Visit, decide
from alisp_py.completion.settings import SETTINGS, Budget
from alisp_py.joint.stepper import Stepper
from alisp_py.mdp.arrays import Floats

SHORT_EPISODE = 30  # steps; a longer one seldom comes again


class TrialEpisode(NamedTuple):
    total: float
    discounted: float
    steps: int
    failed: bool = False
    decisions: list[Decision] | None = None  # all of them, if it is short and its states come again

    @property
    def returns(self) -> tuple[float, float]:
        return self.total, self.discounted


def play(
    stepper: Stepper, chooser: Chooser, horizon: int, seed: int, visits: list[Visit] | None = None
) -> TrialEpisode:
    """Plays one episode from a seed, and adds its decisions to `visits`."""
    environment, discount, made = stepper.task.environment, stepper.task.discount, list[Decision]()
    observation, acting, total, discounted, weight = environment.reset(seed), None, 0.0, 0.0, 1.0
    for steps in count(1):
        acting, decisions = decide(stepper, stepper.arrive(observation, acting), chooser)
        if steps <= SHORT_EPISODE:
            made += decisions
        if visits is not None and decisions:
            visits.append(Visit(decisions, 1.0, acting is None))
        if acting is None:
            break
        observation, reward, terminated, truncated = environment.step(stepper.action(acting))
        total, discounted, weight = total + reward, discounted + weight * reward, weight * discount
        if terminated or truncated or steps >= horizon:
            break
    may_repeat = steps <= SHORT_EPISODE and not stepper.is_transient
    return TrialEpisode(total, discounted, steps, acting is None, made if may_repeat else None)


class PairedTest:
    """A sequential test of choosers against the trained program, on one run of seeds.

    It asks for so many standard `errors` of certainty, and gives a chooser up to `share` of the budget. The same
    choices on the same seed make the same episode, so one that has been seen is not played again.
    """

    def __init__(
        self, trained: Callable[[int], TrialEpisode], first_seed: int, budget: Budget, *, errors: float, share: float
    ) -> None:
        self.play_trained, self.first_seed, self.budget = trained, first_seed, budget
        self.errors, self.most_work = errors, share * budget.total
        self._seen: list[list[TrialEpisode]] = []  # for each seed, the trained one first

    def estimate(self, stepper: Stepper, chooser: Chooser, horizon: int, tolerances: Floats, rival: float) -> Estimate:
        """Plays until the loss is known well enough, or is clearly above both the tolerance and the `rival`'s."""
        pairs, work, next_check = [], 0.0, 4
        for number in count():
            if number == len(self._seen):
                self._seen.append([self._charged(self.play_trained(self.first_seed + number))])
            trained, finished = self._seen[number][0], self._episode(stepper, chooser, horizon, number)
            pairs.append(trained.returns + finished.returns)
            work += self.budget.episode_work(max(trained.steps, finished.steps))
            if finished.failed:
                return Estimate(FAILURE * (1 + 1 / len(pairs)), 0.0, trained.total, -inf, len(pairs))
            is_spent = work >= self.most_work and len(pairs) >= 4
            if is_spent or len(pairs) >= next_check:
                next_check = 1 + len(pairs) * 6 // 5
                estimate, error = _estimate(np.array(pairs), tolerances)
                loss, margin = estimate.loss, self.errors * error
                is_worse = loss - margin > max(rival, 1) or loss - 3 * error > 1
                if is_spent or is_worse or loss + margin <= 1 or error <= 1 / 3:
                    break
        return estimate

    def _episode(self, stepper: Stepper, chooser: Chooser, horizon: int, number: int) -> TrialEpisode:
        seen = self._seen[number]
        for each in seen:
            if each.decisions is not None and all(chooser(at, ()) == index for at, index in each.decisions):
                self.budget.spend(SETTINGS.node_work + len(each.decisions))
                return each
        episode = self._charged(play(stepper, chooser, horizon, self.first_seed + number))
        if episode.decisions:  # a finished program makes none, and so tells nothing of other choosers
            seen.append(episode)
        return episode

    def _charged(self, episode: TrialEpisode) -> TrialEpisode:
        self.budget.spend(self.budget.episode_work(episode.steps))
        return episode


def _estimate(pairs: Floats, tolerances: Floats) -> tuple[Estimate, float]:
    """The estimate for the worse of the undiscounted and the discounted return, and a cautious error.

    A row of `pairs` has the trained program's two returns from one seed, and then the chooser's. Rare failures show no
    variance until they happen, so that error allows for one more, of half the largest return.
    """
    losses = (pairs[:, :2] - pairs[:, 2:]) / tolerances
    worse, count = int(losses.mean(axis=0).argmax()), len(pairs)
    loss, error = float(losses[:, worse].mean()), float(losses[:, worse].std(ddof=1)) / sqrt(count)
    error = error if error > 1e-6 else 0.0  # so little is only rounding
    unseen = np.abs(pairs[:, worse]).max() / 2 / tolerances[worse] / count
    return Estimate(loss, error, float(pairs[:, 0].mean()), float(pairs[:, 2].mean()), count), hypot(error, unseen)
