"""The model-based learner: between real steps, the same kernel practises on a model of what has been seen."""

from __future__ import annotations

import math
from typing import Any

from alisp_py.diagnostics import ALispError
from alisp_py.learning.bookmarks import bookmark, go_back
from alisp_py.learning.dynamics import Dynamics
from alisp_py.learning.experience import Experience
from alisp_py.learning.layout import STARTING
from alisp_py.learning.pooling import LearntModel
from alisp_py.learning.runs import Run
from alisp_py.learning.settings import Settings

FIRST_PLAN = 50  # real steps
GROWTH, LATE_GROWTH = 1.1, 1.3  # of the experience, between two plans
PRACTICE = 60  # planned steps in a plan, for each real step so far
MIN_PRACTICE, MAX_PRACTICE = 20_000, 1_000_000
MAX_FAULTS = 20
OPTIMISM = 3  # the bonus of an untried option in the real environment, in typical rewards


class Planner:
    """`acting` is the run that takes the real steps."""

    def __init__(self, acting: Run, seed: list[int], settings: Settings) -> None:
        self.acting, self.graph = acting, acting.graph
        self.experience = Experience(acting.task)
        practising = Settings(learning_rate=settings.learning_rate, decay=settings.decay).cursor() | {"curiosity": 0}
        unknown = Dynamics(acting.task, None)
        self.run = Run(self.graph, seed, unknown, learns=True, simulates=True, plans=True, **practising)
        self._planned_at: int = acting.get("steps")

    @property
    def due(self) -> int:
        """The number of real steps at which to plan next."""
        growth = GROWTH if PRACTICE * self._planned_at < MAX_PRACTICE else LATE_GROWTH
        return max(self._planned_at + FIRST_PLAN, math.ceil(self._planned_at * growth))

    def plan(self) -> None:
        self._planned_at, run = self.acting.get("steps"), self.run
        if self.acting.get("curiosity"):
            self.acting.set(optimism=OPTIMISM * self.experience.typical_reward)
        run.use(Dynamics(self.graph.task, LearntModel(self.experience, self.graph), listed_starts=math.inf))
        stop_at = run.get("steps") + min(max(PRACTICE * self._planned_at, MIN_PRACTICE), MAX_PRACTICE)
        for _ in range(MAX_FAULTS):
            try:
                return run.advance(self.experience, stop_at)
            except ALispError:
                continue  # a guess has led where the program is not meant to be; if it can get there, a real step will
            finally:
                run.set(phase=STARTING)
        return None

    def memory(self) -> dict[str, Any]:
        return {
            "experience": self.experience.to_json(),
            "tries": self.graph.learnt()[1]["tries"].tolist(),
            "planned_at": self._planned_at,
            "practice": bookmark(self.run),
        }

    def remember(self, memory: dict[str, Any], *, exactly: bool) -> None:
        """Takes up a `memory`, once the acting run is back in its place."""
        self.experience.add_json(memory["experience"])
        if self.acting.get("phase") != STARTING:
            self.experience.here = self.graph.task.states.observations[self.acting.get("state")]
        if exactly:
            self._planned_at = min(self._planned_at, max(int(memory["planned_at"]), 0))
            go_back(self.run, memory["practice"])
