"""The result of discovery."""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from alisp_py import ALispError, Evaluation, Policy, Program
from alisp_py.atomic_write import write_whole
from alisp_py.cached import cached_property
from hexq_compiler.emit.drawing import draw_levels
from hexq_compiler.emit.report import LevelReport, VariableReport
from hexq_compiler.settings import SETTINGS


@dataclass(frozen=True, repr=False)
class Discovery:
    """A discovered `program` with its `policy`.

    variables: fastest first. levels: lowest first. subgoals: the subroutines that are named by their effect.
    cut_short: the search was stopped before it was done. stopped_by: Ctrl-C or the environment's fault.
    why_flat: the reason, if nothing decomposed. episode_lengths: of the episodes played meanwhile.
    resets: the calls of the environment's `reset`, which are not among the `steps`.
    unbounded: with no discount and no time limit, the best policy's rewards or costs go on for ever.
    """

    world: Program
    definitions: str
    program: Program
    policy: Policy
    variables: list[VariableReport]
    levels: list[LevelReport]
    subgoals: list[str]
    steps: int
    resets: int
    cut_short: bool
    stopped_by: KeyboardInterrupt | ALispError | None
    why_flat: str | None
    episode_lengths: list[int]
    unbounded: bool = False

    def __repr__(self) -> str:
        levels = " < ".join(" ".join(level.variables) for level in self.levels)
        return f"<discovery of {levels}: {self.parameters:,} values in {self.steps:,} steps>"

    def __str__(self) -> str:
        order = [f"{each.name} {each.frequency:.2g}{'' if each.used else ' (dropped)'}" for each in self.variables]
        rows = [("order", f"{', '.join(order)} changes a step")]
        rows += [(f"level {number}", str(level)) for number, level in enumerate(self.levels, 1)]
        rows += [("subgoals", ", ".join(self.subgoals)), ("flat", self.why_flat or "")]
        rows += [("steps", f"{self.steps:,}"), ("resets", f"{self.resets:,}"), ("parameters", f"{self.parameters:,}")]
        lines = [f"{label:<13}{text}" for label, text in rows if text]
        return "\n".join(lines if self.evaluation is None else [str(self.evaluation), *lines])

    def to_json(self) -> dict[str, Any]:
        evaluation = self.evaluation
        facts = "subgoals", "steps", "resets", "parameters", "cut_short", "interrupted", "why_flat", "unbounded"
        return {
            **{key: evaluation and getattr(evaluation, key) for key in ("mean_return", "value", "exact")},
            **{key: getattr(self, key) for key in facts},
            "variables": [asdict(variable) for variable in self.variables],
            "levels": [{key: value for key, value in vars(each).items() if key != "graph"} for each in self.levels],
        }

    @cached_property
    def evaluation(self) -> Evaluation | None:
        """What the policy earns in the world itself, unless discovery was stopped. Its episodes are not `steps`."""
        if self.stopped_by:
            return None
        first = self.program.evaluate(self.policy, episodes=1)
        if first.exact:
            return first
        [length] = self.program.run(self.policy).lengths
        episodes = min(max(self.steps // length, SETTINGS.least_episodes), SETTINGS.most_episodes)
        return self.program.evaluate(self.policy, episodes=episodes)

    @property
    def mean_return(self) -> float | None:
        return self.evaluation.mean_return if self.evaluation else None

    @property
    def interrupted(self) -> bool:
        return isinstance(self.stopped_by, KeyboardInterrupt)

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
