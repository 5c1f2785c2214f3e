"""`explain`: Table 1 of the ALisp paper, for any choice in any state."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from math import isfinite
from typing import Any

import numpy as np

from alisp_py.exact.descriptions import caller_texts
from alisp_py.exact.explain.explanation import Explanation, OptionValue, StateValues
from alisp_py.exact.explain.query import MAX_LISTED, ChoiceQuery
from alisp_py.exact.solver.solved import Solved
from alisp_py.exact.solver.time_limit import bounded
from alisp_py.joint.greedy import LAST_RESORT, Greedy
from alisp_py.joint.menus import Exit, Step
from alisp_py.joint.schemes import COMPLETION, FINAL_PSEUDO, PSEUDO, REWARD, STORED, Scheme
from alisp_py.joint.stepper import Position, Stepper
from alisp_py.joint.task import Task
from alisp_py.language.machine import Choosing, Frame
from alisp_py.language.runtime import deep_stack
from alisp_py.mdp.arrays import selection, spans
from alisp_py.mdp.policy_iteration import TIE
from alisp_py.syntax.data import Value


@deep_stack
def explain(task: Task, label: str, where: Mapping[str, Any]) -> Explanation:
    query, solved = ChoiceQuery(task, label, where), _solved(task)
    states, source = list(islice(exact_states(query, solved), MAX_LISTED + 1)), "exact values"
    if solved.process.discount != task.discount:
        source += f" at a discount of {solved.process.discount:.7g}, as they are unbounded without one"
    return Explanation(query.label, source, states[:MAX_LISTED], len(states) <= MAX_LISTED)


def exact_states(query: ChoiceQuery, solved: Solved | None = None) -> Iterator[StateValues]:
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


def option_values(greedy: Greedy, stepper: Stepper, position: Position) -> list[OptionValue]:
    """An option that cannot be taken, that training never tried, or whose value has no lower bound has no numbers."""
    assert isinstance(position.stop, Choosing)
    q_parts, allowed = greedy.choice(position.stack, position.stop, position.state), stepper.allowed(position)
    best = max(allowed, key=lambda index: q_parts[index].rank, default=None)
    values, is_decomposed = [], greedy.menus.scheme.decomposed
    for index, (form, worth) in enumerate(zip(position.options, q_parts, strict=True)):
        parts = (worth.reward, worth.completion, worth.external) if is_decomposed else (worth.q, 0.0, 0.0)
        if index not in allowed or not isfinite(worth.q) or (worth.rank < -LAST_RESORT / 2 and not worth.q):
            values.append(OptionValue(form, best=index == best))
        else:
            values.append(OptionValue(form, worth.q, *parts, index == best))
    return values


class ExactValues:
    """Gives `Greedy` a solution's values, where it would otherwise read a policy's tables."""

    def __init__(self, solved: Solved) -> None:
        self.process = process = solved.process
        self.stored = np.array((solved.parts if solved.is_exact else solved.ranking.parts).all_stored())
        self.stored[REWARD, process.is_call] = 0.0  # the rule takes it from the callee
        self.stored[COMPLETION, ~solved.optimum.viable] = -np.inf
        # Among equals the policy's option comes first, as it makes progress. A pseudo-reward shows in no value.
        self.chosen = process.mdp.marked(solved.policy)
        self.stored[[PSEUDO, FINAL_PSEUDO]] += TIE * solved.scale * np.where(self.chosen, 1, -1)
        self.nodes = selection(process.state, np.arange(process.mdp.size), (process.state.max() + 1, process.mdp.size))
        self._state = -1
        self._options: dict[Step | Exit, int] = {}  # in that state

    def __call__(self, step: Step, state: int) -> tuple[Sequence[float], bool]:
        if state != self._state:
            nodes = self.nodes.indices[self.nodes.indptr[state] : self.nodes.indptr[state + 1]]
            options = spans(self.process.mdp.first, nodes)
            chosen_last = options[np.argsort(self.chosen[options])].tolist()  # a step may be on several menus
            self._state, self._options = state, {self.process.template_of(option): option for option in chosen_last}
        if step not in self._options:  # it is illegal
            return [0.0] * len(STORED), False
        return self.stored[:, self._options[step]].tolist(), True
