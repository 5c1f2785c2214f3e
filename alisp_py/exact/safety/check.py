"""`check`: whether learning with a program's annotations reaches the hierarchical optimum."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from alisp_py.diagnostics import ALispError, Diagnostic, whole_number
from alisp_py.environments.actions import all_actions, count_of, shape_of
from alisp_py.exact.safety.report import Reporter
from alisp_py.exact.safety.sampling_error import sampled_findings
from alisp_py.exact.safety.ssr import ssr_by_subroutine
from alisp_py.exact.safety.verdict import Judgement
from alisp_py.exact.solver.limits import TooLargeError, require_finite
from alisp_py.exact.solver.sampled_model import RISK, SAMPLES, SampledModel, sample
from alisp_py.exact.solver.solved import Solved
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.task import Task
from alisp_py.language.runtime import deep_stack
from alisp_py.mdp.policy_iteration import UnboundedError

Verdict = Literal["safe", "unsafe", "unproven"]
MAX_OBSERVATIONS = 100_000  # to go through, in showing that `defstate` hides nothing


@dataclass(frozen=True)
class Safety:
    """`diagnostics` holds an error for each unsafe annotation. `ssr` says which subroutines meet that condition."""

    verdict: Verdict
    reason: str
    diagnostics: list[Diagnostic] = field(default_factory=list)
    ssr: dict[str, bool] = field(default_factory=dict)
    states: int | None = None
    parameters: int | None = None

    def to_json(self) -> dict[str, Any]:
        found = {name: getattr(self, name) for name in ("verdict", "reason", "ssr", "states", "parameters")}
        return found | {"diagnostics": [each.to_json() for each in self.diagnostics]}

    def __str__(self) -> str:
        lines = [f"{self.verdict}: {self.reason}"]
        if self.states:
            lines.append(f"{self.states:,} joint states, {self.parameters:,} parameters")
        if meeting := [name for name, holds in self.ssr.items() if holds]:
            lines.append(f"SSR holds, so rewards and completions pool rightly under any policy: {', '.join(meeting)}")
        if failing := [name for name, holds in self.ssr.items() if not holds]:
            lines.append(f"SSR does not hold: {', '.join(failing)}")
        return "\n".join(lines)


@deep_stack
def check(task: Task, *, seed: int = 0, samples: int = SAMPLES) -> Safety:
    seed, samples = whole_number("seed", seed, 0), whole_number("samples", samples, 1)
    try:
        require_finite(task)
        if pools_nothing(task):
            return _without_abstraction(task)
        return _prove(task) if task.environment.model else _sample(task, seed, samples)
    except (TooLargeError, UnboundedError) as error:
        return Safety("unproven", error.diagnostics[0].message)


def _without_abstraction(task: Task) -> Safety:
    if task.environment.model:
        with suppress(TooLargeError):
            Solved.of(task, Scheme())  # only explores: a fault in any reachable state would break the promise
    elif task.states.many:
        return Safety("unproven", "the states may be too many for tables, and nothing is proved of networks")
    return Safety("safe", "with no annotations, every value depends on the whole joint state")


def _prove(task: Task) -> Safety:
    solved = Solved.of(task, Scheme())
    judgement = Judgement(solved)
    verdict: Verdict
    if judgement.is_safe:
        verdict, reason, diagnostics = "safe", "learning with these annotations reaches the hierarchical optimum", []
    elif diagnostics := judgement.counterexamples():
        verdict, reason = "unsafe", _count(diagnostics)
    else:
        verdict, reason = "unproven", str(judgement.doubt)
    ssr = {}
    with suppress(TooLargeError):
        ssr = ssr_by_subroutine(solved.process, judgement.ssr_violations)
    return Safety(verdict, reason, diagnostics, ssr, solved.process.mdp.size, solved.entries.parameters)


def _sample(task: Task, seed: int, samples: int) -> Safety:
    try:
        task.environment.require_model()
    except ALispError as error:
        why = error.diagnostics[0].message.replace("this needs", "a proof needs")
    if task.threaded:
        return Safety("unproven", why)
    model = SampledModel(task, sample(task, samples, seed))
    solved = Solved.of(task, Scheme(), model)
    evidence = f"these values are estimates from {samples:,} steps; the difference is significant at {RISK:.0%}"
    if diagnostics := Reporter(solved, evidence).diagnostics(sampled_findings(solved, model, seed)):
        return Safety("unsafe", _count(diagnostics), diagnostics)
    return Safety("unproven", f"{why}; {samples:,} sampled steps gave no counterexample")


def _count(diagnostics: list[Diagnostic]) -> str:
    return f"found {len(diagnostics)} counterexample{'s' if len(diagnostics) > 1 else ''}"


def pools_nothing(task: Task) -> bool:
    """Whether it has no annotations, and its state tells apart all the observations of the declared space."""
    if task.require_root().is_annotated or (task.states.declared and task.threaded):  # a feature may read effectors
        return False
    if not task.states.declared:
        return True
    try:
        shape = shape_of(task.environment.gym.observation_space)
        listed = all_actions(shape) if count_of(shape) <= MAX_OBSERVATIONS else None
        return listed is not None and len(set(map(task.states.values_of, listed))) == len(listed)
    except ALispError:  # the space is text, or a feature has no value for an observation that never comes
        return False
