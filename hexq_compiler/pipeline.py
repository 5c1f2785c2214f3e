"""The pipeline: explore a world, find its hierarchy, and write it as a program with a policy."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Sequence
from math import inf
from typing import TYPE_CHECKING

from alisp_py import ALispError, Program, load
from alisp_py.diagnostics import whole_number
from alisp_py.process_settings import seldom_collecting
from hexq_compiler.discovery import Discovery
from hexq_compiler.emit.level_subroutines import Subroutine
from hexq_compiler.emit.level_tables import policy_entries
from hexq_compiler.emit.level_text import write_definitions
from hexq_compiler.emit.report import report_level, report_variables, why_flat
from hexq_compiler.emit.vocabulary import Vocabulary
from hexq_compiler.experience import Experience
from hexq_compiler.exploration.directed import DirectedSearch
from hexq_compiler.exploration.finding import Finding
from hexq_compiler.world import EnvironmentFault, World

if TYPE_CHECKING:
    from hexq_compiler.paper import PaperSearch

DEFAULT_STEPS = {"directed": 1_000_000, "paper": 200_000}
LEVEL_STEPS = 20_000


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
    experience = Experience(World(world, callback), whole_number("the seed", seed, 0), budget)
    search = (
        _paper_search(experience, world.discount, level_steps, trials)
        if method == "paper"
        else DirectedSearch(experience, world.discount)
    )
    try:
        return _compile(world, search.run())
    except (KeyboardInterrupt, EnvironmentFault) as cause:
        if not (keep_partial and experience.steps):
            raise
        return _compile(world, search.best_so_far(), stopped_by=cause)


def _paper_search(
    experience: Experience, discount: float, level_steps: int | Sequence[int] | None, trials: int | None
) -> PaperSearch:
    from hexq_compiler.paper import PaperSearch  # its tests need scipy.stats, which is slow to import

    if discount < 1:
        raise ALispError("the paper's method is for tasks with no discount", hints=["the default method takes any"])
    times = (level_steps if isinstance(level_steps, Sequence) else [level_steps]) or [None]
    return PaperSearch(
        experience,
        [LEVEL_STEPS if time is None else whole_number("a level's steps", time, 1) for time in times],
        inf if trials is None else whole_number("trials", trials, 1),
    )


def _compile(world: Program, finding: Finding, stopped_by: KeyboardInterrupt | ALispError | None = None) -> Discovery:
    hierarchy, changes, cut_short = finding
    level = hierarchy.levels[-1]
    experience, words = level.model.experience, Vocabulary(world, level.model)
    states = level.model.all_states if world.discount < 1 and level.below else []
    top = Subroutine(words, level, level.targets[0], states, cut_short)
    definitions, entries = write_definitions(top), policy_entries(top)
    program = world.extended(definitions)
    sizes = Counter(top.name if entry.function == "root" else entry.function for entry in entries)
    return Discovery(
        world=world,
        definitions=definitions,
        program=program,
        policy=program.policy_from(entries, origin="hexq", steps=experience.steps),
        variables=report_variables(words, changes),
        levels=[report_level(words, each.level, sizes[each.name]) for each in reversed(top.with_lower_ones())],
        steps=experience.steps,
        cut_short=cut_short,
        stopped_by=stopped_by,
        why_flat=why_flat(words, hierarchy, cut_short),
        episode_lengths=experience.episode_lengths,
    )
