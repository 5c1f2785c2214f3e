"""What annotations are judged by: proofs on a model, or else estimates from samples."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from alisp_py.cached import cached_property
from alisp_py.diagnostics import ALispError
from alisp_py.environments.model import Model
from alisp_py.exact.derive.signatures import Signatures
from alisp_py.exact.safety.proof import HARMLESS, Proof
from alisp_py.exact.safety.verdict import Judgement
from alisp_py.exact.solver.sampled_model import SampledModel, SampledSteps
from alisp_py.exact.solver.solved import Solved
from alisp_py.exact.solver.time_limit import bounded
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.task import Task
from alisp_py.mdp.arrays import Floats

MIN_COVERAGE = 0.9  # an untried action counts as an ending, and many of those would invent differences
LONGEST_HORIZON = 100  # where only truncation bounds the values: over more steps, noise would hide their differences


class Evidence:
    """`bare` is the text of the task without its annotations."""

    def __init__(self, task: Task, bare: str) -> None:
        self.task = task
        self._model: Model | None = None
        self.bare = self.solve(bare)

    def solve(self, text: str) -> Solved:
        """Texts are loaded as a user's would be, so a fault in planning cannot reach the result."""
        solved = Solved.of(self._loaded(text), Scheme(), self._model)
        self._model = solved.process.model  # which is now known to be small enough
        return solved

    def signatures(self, solved: Solved) -> Signatures:
        # Where only the time limit bounds the values, nothing but the rewards' annotations will be proved.
        signatures = Signatures(Proof(bounded(solved)))
        signatures.keep_ties_apart()
        return signatures

    def accepts(self, solved: Solved) -> bool:
        if not Judgement(solved).is_safe:
            return False
        return not self.bare.is_bounded or abs(solved.value - self.bare.value) <= HARMLESS * self.bare.scale

    def _loaded(self, text: str) -> Task:
        return Task(replace(self.task.source, text=text), replace(self.task.overrides, env=self.task.environment))


class SampledEvidence(Evidence):
    """Only significant differences keep members apart, and only a significant loss of value rejects annotations."""

    def __init__(self, task: Task, bare: str, samples: SampledSteps, seed: int) -> None:
        self.samples, self.seed, self.discount = samples, seed, task.discount
        super().__init__(task, bare)
        if (coverage := model_of(self.bare).coverage) < MIN_COVERAGE:
            raise ALispError(
                f"there is no model, and {samples.steps.total():,} steps tried only {coverage:.0%} of the actions in "
                "the states that they found: too few to estimate annotations from",
                hints=["--samples takes more steps", "a `defstate` of the features that matter makes the states fewer"],
            )
        is_cut_off = task.time_limited or task.environment.may_truncate
        if is_cut_off and not task.discount_declared and not self.bare.is_bounded:
            self.discount = 1 - 1 / min(task.episode_limit, LONGEST_HORIZON)
            self.bare = self.bare.discounted(self.discount)

    def solve(self, text: str) -> Solved:
        task = self._loaded(text)
        return Solved.of(task, Scheme(), SampledModel(task, self.samples)).discounted(self.discount)

    def signatures(self, solved: Solved) -> Signatures:
        signatures = Signatures(Proof(solved))
        signatures.are_estimates = True
        margins = model_of(solved).margins(solved, _signature_rows, self.seed, rare_rewards=False)
        for part, margin in zip(signatures.rows, margins, strict=True):
            signatures.margins[part] = signatures.margins[part] + margin
        return signatures

    def accepts(self, solved: Solved) -> bool:
        value = solved.process.value(solved.policy)
        return value is not None and value >= self.bare.value - self._allowance

    @cached_property
    def _allowance(self) -> float:
        """What the optimum gains by fitting the noise: as much as a redrawn model's optimum would lose here."""
        bare = self.bare

        def value(other: Solved) -> list[Floats]:
            earned = bare.process.value(other.optimum.policy)
            return [np.array(bare.value if earned is None else earned)]

        return float(model_of(bare).margins(bare, value, self.seed, rare_rewards=False)[0]) + HARMLESS * bare.scale


def model_of(solved: Solved) -> SampledModel:
    assert isinstance(solved.process.model, SampledModel)
    return solved.process.model


def _signature_rows(solved: Solved) -> list[Floats]:
    return list(Signatures(Proof(solved)).rows.values())
