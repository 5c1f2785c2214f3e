"""The model-based learner: between real steps, the same kernel practises on a model of what has been seen."""

from __future__ import annotations

import math
from typing import Any

from alisp_py.diagnostics import ALispError
from alisp_py.joint.policy import MAX_COUNT, Policy
from alisp_py.learning.dynamics import Dynamics
from alisp_py.learning.kernel.layout import STARTING
from alisp_py.learning.model_based.experience import Experience
from alisp_py.learning.model_based.pooling import LearntModel
from alisp_py.learning.resume import checked_progress, progress_of
from alisp_py.learning.run import Run
from alisp_py.learning.settings import Settings

FIRST_PLAN = 50  # real steps
LATE = 17_000  # real steps, after which plans are fewer and grow more slowly
GROWTH, LATE_GROWTH = 1.1, 1.3  # of the experience, between two plans
PRACTICE, LATE_PRACTICE = 60, 4  # planned steps in a plan, for each real step so far
MIN_PRACTICE = 20_000
SPELL = 1_000_000  # planned steps, after which Python gets a turn to notice Ctrl-C
MAX_FAULTS = 20
STEPS_PER_VALUE = 10  # of real experience, before practice may change another learner's tables
OPTIMISM = 3  # the bonus of an untried option in the real environment, in typical rewards


class Planner:
    """`acting` is the run that takes the real steps. The plans go by the steps in `experience`."""

    def __init__(self, acting: Run, seed: list[int], settings: Settings) -> None:
        self.acting, self.graph = acting, acting.graph
        self.experience = Experience(acting.task)
        practising = Settings(learning_rate=settings.learning_rate, decay=settings.decay).cursor() | {"curiosity": 0}
        unknown = Dynamics(acting.task, None)
        self.run = Run(self.graph, seed, unknown, learns=True, simulates=True, plans=True, **practising)
        self._planned_at = self._practises_from = 0

    @property
    def steps_left(self) -> int:
        """Real steps until the next plan."""
        growth = GROWTH if self._planned_at < LATE else LATE_GROWTH
        return max(self._planned_at + FIRST_PLAN, math.ceil(self._planned_at * growth)) - self.experience.steps

    def plan(self) -> None:
        self._planned_at = self.experience.steps
        self._hope_for(OPTIMISM * self.experience.typical_reward)
        if self.experience.starts and self._planned_at >= self._practises_from:
            self._practise()

    def take_over(self, policy: Policy) -> None:
        """Practice on a thin model would spoil values that came from elsewhere, so it waits."""
        self._practises_from = min(STEPS_PER_VALUE * policy.parameters, policy.steps or MAX_COUNT)

    def memory(self) -> dict[str, Any]:
        return {
            "experience": self.experience.to_json(),
            "tries": self.graph.learnt()[1]["tries"].tolist(),
            "planned_at": self._planned_at,
            "practises_from": self._practises_from,
            "optimism": self.acting.get("optimism"),
            "practised": self.run.get("steps"),
            "practice": progress_of(self.run),
        }

    def remember(self, memory: dict[str, Any]) -> None:
        """Takes up a `memory`, once the acting run is back in its place."""
        experience = self.experience
        experience.add_json(memory["experience"])
        if self.acting.get("phase") != STARTING:
            experience.stand_in(self.acting.get("state"))
        self._planned_at = min(max(int(memory.get("planned_at", experience.steps)), 0), experience.steps)
        self._practises_from = int(memory.get("practises_from", 0))
        self._hope_for(float(memory.get("optimism", OPTIMISM * experience.typical_reward)))
        if "practice" in memory:
            self.run.set(steps=min(max(int(memory["practised"]), 0), MAX_COUNT), **checked_progress(memory["practice"]))

    def _practise(self) -> None:
        run = self.run
        run.use(Dynamics(self.graph.task, LearntModel(self.experience, self.graph), listed_starts=math.inf))
        early, late = min(self._planned_at, LATE), max(self._planned_at - LATE, 0)
        stop_at, faults = run.get("steps") + max(PRACTICE * early + LATE_PRACTICE * late, MIN_PRACTICE), 0
        while run.get("steps") < stop_at and faults < MAX_FAULTS:
            try:
                run.advance(self.experience, min(stop_at, run.get("steps") + SPELL))
            except ALispError:
                # A guess has led where the program is not meant to be. If it can get there, a real step will.
                faults += 1
            finally:
                run.set(phase=STARTING)

    def _hope_for(self, bonus: float) -> None:
        """An epsilon that the user gives is the only exploration."""
        self.acting.set(optimism=bonus if self.acting.get("curiosity") and 0 < bonus < math.inf else 0)
