"""The learners and their options. The defaults are meant to need no tuning."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from typing import Any

from alisp_py.diagnostics import ALispError, suggest
from alisp_py.joint.policy import Policy
from alisp_py.joint.schemes import Scheme

LEARNERS = {
    "alispq": Scheme(),
    "maxq": Scheme(recursive=True),
    "smdp-q": Scheme(annotated=False, decomposed=False),
    "flat-q": Scheme(annotated=False, decomposed=False, flat=True),
    "model-based": Scheme(),
}
GREEDY_CALLS = 0.3  # the share of calls that run without exploring, and teach their caller
EPSILON = 0.2
CURIOSITY = 8  # an option that has been tried n times, and least of its menu, is taken with chance 8 / (8 + n)


@dataclass(frozen=True)
class Settings:
    """How to learn.

    learning_rate: the step size of an entry's first update. With `decay` it then falls with each update.
    epsilon: if given, plain epsilon-greedy exploration. The default also favours the least tried option.
    temperature: if given, Boltzmann exploration that cools from about this, in place of either.
    simulate: draw the steps from the environment's model, if it has one to trust.
    """

    learner: str = "alispq"
    learning_rate: float = 1.0
    decay: bool = True
    epsilon: float | None = None
    temperature: float | None = None
    simulate: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.learner, str) or self.learner not in LEARNERS:
            hints = suggest(str(self.learner), LEARNERS)
            raise ALispError(
                f"there is no learner {self.learner!r}: the learners are {', '.join(LEARNERS)}", hints=hints
            )
        _require("the learning rate", self.learning_rate, "above 0 and at most 1", lambda rate: 0 < rate <= 1)
        if self.epsilon is not None:
            _require("epsilon", self.epsilon, "from 0 to 1", lambda chance: 0 <= chance <= 1)
        if self.temperature is not None:
            _require("the temperature", self.temperature, "above 0", lambda temperature: 0 < temperature < math.inf)

    @classmethod
    def of(cls, resume: Policy | None, **given: Any) -> Settings:
        """The options that are given and not None; for the rest, those of the resumed policy, or the defaults."""
        names = [each.name for each in fields(cls)]
        for name in given.keys() - names:
            raise ALispError(f"there is no option `{name}`", hints=suggest(name, names))
        remembered = resume.memory.get("settings") if resume else None
        chosen = (
            {name: value for name, value in remembered.items() if name in names} if isinstance(remembered, dict) else {}
        )
        if given.get("epsilon") is not None:
            chosen.pop("temperature", None)
        return cls(**chosen | {name: value for name, value in given.items() if value is not None})

    def scheme(self, resume: Policy | None) -> Scheme:
        """A solver's policy may have been made without the annotations, and then goes on so."""
        own = LEARNERS[self.learner]
        if resume and resume.scheme._replace(annotated=own.annotated) != own:
            fitting = [
                name for name, each in LEARNERS.items() if resume.scheme._replace(annotated=each.annotated) == each
            ]
            raise ALispError(
                f"{self.learner} cannot go on from a policy made by {resume.origin}",
                hints=[f"choose the learner {name}" for name in fitting[:1]],
            )
        return resume.scheme if resume else own

    def cursor(self) -> dict[str, Any]:
        epsilon = self.epsilon
        if epsilon is None:
            epsilon = 0 if self.learner == "model-based" else EPSILON  # that one explores by optimism
        return {
            "rate": self.learning_rate,
            "rate_decays": bool(self.decay),
            "boltzmann": self.temperature is not None,
            "exploration": self.temperature or epsilon,
            "curiosity": CURIOSITY if self.epsilon is None else 0,
            "greedy_calls": GREEDY_CALLS,
        }

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def _require(what: str, value: Any, wanted: str, holds: Callable[[float], bool]) -> None:
    if not isinstance(value, int | float) or not holds(value):
        raise ALispError(f"{what} must be {wanted}, not {value!r}")
