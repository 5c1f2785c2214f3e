"""What the figures of a training would not tell by themselves."""

from __future__ import annotations

import math
from collections.abc import Sequence

from alisp_py.diagnostics import Diagnostic, warning
from alisp_py.joint.task import Task
from alisp_py.learning.evaluation import Evaluation

LATE = 0.75  # of the steps: a gain after this shows that more were wanted
NOTABLE_GAIN = 0.02  # of the return


def time_limit_warnings(task: Task, evaluation: Evaluation, *, can_finish: bool) -> list[Diagnostic]:
    """A task that pays for lasting, or has no end and pays for doing well, is meant to reach its limit."""
    if not evaluation.truncated:
        return []
    capped = task.cap_warnings(task.episode_limit if evaluation.exact else evaluation.within)
    if evaluation.truncated <= 0.5 or evaluation.mean_return > 0 or not (can_finish or evaluation.monotonous):
        return capped if evaluation.truncated > 1e-4 else []
    how_often = "never finishes" if evaluation.truncated == 1 else "mostly fails to finish"
    message = f"the policy {how_often} within the limit of {evaluation.within or task.episode_limit:,} steps"
    hint = "train for more --steps, check that the program can reach the end, or set --episode-limit"
    return [warning(message, hint)]


def progress_warnings(task: Task, points: Sequence[tuple[int, Evaluation]]) -> list[Diagnostic]:
    """`points` are the evaluations of one training, by its own steps, the last one included."""
    declared, (steps, last) = task.discount_declared, points[-1]
    earlier = [(evaluation.goal(declared), at, evaluation) for at, evaluation in points if at <= LATE * steps]
    if not earlier or earlier[-1][1] < steps / 2:
        return []
    (before, _, best), now = max(earlier, key=lambda point: point[0]), last.goal(declared)
    error = last.goal_error(declared)
    # A few episodes say little of their own spread, and one says nothing.
    error_before = max(best.goal_error(declared), error * math.sqrt(last.episodes / max(best.episodes, 1)))
    noise = 2 * (error + error_before)
    if now - before <= max(NOTABLE_GAIN * max(abs(now), abs(before)), noise):
        return []
    message = (
        f"the policy was still improving when the steps ran out: from {before:.4g} to {now:.4g} in the last quarter"
    )
    return [warning(message, "train for more --steps, or go on with --resume")]
