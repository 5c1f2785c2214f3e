"""`check`: whether learning with a program's annotations reaches the hierarchical optimum."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, Literal

from gymnasium import spaces

from alisp_py.diagnostics import ALispError, Diagnostic, whole_number
from alisp_py.environments.observations import integers_of
from alisp_py.exact.proofs.doubting import sampled_findings
from alisp_py.exact.proofs.invariance import strongly_equivalent
from alisp_py.exact.proofs.proving import Proof, Suspects, Unequal, unequal_rewards
from alisp_py.exact.proofs.refuting import Misled, refute
from alisp_py.exact.proofs.reporting import Reporter
from alisp_py.exact.solver.exploring import TooLargeError, explore, whole_menus
from alisp_py.exact.solver.optimising import UnboundedError
from alisp_py.exact.solver.sampling import gather
from alisp_py.exact.solver.situations import option_text, situation
from alisp_py.exact.solver.solving import Solved
from alisp_py.joint.schemes import COMPLETION, REWARD, Scheme
from alisp_py.joint.task import Task
from alisp_py.language.compilation.linking import choices_in
from alisp_py.language.runtime import deep_stack

SAMPLES = 200_000
MAX_OBSERVATIONS = 100_000  # to go through, in showing that `defstate` hides nothing


@dataclass(frozen=True)
class Safety:
    """`diagnostics` holds an error for each unsafe annotation. `ssr` says which subroutines meet that condition."""

    verdict: Literal["safe", "unsafe", "unproven"]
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
        for holds, text in (
            (True, "SSR holds, so rewards and completions pool rightly under any policy"),
            (False, "SSR does not hold"),
        ):
            if names := [name for name, met in self.ssr.items() if met == holds]:
                lines.append(f"{text}: {', '.join(names)}")
        return "\n".join(lines)


class Judgement:
    """The tests on an exact model, each made only when it is asked for."""

    def __init__(self, task: Task) -> None:
        self.solved = Solved(explore(whole_menus(task, Scheme()), task.environment.require_model()))

    @cached_property
    def proof(self) -> Proof:
        return Proof(self.solved)

    @cached_property
    def suspects(self) -> Suspects:
        return self.proof.suspects()

    @property
    def is_safe(self) -> bool:
        if any(unequal_rewards(self.solved.entries)):
            return False
        entries = self.solved.entries
        if not (
            self.solved.process.drops.any()
            or any(pool.pooled.any() for pool in (*entries.stored[1:], entries.call_rewards))
        ):
            return True
        # A call's reward is not stored, so how a learner settles ties cannot spoil it.
        if any(each.part == REWARD for each in self.proof.unequal_as_solved()):
            return False
        return not len(self.proof.unsettled()) and not any(self.proof.unbounded()) and not len(self.suspects.right)

    def findings(self) -> Iterator[Unequal | Misled]:
        yield from unequal_rewards(self.solved.entries)
        try:
            yield from self.proof.unequal()
            yield from refute(self.proof, self.suspects)
            yield from self.proof.unequal_as_solved()
        except (UnboundedError, TooLargeError):
            if not any(unequal_rewards(self.solved.entries)):
                raise

    def doubt(self, reporter: Reporter) -> str:
        process = self.solved.process
        for part, option in self.proof.unbounded():
            return f"{reporter.cause(part, option)} covers an option whose value, at gamma 1, has no lower bound"
        for option in self.proof.unsettled().tolist():
            cause = reporter.cause(COMPLETION, option)
            place = f" at {cause.span}" * bool(cause.span)
            return f"whether {cause}{place} holds depends on how ties between optimal options fall"
        right = int(self.suspects.right[0])
        return (
            f"pooled or dropped external values may mislead the choice of {option_text(process, right)} "
            f"at {situation(process, right)}, but no counterexample was found"
        )


@deep_stack
def check(task: Task, *, seed: int = 0, samples: int = SAMPLES) -> Safety:
    seed, samples = whole_number("seed", seed, 0), whole_number("samples", samples, 1)
    task.states.require_discrete()
    running = task.require_root().running()
    drops = any(choice.drops_external for each in running for choice in choices_in(each))
    if not drops and not any(site.annotations for each in running for site in each.sites) and _hides_nothing(task):
        if model := task.environment.model:
            with suppress(TooLargeError):
                explore(whole_menus(task, Scheme()), model)  # a fault in any reachable state would break the promise
        return Safety("safe", "with no annotations, every value depends on the whole joint state")
    try:
        return _prove(task) if task.environment.model else _sample(task, seed, samples)
    except (TooLargeError, UnboundedError) as error:
        return Safety("unproven", error.diagnostics[0].message)


def _prove(task: Task) -> Safety:
    judgement = Judgement(task)
    solved, reporter = judgement.solved, Reporter(judgement.solved)
    sizes = solved.process.mdp.size, solved.entries.parameters
    if judgement.is_safe:
        return Safety(
            "safe", "learning with these annotations reaches the hierarchical optimum", [], _ssr(solved), *sizes
        )
    if diagnostics := reporter.diagnostics(judgement.findings()):
        return Safety("unsafe", _count(diagnostics), diagnostics, _ssr(solved), *sizes)
    return Safety("unproven", judgement.doubt(reporter), [], _ssr(solved), *sizes)


def _sample(task: Task, seed: int, samples: int) -> Safety:
    try:
        task.environment.require_model()
    except ALispError as error:
        why = error.diagnostics[0].message.replace("this needs", "a proof needs")
    if task.environment.continuous:
        return Safety("unproven", why)
    model = gather(task, samples, seed)
    solved = Solved(explore(whole_menus(task, Scheme()), model))
    reporter = Reporter(
        solved, f"these values are estimates from {samples:,} steps; the difference is significant at 1%"
    )
    if diagnostics := reporter.diagnostics(sampled_findings(solved, model, seed)):
        return Safety("unsafe", _count(diagnostics), diagnostics)
    return Safety("unproven", f"{why}; {samples:,} sampled steps gave no counterexample")


def _count(diagnostics: list[Diagnostic]) -> str:
    return f"found {len(diagnostics)} counterexample{'s' * (len(diagnostics) > 1)}"


def _ssr(solved: Solved) -> dict[str, bool]:
    try:
        return strongly_equivalent(solved)
    except UnboundedError:
        return {}


def _hides_nothing(task: Task) -> bool:
    """Whether the state tells apart all the observations of the declared space."""
    if not task.states.declared:
        return True
    observations = _listed(task.environment.gym.observation_space)
    try:
        return observations is not None and len({task.states.values_of(each) for each in observations}) == len(
            observations
        )
    except ALispError:  # a feature need have no value for an observation that never comes
        return False


def _listed(space: spaces.Space[Any]) -> range | list[tuple[Any, ...]] | None:
    match space:
        case spaces.Discrete() if space.n <= MAX_OBSERVATIONS:
            return integers_of(space)
        case spaces.Tuple() | spaces.MultiDiscrete():
            parts = [
                _listed(space[index])
                for index in range(len(space.nvec if isinstance(space, spaces.MultiDiscrete) else space))
            ]
        case spaces.Dict():
            parts = [_listed(space[key]) for key in sorted(space.spaces, key=str)]
        case _:
            return None
    known = [part for part in parts if part is not None]
    return list(product(*known)) if len(known) == len(parts) and prod(map(len, known)) <= MAX_OBSERVATIONS else None
