"""A learner: a method, the run that feeds it, and the curve of the greedy policy's value."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

from alisp_py.diagnostics import ALispError, Diagnostic, warning, whole_number
from alisp_py.joint.fingerprint import Fingerprint, checksum_of
from alisp_py.joint.policy import Policy
from alisp_py.joint.task import Task, exclusive
from alisp_py.joint.transfer import transferred
from alisp_py.language.runtime import deep_stack
from alisp_py.learning.default_learner import needs_networks
from alisp_py.learning.evaluation import Evaluation, Evaluator
from alisp_py.learning.factory import new_dynamics, new_graph, new_run
from alisp_py.learning.interrupts import deferred_interrupt
from alisp_py.learning.kernel.layout import STARTING
from alisp_py.learning.method import Method
from alisp_py.learning.model_selection import Selection
from alisp_py.learning.neural.method import Neural
from alisp_py.learning.neural.run import NeuralRun
from alisp_py.learning.planning.planner import Planner
from alisp_py.learning.resume import bookmark, go_back
from alisp_py.learning.run import Uncopyable
from alisp_py.learning.settings import Settings
from alisp_py.learning.tabular import Tabular
from alisp_py.learning.training import EpisodeTotals, Progress, Training
from alisp_py.learning.training_warnings import LATE, progress_warnings, time_limit_warnings

CURVE_POINTS = 20
FINAL_EVALUATION_STEPS = 3_000  # at least, if training has taken as many
FREE_SIMULATED_STEPS = 100_000_000  # count as taken when evaluation is rationed, as start-up dwarfs their share
SECONDS_BETWEEN_CALLBACKS = 0.05


class Learner(Uncopyable):
    """Tables that can be trained again and again. They outlast an interrupt and a fault of the environment."""

    @deep_stack
    def __init__(
        self,
        task: Task,
        settings: Settings,
        *,
        seed: int | None = None,
        resume: Policy | None = None,
        transfer: Sequence[tuple[Policy, str | None]] = (),
        freeze: bool = False,
    ) -> None:
        self.task = task
        if settings.keeps_best and not resume and needs_networks(task):  # no learner has been named
            settings = replace(settings, learner="neural")
        self.settings = settings
        self.scheme = settings.scheme(resume, task)
        self.fingerprint = Fingerprint.of(task, self.scheme)
        self._checksum, self._warnings = checksum_of(task.environment), list[Diagnostic]()
        self._points: list[tuple[int, Evaluation]] = []
        self._concluded: tuple[int, Any] | None = None  # the steps of the last report, and its policy's snapshot
        if resume:
            resume.fingerprint.require_fit(self.fingerprint, to_learn=True)
        self.transfers = [transferred(*each, self.fingerprint, self.scheme, frozen=freeze) for each in transfer]
        memory, first = (resume.memory, resume.steps) if resume else ({}, 0)
        with reading_memory():
            self._seed = whole_number("the seed", int(memory.get("seed", 0)) if seed is None else seed, 0)
        seeds = [self._seed, first]  # without its bookmark, a resumed run must not repeat the chance of the one before
        self.graph = new_graph(task, self.scheme, seed=self._seed)
        dynamics, cursor = new_dynamics(self.graph), settings.cursor()
        cursor |= {
            "simulates": bool(dynamics.model and settings.simulate),
            "expects_truncation": task.discount == 1 and not cursor["counts"],
        }
        self.run = new_run(self.graph, seeds, dynamics, learns=True, steps=first, **cursor)
        self.method: Method
        if isinstance(self.run, NeuralRun):
            self.method = Neural(self.run, settings.learning_rate, settings.epsilon)
        else:
            self.method = (Planner if cursor["counts"] else Tabular)(self.run)
        self.evaluator = Evaluator(self.graph, [*seeds, 1], dynamics)
        keeps_best = settings.keeps_best or self.scheme.neural
        keeps_best = keeps_best and not self.graph.has_pseudo_rewards  # which may cost value on purpose
        self._selection = Selection(self.method, self.evaluator, [*seeds, 2], keeps_best=keeps_best)
        self._resumed: Any = None  # a snapshot of the policy that was given, until it has been evaluated
        if resume:
            with reading_memory():
                self._take_up(resume)
        for each in self.transfers:
            self.method.start_from(each)
        self._leave_environment()

    @property
    def steps(self) -> int:
        """All that the tables have learnt from, those before a resume included."""
        return self.run.get("steps")

    @property
    def curve(self) -> list[tuple[int, float]]:
        return [(steps, evaluation.value) for steps, evaluation in self._points]

    @property
    @exclusive
    def policy(self) -> Policy:
        """A copy of the tables: those of the last report, or the best so far, or else the present ones."""
        memory = {"settings": self.settings.to_json(), "seed": self._seed, "bookmark": self._bookmark}
        memory |= {"environment": self._checksum} | self.method.memory()
        chosen = self._chosen()
        with nullcontext() if chosen is None else self.method.using(chosen):
            tables, networks, discount = self.graph.export(), self.method.networks(), self.method.discount
        made = self.fingerprint, self.scheme, self.settings.learner, tables, self.steps, memory
        return Policy(*made, networks=networks, discount=discount)

    @exclusive
    def learn(
        self, steps: int, *, callback: Callable[[Progress], object] | None = None, evaluate_every: int | None = None
    ) -> Training:
        """Takes so many more steps. The curve gets up to 20 points, or one every `evaluate_every` steps."""
        began, first, share = time.perf_counter(), self.steps, self.method.evaluation_share
        steps = whole_number("the number of steps", steps, 0)
        last, free = first + steps, FREE_SIMULATED_STEPS if self.run.dynamics.starts else 0
        every = whole_number("the steps between evaluations", evaluate_every or max(-(-steps // CURVE_POINTS), 1), 1)
        self._enter_resumed(first)
        stride, next_point, spent = 1, first + every, self.evaluator.cost
        with deferred_interrupt() as check_interrupt:
            while self.steps < last:
                stride = self._advance(min(next_point, last), stride)
                check_interrupt()
                if self.steps == next_point < last:
                    next_point += every
                    is_affordable = self.evaluator.cost - spent <= share * max(self.steps - first, free)
                    shows_late_gain = self.steps - first <= LATE * steps < next_point - first
                    if evaluate_every or is_affordable or shows_late_gain:
                        self._add_point(share * every, math.inf if evaluate_every else self.steps)
                if callback and callback(self._progress(first, steps)) is False:
                    break
        return self.report(first, began)

    @exclusive
    def report(self, first: int, began: float, *, interrupted: bool = False) -> Training:
        """Evaluates the policy, and sums up the training since step `first` and the clock's time `began`."""
        steps = self.steps - first
        budget = max(self.method.evaluation_share * steps, min(self.steps, FINAL_EVALUATION_STEPS))
        best, latest = self._selection.conclude(self.steps, budget, hurried=interrupted)
        self._concluded = self.steps, best.snapshot
        self._points = [*(point for point in self._points if point[0] < self.steps), (self.steps, latest)]
        warnings = time_limit_warnings(self.task, best.evaluation, can_finish=self.run.get("terminations") > 0)
        if steps and not interrupted and best.steps == self.steps:
            warnings += progress_warnings(self.task, [(at - first, each) for at, each in self._points if at > first])
        warnings += self._warnings + self.method.warnings()
        policy, best_at = self.policy, None if best.steps == self.steps else best.steps
        summary = self.settings.learner, best.evaluation, steps, time.perf_counter() - began, self.curve, policy
        return Training(*summary, interrupted, warnings, self.run.get("rewarded"), best_at)

    @exclusive
    def practise(self, steps: int) -> Policy:
        """Takes so many more steps and gives the latest policy, for a caller that does its own evaluating."""
        last, stride = self.steps + steps, 1
        while self.steps < last:
            stride = self._advance(last, stride)
        self._concluded = self.steps, self.method.final_snapshot()
        return self.policy

    def _chosen(self) -> Any:
        """The snapshot that `policy` gives, or None for the present tables."""
        if self._concluded and self._concluded[0] == self.steps:
            return self._concluded[1]
        finalists = self._selection.finalists
        if finalists and not (self._points and self._points[-1][0] == finalists[0].steps):
            return finalists[0].snapshot
        return self._resumed

    def _take_up(self, policy: Policy) -> None:
        memory = policy.memory
        if memory.get("environment", self._checksum) == self._checksum:
            self.method.take_up(policy)
        else:
            self._warnings.append(warning("the environment has changed, so the policy's values are only a start"))
            self.method.start_from(policy)
            memory = {}
        if self._selection.keeps_best:
            self._resumed = self.method.snapshot()
        if memory.keys() & {"entries", "replay"} and policy.origin == self.settings.learner:
            self.method.recall(memory)
        if "bookmark" in memory:
            go_back(self.run, memory["bookmark"], branches=memory["seed"] != self._seed)

    def _add_point(self, budget: float, most: float) -> None:
        """An episode that would take longer than all the training so far is given up."""
        if evaluation := self._selection.evaluate(self.steps, budget, most):
            self._points.append((self.steps, evaluation))

    def _enter_resumed(self, steps: int) -> None:
        """A policy that is resumed may be better than all that follow it."""
        if self._resumed is not None:
            with self.method.using(self._resumed):
                self._selection.evaluate(steps, min(steps, FINAL_EVALUATION_STEPS))
            self._resumed = None

    def _progress(self, first: int, total: int) -> Progress:
        latest = self._points[-1][1] if self._points else None
        get = self.run.get
        episodes = EpisodeTotals(get("ended_episodes"), get("ended_steps"), get("ended_reward"))
        return Progress(self.steps - first, total, latest and latest.value, latest and latest.mean_return, episodes)

    def _leave_environment(self) -> None:
        """Notes where the run stands, as something else may play in the environment before it goes on."""
        self._resets, self._bookmark = self.task.environment.resets, bookmark(self.run)

    def _advance(self, until: int, stride: int) -> int:
        """Goes up to `stride` steps on, and returns a stride that keeps the callbacks coming."""
        began, count = time.perf_counter(), min(stride, until - self.steps, self.method.steps_left)
        if self._resets != self.task.environment.resets and not self.run.get("simulates"):
            self.run.set(phase=STARTING)
            go_back(self.run, self._bookmark)
        try:
            self.run.advance(self.task.environment, self.steps + count)
        except BaseException:
            self.run.set(phase=STARTING)
            raise
        else:
            seconds = time.perf_counter() - began
            self.method.note_discount()
            if self.method.steps_left <= 0:
                self.method.pause()
        finally:
            self._leave_environment()
        if seconds > 2 * SECONDS_BETWEEN_CALLBACKS:
            return max(stride // 2, 1)
        return stride * 2 if count == stride and seconds < SECONDS_BETWEEN_CALLBACKS / 2 else stride


@contextmanager
def reading_memory() -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, OverflowError, AttributeError) as error:
        raise ALispError(f"the policy's memory is damaged: {type(error).__name__}: {error}") from error
