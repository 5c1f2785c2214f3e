"""Every choice of an episode, with its options' values. The kernel looks through choices, so they are retraced."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

from alisp_py.exact.explain.explain import option_values
from alisp_py.exact.explain.explanation import OptionValue
from alisp_py.joint.greedy_policy import greedy_for
from alisp_py.joint.policy import Policy
from alisp_py.joint.stepper import Position, Stepper
from alisp_py.joint.task import Task
from alisp_py.language.machine import Acting
from alisp_py.language.runtime import deep_stack
from alisp_py.learning.agent import Moment
from alisp_py.reports.policy_values import source_of

MAX_BACKTRACKS = 1000  # options that are tried in vain before a step is given up


class ChoiceMade(NamedTuple):
    label: str
    options: list[OptionValue]
    taken: int

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"options": [option._asdict() for option in self.options]}


class ChoiceTrace:
    """Call it with each `Moment` of the policy's episodes in turn: it gives the choices that led to that step."""

    def __init__(self, task: Task, policy: Policy, *, hierarchical_greedy: bool = False) -> None:
        self._greedy = greedy_for(task.copy(), policy)
        self._stepper, self._starts_anew = Stepper(self._greedy.menus), hierarchical_greedy
        self._acted: Position | None = None
        self.source = source_of(task, policy)

    @deep_stack
    def __call__(self, moment: Moment) -> list[ChoiceMade]:
        is_start = moment.step == 0 or self._starts_anew
        if not moment.stack or self._greedy.menus.scheme.flat or not (is_start or self._acted):
            return []
        position = self._stepper.arrive(moment.observation, None if is_start else self._acted)
        self._acted, made = self._retrace(position, moment.action, frozenset(), count())
        return made

    def _retrace(
        self, position: Position, action: Any, passed: frozenset[Position], backtracks: Iterator[int]
    ) -> tuple[Position | None, list[ChoiceMade]]:
        """The choices that lead to the action that was taken. The best options are tried first."""
        if isinstance(position.stop, Acting):
            return position if self._stepper.action(position) == action else None, []
        options = option_values(self._greedy, self._stepper, position)
        allowed = self._stepper.allowed(position, passed)
        for index in sorted(allowed, key=lambda at: (not options[at].best, -(options[at].q or 0))):
            onward = self._stepper.choose(position, index)
            assert onward
            acted, made = self._retrace(onward, action, passed | {position}, backtracks)
            if acted:
                return acted, [ChoiceMade(str(position.label), options, index), *made]
            if next(backtracks) > MAX_BACKTRACKS:
                break
        return None, []
