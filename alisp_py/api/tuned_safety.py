"""`check` for a program with open constants: `safe` must hold for whatever values training gives them."""

from __future__ import annotations

from dataclasses import replace

from alisp_py.exact.safety.check import Safety, check, pools_nothing
from alisp_py.joint.task import Task
from alisp_py.language.display import assignments
from alisp_py.learning.tuning.space import Space


def check_for_all_constants(task: Task, **options: int) -> Safety:
    safety = check(task, **options)
    if safety.verdict != "safe" or pools_nothing(task):
        return safety
    combinations = Space.of(task).combinations()
    if combinations is None:
        reason = f"it is safe with {assignments(task.constants)}, but the constants have too many values to try"
        return replace(safety, verdict="unproven", reason=reason, diagnostics=task.constant_warnings())
    for constants in combinations[1:]:
        other = check(task.copy(constants), **options)
        if other.verdict != "safe":
            return replace(other, reason=f"with {assignments(constants)}: {other.reason}")
    return safety
