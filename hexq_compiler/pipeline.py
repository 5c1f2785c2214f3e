"""The pipeline: explore a world, find its hierarchy, and write it as a program with a policy."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from math import inf
from typing import Any

from alisp_py import ALispError, Program, load
from alisp_py.diagnostics import whole_number
from alisp_py.process_settings import seldom_collecting
from hexq_compiler.candidates import flat_candidate
from hexq_compiler.discovery import Discovery
from hexq_compiler.emit.report import report_variables
from hexq_compiler.emit.vocabulary import Vocabulary
from hexq_compiler.emit.written import Written, words_for, written_levels
from hexq_compiler.experience import BudgetSpent, Experience
from hexq_compiler.exploration.directed import explore
from hexq_compiler.model.enumeration import FlatModel
from hexq_compiler.model.factored import FactoredModel
from hexq_compiler.model.optimum import FlatOptimum, best_for_goal
from hexq_compiler.ordering import count_changes
from hexq_compiler.paper import PaperMethod
from hexq_compiler.selection import select
from hexq_compiler.settings import SETTINGS
from hexq_compiler.variables import variables_as_met
from hexq_compiler.world import EnvironmentFault, World

DEFAULT_STEPS = {"directed": SETTINGS.most_steps, "paper": SETTINGS.paper_steps}
Stop = KeyboardInterrupt | EnvironmentFault


@seldom_collecting
def discover(
    world: Program | str | os.PathLike[str],
    *,
    seed: int = 0,
    steps: int | None = None,
    method: str = "directed",
    level_steps: int | Sequence[int] | None = None,
    trials: int | None = None,
    callback: Callable[[int], object] | None = None,
    keep_partial: bool = False,
) -> Discovery:
    """Explores a world, given as a program or its path, through `reset` and `step` alone.

    steps: the most that may be taken. The "directed" method stops by itself.
    callback: is told the steps so far, now and then.
    keep_partial: Ctrl-C, or a crash of the environment, is not raised but returned as `stopped_by` of the best so far.
    The "paper" method explores each level for `level_steps` (one number, or one a level from the lowest),
    and then learns until the steps are spent or so many `trials` have been played in all.
    """
    if method not in DEFAULT_STEPS:
        raise ALispError(f"there is no method `{method}`: the methods are {' and '.join(DEFAULT_STEPS)}")
    if method != "paper" and (level_steps is not None or trials is not None):
        raise ALispError("only the paper's method takes a time for each level, or a number of trials")
    world = world if isinstance(world, Program) else load(world)
    budget = DEFAULT_STEPS[method] if steps is None else whole_number("steps", steps, 1)
    with world.environment.lock:
        experience = Experience(World(world, callback), whole_number("the seed", seed, 0), budget)
        way = _ByPaper(experience, level_steps, trials) if method == "paper" else _Directed(experience)
        try:
            way.run()
            return way.result(None)
        except (KeyboardInterrupt, EnvironmentFault) as cause:
            if not (keep_partial and experience.steps):
                raise
            return way.result(cause)


class _Directed:
    def __init__(self, experience: Experience) -> None:
        self.experience, self.cut_short = experience, True
        self._optimum: FlatOptimum | None = None

    def run(self) -> None:
        with suppress(BudgetSpent):
            explore(self.experience)
            self.cut_short = False

    def result(self, stopped_by: Stop | None) -> Discovery:
        optimum = self._optimum = self._optimum or best_for_goal(self._model())
        model, task = optimum.model, self.experience.world.program.task
        why_flat: str | None
        if isinstance(stopped_by, KeyboardInterrupt):
            chosen, why_flat = flat_candidate(optimum), "it was stopped before a hierarchy was chosen"
        else:
            chosen, why_flat = select(optimum, cut_short=self.cut_short)
        changes = count_changes(model.factored.steps, evenly=True)
        has_no_bound = task.discount == 1 and (task.discount_declared or not task.time_limited)
        return _discovery(
            self.experience,
            chosen.write(),
            decomposed=why_flat is None,
            variables=report_variables(words_for(model, list(range(len(model.variables)))), changes, model.tracked),
            cut_short=self.cut_short,
            stopped_by=stopped_by,
            why_flat=why_flat,
            unbounded=has_no_bound and not self.cut_short and optimum.is_unbounded(),
        )

    def _model(self) -> FlatModel:
        """Of the variables that matter. Counts that the rules cannot explain may depend on any that were tracked."""
        factored = FactoredModel(self.experience, SETTINGS.proof)
        model = FlatModel(factored, factored.with_causes(set()), optimistic=False)
        wider = factored.with_causes(factored.controllable())
        is_enough = model.tracked == wider or not (factored.is_cut_off or self.cut_short)
        return model if is_enough else FlatModel(factored, wider, optimistic=False)


class _ByPaper:
    def __init__(self, experience: Experience, level_steps: int | Sequence[int] | None, trials: int | None) -> None:
        if experience.world.program.discount < 1:
            raise ALispError("the paper's method is for tasks with no discount", hints=["the default method takes any"])
        times = (level_steps if isinstance(level_steps, Sequence) else [level_steps]) or [None]
        self.method = PaperMethod(
            experience,
            [SETTINGS.level_steps if time is None else whole_number("a level's steps", time, 1) for time in times],
            inf if trials is None else whole_number("trials", trials, 1),
        )
        self.run = self.method.run

    def result(self, stopped_by: Stop | None) -> Discovery:
        method, experience, levels = self.method, self.method.experience, self.method.hierarchy()
        world, variables = experience.world.program, variables_as_met(experience)
        words = Vocabulary(world, [variables[each] for each in method.order])
        return _discovery(
            experience,
            written_levels(words, levels, cut_short=not method.is_built),
            variables=report_variables(Vocabulary(world, variables), method.changes, method.order),
            cut_short=not method.is_built,
            stopped_by=stopped_by,
            why_flat="no level saves anything" if len(levels) == 1 else None,
        )


def _discovery(experience: Experience, written: Written, *, decomposed: bool = True, **facts: Any) -> Discovery:
    world, definitions = experience.world.program, "\n\n".join(written.definitions) + "\n"
    program = world.extended(definitions)
    policy = program.policy_from(written.entries, origin="hexq", steps=experience.steps, decomposed=decomposed)
    return Discovery(
        world=world,
        definitions=definitions,
        program=program,
        policy=policy,
        levels=written.levels,
        subgoals=list(written.subgoals),
        steps=experience.steps,
        episode_lengths=experience.episode_lengths,
        **facts,
    )
