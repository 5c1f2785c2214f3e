"""The model-based learner: between real steps, the same kernel practises on a model of what has been seen."""

from __future__ import annotations

import math
from typing import Any

from alisp_py.diagnostics import ALispError
from alisp_py.joint.policy import Policy
from alisp_py.learning.dynamics import Dynamics
from alisp_py.learning.experience import Experience
from alisp_py.learning.graph import Graph
from alisp_py.learning.layout import KNOWN, STARTING
from alisp_py.learning.pooling import LearntModel
from alisp_py.learning.runs import Run
from alisp_py.learning.settings import Settings

FIRST_PLAN = 50  # real steps
GROWTH, LATE_GROWTH = 1.1, 1.3  # of the experience, between two plans
PRACTICE = 60  # planned steps in a plan, for each real step so far
MIN_PRACTICE, MAX_PRACTICE = 20_000, 1_000_000
MAX_FAULTS = 20


class Planner:
    def __init__(self, graph: Graph, seed: list[int], settings: Settings, resume: Policy | None) -> None:
        self.graph = graph
        self.experience = Experience(graph.task)
        practising = Settings(learning_rate=settings.learning_rate, decay=settings.decay).cursor() | {"curiosity": 0}
        self.run = Run(graph, seed, Dynamics(graph.task, None), learns=True, simulates=True, plans=True, **practising)
        self._planned_at = resume.steps if resume else 0
        self.resumed_tries: list[int] | None = None
        if resume and "experience" in resume.memory:
            try:
                self.experience.add_json(resume.memory["experience"])
                tries = zip(resume.memory["tries"], range(resume.parameters), strict=True)
                self.resumed_tries = [min(max(int(count), 0), KNOWN) for count, _ in tries]
            except (LookupError, TypeError, ValueError, OverflowError) as error:
                raise ALispError(f"the policy's experience is damaged: {type(error).__name__}: {error}") from error

    @property
    def due(self) -> int:
        """The number of real steps at which to plan next."""
        growth = GROWTH if PRACTICE * self._planned_at < MAX_PRACTICE else LATE_GROWTH
        return max(self._planned_at + FIRST_PLAN, math.ceil(self._planned_at * growth))

    def plan(self, real_steps: int) -> None:
        if real_steps == self._planned_at or not self.experience.starts:
            return
        self._planned_at, run = real_steps, self.run
        run.use(Dynamics(self.graph.task, LearntModel(self.experience, self.graph), listed_starts=math.inf))
        stop_at = run.get("steps") + min(max(PRACTICE * real_steps, MIN_PRACTICE), MAX_PRACTICE)
        for _ in range(MAX_FAULTS):
            run.set(phase=STARTING)
            try:
                run.advance(self.experience, stop_at)
                return
            except ALispError:
                continue  # a guess has led where the program is not meant to be; if it can get there, a real step will

    def memory(self) -> dict[str, Any]:
        return {"experience": self.experience.to_json(), "tries": self.graph.learnt()["tries"].tolist()}
