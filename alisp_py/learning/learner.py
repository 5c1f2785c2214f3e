"""A learner: tables, the run that trains them, and the curve of the greedy policy's value."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property

from alisp_py.diagnostics import ALispError, whole_number
from alisp_py.environments.boundary import Environment
from alisp_py.joint.fingerprint import Fingerprint
from alisp_py.joint.keys import TableName
from alisp_py.joint.policy import Policy, Table
from alisp_py.joint.task import Task
from alisp_py.joint.transfer import transferred
from alisp_py.language.runtime import deep_stack
from alisp_py.learning.dynamics import Dynamics
from alisp_py.learning.evaluation import Evaluation, Evaluator
from alisp_py.learning.graph import Graph
from alisp_py.learning.interrupts import deferred_interrupt
from alisp_py.learning.kernel.layout import KNOWN, STARTING
from alisp_py.learning.model_based.planning import Planner
from alisp_py.learning.resume import bookmark, go_back
from alisp_py.learning.run import Run
from alisp_py.learning.settings import Settings
from alisp_py.learning.training import Progress, Training

CURVE_POINTS = 20
EVALUATION_SHARE = 0.02  # of the steps, for the points along the curve, and as much again for the last
FINAL_EVALUATION_STEPS = 3_000  # at least, if training has taken as many
MAX_EPISODES = 10_000
SECONDS_BETWEEN_CALLBACKS = 0.05


class Learner:
    """Tables that can be trained again and again. They outlast an interrupt and a fault of the environment."""

    @deep_stack
    def __init__(
        self,
        task: Task,
        settings: Settings,
        *,
        seed: int | None = None,
        resume: Policy | None = None,
        transfer: Sequence[tuple[Policy, str]] = (),
        freeze: bool = False,
    ) -> None:
        self.task = task
        self.settings = settings
        self.scheme = settings.scheme(resume)
        self.graph = Graph(task, self.scheme)
        self.fingerprint = Fingerprint.of(task, self.scheme)
        self.curve: list[tuple[int, float]] = []
        tables: dict[TableName, Table] = {}
        if resume:
            resume.fingerprint.require_fit(self.fingerprint, to_learn=True)
            tables |= resume.tables
        for source, function in transfer:
            tables |= transferred(source, function, self.fingerprint, self.scheme, frozen=freeze)
        task.states.require_discrete()
        memory, first = (resume.memory, resume.steps) if resume else ({}, 0)
        with _reading_memory():
            self._seed = whole_number("the seed", int(memory.get("seed", 0)) if seed is None else seed, 0)
        seeds = [self._seed, first]  # without its bookmark, a resumed run must not repeat the chance of the one before
        dynamics = Dynamics(task, task.environment.model)
        plans = settings.learner == "model-based"
        simulates = bool(dynamics.model and settings.simulate and not plans)
        self.run = Run(self.graph, seeds, dynamics, learns=True, simulates=simulates, steps=first, **settings.cursor())
        self.planner = Planner(self.run, [*seeds, 2], settings) if plans else None
        self.evaluator = Evaluator(self.graph, [*seeds, 1], dynamics)
        with _reading_memory():
            # A model-based learner explores by the tries in its own experience.
            tries = memory.get("tries", [0] * resume.parameters) if resume and plans and not transfer else []
            self.run.load(tables, [min(max(int(count), 0), KNOWN) for count in tries])
            if resume:
                self._take_up(resume)
        self._resets = task.environment.resets

    @property
    def steps(self) -> int:
        """All that the tables have learnt from, those before a resume included."""
        return self.run.get("steps")

    @property
    def policy(self) -> Policy:
        """A copy of the tables as they are now."""
        memory = {"settings": self.settings.to_json(), "seed": self._seed, "bookmark": bookmark(self.run)}
        memory |= self.planner.memory() if self.planner else {}
        return Policy(self.fingerprint, self.scheme, self.settings.learner, self.graph.export(), self.steps, memory)

    @deep_stack
    def learn(
        self, steps: int, *, callback: Callable[[Progress], object] | None = None, evaluate_every: int | None = None
    ) -> Training:
        """Takes so many more steps. The curve gets up to 20 points, or one every `evaluate_every` steps."""
        began, first = time.perf_counter(), self.steps
        steps = whole_number("the number of steps", steps, 0)
        last = first + steps
        every = whole_number("the steps between evaluations", evaluate_every or max(-(-steps // CURVE_POINTS), 1), 1)
        stride, next_point, spent = 1, first + every, self.evaluator.cost
        with deferred_interrupt() as check_interrupt:
            while self.steps < last:
                stride = self._advance(min(next_point, last), stride)
                check_interrupt()
                if self.steps == next_point < last:
                    next_point += every
                    allowance = EVALUATION_SHARE * max(self.steps - first, self._free)
                    if evaluate_every or self.evaluator.cost - spent <= allowance:
                        self._evaluate(EVALUATION_SHARE * every)
                value = self.curve[-1][1] if self.curve else None
                if callback and callback(Progress(self.steps - first, steps, value)) is False:
                    break
        return self.report(first, began)

    @deep_stack
    def report(self, first: int, began: float, *, interrupted: bool = False) -> Training:
        """Evaluates the policy, and sums up the training since step `first` and the clock's time `began`."""
        steps = self.steps - first
        evaluation = self._evaluate(max(EVALUATION_SHARE * steps, min(self.steps, FINAL_EVALUATION_STEPS)))
        seconds = time.perf_counter() - began
        return Training(self.settings.learner, evaluation, steps, seconds, list(self.curve), self.policy, interrupted)

    def _take_up(self, policy: Policy) -> None:
        memory = policy.memory
        if self.planner and "experience" not in memory:
            self.planner.take_over(policy)  # with a new episode, as experience must begin with one
            return
        if "bookmark" in memory and memory["seed"] == self._seed:
            go_back(self.run, memory["bookmark"])
        if self.planner:
            self.planner.remember(memory)

    @property
    def _free(self) -> int:
        """Steps that count as taken when evaluation is rationed: start-up dwarfs so many simulated ones."""
        return 100_000_000 if self.run.dynamics.starts else 0

    def _advance(self, until: int, stride: int) -> int:
        """Goes up to `stride` steps on, and returns a stride that keeps the callbacks coming."""
        planner = self.planner
        began, count = time.perf_counter(), min(stride, until - self.steps, planner.steps_left if planner else stride)
        if self._resets != self.task.environment.resets and not self.run.get("simulates"):
            self.run.set(phase=STARTING)  # something else has played in the environment meanwhile
        try:
            self.run.advance(planner.experience if planner else self.task.environment, self.steps + count)
        except BaseException:
            self.run.set(phase=STARTING)
            raise
        self._resets, seconds = self.task.environment.resets, time.perf_counter() - began
        if planner and planner.steps_left <= 0:
            planner.plan()
        if seconds > 2 * SECONDS_BETWEEN_CALLBACKS:
            return max(stride // 2, 1)
        return stride * 2 if count == stride and seconds < SECONDS_BETWEEN_CALLBACKS / 2 else stride

    def _evaluate(self, steps: float) -> Evaluation:
        evaluation = self.evaluator.exactly(max(100_000, self.steps // 10))
        if evaluation is None:
            evaluation = self.evaluator.by_episodes(self._second_environment, MAX_EPISODES, steps)
        if self.curve and self.curve[-1][0] == self.steps:
            self.curve.pop()
        self.curve.append((self.steps, evaluation.value))
        return evaluation

    @cached_property
    def _second_environment(self) -> Environment:
        """Evaluating in a twin leaves the episode under way alone."""
        with suppress(ALispError):
            return self.task.environment.twin()
        return self.task.environment


@contextmanager
def _reading_memory() -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise ALispError(f"the policy's memory is damaged: {type(error).__name__}: {error}") from error
