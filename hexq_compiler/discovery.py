"""The pipeline: explore a world, find its hierarchy, and write it as a program with a policy."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from math import inf
from pathlib import Path
from typing import Any

from alisp_py import ALispError, Policy, Program, load, whole_number, write_whole
from hexq_compiler.hierarchy.judge import Hierarchy
from hexq_compiler.modelling.experience import Experience
from hexq_compiler.modelling.variables import count_changes, fastest_first
from hexq_compiler.modelling.world import World
from hexq_compiler.output.drawing import draw_levels
from hexq_compiler.output.report import LevelReport, VariableReport, report_level, why_flat
from hexq_compiler.output.subroutines import Subroutine
from hexq_compiler.output.vocabulary import Vocabulary
from hexq_compiler.output.writer import write_definitions
from hexq_compiler.search.directed import DirectedSearch
from hexq_compiler.search.paper import PaperSearch

DEFAULT_STEPS = {"directed": 1_000_000, "paper": 200_000}
LEVEL_STEPS = 20_000


@dataclass(frozen=True, repr=False)
class Discovery:
    """A discovered `program` with its `policy`.

    variables: fastest first. levels: lowest first. cut_short: the steps ran out before the search was done.
    why_flat: the reason, if nothing decomposed. episode_lengths: of the episodes played meanwhile.
    """

    world: Program
    definitions: str
    program: Program
    policy: Policy
    variables: list[VariableReport]
    levels: list[LevelReport]
    steps: int
    cut_short: bool
    why_flat: str | None
    episode_lengths: list[int]

    def __repr__(self) -> str:
        levels = " < ".join(" ".join(level.variables) for level in self.levels)
        return f"<discovery of {levels}: {self.parameters:,} values in {self.steps:,} steps>"

    def __str__(self) -> str:
        order = [f"{each.name} {each.frequency:.2g}{'' if each.used else ' (dropped)'}" for each in self.variables]
        lines = [f"{'order':<12}{', '.join(order)} changes a step"]
        lines += [f"{f'level {number}':<12}{level}" for number, level in enumerate(self.levels, 1)]
        lines += [f"{'flat':<12}{self.why_flat}"] * bool(self.why_flat)
        return "\n".join([*lines, f"{'steps':<12}{self.steps:,}", f"{'parameters':<12}{self.parameters:,}"])

    def to_json(self) -> dict[str, Any]:
        return {
            "variables": [asdict(variable) for variable in self.variables],
            "levels": [{key: value for key, value in vars(each).items() if key != "graph"} for each in self.levels],
            **{key: getattr(self, key) for key in ("steps", "parameters", "cut_short", "why_flat")},
        }

    @property
    def parameters(self) -> int:
        return self.policy.parameters

    @property
    def text(self) -> str:
        """The program, with the world named so that the text may be kept anywhere."""
        return self.world.extended_text(self.definitions)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Writes the program, and its policy beside it. Returns the policy's path."""
        beside = policy_path(path)
        text = self.world.extended_text(self.definitions, Path(path))
        self.policy.save(beside)
        write_whole(path, text)
        return beside

    def figure(self, blank: Any = None) -> Any:
        """Each level's regions and exits, on a new matplotlib Figure or on a blank one."""
        return draw_levels(self.levels, blank)


def policy_path(program: str | os.PathLike[str]) -> Path:
    path = Path(program)
    if not path.name or path.suffix.lower() == ".policy":
        raise ALispError(
            f"cannot write the program to {path}", hints=["name it NAME.alisp: NAME.policy goes beside it"]
        )
    return path.with_suffix(".policy")


def discover(
    world: Program | str | os.PathLike[str],
    *,
    seed: int = 0,
    steps: int | None = None,
    method: str = "directed",
    level_steps: int | Sequence[int] | None = None,
    trials: int | None = None,
    callback: Callable[[int], object] | None = None,
) -> Discovery:
    """Explores a world, given as a program or its path, through `reset` and `step` alone.

    steps: the most that may be taken. The "directed" method stops by itself.
    callback: is told the steps so far, now and then.
    The "paper" method explores each level for `level_steps` (one number, or one a level from the lowest),
    and then learns until the steps are spent or so many `trials` have been played in all.
    """
    if method not in DEFAULT_STEPS:
        raise ALispError(f"there is no method `{method}`: the methods are {' and '.join(DEFAULT_STEPS)}")
    world = world if isinstance(world, Program) else load(world)
    budget = DEFAULT_STEPS[method] if steps is None else whole_number("steps", steps, 1)
    experience = Experience(World(world, callback), whole_number("the seed", seed, 0), budget)
    if method == "directed":
        if level_steps is not None or trials is not None:
            raise ALispError("only the paper's method takes a time for each level, or a number of trials")
        hierarchy, cut_short = DirectedSearch(experience, world.discount).run()
        changes = count_changes(experience, evenly=True)
        return _compile(world, hierarchy, cut_short, changes.counts, changes.rates)
    if world.discount < 1:
        raise ALispError("the paper's method is for tasks with no discount", hints=["the default method takes any"])
    times = (level_steps if isinstance(level_steps, Sequence) else [level_steps]) or [None]
    search = PaperSearch(
        experience,
        [LEVEL_STEPS if time is None else whole_number("a level's steps", time, 1) for time in times],
        inf if trials is None else whole_number("trials", trials, 1),
    )
    hierarchy, cut_short = search.run()
    counts = search.changes.counts
    return _compile(world, hierarchy, cut_short, counts, search.changes.rates)


def _compile(
    world: Program, hierarchy: Hierarchy, cut_short: bool, changes: list[int], rates: list[float]
) -> Discovery:
    top = hierarchy.levels[-1]
    model, experience = top.model, top.model.experience
    words = Vocabulary(world, model)
    states = model.reachable(inf) if world.discount < 1 and top.below else None
    root = Subroutine(words, top, top.targets[0], states or (), cut_short)
    definitions = write_definitions(root)
    program = world.extended(definitions)
    subroutines = root.with_lower_ones()[::-1]
    entries = {entry: value for each in subroutines for entry, value in each.entries()} | root.root_entries()
    sizes = Counter(root.name if entry.function == "root" else entry.function for entry in entries)
    return Discovery(
        world,
        definitions,
        program,
        program.policy_from(entries, origin="hexq", steps=experience.steps),
        [VariableReport(words.variables[v].name, changes[v], rates[v], v in model.order) for v in fastest_first(rates)],
        [report_level(words, each.level, sizes[each.name]) for each in subroutines],
        experience.steps,
        cut_short,
        why_flat(words, hierarchy, cut_short),
        experience.episode_lengths,
    )
