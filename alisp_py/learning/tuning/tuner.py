"""The learner of a program with open constants: it searches, confirms the best, and then finishes any choices."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import fmean
from typing import Any

from alisp_py.diagnostics import Diagnostic, whole_number
from alisp_py.joint.fingerprint import Fingerprint
from alisp_py.joint.policy import Policy
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.task import Task, exclusive
from alisp_py.joint.transfer import Transfer
from alisp_py.learning.episodes import Episode
from alisp_py.learning.evaluation import Evaluation
from alisp_py.learning.learner import (
    CURVE_POINTS,
    FINAL_EVALUATION_STEPS,
    SECONDS_BETWEEN_CALLBACKS,
    Learner,
    reading_memory,
)
from alisp_py.learning.settings import Settings
from alisp_py.learning.tabular import Tabular
from alisp_py.learning.training import Progress, Training
from alisp_py.learning.training_warnings import time_limit_warnings
from alisp_py.learning.tuning.scoring import Played, Scorer
from alisp_py.learning.tuning.search import Search
from alisp_py.learning.tuning.settings import SETTINGS
from alisp_py.learning.tuning.space import Constants, Space
from alisp_py.learning.tuning.trials import Candidate, Executor, Trials, fitted

ORIGIN = "cma-es"
RECENT = 3  # generations, over which the centre's score is averaged


class _StoppedError(Exception):
    """The callback has returned False."""


class Tuner:
    """It is used as a `Learner` is. `execute` may run its jobs in other processes."""

    def __init__(
        self,
        task: Task,
        settings: Settings,
        execute: Executor | None = None,
        *,
        seed: int | None = None,
        resume: Policy | None = None,
        transfer: Sequence[tuple[Policy, str | None]] = (),
        freeze: bool = False,
    ) -> None:
        self.task, self.settings, self._trials = task, settings, Trials(task)
        self._has_choices = bool(task.require_root().choices)
        self._space = Space.of(task)
        memory = resume.memory.get("tuning", {}) if resume else {}
        with reading_memory():
            seed = whole_number("the seed", int(memory.get("seed", 0)) if seed is None else seed, 0)
        self._scorer = Scorer(
            execute or (lambda jobs: ([job(self._trials)] for job in jobs)),
            settings if self._has_choices else None,
            seed,
            discounted=task.discount_declared,
            has_model=bool(task.environment.model),
        )
        self._combinations = self._space.combinations()
        self._search = None if self._combinations else Search(self._space, seed)
        self._scored: list[Candidate] = []
        self._played: Played = {}  # of the generation under way
        self.transfers: list[Transfer] = []
        self._centre = self._best = self._first_candidate(resume, transfer, freeze)
        self._best_score, self._confirmed_at = -math.inf, 0
        self._learner: Learner | None = None  # of the choices, once the constants are settled
        self.curve: list[tuple[int, float]] = []
        if resume:
            with reading_memory():
                self._recall(memory if memory.get("seed") == seed else {}, resume.steps)

    @property
    def steps(self) -> int:
        """Those of every candidate, and of the episodes that chose among them."""
        return self._learner.steps if self._learner else self._scorer.steps

    @property
    def policy(self) -> Policy:
        """With the best constants that were confirmed, unless the search has since come to better ones."""
        if self._learner:
            policy = self._learner.policy
        else:
            leader = self._leader()
            task = self._task_of(leader)
            empty = Policy(Fingerprint.of(task, Scheme()), Scheme(), ORIGIN, {})
            policy = fitted(leader.policy, task) if leader.policy else empty
        tuning = {
            "seed": self._scorer.seed,
            "labels": list(self._space.domains),
            "scores": self._search.history if self._search else [],
            "played": [[*key, *episode] for key, episode in self._played.items()],
            "best_score": self._best_score if math.isfinite(self._best_score) else None,
        }
        return replace(policy, steps=self.steps, memory=policy.memory | {"tuning": tuning})

    @exclusive
    def learn(
        self, steps: int, *, callback: Callable[[Progress], object] | None = None, evaluate_every: int | None = None
    ) -> Training:
        """Takes at most so many more steps: fewer if a model settles all that there is to learn."""
        if self._learner:
            self._best, self._scorer.steps = replace(self._best, policy=self._learner.policy), self.steps
            self._learner = None
        began, first, called = time.perf_counter(), self.steps, 0.0
        steps = whole_number("the number of steps", steps, 0)
        every = whole_number("the steps between evaluations", evaluate_every or max(-(-steps // CURVE_POINTS), 1), 1)
        next_point = first + every

        def progress(of_learner: Progress | None = None) -> None:
            nonlocal called, next_point
            latest = of_learner if of_learner and of_learner.value is not None else self._scorer.estimate
            value, mean_return = (latest.value, latest.mean_return) if latest else (None, None)
            while value is not None and next_point <= self.steps:
                self.curve.append((next_point, value))
                next_point += every
            if callback and time.perf_counter() - called > SECONDS_BETWEEN_CALLBACKS:
                called = time.perf_counter()
                if callback(Progress(self.steps - first, steps, value, mean_return)) is False:
                    raise _StoppedError

        self._scorer.progress = progress
        with suppress(_StoppedError):
            if steps:
                self._settle_constants(steps)
            if self._has_choices:
                self._learner = self._learner_of(self._best)
                training = self._learner.learn(first + steps - self.steps, callback=progress, evaluate_every=every)
                return self._summary(training, first, began)
        return self.report(first, began)

    @exclusive
    def report(self, first: int, began: float, *, interrupted: bool = False) -> Training:
        """Evaluates the policy, and sums up the training since step `first` and the clock's time `began`."""
        if self._has_choices:
            learner = self._learner or self._learner_of(self._leader())
            return self._summary(learner.report(learner.steps, began, interrupted=interrupted), first, began)
        evaluation = self._evaluate(self._leader(), self.steps - first)
        warnings = time_limit_warnings(self.task, evaluation, can_finish=False)
        training = Training(ORIGIN, evaluation, 0, 0, [], self.policy, interrupted, warnings, self._scorer.reward_seen)
        return self._summary(training, first, began)

    def _settle_constants(self, steps: int) -> None:
        search, last = self._search, self.steps + steps
        if self._has_choices:
            last = self.steps + int((SETTINGS.search_share + SETTINGS.confirmation_share) * steps)
        if search:
            reserve = int(SETTINGS.confirmation_share * steps)
            self._evolve(search, last - reserve, reserve // 4)
            rivals = self._finalists(search)
            finalists = _distinct([rivals[0], self._best, *rivals[1:]])[: self._affordable(last)]
        else:
            finalists = _distinct(
                [self._best, *(replace(self._best, constants=each) for each in self._combinations or ())]
            )
        best, score = self._scorer.best_of(finalists, last, favours_first=bool(search))
        if math.isfinite(score) or not math.isfinite(self._best_score):  # or else no step was left to compare them
            self._best, self._best_score, self._confirmed_at = best, score, self.steps

    def _affordable(self, until: int) -> int:
        """The number of finalists that can each play in the first round."""
        episodes = (until - self.steps) / (self._scorer.length or 1)
        return max(min(SETTINGS.finalists, int(episodes / math.log2(SETTINGS.finalists))), 2)

    def _evolve(self, search: Search, until: int, grace: int) -> None:
        """A generation that is under way at `until` may take `grace` more steps."""
        scorer, cost = self._scorer, 0
        least = (until - self.steps) / SETTINGS.generations if self._has_choices else 0
        while self.steps + cost / 2 < until:
            began, episodes = self.steps, search.episodes
            candidates = [replace(self._centre, constants=each) for each in search.candidates]
            if self._has_choices:
                playing = max(least * (1 - SETTINGS.training_share), len(candidates) * episodes * scorer.length)
                episodes = max(episodes, int(playing / (len(candidates) * scorer.length or math.inf)))
                candidates = self._adapted(candidates, int(min(max(least - playing, playing), until - self.steps)))
            seeds = scorer.seeds(episodes, 0, len(search.history))
            returns = scorer.play(candidates, seeds, until + grace, None if self._has_choices else self._played)
            if returns is None:
                return
            self._played, cost = {}, self.steps - began
            search.tell(returns.mean(axis=1).tolist())
            self._scored = self._finalists(search, candidates)

    def _finalists(self, search: Search, latest: Sequence[Candidate] = ()) -> list[Candidate]:
        """Each with the policy that earned its score, if that is at hand."""
        known = [*latest, *self._scored]
        return [
            next((each for each in known if each.constants == constants), replace(self._centre, constants=constants))
            for constants in search.finalists()
        ]

    def _adapted(self, candidates: list[Candidate], steps: int) -> list[Candidate]:
        """The centre learns, and the others start from its policy.

        Tables then learn for each of them, as other constants may lead to entries that the centre never met.
        A network carries over, and would gain nothing from so few steps.
        """
        is_neural = self._centre.policy and self._centre.policy.scheme.neural
        (self._centre,) = self._scorer.train(candidates[:1], steps if is_neural else steps // 2)
        candidates = [replace(self._centre, constants=each.constants) for each in candidates]
        return candidates if is_neural else self._scorer.train(candidates, steps // 2 // len(candidates))

    def _leader(self) -> Candidate:
        search = self._search
        if not (search and search.history) or self._confirmed_at == self.steps:
            return self._best
        is_ahead = fmean(scores[0] for scores in search.history[-RECENT:]) > self._best_score
        return replace(self._centre, constants=search.centre) if is_ahead else self._best

    def _task_of(self, candidate: Candidate) -> Task:
        return self.task.with_constants(self.task.constants | candidate.constants)

    def _learner_of(self, candidate: Candidate) -> Learner:
        """Its steps count on from those of the search."""
        task = self._task_of(candidate)
        assert candidate.policy
        policy = replace(fitted(candidate.policy, task), steps=self.steps)
        return Learner(task, self.settings, seed=self._scorer.seed, resume=policy)

    def _first_candidate(
        self, resume: Policy | None, transfer: Sequence[tuple[Policy, str | None]], freeze: bool
    ) -> Candidate:
        task = self.task.with_constants(resume.constants) if resume else self.task
        constants: Constants = {label: task.constants[label] for label in self._space.domains}
        if self._has_choices:
            options: dict[str, Any] = {"resume": resume, "transfer": transfer, "freeze": freeze}
            learner = Learner(task, self.settings, seed=self._scorer.seed, **options)
            self.settings = self._scorer.settings = learner.settings  # it may have picked networks
            self.transfers = learner.transfers
            return Candidate(constants, learner.policy)
        if resume:
            resume.fingerprint.require_fit(Fingerprint.of(task, Scheme()), to_learn=True)
        return Candidate(constants)

    def _recall(self, memory: dict[str, Any], steps: int) -> None:
        """The search is told its scores again, and so comes to where it was."""
        self._scorer.steps = self._confirmed_at = steps
        if self._search and memory.get("labels") == list(self._space.domains):
            for scores in memory["scores"]:
                self._search.tell([float(each) for each in scores])
            for at, seed, total, discounted, length, truncated in memory["played"]:
                self._played[at, seed] = Episode(float(total), float(discounted), int(length), bool(truncated))
            self._best_score = -math.inf if memory["best_score"] is None else float(memory["best_score"])

    def _evaluate(self, candidate: Candidate, steps: int) -> Evaluation:
        """On episodes that have had no part in choosing it, and that do not count as steps."""
        if self._scorer.has_model and (exact := self._trials.evaluate(candidate)):
            return exact
        budget = max(Tabular.evaluation_share * steps, min(self.steps, FINAL_EVALUATION_STEPS))
        played: list[Episode] = []
        while (taken := sum(each.steps for each in played)) < max(budget, 1):
            count = math.ceil((budget - taken) * len(played) / taken) if played else 1
            seeds = self._scorer.seeds(min(count, max(len(played), 1)), 2, self.steps, len(played))
            played += filter(None, self._trials.play(candidate, seeds, self.task.episode_limit))
        return Evaluation.of(played)

    def _summary(self, training: Training, first: int, began: float) -> Training:
        self.curve = [*(point for point in self.curve if point[0] < self.steps), (self.steps, training.value)]
        warnings = list(training.diagnostics)
        if self._search and not self._search.history and self.steps > first and not training.interrupted:
            message = f"the constants were hardly tuned: one generation takes {self._search.population} episodes"
            warnings.append(Diagnostic(message, severity="warning", hints=("train for many more --steps",)))
        own: dict[str, Any] = {
            "steps": self.steps - first,
            "seconds": time.perf_counter() - began,
            "curve": list(self.curve),
        }
        return replace(training, policy=self.policy, diagnostics=warnings, **own)


def _distinct(candidates: list[Candidate]) -> list[Candidate]:
    return [each for at, each in enumerate(candidates) if all(each.constants != c.constants for c in candidates[:at])]
