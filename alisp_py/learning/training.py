"""What a training reports, along the way and at its end."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from alisp_py.joint.policy import Policy
from alisp_py.learning.evaluation import Evaluation


class Progress(NamedTuple):
    """What a callback gets. It stops the training by returning False."""

    steps: int
    total: int
    value: float | None  # at the latest point of the curve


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

    @property
    def value(self) -> float:
        return self.evaluation.value

    @property
    def exact(self) -> bool:
        return self.evaluation.exact

    @property
    def parameters(self) -> int:
        return self.policy.parameters

    def to_json(self) -> dict[str, Any]:
        own = ("learner", "steps", "parameters", "seconds", "curve", "interrupted")
        return (
            self.evaluation._asdict() | {name: getattr(self, name) for name in own} | {"total_steps": self.policy.steps}
        )

    def __repr__(self) -> str:
        return (
            f"value       {self.evaluation}\n"
            f"learner     {self.learner}{', interrupted' * self.interrupted}\n"
            f"steps       {self.steps:,} in {self.seconds:.2f} s\n"
            f"parameters  {self.parameters:,}"
        )
