"""After training: what the program earned before it, and the slips that training would pass over in silence."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from alisp_py.diagnostics import ALispError, Diagnostic
from alisp_py.joint.task import Task
from alisp_py.language.runtime import deep_stack
from alisp_py.learning.agent import Agent
from alisp_py.learning.episodes import Episode
from alisp_py.learning.evaluation import Evaluation
from alisp_py.learning.training import Training
from alisp_py.reports.coverage import Coverage

LEAST_STEPS = 1000  # in fewer, it means nothing that something has not happened
MOST_WARNINGS = 5  # of one kind
UNTRAINED_SHARE = 0.02  # of the training's steps, for the untrained program's episodes
UNTRAINED_STEPS = 500, 20_000  # the least and the most of them
FIRST_EPISODE_SHARE = 0.1  # it must end if there is to be a figure at all, so it may take longer


class _OutOfSteps(Exception):
    pass


@deep_stack
def reviewed(task: Task, training: Training) -> Training:
    """With the untrained program's return, and with further warnings."""
    if training.interrupted or training.steps < LEAST_STEPS:
        return training
    warnings = [*_reward_warnings(task, training), *_coverage_warnings(task, training)]
    return replace(training, untrained=_untrained(task, training.steps), diagnostics=warnings + training.diagnostics)


def _reward_warnings(task: Task, training: Training) -> list[Diagnostic]:
    if training.reward_seen or training.mean_return:
        return []
    message = f"no reward was seen in {training.steps:,} steps, so nothing tells one option from another"
    hint = "check that the environment pays, and that the program can get there; or train for longer"
    return [Diagnostic(message, task.require_root().root.span, "warning", (hint,))]  # type: ignore[union-attr]


def _coverage_warnings(task: Task, training: Training) -> list[Diagnostic]:
    """Only where this task's own code has seen the whole of the training."""
    policy = training.policy
    if task.tunable or policy.scheme.flat or policy.steps != training.steps:
        return []
    coverage = Coverage(task)
    kinds = [coverage.absent_symbols(), coverage.unused_buckets(), coverage.unreached_forms()]
    if policy.scheme.decomposed and not policy.scheme.neural and training.best_at is None and not task.threaded:
        kinds.append(coverage.untaken_options(policy))
    return [warning for kind in kinds for warning, _ in zip(kind, range(MOST_WARNINGS), strict=False)]


def _untrained(task: Task, steps: int) -> Evaluation | None:
    """Random choices, with each constant at its initial value. None if not even one episode ends in time."""
    wanted = min(max(UNTRAINED_SHARE * steps, UNTRAINED_STEPS[0]), UNTRAINED_STEPS[1])
    most = max(wanted, task.episode_limit if task.environment.model else FIRST_EPISODE_SHARE * steps)
    played: list[Episode] = []
    taken = 0

    def watch(step: int, *_: object) -> None:
        if step > most and not played:
            raise _OutOfSteps

    # Random choices may lead where training never went, and a fault there must not cost the user the result.
    with suppress(_OutOfSteps, ALispError):
        agent = Agent(task.copy({}), None)
        while taken < wanted:
            played.append(agent.episode(len(played), watch))
            taken += played[-1].steps
    return Evaluation.of(played) if played else None
