"""`abstract`: the smallest safe annotations that can be found, written into the program's text.

Rewards and completions may be pooled exactly where they are equal, so `planning` reads their items off the solution.
Whether an external value may be dropped depends on all the others, so that is found by trial, boldest first.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from alisp_py.atomic_write import write_whole
from alisp_py.diagnostics import ALispError, Diagnostic, Source
from alisp_py.exact.derive.placement import Extent, Planner
from alisp_py.exact.safety.verdict import Judgement
from alisp_py.exact.solver.solved import Solved
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.task import Task
from alisp_py.language.runtime import deep_stack, visible
from alisp_py.syntax.annotations import without_annotations
from alisp_py.syntax.edits import with_settings
from alisp_py.syntax.paths import relocated


@dataclass(frozen=True)
class Derivation:
    """`text` is the annotated program, which has been proved safe. Its paths are relative to the original's folder."""

    source: Source = field(repr=False)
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
        return {"parameters": self.parameters, "parameters_before": self.parameters_before, "diagnostics": diagnostics}

    def __str__(self) -> str:
        return f"{self.parameters:,} parameters, from {self.parameters_before:,}; the annotations are safe"


@deep_stack
def derive(task: Task, settings: Mapping[str, str | None]) -> Derivation:
    """The annotations hold only for what was given from outside, so the text gets the `settings` that say it."""
    task.require_root()
    parameters, before, source = _smallest(task)
    text = with_settings(source, {name: form for name, form in settings.items() if form})
    warnings = _warnings(task)
    if None in settings.values():
        message = "the annotations hold for the environment that was given, which the text cannot record"
        warnings.append(Diagnostic(message, severity="warning", hints=("give the same one again",)))
    return Derivation(replace(source, text=text), parameters, before, warnings)


def _smallest(task: Task) -> tuple[int, int, Source]:
    """The parameters after and before, and the annotated text."""
    original = Judgement(Solved.of(task, Scheme()))
    stripped = without_annotations(task.source)
    bare = original if stripped == task.source.text else _judged(task, stripped)
    trials = _Trials(task, bare)
    _search(Planner(bare.proof), trials, stripped)
    before = original.solved.entries.parameters
    if stripped != task.source.text and original.is_safe and (not trials.best or before <= trials.best[0]):
        return before, before, task.source
    if not trials.best:
        faults = bare.counterexamples() or [Diagnostic(str(bare.doubt))]
        raise ALispError.of([Diagnostic(f"no annotations in {task.source.name} can make the program safe"), *faults])
    return trials.best[0], before, trials.best[1]


def _search(planner: Planner, trials: _Trials, stripped: str) -> None:
    """Tries to drop every external value. Failing that, it emboldens a safe plan one subroutine at a time."""
    functions = planner.functions
    if trials.accept(planner.text(dict.fromkeys(functions, Extent.DROPPED))):
        return
    extents = dict.fromkeys(functions, Extent.POOLED)
    if not trials.accept(planner.text(extents)):
        extents = dict.fromkeys(functions, Extent.NONE)
        trials.accept(stripped)
    for function in functions:
        for extent in list(Extent)[: list(Extent).index(extents[function])]:
            if trials.accept(planner.text(extents | {function: extent})):
                extents[function] = extent
                break


class _Trials:
    """Texts are loaded and checked as a user's would be, so a fault in planning cannot reach the result."""

    def __init__(self, task: Task, bare: Judgement) -> None:
        self.task, self.bare = task, bare
        self.best: tuple[int, Source] | None = None
        self._verdicts: dict[str, bool] = {}

    def accept(self, text: str) -> bool:
        if text not in self._verdicts:
            self._verdicts[text] = False
            # A macro may not take an annotated form, or an item may fail where a call returns at once.
            with suppress(ALispError):
                self._verdicts[text] = self._try(text)
        return self._verdicts[text]

    def _try(self, text: str) -> bool:
        judgement = _judged(self.task, text)
        solved, bare = judgement.solved, self.bare.solved
        if not judgement.is_safe or abs(solved.value - bare.value) > self.bare.proof.slack:
            return False
        if not self.best or solved.entries.parameters <= self.best[0]:
            self.best = solved.entries.parameters, solved.process.task.source
        return True


def _judged(task: Task, text: str) -> Judgement:
    return Judgement(
        Solved.of(Task(replace(task.source, text=text), replace(task.overrides, env=task.environment)), Scheme())
    )


def _warnings(task: Task) -> list[Diagnostic]:
    sites = [site for function in task.linked.running() for site in function.sites if visible(site.span)]
    elsewhere = {
        site.function: site.span for site in sites if site.span.source is not task.source and not site.annotations
    }
    return [
        Diagnostic(f"`{function}` is in an included file, so it stays without annotations", span, "warning")
        for function, span in elsewhere.items()
    ]
