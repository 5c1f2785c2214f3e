"""What a training reports, along the way and at its end."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from alisp_py.diagnostics import Diagnostic
from alisp_py.joint.policy import Policy
from alisp_py.joint.transfer import Transfer
from alisp_py.language.compilation.open_constants import Plain
from alisp_py.language.display import constants_text
from alisp_py.learning.evaluation import Evaluation


class EpisodeTotals(NamedTuple):
    """Of the training episodes that have ended."""

    episodes: int = 0
    steps: int = 0
    reward: float = 0.0


class Progress(NamedTuple):
    """What a callback gets. It stops the training by returning False."""

    steps: int
    total: int
    value: float | None  # at the latest point of the curve
    mean_return: float | None = None
    episodes: EpisodeTotals = EpisodeTotals()


@dataclass(repr=False)
class Training:
    """`steps` counts this training's own. The curve counts from the policy's first."""

    learner: str
    evaluation: Evaluation
    steps: int
    seconds: float
    curve: list[tuple[int, float]]
    policy: Policy
    interrupted: bool = False
    diagnostics: list[Diagnostic] = field(default_factory=list)  # warnings
    reward_seen: bool = True
    best_at: int | None = None  # the steps of an earlier policy, if that was handed back as the better one
    untrained: Evaluation | None = None  # of a few episodes with random choices, and constants at their first values
    transfers: list[Transfer] = field(default_factory=list)
    saved_in: Path | None = None
    logged_in: Path | None = None

    @property
    def mean_return(self) -> float:
        return self.evaluation.mean_return

    @property
    def value(self) -> float:
        return self.evaluation.value

    @property
    def exact(self) -> bool:
        return self.evaluation.exact

    @property
    def parameters(self) -> int:
        return self.policy.parameters

    @property
    def constants(self) -> dict[str, Plain]:
        """The value of each `tune`, by its label."""
        return self.policy.constants

    def to_json(self) -> dict[str, Any]:
        own = ("learner", "steps", "parameters", "seconds", "curve", "interrupted", "best_at", "constants")
        evaluation = {"mean_return": self.mean_return} | self.evaluation._asdict()
        del evaluation["monotonous"]
        evaluation["untrained_mean_return"] = self.untrained and self.untrained.mean_return
        files = {"policy": self.saved_in and str(self.saved_in), "log": self.logged_in and str(self.logged_in)}
        more = {"total_steps": self.policy.steps, "transfers": [each.to_json() for each in self.transfers], **files}
        return evaluation | {name: getattr(self, name) for name in own} | more

    def __repr__(self) -> str:
        untrained = f"untrained    {self.untrained.mean_return_text}\n" if self.untrained else ""
        earlier = "" if self.best_at is None else f"; the best policy was that after {self.best_at:,}"
        figures = "mean return  unknown, as evaluation was cut short" if math.isnan(self.value) else self.evaluation
        return (
            f"{figures}\n{untrained}"
            f"learner      {self.learner}{', interrupted' if self.interrupted else ''}\n"
            f"steps        {self.steps:,} in {self.seconds:.2f} s{earlier}\n"
            f"parameters   {self.parameters:,}{constants_text(self.constants)}{self._transfers_and_files()}"
        )

    def _transfers_and_files(self) -> str:
        lines = [("kept", each) for transfer in self.transfers for each in transfer.kept or ["nothing"]]
        lines += [("dropped", each) for transfer in self.transfers for each in transfer.dropped]
        lines += [(name, str(path)) for name, path in (("policy", self.saved_in), ("log", self.logged_in)) if path]
        return "".join(f"\n{name:<13}{text}" for name, text in lines)
