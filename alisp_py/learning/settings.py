"""The learners and their options. The defaults are meant to need no tuning."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from typing import Any

from alisp_py.diagnostics import ALispError, suggest
from alisp_py.joint.policy import Policy
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.task import Task
from alisp_py.learning import hyperparameters
from alisp_py.learning.kernel.layout import CURSOR

LEARNERS = {
    "model-based": Scheme(),
    "alispq": Scheme(),
    "maxq": Scheme(recursive=True),
    "smdp-q": Scheme(annotated=False, decomposed=False),
    "flat-q": Scheme(annotated=False, decomposed=False, flat=True),
    "neural": Scheme(neural=True),
}
TD_OPTIONS = {"learning_rate", "decay", "epsilon", "temperature"}  # with no learner named, they mean alispq


@dataclass(frozen=True)
class Settings:
    """How to learn.

    learning_rate: the step size of an entry's first update, by default 1. With `decay` it then falls with each update.
        For networks it is Adam's, and does not fall.
    epsilon: if given, plain epsilon-greedy exploration. The default also favours the least tried option.
    temperature: if given, Boltzmann exploration that cools from about this, in place of either.
    simulate: draw the steps from the environment's model, if it has one to trust.
    keeps_best: hand back the best policy that was evaluated, not the latest. It is set when no learner is named.
    """

    learner: str = "model-based"
    learning_rate: float | None = None
    decay: bool = True
    epsilon: float | None = None
    temperature: float | None = None
    simulate: bool = True
    keeps_best: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.learner, str) or self.learner not in LEARNERS:
            hints = suggest(str(self.learner), LEARNERS)
            raise ALispError(
                f"there is no learner {self.learner!r}: the learners are {', '.join(LEARNERS)}", hints=hints
            )
        if self.learning_rate is not None:
            _require("the learning rate", self.learning_rate, "above 0 and at most 1", lambda rate: 0 < rate <= 1)
        if self.epsilon is not None:
            _require("epsilon", self.epsilon, "from 0 to 1", lambda chance: 0 <= chance <= 1)
        if self.temperature is not None:
            _require("the temperature", self.temperature, "above 0", lambda temperature: 0 < temperature < math.inf)
            if self.learner == "neural":
                raise ALispError("the neural learner takes no temperature", hints=["it explores by epsilon"])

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
        given = {name: value for name, value in given.items() if value is not None}
        chosen["keeps_best"] = "learner" not in given and chosen.get("keeps_best", True)
        if given.keys() & TD_OPTIONS and chosen["keeps_best"] and chosen.get("learner") in (None, "model-based"):
            chosen["learner"] = "alispq"
        if resume and "learner" not in chosen:
            chosen["learner"] = next(iter(_fitting(resume.scheme)), cls.learner)
        return cls(**chosen | given)

    def scheme(self, resume: Policy | None, task: Task) -> Scheme:
        """A policy goes on with its own. A solver's may have been made without the annotations."""
        if resume is None:
            scheme = LEARNERS[self.learner]
            if task.threaded and scheme == Scheme() and not task.linked.is_annotated:
                scheme = Scheme(decomposed=False)  # parts would buy nothing, and sequential_run.py says what is gained
            # Networks on the whole joint state lose nothing to a discount, and a factor would only add its own error.
            return scheme if scheme.neural and not task.linked.is_annotated else scheme.under(task.discount)
        fitting = _fitting(resume.scheme)
        if self.learner not in fitting:
            raise ALispError(
                f"{self.learner} cannot go on from a policy made by {resume.origin}",
                hints=[f"choose the learner {name}" for name in fitting[:1]],
            )
        return resume.scheme

    def cursor(self) -> dict[str, Any]:
        """The kernel's settings."""
        if self.learner == "neural":  # the kernel only decides; the networks learn, and set its exploration
            return {"counts": False, "rate": 0.0}
        counts, is_own_exploration = self.learner == "model-based", self.epsilon is None and self.temperature is None
        constants = (hyperparameters.MODEL_BASED if counts else hyperparameters.TEMPORAL_DIFFERENCE)._asdict()
        cursor = {name: value for name, value in constants.items() if name in (CURSOR.names or ())}
        if not is_own_exploration:
            cursor |= {"exploration": self.temperature or self.epsilon, "curiosity": 0}
        return cursor | {
            "counts": counts,
            "seeks_novelty": counts and is_own_exploration,
            "rate": self.learning_rate or 1.0,
            "rate_decays": bool(self.decay),
            "boltzmann": self.temperature is not None,
        }

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def _fitting(scheme: Scheme) -> list[str]:
    """The learners that can go on with tables of this scheme."""
    if scheme == Scheme(decomposed=False):
        scheme = Scheme()
    return [
        name for name, each in LEARNERS.items() if scheme._replace(annotated=each.annotated, factored=False) == each
    ]


def _require(what: str, value: Any, wanted: str, holds: Callable[[float], bool]) -> None:
    if not isinstance(value, int | float) or not holds(value):
        raise ALispError(f"{what} must be {wanted}, not {value!r}")
