"""From a program and its policy to the finished program."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from alisp_py.atomic_write import write_whole
from alisp_py.completion.choosers import FAILURE
from alisp_py.completion.evaluator import RuleEvaluator
from alisp_py.completion.search import RuleSearch, TriedRules
from alisp_py.completion.settings import SETTINGS
from alisp_py.completion.terms import keep_variables
from alisp_py.diagnostics import ALispError, Diagnostic, Source, rounded, warning, whole_number
from alisp_py.joint.greedy_policy import require_choices
from alisp_py.joint.policy import Policy
from alisp_py.joint.task import Task
from alisp_py.language.runtime import deep_stack
from alisp_py.syntax.edits import with_settings
from alisp_py.syntax.paths import relocated


@dataclass(repr=False)
class Completion:
    """A finished program. `rules` counts the leaves of all the conditionals that have replaced choices.

    The two returns are exact, or else the means of `episodes` on the same fresh seeds. `tolerance` is what the
    finished program was allowed to lose.
    """

    source: Source
    rules: int
    mean_return: float
    trained_mean_return: float
    tolerance: float
    episodes: int
    standard_error: float  # of the difference
    seconds: float
    diagnostics: list[Diagnostic]
    interrupted: bool = False

    @property
    def text(self) -> str:
        return self.source.text

    @property
    def exact(self) -> bool:
        return not self.episodes

    def save(self, path: str | os.PathLike[str]) -> None:
        write_whole(path, relocated(self.source, Path(path)))

    def to_json(self) -> dict[str, Any]:
        names = "rules mean_return trained_mean_return tolerance exact episodes standard_error seconds interrupted text"
        return {name: getattr(self, name) for name in names.split()}

    def __repr__(self) -> str:
        how = "exact" if self.exact else f"over {self.episodes:,} fresh episodes"
        error = "" if self.exact else f" ± {rounded(self.standard_error):g}"
        same = math.isclose(self.trained_mean_return, self.mean_return)  # but for rounding
        lost = 0 if same else self.trained_mean_return - self.mean_return
        return (
            f"mean return  {self.mean_return:.6g} ({how})\n"
            f"trained      {self.trained_mean_return:.6g}\n"
            f"lost         {rounded(lost, 3):g}{error}, of {rounded(self.tolerance, 3):g} allowed\n"
            f"rules        {self.rules:,}, found in {self.seconds:.1f} s"
        )


@deep_stack
def complete(
    task: Task,
    policy: Policy,
    settings: Mapping[str, str | None],
    *,
    max_rules: int | None = None,
    steps: int | None = None,
    seed: int = 0,
    callback: Callable[[int, int], object] | None = None,
) -> Completion:
    """`settings` are the top-level forms that say what was given from outside; None where no form can."""
    began = time.perf_counter()
    most = None if max_rules is None else whole_number("the number of rules", max_rules, 0)
    steps = None if steps is None else whole_number("the number of steps", steps, 1)
    require_choices(policy)
    task = task.copy(task.with_constants(policy.constants).constants)
    keep_variables(task)
    evaluator = RuleEvaluator(task, policy, whole_number("the seed", seed, 0), steps)
    search = RuleSearch(evaluator, callback or (lambda *_: None))
    least = evaluator.rewriter.size(search.fewest())
    if most is not None and most < least:
        raise ALispError(f"each choice needs a rule, so the program cannot have fewer than {least}, as asked: {most}")
    try:
        found, interrupted = search.run(least + SETTINGS.most_rules if most is None else most), False
    except KeyboardInterrupt:
        if not (passing := search.best_so_far()):
            raise
        found, interrupted = passing, True
    if found.loss >= FAILURE:
        raise ALispError("no rules were found that always lead to a legal action", hints=[_hint(most)])
    given = {name: form for name, form in settings.items() if form}
    text = with_settings(replace(task.source, text=evaluator.rewriter.text(found.rules)), given)
    diagnostics = [] if found.passes else [_loss_warning(found, evaluator.tolerance, most)]
    if interrupted:
        diagnostics.append(warning("interrupted: fewer rules may be enough"))
    if None in settings.values():
        diagnostics.append(warning("the environment cannot be written into the program: give it again to load that"))
    return Completion(
        replace(task.source, text=text),
        rules=found.size,
        mean_return=found.estimate.mean_return,
        trained_mean_return=found.estimate.trained_mean_return,
        tolerance=evaluator.tolerance,
        episodes=found.estimate.episodes,
        standard_error=found.estimate.error * evaluator.tolerance,
        seconds=time.perf_counter() - began,
        diagnostics=diagnostics,
        interrupted=interrupted,
    )


def _loss_warning(found: TriedRules, tolerance: float, most: int | None) -> Diagnostic:
    estimate, cost = found.estimate, "more value than is"  # if only the discounted return has lost too much
    if (lost := estimate.trained_mean_return - estimate.mean_return) > tolerance:
        error = f" ± {rounded(estimate.error * tolerance):g}" if estimate.episodes else ""
        cost = f"{rounded(lost, 3):g}{error} of the mean return, where {rounded(tolerance, 3):g} is"
    size = f"{found.size:,} rule{'' if found.size == 1 else 's'}"
    return warning(f"the best program that was found, with {size}, costs {cost} allowed", _hint(most))


def _hint(most: int | None) -> str:
    if most is not None:
        return "allow more rules"
    return "allow more --steps, or add a `deffeature` for what the choices depend on, as rules can test features"
