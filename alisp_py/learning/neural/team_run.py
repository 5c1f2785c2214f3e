"""A team whose values come from networks. All threads share them, and the replay memory."""

from __future__ import annotations

from alisp_py.learning.neural.run import NeuralRun
from alisp_py.learning.team_run import Parked, TeamRun


class NeuralTeamRun(TeamRun, NeuralRun):
    """Each thread has its own transitions under way."""

    def _park(self, parked: Parked) -> None:
        super()._park(parked)
        if self.replay:
            parked.transitions = self.replay.levels[: len(parked.under_way)].copy()

    def _resume(self, parked: Parked, view: object, ending: int) -> int:
        if not (self.replay and parked.transitions is not None):
            return super()._resume(parked, view, ending)
        progress, discount = self.replay.progress, self._step_discount()
        self.replay.levels[: len(parked.transitions)] = parked.transitions
        progress["depth"], progress["discount"] = len(parked.transitions) - 1, parked.discount
        try:
            return super()._resume(parked, view, ending)
        finally:
            progress["discount"] = discount

    def _step_discount(self) -> float:
        return self.replay.progress["discount"].item() if self.replay else super()._step_discount()
