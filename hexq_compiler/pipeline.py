"""The pipeline: explore a world, find its hierarchy, and write it as a program with a policy."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from math import inf

from alisp_py import ALispError, Program, load
from alisp_py.diagnostics import whole_number
from alisp_py.process_settings import seldom_collecting
from hexq_compiler.discovery import Discovery
from hexq_compiler.emit.flat import write_flat
from hexq_compiler.emit.levels import LevelWriter
from hexq_compiler.emit.report import VariableReport, Written, report_variables
from hexq_compiler.emit.vocabulary import Vocabulary
from hexq_compiler.experience import BudgetSpent, Experience
from hexq_compiler.exploration.directed import explore, final_optimum
from hexq_compiler.exploration.level_by_level import NarrowLevels
from hexq_compiler.levels import Level
from hexq_compiler.model.optimum import FlatOptimum
from hexq_compiler.ordering import Changes
from hexq_compiler.paper import PaperMethod
from hexq_compiler.selection import select
from hexq_compiler.settings import SETTINGS
from hexq_compiler.sub_mdps import solve_levels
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
    if method == "paper" and world.discount < 1:
        raise ALispError("the paper's method is for tasks with no discount", hints=["the default method takes any"])
    with world.environment.lock:
        experience = Experience(World(world), whole_number("the seed", seed, 0), budget, callback)
        paper = _paper_method(experience, level_steps, trials) if method == "paper" else None
        found: FlatOptimum | NarrowLevels | None = None

        def result(stopped_by: Stop | None) -> Discovery:
            if paper:
                return _of_levels(experience, paper.hierarchy(), paper.changes, not paper.is_built, stopped_by)
            if isinstance(found, NarrowLevels):
                solve_levels(found.levels, world.discount)
                return _of_levels(experience, found.levels, found.changes, False, stopped_by)
            return _of_model(found or final_optimum(experience, cut_short=True), found is None, stopped_by)

        try:
            with suppress(BudgetSpent):
                found = paper.run() if paper else explore(experience)
            return result(None)
        except (KeyboardInterrupt, EnvironmentFault) as cause:
            if not (keep_partial and experience.steps):
                raise
            return result(cause)


def _paper_method(experience: Experience, level_steps: int | Sequence[int] | None, trials: int | None) -> PaperMethod:
    times = (level_steps if isinstance(level_steps, Sequence) else [level_steps]) or [None]
    return PaperMethod(
        experience,
        [SETTINGS.level_steps if time is None else whole_number("a level's steps", time, 1) for time in times],
        inf if trials is None else whole_number("trials", trials, 1),
    )


def _of_model(optimum: FlatOptimum, cut_short: bool, stopped_by: Stop | None) -> Discovery:
    model = optimum.model
    if isinstance(stopped_by, KeyboardInterrupt):
        written = write_flat(optimum, "it was stopped before a hierarchy was chosen")
    else:
        written = select(optimum, cut_short=cut_short)
    variables = report_variables(Vocabulary(model.program, model.variables), model.factored.changes, model.tracked)
    found = _discovery(model.factored.experience, written, variables, cut_short, stopped_by)
    return replace(found, unbounded=not cut_short and optimum.is_unbounded())


def _of_levels(
    experience: Experience, levels: list[Level], changes: Changes, cut_short: bool, stopped_by: Stop | None
) -> Discovery:
    world, met, order = experience.world.program, variables_as_met(experience), changes.fastest_first
    written = LevelWriter(Vocabulary(world, met, order), levels[-1], levels[-1].targets[0], cut_short).write()
    variables = report_variables(Vocabulary(world, met), changes, order)
    found = _discovery(experience, written, variables, cut_short, stopped_by)
    return replace(found, why_flat="no level saves anything") if len(levels) == 1 else found


def _discovery(
    experience: Experience, written: Written, variables: list[VariableReport], cut_short: bool, stopped_by: Stop | None
) -> Discovery:
    world, definitions = experience.world.program, "\n\n".join(written.definitions) + "\n"
    program, decomposed = world.extended(definitions), not written.why_flat
    policy = program.policy_from(written.entries, origin="hexq", steps=experience.steps, decomposed=decomposed)
    return Discovery(
        world=world,
        definitions=definitions,
        program=program,
        policy=policy,
        variables=variables,
        levels=written.levels,
        subgoals=list(written.subgoals),
        steps=experience.steps,
        resets=experience.resets,
        cut_short=cut_short,
        stopped_by=stopped_by,
        why_flat=written.why_flat,
        episode_lengths=experience.episode_lengths,
    )
