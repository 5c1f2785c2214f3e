"""The learner of a program with open constants: it searches, confirms the best, and then finishes any choices."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from alisp_py.diagnostics import warning, whole_number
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
from alisp_py.learning.tuning.optimiser import Optimiser
from alisp_py.learning.tuning.scoring import EVALUATION, Scorer
from alisp_py.learning.tuning.settings import SETTINGS
from alisp_py.learning.tuning.space import Space
from alisp_py.learning.tuning.trials import Candidate, Executor, Trials, fitted

ORIGIN = "cma-es"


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
        self.curve: list[tuple[int, float]] = []
        self.transfers: list[Transfer] = []
        self._learner: Learner | None = None  # of the choices, once the constants are settled
        memory, space = resume.memory.get("tuning", {}) if resume else {}, Space.of(task)
        with reading_memory():
            seed = whole_number("the seed", int(memory.get("seed", 0)) if seed is None else seed, 0)
        transferred = {label: value for policy, _ in transfer for label, value in policy.constants.items()}
        task = task.with_constants(resume.constants if resume else task.constants | space.admitted(transferred))
        first = Candidate({label: task.constants[label] for label in space.domains})
        if self._has_choices:
            learner = Learner(task, settings, seed=seed, resume=resume, transfer=transfer, freeze=freeze)
            self.settings, self.transfers = learner.settings, learner.transfers  # it may have picked networks
            first = replace(first, policy=learner.policy)
        elif resume:
            resume.fingerprint.require_fit(Fingerprint.of(task, Scheme()), to_learn=True)
        self._scorer = Scorer(
            execute or (lambda jobs: ([job(self._trials)] for job in jobs)),
            self.settings if self._has_choices else None,
            seed,
            discounted=task.discount_declared,
            has_model=bool(task.environment.model),
        )
        self._scorer.steps = resume.steps if resume else 0
        with reading_memory():
            self._optimiser = Optimiser(space, self._scorer, first, memory)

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
            leader = self._optimiser.leader
            task = self._task_of(leader)
            empty = Policy(Fingerprint.of(task, Scheme()), Scheme(), ORIGIN, {})
            policy = fitted(leader.policy, task) if leader.policy else empty
        return replace(policy, steps=self.steps, memory=policy.memory | {"tuning": self._optimiser.memory()})

    @exclusive
    def learn(
        self, steps: int, *, callback: Callable[[Progress], object] | None = None, evaluate_every: int | None = None
    ) -> Training:
        """Takes at most so many more steps: fewer if a model settles all that there is to learn."""
        if self._learner:
            self._optimiser.best = replace(self._optimiser.best, policy=self._learner.policy)
            self._scorer.steps, self._learner = self.steps, None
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
                share = SETTINGS.search_share + SETTINGS.confirmation_share if self._has_choices else 1
                self._optimiser.improve(first + int(share * steps), int(SETTINGS.confirmation_share * steps))
            if self._has_choices:
                self._learner = self._learner_of(self._optimiser.best)
                training = self._learner.learn(first + steps - self.steps, callback=progress, evaluate_every=every)
                return self._summary(training, first, began)
        return self.report(first, began)

    @exclusive
    def report(self, first: int, began: float, *, interrupted: bool = False) -> Training:
        """Evaluates the policy, and sums up the training since step `first` and the clock's time `began`."""
        if self._has_choices:
            learner = self._learner or self._learner_of(self._optimiser.leader)
            return self._summary(learner.report(learner.steps, began, interrupted=interrupted), first, began)
        evaluation = self._evaluate(self._optimiser.leader, self.steps - first)
        warnings = time_limit_warnings(self.task, evaluation, can_finish=False)
        training = Training(ORIGIN, evaluation, 0, 0, [], self.policy, interrupted, warnings, self._scorer.reward_seen)
        return self._summary(training, first, began)

    def _task_of(self, candidate: Candidate) -> Task:
        return self.task.with_constants(self.task.constants | candidate.constants)

    def _learner_of(self, candidate: Candidate) -> Learner:
        """Its steps count on from those of the search."""
        task = self._task_of(candidate)
        assert candidate.policy
        policy = replace(fitted(candidate.policy, task), steps=self.steps)
        return Learner(task, self.settings, seed=self._scorer.seed, resume=policy)

    def _evaluate(self, candidate: Candidate, steps: int) -> Evaluation:
        """On episodes that have had no part in choosing it, and that do not count as steps."""
        if self._scorer.has_model and (exact := self._trials.evaluate(candidate)):
            return exact
        budget = max(Tabular.evaluation_share * steps, min(self.steps, FINAL_EVALUATION_STEPS))
        played: list[Episode] = []
        while (taken := sum(each.steps for each in played)) < max(budget, 1):
            # As many as are likely to fit, but no more than have been played, since their mean length is rough.
            count = min(math.ceil((budget - taken) * len(played) / taken), len(played)) if played else 1
            seeds = self._scorer.seeds(count, EVALUATION, self.steps, len(played))
            played += filter(None, self._trials.play(candidate, seeds, self.task.episode_limit))
        return Evaluation.of(played)

    def _summary(self, training: Training, first: int, began: float) -> Training:
        self.curve = [*(point for point in self.curve if point[0] < self.steps), (self.steps, training.value)]
        warnings, search = list(training.diagnostics), self._optimiser.search
        if search and not search.history and self.steps > first and not training.interrupted:
            message = f"the constants were hardly tuned: one generation takes {search.population} episodes"
            warnings.append(warning(message, "train for many more --steps"))
        steps, seconds, curve = self.steps - first, time.perf_counter() - began, list(self.curve)
        return replace(training, steps=steps, seconds=seconds, curve=curve, policy=self.policy, diagnostics=warnings)
