"""Scoring candidates on shared episodes within a budget of steps, with the same result however many processes help."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby, product
from typing import Any

import numpy as np

from alisp_py.environments.seeds import SEED_BITS
from alisp_py.learning.episodes import Episode
from alisp_py.learning.evaluation import Evaluation, standard_error
from alisp_py.learning.settings import Settings
from alisp_py.learning.tuning.settings import SETTINGS
from alisp_py.learning.tuning.trials import Candidate, Executor, Job, Trials
from alisp_py.mdp.arrays import Floats

MAX_BATCH = 2000  # episodes handed out at once, so that an interrupt loses little
GENERATION, HALVING, EVALUATION = range(3)  # the purposes of seeds, so that no two share episodes

Played = dict[tuple[int, int], Episode]  # by the candidate's and the seed's position


class Scorer:
    """`steps` counts every step of every job. `progress` is called whenever it has grown."""

    def __init__(
        self, execute: Executor, settings: Settings | None, seed: int, *, discounted: bool, has_model: bool
    ) -> None:
        """Without `settings`, the program has no choices to learn."""
        self.execute, self.settings, self.seed = execute, settings, seed
        self.discounted, self.has_model = discounted, has_model
        self.progress: Callable[[], None] = lambda: None
        self.steps = 0
        self.reward_seen = False
        self.length = 0.0  # of an episode, on average over the latest that were played together
        self.estimate: Evaluation | None = None  # of the first of the latest candidates, which is the one in the lead
        self._longest = 0

    def seeds(self, count: int, purpose: int, *key: int) -> list[int]:
        return np.random.default_rng([self.seed, purpose, *key]).integers(2**SEED_BITS, size=count).tolist()

    def play(
        self, candidates: Sequence[Candidate], seeds: Sequence[int], until: int, played: Played | None = None
    ) -> Floats | None:
        """Each candidate's return from each seed, or None if `steps` comes to `until` first. It adds to `played`."""
        played = {} if played is None else played
        every = list(product(range(len(candidates)), range(len(seeds))))
        while waiting := [each for each in every if each not in played]:
            if self.steps >= until:
                return None
            # Episodes that run side by side share what is left, so only as many start as are likely to end.
            left = until - self.steps
            likely = left // (2 * self._longest) if self._longest else 1
            batch = waiting[: min(max(likely, 1), MAX_BATCH)]
            groups = [list(group) for _, group in groupby(batch, key=lambda each: each[0])]
            most = left // len(batch)
            jobs = [
                partial(Trials.play, candidate=candidates[group[0][0]], seeds=[seeds[at] for _, at in group], most=most)
                for group in groups
            ]
            for group, episodes in zip(groups, self._results(jobs), strict=True):
                for key, episode in zip(group, episodes, strict=True):
                    steps = episode.steps if episode else most
                    self.steps, self._longest = self.steps + steps, max(self._longest, steps)
                    if episode:
                        played[key] = episode
                        self.reward_seen |= bool(episode.total or episode.discounted)
        self.length = float(np.mean([played[each].steps for each in every]))
        self.estimate = Evaluation.of([played[0, at] for at in range(len(seeds))])
        returns = [played[each].discounted if self.discounted else played[each].total for each in every]
        return np.reshape(returns, (len(candidates), len(seeds)))

    def train(self, candidates: Sequence[Candidate], steps: int) -> list[Candidate]:
        """Lets each learn its choices for so many more steps."""
        if not self.settings:
            return list(candidates)
        jobs = [
            partial(Trials.train, candidate=each, settings=self.settings, seed=self.seed, steps=steps)
            for each in candidates
        ]
        trained = []
        for candidate in self._results(jobs):
            trained.append(candidate)
            self.steps += steps
        return trained

    def best_of(
        self, candidates: list[Candidate], until: int, *, favours_first: bool
    ) -> tuple[Candidate, float | None]:
        """Successive halving (Karnin, Koren and Somekh 2013) on fresh episodes. It gives the winner and any score.

        A favoured candidate stays to the last round, and loses only by more than the standard error.
        """
        returns, score = np.empty((len(candidates), 0)), None
        for rounds in range(math.ceil(math.log2(len(candidates))), 0, -1):
            end = self.steps + (until - self.steps) // rounds
            if self.settings:
                steps = int(SETTINGS.training_share * (end - self.steps)) // len(candidates)
                candidates, returns = self.train(candidates, steps), returns[:, :0]
            if (exact := self._exactly(candidates)) is not None:
                returns, favours_first = exact[:, None], False
            while exact is None and (self.steps < end or not returns.size):
                count = int(np.clip((end - self.steps) // (len(candidates) * self.length or math.inf), 1, MAX_BATCH))
                more = self.play(candidates, self.seeds(count, HALVING, self.steps), until)
                if more is None:
                    break
                returns = np.hstack([returns, more])
            if not returns.size:
                break
            scores = returns.mean(axis=1)
            if favours_first:
                error = standard_error(returns[0] - returns[1])
                scores[0] += math.inf if rounds > 1 or error is None else error
            kept = np.argsort(-scores, kind="stable")[: 2 ** (rounds - 1)]
            candidates, returns = [candidates[each] for each in kept], returns[kept]
            score = float(returns[0].mean())
        return candidates[0], score

    def _exactly(self, candidates: Sequence[Candidate]) -> Floats | None:
        found: list[Evaluation] = []
        jobs = [partial(Trials.evaluate, candidate=each) for each in candidates if self.has_model]
        for evaluation in self._results(jobs):
            if evaluation is None:  # its chain is too large, and the others' will be too
                self.has_model = False
                return None
            found.append(evaluation)
            self.estimate = found[0]
        return np.array([each.goal(self.discounted) for each in found]) if found else None

    def _results(self, jobs: Sequence[Job]) -> Iterator[Any]:
        for results in self.execute(jobs) if jobs else ():
            yield from results
            self.progress()


def next_episodes(episodes: int, returns: Floats, generations: int) -> int:
    """One more for each candidate if its ranks owe much to noise, and otherwise one fewer.

    `returns` has a row for each candidate, and a column for each seed. What a seed gives to all alike is no noise.
    """
    seeds = returns.shape[1]
    if seeds == 1:  # it takes two to measure the noise
        return 1 if generations % SETTINGS.generations_per_check else 2
    relative = returns - returns.mean(axis=0)
    noise, spread = relative.var(axis=1, ddof=1).mean() / seeds, relative.mean(axis=1).var()
    return episodes + 1 if noise > SETTINGS.noise_share * spread else max(episodes - 1, 1)
