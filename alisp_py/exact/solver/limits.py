"""How large a problem may be. A refusal comes early, and names what multiplies the states."""

from __future__ import annotations

import random
from statistics import fmean

from alisp_py.diagnostics import ALispError
from alisp_py.environments.model import Model
from alisp_py.joint.menus import Menus, Step
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.state_limits import Factor, FrameCounter
from alisp_py.joint.task import Task
from alisp_py.language.ir import Action
from alisp_py.language.machine import Frame

MAX_JOINT_STATES = 1_250_000
MAX_TRANSITIONS = 30_000_000
MAX_MACHINE_STATES = 60_000
SAMPLED_STARTS = 300  # they put the mean size of an opening within a few percent
FEW_STARTS = 5  # after which a problem that is far too large is refused at once


class TooLargeError(ALispError):
    """The program may be faultless, but it is past the limits of exact solving."""


def require_finite(task: Task) -> None:
    """Exact values are tables, so they can say nothing of a program whose values are networks or buckets of floats."""
    if task.environment.continuous and not task.environment.model:
        raise TooLargeError(
            f"`{task.environment.name}` has continuous observations, so its states cannot be listed",
            hints=["`alisp train` learns without that, and `alisp explain --policy` shows what it has learnt"],
        )


def whole_menus(task: Task, scheme: Scheme) -> Menus:
    """Menus whose frames know all their callers, as joint states do."""
    menus, environment = Menus(task, scheme, whole_stacks=True), task.environment
    menus.frame_counter = _LimitedCounter(task)
    # With its annotations' items left to `Entries`, one menu serves many states. But a call that returns at once, or an
    # illegal action, is on no menu, and a fault in its items would go unseen.
    if environment.model and not (environment.missing_from_model or task.linked.uses_cells):
        menus.machine.deferred = {site for each in task.linked.functions for site in each.sites if type(site) is Action}
    return menus


def require_room(menus: Menus, model: Model, joint_states: float, transitions: int = 0) -> None:
    if joint_states > MAX_JOINT_STATES or transitions > MAX_TRANSITIONS:
        many = transitions > MAX_TRANSITIONS
        limit = f"{MAX_TRANSITIONS:,} transitions" if many else f"{MAX_JOINT_STATES:,} joint states"
        raise _too_large(limit, menus.frame_counter, max(len(menus.states.observations), model.start_count))


def require_room_for_starts(menus: Menus, model: Model) -> list[int]:
    """Judges by a sample of the starts, which it gives, how many joint states come before the first action."""
    require_room(menus, model, model.start_count)
    noise, counts = random.Random(0), []
    drawn = set(noise.sample(range(model.start_count), min(model.start_count, SAMPLED_STARTS)))
    states = [menus.states.number(start) for at, (_, start) in enumerate(model.starts()) if at in drawn]
    noise.shuffle(states)
    for state in states:
        counts.append(_opening_size(menus, state))
        if len(counts) == FEW_STARTS:  # where each start is slow to list, a wide margin stands in for a large sample
            require_room(menus, model, min(counts) * model.start_count / 2)
    require_room(menus, model, fmean(counts) * model.start_count)
    return states


def _opening_size(menus: Menus, state: int) -> int:
    """Root's first menu, and those of all that it can call at once."""
    todo = [menus.menu(menus.machine.first, state, opening=True)]
    seen = set(todo)
    for menu in todo:
        callees = {option.callee for option in menu.options if isinstance(option, Step) and option.callee} - seen
        seen |= callees
        todo += callees
    return len(seen)


class _LimitedCounter(FrameCounter):
    """One menu of a deep program can take very many frames. That is refused as too large, not as an endless loop."""

    def __init__(self, task: Task) -> None:
        super().__init__(task.definitions)
        self.task = task

    def count(self, frame: Frame) -> None:
        super().count(frame)
        self.task.compiler.runtime.deadline = 0.0
        if len(self.frames) > MAX_MACHINE_STATES:
            raise _too_large(f"{MAX_MACHINE_STATES:,} machine states", self, len(self.task.states.observations))


def _too_large(limit: str, frame_counter: FrameCounter, states: int) -> TooLargeError:
    factors = [Factor(states, "the environment's states", None), *frame_counter.factors(frame_counter.frames)]
    factors = sorted((each for each in factors if each.values > 1), key=lambda each: -each.values)[:3]
    return TooLargeError(
        f"this is too large to solve exactly: it has more than {limit}, from {', '.join(map(str, factors))}",
        next((factor.span for factor in factors if factor.span), None),
        hints=["a smaller instance of the environment may do", "`alisp train` needs only the states that it visits"],
    )
