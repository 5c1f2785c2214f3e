"""A way of making a program's choices, and how it compares with the trained one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from alisp_py.joint.stepper import Position, Stepper
from alisp_py.language.machine import Acting

FAILURE = 1e30  # the least loss of a program that idles, or takes what it must not

Decision = tuple[Position, int | None]  # None: the rules have given what is not on offer
Chooser = Callable[[Position, Sequence[Decision]], int | None]  # it is also told the decisions since the last action


class Visit(NamedTuple):
    """The decisions between two actions, and how often an episode makes them."""

    decisions: Sequence[Decision]
    times: float
    failed: bool


class Estimate(NamedTuple):
    """`loss` and its standard `error` are in units of the tolerance."""

    loss: float
    error: float
    trained_mean_return: float
    mean_return: float
    episodes: int = 0  # 0 if it is exact


def decide(stepper: Stepper, position: Position, chooser: Chooser) -> tuple[Position | None, list[Decision]]:
    """Makes choices until the next action. None stands for a failure."""
    decisions: list[Decision] = []
    while type(position.stop) is not Acting:
        if decisions and any(position == passed for passed, _ in decisions):
            return None, decisions
        index = chooser(position, decisions)
        decisions.append((position, index))
        following = None if index is None else stepper.choose(position, index)
        is_masked = stepper.task.states.illegal_in(position.state)
        if following is None or (is_masked and index not in stepper.allowed(position)):
            return None, decisions
        position = following
    return position, decisions
