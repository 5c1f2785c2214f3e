"""`explain --policy`: a policy's values at a choice. States are found by playing, so it needs no model."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, product
from math import isclose
from numbers import Real
from random import Random
from typing import Any

import numpy as np

from alisp_py.diagnostics import ALispError
from alisp_py.environments.action_masks import unmasked
from alisp_py.environments.observations import Observation
from alisp_py.exact.descriptions import caller_texts
from alisp_py.exact.explain.explain import option_values
from alisp_py.exact.explain.explanation import Explanation, StateValues
from alisp_py.exact.explain.query import MAX_LISTED, ChoiceQuery
from alisp_py.joint.greedy_policy import advice, greedy_for, require_choices
from alisp_py.joint.policy import Policy
from alisp_py.joint.stepper import Arrival, Position, Rollout, Stepper
from alisp_py.joint.task import Task
from alisp_py.language.compilation.linker import instructions
from alisp_py.language.ir import Function, Op, Whole
from alisp_py.language.runtime import deep_stack
from alisp_py.syntax.data import Value

LISTED_POSITIONS = 20_000  # of a model; a larger one is played instead, so that the answer comes at once
FIRST_STEPS, MAX_STEPS = 3_000, 50_000  # more are played while no state matches
EXPLORATION = 0.0, 0.2, 0.5  # the chance of a random option, by turns from episode to episode
MAX_CONTINUOUS = 100  # states that are listed where they never end
GRID = 40  # points along a continuous axis


class PolicyValues:
    def __init__(self, task: Task, policy: Policy, label: str, where: Mapping[str, Any]) -> None:
        require_choices(policy)
        self.greedy = greedy_for(task, policy)
        self.task, self.stepper = self.greedy.menus.task, Stepper(self.greedy.menus)
        self.source = source_of(task, policy)
        self.query = ChoiceQuery(self.task, label, where)
        self.components = {} if self.task.threaded else _components(self.task)
        self._random, self._episodes = Random(0), 0
        self._arrivals: list[Arrival] = []
        listed = self.stepper.listed(LISTED_POSITIONS)
        self._listed = listed and sorted(listed, key=lambda each: each.state)

    @deep_stack
    def explanation(self) -> Explanation:
        most = MAX_CONTINUOUS if self.task.states.transient else MAX_LISTED
        states = list(islice(self.states(), most + 1))
        is_complete = len(states) <= most and self._listed is not None
        return Explanation(self.query.label, self.source, states[:most], is_complete)

    def states(self) -> Iterator[StateValues]:
        """The states that match. A condition on a component of the observation is put into it, and not searched for."""
        if self._listed is not None:
            yield from self._require(self._matching(self._listed), self._listed, "is never reached")
            return
        self._play(FIRST_STEPS)
        while not any(self._matching(self._positions(self._arrivals))) and len(self._arrivals) < MAX_STEPS:
            self._play(2 * len(self._arrivals))
        arrivals = self._random.sample(self._arrivals, len(self._arrivals))  # neighbours in time are much alike
        how = f"was not met in {len(arrivals):,} steps"
        yield from self._require(self._matching(self._positions(arrivals)), self._positions(arrivals), how)

    def grid(self, names: Sequence[str]) -> list[StateValues] | None:
        """A grid of states over the range that two components are seen to have. The others keep typical values.

        None unless both are continuous.
        """
        is_continuous = self.task.states.transient and self.task.environment.continuous
        if not (is_continuous and set(names) <= self.components.keys()):
            return None
        next(self.states())
        arrivals = self._arrivals[: FIRST_STEPS * 4]
        arrivals = [each for each in arrivals if any(self._matching(self._positions([each]), values=False))]
        numbers = np.array([[self._component(each.observation, name) for name in self.components] for each in arrivals])
        if numbers.dtype.kind != "f" or numbers.ndim != 2:
            return None
        deviations = np.abs(numbers - np.median(numbers, axis=0)) / (numbers.std(axis=0) + 1e-12)
        typical = arrivals[int(deviations.sum(axis=1).argmin())]
        ranges = dict(zip(self.components, np.quantile(numbers, [0.005, 0.995], axis=0).T, strict=True))
        axes = [np.linspace(ranges[name][0], ranges[name][1], GRID).tolist() for name in names]
        points = (dict(zip(names, point, strict=True)) for point in product(*axes))
        return [each for point in points for each in islice(self._matching(self._positions([typical], point)), 1)]

    def _play(self, steps: int) -> None:
        while len(self._arrivals) < steps:
            self._episodes += 1
            exploration = EXPLORATION[self._episodes % len(EXPLORATION)]
            rollout = Rollout(self.stepper, self.task.environment, self._episodes)
            while not rollout.over and rollout.steps < steps // 4:
                if rollout.acting:
                    self._arrivals.append(rollout.arrival)
                    rollout.act()
                elif self._random.random() < exploration:
                    rollout.choose(self._random.choice(rollout.allowed()))
                else:
                    ranks = advice(self.greedy, self.stepper, rollout.position)
                    rollout.choose(max(rollout.allowed(), key=ranks.__getitem__))

    def _positions(self, arrivals: Iterable[Arrival], point: Mapping[str, Value] | None = None) -> Iterator[Position]:
        given = {**self.query.conditions, **(point or {})}
        given = {name: value for name, value in given.items() if name in self.components and isinstance(value, Real)}
        for observation, acted in arrivals:
            with suppress(ALispError):  # the program need not make sense of an observation that was put together
                changed = self._with(observation, given) if given else observation
                yield from self._within_step(self.stepper.arrive(changed, acted))

    def _within_step(self, position: Position | None) -> Iterator[Position]:
        """The choices that it may come to before the next action. Of a team, those of each thread in its turn."""
        if position and not position.team:
            yield from self.stepper.reachable([position])
        while position and position.team and position.frames:
            yield position
            position = self.stepper.choose(position, self._random.choice(self.stepper.allowed(position)))

    def _matching(self, positions: Iterable[Position], *, values: bool = True) -> Iterator[StateValues]:
        """The states that match, each once. Those with no values in the policy come only if there are no others."""
        seen: set[tuple[object, ...]] = set()
        unknown: list[StateValues] = []
        for position in positions:
            if position.label != self.query.label:
                continue
            found = self.query.values(position.choosing, position.state)
            key = *found.values(), position.stack, position.stop
            if self.query.holds(found) and key not in seen:
                seen.add(key)
                options = option_values(self.greedy, self.stepper, position) if values else []
                state = StateValues(found, caller_texts(position.stack[::-1]), options)
                if values and self._listed is None and all(each.q is None for each in options):
                    unknown.append(state)
                else:
                    yield state
        if len(unknown) == len(seen):
            yield from unknown

    def _require(self, states: Iterator[StateValues], positions: Iterable[Position], how: str) -> Iterator[StateValues]:
        if (first := next(states, None)) is None:
            met = (each for each in positions if each.label == self.query.label)
            raise self.query.no_match((self.query.values(each.choosing, each.state) for each in met), how)
        yield first
        yield from states

    def _component(self, observation: Observation, name: str) -> Value:
        index = self.components[name]
        return unmasked(observation) if index is None else unmasked(observation)[index]

    def _with(self, observation: Observation, given: Mapping[str, Value]) -> Observation:
        observation = unmasked(observation)
        for name, value in given.items():
            index = self.components[name]
            value = float(value) if type(self._component(observation, name)) is float else value
            observation = value if index is None else (*observation[:index], value, *observation[index + 1 :])
        return observation


def source_of(task: Task, policy: Policy) -> str:
    """Names a policy's values. It says so where they are not at the program's discount, and so are no returns."""
    source = f"the values made by {policy.origin}"
    if policy.discount is None:
        are_returns = task.discount < 1 or not policy.steps
        return source if are_returns else f"{source}, which rank options but may be no returns"
    is_own = not isclose(policy.discount, task.discount, abs_tol=1e-8)
    return f"{source}, at its own discount of {policy.discount:.7g} in place of {task.discount:g}" if is_own else source


def _components(task: Task) -> dict[str, int | None]:
    """The names that stand for one component of the observation, with its index. None is for the whole of it."""
    probes = {**task.states.variables, **{name.name: feature for name, feature in task.linked.features.items()}}
    found: dict[str, int | None] = {}
    for name, probe in probes.items():
        if isinstance(probe, Function):
            steps = [each for each in instructions([probe]) if each.op is not Op.BIND]
            branches = any(len(block.end.targets) > 1 for block in probe.blocks)
            if len(steps) == 1 and steps[0].op is Op.READ and not branches:
                probe = getattr(steps[0].operands[0], "value", probe)
        if isinstance(probe, int) or (probe is Whole.OBSERVATION and task.environment.width is None):
            found[name] = probe if isinstance(probe, int) else None
    return found
