"""`explain`: Table 1 of the ALisp paper, for any choice in any state."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from alisp_py.exact.descriptions import caller_texts
from alisp_py.exact.explain.explanation import Explanation, StateValues
from alisp_py.exact.explain.option_values import ExactValues, option_values
from alisp_py.exact.explain.query import MAX_LISTED, Query
from alisp_py.exact.solver.solved import Solved
from alisp_py.exact.solver.time_limit import bounded
from alisp_py.joint.greedy import Greedy
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.stepper import Position, Stepper
from alisp_py.joint.task import Task
from alisp_py.language.machine import Choosing, Frame
from alisp_py.language.runtime import deep_stack
from alisp_py.syntax.data import Value


@deep_stack
def explain(task: Task, label: str, where: Mapping[str, Any]) -> Explanation:
    query, solved = Query(task, label, where), _solved(task)
    states, source = list(islice(exact_states(query, solved), MAX_LISTED + 1)), "exact values"
    if solved.process.discount != task.discount:
        source += f" at a discount of {solved.process.discount:.7g}, as they are unbounded without one"
    return Explanation(query.label, source, states[:MAX_LISTED], len(states) <= MAX_LISTED)


def exact_states(query: Query, solved: Solved | None = None) -> Iterator[StateValues]:
    """Those that match, of which there must be one."""
    solved = solved or _solved(query.task)
    greedy, stepper = Greedy(solved.process.menus, ExactValues(solved)), Stepper(solved.process.menus)
    frames: defaultdict[int, list[Frame]] = defaultdict(list)  # where the machine stands in each state
    for frame, states in solved.process.arrivals:
        for state in states.tolist():
            frames[state].append(frame)

    def at_the_choice(states: Iterable[int]) -> Iterator[tuple[Position, dict[str, Value]]]:
        for state in states:
            for position in stepper.reachable(stepper.at(frame, state) for frame in frames[state]):
                if position.label == query.label and isinstance(position.stop, Choosing) and position.frames:
                    yield position, query.values(position.stop, state)

    is_met = False
    for position, values in at_the_choice(filter(query.may_hold_in, sorted(frames))):
        if query.holds(values):
            is_met = True
            yield StateValues(values, caller_texts(position.stack[::-1]), option_values(greedy, stepper, position))
    if not is_met:
        raise query.no_match((values for _, values in at_the_choice(frames)), "is never reached")


def _solved(task: Task) -> Solved:
    return bounded(Solved.of(task, Scheme(annotated=False)))
