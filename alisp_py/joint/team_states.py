"""The states of a program with threads. Each is one thread's view: the observation, its effectors and the others."""

from __future__ import annotations

from collections.abc import Hashable
from functools import lru_cache

from alisp_py.breadth_first import breadth_first
from alisp_py.cached import cached_property
from alisp_py.environments.action_masks import ALL_LEGAL, Masked, unmasked
from alisp_py.environments.boundary import Environment
from alisp_py.environments.observations import Observation
from alisp_py.joint.blanks import BLANK, Blanks
from alisp_py.joint.entry_text import text_of
from alisp_py.joint.states import KEPT_FOR_VISITS, States
from alisp_py.joint.team import Stack, Team
from alisp_py.language.compilation.linker import Linked
from alisp_py.language.ir import Function, Whole
from alisp_py.language.machine import Frame, Machine
from alisp_py.language.runtime import Probe, View, observed
from alisp_py.syntax.data import Value

CACHE_SIZE = 4096  # texts of waiting threads, most of which come again and again


class TeamStates(States):
    """The variables of the state are read as one effector sees them. A row of a table has those of every effector."""

    turn_names = "effectors", "given"

    def __init__(self, linked: Linked, environment: Environment) -> None:
        super().__init__(linked, environment)
        self._by_team: dict[Hashable, int] = {}
        self._thread_text = lru_cache(CACHE_SIZE)(self._thread_text_anew)
        probes = breadth_first(self.variables.values(), self._read_by_feature)
        self._per_effector = bool(environment.agents) or Whole.EFFECTORS in probes

    def varies(self, probe: Probe) -> bool:
        return probe is not Whole.EFFECTORS and probe is not Whole.ALONE and super().varies(probe)

    def number(self, observation: View | Masked) -> int:
        view = unmasked(observation)
        number = self._by_team.setdefault(view.team.key(), len(self.observations))
        if number == len(self.observations):
            self.environment.check(view.team.observation)
            self.observations.append(view._replace(team=view.team.copy()))
            self.illegal.append(observation.illegal if type(observation) is Masked else ALL_LEGAL)
        return number

    def visit(self, observation: View | Masked) -> int:
        """A snapshot shares its team, so it must be read before that moves on."""
        is_listed = self.environment.model and len(self.observations) < KEPT_FOR_VISITS
        return self.number(observation) if is_listed else self.snapshot(observation)

    def whole_observation(self, state: int) -> Observation:
        return self.team(state).observation

    def turn(self, state: int) -> dict[str, Value]:
        view = self.observation(state)
        return dict(zip(self.turn_names, map(observed, (view.effectors, tuple(view.team.actions))), strict=True))

    def turn_inputs(self, state: int) -> tuple[tuple[str, Value], ...]:
        """Effectors, discrete actions and program points are text, so that they count as categories."""
        team, inputs = self.team(state), list[tuple[str, Value]]()
        for thread in team.threads():
            if thread is team.running:
                inputs += [(f"effector {each}", "own") for each in thread.effectors]
            elif thread.effectors:
                point, label = thread.frame.point, f"effector {thread.effectors[0]}"
                where = f"{point.routine.function}@{point.index}"
                inputs += (label, where), (f"{label} {where}", thread.frame.values)
                inputs += [(f"{label} {at}", each.values) for at, each in enumerate(thread.stack) if each.values]
        given = [(f"given {at}", str(each) if type(each) is int else each) for at, each in enumerate(team.actions)]
        return *inputs, *given

    def team(self, state: int) -> Team:
        return self.observation(state).team

    def values(self, state: int) -> tuple[Value, ...]:
        view = self.observation(state)
        if self._per_effector and len(view.effectors) > 1:
            return self._values_for(view.team, view.effectors[0])
        return super().values(state)

    def _all_values(self, state: int) -> tuple[Value, ...]:
        """Those of each effector that is present, if they differ."""
        if not self._per_effector:
            return self.values(state)
        team = self.team(state)
        return tuple(value for effector in team.present() for value in self._values_for(team, effector))

    def key(self, state: int) -> Hashable:
        if self.many:  # frames may hold numbers that the text leaves blank
            return self.text(state)
        team = self.team(state)
        threads = [(each.effectors, each.stack, each.frame, len(each.children)) for each in team.threads()]
        return team.observation, team.departed, *team.actions, *threads

    def text(self, state: int) -> str:
        return f"{text_of(self._all_values(state))} | {self._team_text(state)}"

    def others_text(self, state: int) -> str:
        """What `text` tells beyond `values`."""
        return self.text(state) if self._per_effector else self._team_text(state)

    def _team_text(self, state: int) -> str:
        """Who holds what, where the other threads stand, and the actions given so far in this step."""
        team = self.team(state)
        threads = [
            f"{depth}:({text_of(each.effectors)}) "
            + ("!" if each is team.running else self._thread_text(team.machine, *team.continuation_of(each)))
            for each, depth in team.ordered().items()
        ]
        return f"{'; '.join(threads)} | {' '.join(map(_given_text, team.actions))}"

    def _values_for(self, team: Team, effector: int) -> tuple[Value, ...]:
        if (seen := team.seen_by((effector,))) is None:
            return (None,) * len(self.variables)
        return self.values_of(View(seen, (effector,), False, team))

    def _read_by_feature(self, probe: Probe) -> list[Probe]:
        """What a feature reads in its turn."""
        functions = self._linked.reach([probe]) if isinstance(probe, Function) else []
        return [each for each, _ in self._linked.probes(functions) if each is not None]

    @cached_property
    def _varying(self) -> set[Hashable]:
        return self.data_flow.varying() if self.transient else set()

    def _thread_text_anew(self, machine: Machine, stack: Stack, frame: Frame) -> str:
        blanks, point = Blanks(machine, self._varying), frame.point
        calls = [f"{each.site.function}.{each.site.index}({text_of(blanks.pending(each))})" for each in stack]
        values = blanks.frame(frame) + blanks.memory(frame.memory)[len(frame.memory.globals) :]
        return " ".join([*calls, f"{point.routine.function}@{point.index}({text_of(values)})"])


def _given_text(action: Observation) -> str:
    if type(action) is tuple:
        return f"({' '.join(map(_given_text, action))})"
    return "_" if action is None else BLANK.name if type(action) is float else str(action)
