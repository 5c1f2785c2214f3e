"""Learning a team's undecomposed values. Each turn learns from the team's next turn, whichever thread has that.

The team is then one decision process, so what is learnt does not depend on how the other threads explore. A turn
leaves nothing behind in the kernel, and so the turns that have been met can be remembered.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from alisp_py.environments.boundary import Environment
from alisp_py.environments.observations import Observation
from alisp_py.joint.team import Team, Thread
from alisp_py.learning.dynamics import Dynamics
from alisp_py.learning.kernel.layout import (
    ACTING,
    LEVEL,
    NEED_STEP,
    NEVER,
    STARTED,
    STARTING,
    STEPPED,
    TERMINATED,
    TRUNCATED,
)
from alisp_py.learning.outlines import Outline, OutlineGraph
from alisp_py.learning.team_run import Parked, TeamRun, copied

REMEMBERED = 100_000  # threads, over all remembered turns; forgetting keeps the memory flat


@dataclass(eq=False, slots=True)
class _Turn:
    """A team at the start of a turn, or with its action whole. `following` is by request, or by observation."""

    team: Team
    parked: dict[Thread, Parked]
    outline: Outline | None = None
    state: int = 0  # the kernel's
    following: dict[Any, _Turn] = field(default_factory=dict)


class SequentialRun(TeamRun):
    def __init__(self, graph: OutlineGraph, seed: int | list[int], dynamics: Dynamics, **settings: Any) -> None:
        super().__init__(graph, seed, dynamics, **settings)
        self._turn: _Turn
        self._firsts: dict[Hashable, _Turn] = {}  # of a step, by the team's key
        self._starts: dict[Observation, _Turn] = {}  # of an episode
        self._remembered = 0
        self._stop_at, self._episode_steps = self.cursor["stop_at"], self.cursor["episode_steps"]

    def advance(self, environment: Environment, stop_at: int) -> None:
        limit = self.task.episode_limit
        for _ in range(stop_at - self.get("steps")):
            if self._phase[0] == STARTING:
                self.set(noted=0, stop_at=NEVER, phase=STARTED)
                self._decide_in_turn(self._start(self.reset(environment)), 0.0, 0)
            observation, reward, terminated, truncated = environment.step(self._turn.team.action)
            is_over = terminated or truncated or self._episode_steps[0] + 1 >= limit
            self._keep_only_the_action()
            if is_over:
                self._stop_at[0] = 0  # or the kernel would begin the next episode
            if terminated:
                self._is_counted = False
                self.answer(0, reward, TERMINATED)
            else:
                following = self._turn.following.get(observation) or self._after_step(self._turn, observation)
                self._decide_in_turn(following, reward, TRUNCATED if truncated else 0)
            self._phase[0] = STARTING if is_over else ACTING

    def _decide_in_turn(self, turn: _Turn, reward: float, ending: int) -> None:
        self._is_counted = False
        while turn.outline:
            if self._is_counted:
                self._keep_only_the_action()
                self._discounts[0], reward = 1.0, 0.0
            request = self._decided(self.answer(turn.state, reward, ending))
            self._is_counted = True
            turn = turn.following.get(request) or self._after_turn(turn, request)
        self._turn = turn

    def _keep_only_the_action(self) -> None:
        """Calls have no entries, so the kernel need not know of them."""
        if first := int(self._depth[0]) * LEVEL.itemsize:
            self._bytes[: LEVEL.itemsize], self._depth[0] = self._bytes[first : first + LEVEL.itemsize], 0
        self._phase[0] = STEPPED

    def _start(self, observation: Observation) -> _Turn:
        if observation not in self._starts:
            turn = self._first(self.task.new_team(self.graph.source.machine, observation), {})
            self._starts[observation] = turn
        return self._starts[observation]

    def _after_step(self, turn: _Turn, observation: Observation) -> _Turn:
        team, parked = copied(turn.team, turn.parked)
        team.observe(observation)
        return turn.following.setdefault(observation, self._first(team, parked))

    def _after_turn(self, turn: _Turn, request: int) -> _Turn:
        assert turn.outline
        team, parked = copied(turn.team, turn.parked)
        assert team.running
        own = parked[team.running]
        own.end_turn(team, own.take(*turn.outline.paths[request - NEED_STEP]))
        return turn.following.setdefault(request, self._new_turn(team, parked))

    def _first(self, team: Team, parked: dict[Thread, Parked]) -> _Turn:
        if self._remembered > REMEMBERED:
            self._firsts, self._starts, self._remembered = {}, {}, 0
        key = team.key()
        return self._firsts.get(key) or self._firsts.setdefault(key, self._new_turn(team, parked))

    def _new_turn(self, team: Team, parked: dict[Thread, Parked]) -> _Turn:
        self._remembered += len(parked) + 1
        if not (thread := team.running):
            return _Turn(team, parked)
        self.execution = parked.setdefault(thread, Parked(self.graph.source, thread))
        self._snapshot = self.task.states.snapshot(team.view())
        outline = self.graph.outline(self.execution.look_ahead(self._snapshot))
        return _Turn(team, parked, outline, self.graph.state(outline, self._snapshot))
