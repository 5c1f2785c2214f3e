"""`abstract`: the smallest safe annotations that can be found, written into the program's text.

Rewards and completions may be pooled where their `signatures` agree, so `placement` reads their items off the solution.
Whether an external value may be dropped depends on all the others, so that is found by trial, coarsest first.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from math import inf
from pathlib import Path
from typing import Any, Literal

from alisp_py.atomic_write import write_whole
from alisp_py.diagnostics import ALispError, Diagnostic, Source, warning, whole_number
from alisp_py.exact.derive.evidence import Evidence, SampledEvidence, model_of
from alisp_py.exact.derive.placement import Extent, Placement
from alisp_py.exact.derive.pseudo_rewards import with_pseudo_rewards
from alisp_py.exact.safety.verdict import Judgement
from alisp_py.exact.solver.limits import require_finite
from alisp_py.exact.solver.sampled_model import SAMPLES, sample
from alisp_py.exact.solver.solved import Solved
from alisp_py.joint.task import Task
from alisp_py.language.ir import Function
from alisp_py.language.runtime import deep_stack, visible
from alisp_py.syntax.annotations import without_annotations
from alisp_py.syntax.edits import with_settings
from alisp_py.syntax.paths import relocated

UNPROVEN = ";; Unproven: these annotations were estimated from samples.\n"


@dataclass(frozen=True)
class Derivation:
    """`text` is the annotated program. Its paths are relative to the original's folder.

    The `verdict` is "safe" if there was a model to prove it on, and "unproven" if it was estimated from samples.
    """

    source: Source = field(repr=False)
    verdict: Literal["safe", "unproven"]
    parameters: int
    parameters_before: int
    diagnostics: list[Diagnostic]

    @property
    def text(self) -> str:
        return self.source.text

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the program, with its paths made right for the new place."""
        write_whole(path, relocated(self.source, Path(path)))

    def to_json(self) -> dict[str, Any]:
        diagnostics = [each.to_json() for each in self.diagnostics]
        found = {name: getattr(self, name) for name in ("verdict", "parameters", "parameters_before")}
        return found | {"diagnostics": diagnostics}

    def __str__(self) -> str:
        return f"{self.parameters:,} parameters, from {self.parameters_before:,}; the annotations are {self.verdict}"


@deep_stack
def derive(task: Task, settings: Mapping[str, str | None], *, seed: int = 0, samples: int = SAMPLES) -> Derivation:
    """The annotations hold only for what was given from outside, so the text gets the `settings` that say it."""
    seed, samples = whole_number("seed", seed, 0), whole_number("samples", samples, 1)
    task.require_root()
    require_finite(task)
    if task.threaded:
        task.environment.require_model()  # samples would have to try every joint action
    bare, warnings = without_annotations(task.source, keep=":pseudo-reward"), _warnings(task)
    warnings += task.constant_warnings()
    evidence = (
        Evidence(task, bare)
        if task.environment.model
        else SampledEvidence(task, bare, sample(task, samples, seed), seed)
    )
    search = _Search(evidence)
    search.run()
    original = evidence.bare if bare == task.source.text else evidence.solve(task.source.text)
    before = original.entries.parameters
    if original is not evidence.bare and before <= search.parameters:  # the author's stay unless others are smaller
        search.consider(original)
    parameters, source = search.result()
    text = with_settings(source, {name: form for name, form in settings.items() if form}).removeprefix(UNPROVEN)
    if None in settings.values():
        message = "the annotations hold for the environment that was given, which the text cannot record"
        warnings.append(warning(message, "give the same one again"))
    if task.environment.model:
        return Derivation(replace(source, text=text), "safe", parameters, before, warnings)
    warnings.append(_unproven(evidence, samples))
    return Derivation(replace(source, text=UNPROVEN + text), "unproven", parameters, before, warnings)


class _Search:
    """Keeps the smallest annotated text that the evidence accepts, and of equals the last."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.parameters = evidence, inf
        self.best: Source | None = None
        self.accepts = cache(self._accepts)

    def run(self) -> None:
        evidence = self.evidence
        if not self._coarsen(placement := Placement(evidence.signatures(evidence.bare))):
            for text in with_pseudo_rewards(placement):
                with suppress(ALispError):
                    if self._coarsen(Placement(evidence.signatures(evidence.solve(text)))):
                        return

    def consider(self, solved: Solved) -> bool:
        with suppress(ALispError):  # it may be unbounded, or too large to prove
            if self.evidence.accepts(solved):
                if solved.entries.parameters <= self.parameters:
                    self.parameters, self.best = solved.entries.parameters, solved.process.task.source
                return True
        return False

    def result(self) -> tuple[int, Source]:
        if not self.best:
            judgement, name = Judgement(self.evidence.bare), self.evidence.task.source.name
            faults = judgement.counterexamples() or [Diagnostic(str(judgement.doubt))]
            raise ALispError.of([Diagnostic(f"no annotations in {name} can make the program safe"), *faults])
        return int(self.parameters), self.best

    def _coarsen(self, placement: Placement) -> bool:
        """Finds the coarsest extent that all subroutines can share, and then coarsens each. True if all are DROPPED."""
        functions, order = placement.functions, list(Extent)

        def accepts(extents: Mapping[Function, Extent]) -> bool:
            return self.accepts(placement.text(extents))

        shared = next((each for each in order if accepts(dict.fromkeys(functions, each))), Extent.NONE)
        extents, coarser = dict.fromkeys(functions, shared), order[: order.index(shared)]
        for function in functions:
            extents[function] = next((each for each in coarser if accepts(extents | {function: each})), shared)
        return shared is Extent.DROPPED

    def _accepts(self, text: str) -> bool:
        try:
            return self.consider(self.evidence.solve(text))
        except ALispError:  # a macro may not take an annotated form, or an item may fail where a call returns at once
            return False


def _unproven(evidence: Evidence, samples: int) -> Diagnostic:
    hints = ["a rare event or a small difference may have been missed: compare training with and without them"]
    if untried := len(model_of(evidence.bare).untried):
        hints.append(f"{untried:,} pairs of a state and an action were never tried: --samples takes more steps")
    message = f"there is no model, so these annotations are unproven: they are estimates from {samples:,} steps"
    return warning(message, *hints)


def _warnings(task: Task) -> list[Diagnostic]:
    sites = [site for function in task.linked.running() for site in function.sites if visible(site.span)]
    elsewhere = {
        site.function: site.span for site in sites if site.span.source is not task.source and not site.annotations
    }
    return [
        warning(f"`{function}` is in an included file, so it stays without annotations", span=span)
        for function, span in elsewhere.items()
    ]
