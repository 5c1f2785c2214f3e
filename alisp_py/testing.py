"""For test suites: an assertion that annotations are safe, and Hypothesis strategies for worlds and programs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from alisp_py.api.program import PathLike, Program, load
from alisp_py.diagnostics import import_extra
from alisp_py.environments.model import Outcome
from alisp_py.environments.observations import Observation
from alisp_py.environments.worlds.world import World

if TYPE_CHECKING:
    from hypothesis.strategies import DrawFn, SearchStrategy

    from alisp_py.exact.safety.check import Safety

__all__ = ["TableWorld", "assert_safe", "programs", "worlds"]


def assert_safe(program: Program | PathLike, *, allow_unproven: bool = False, **options: Any) -> Safety:
    """Raises AssertionError, with the counterexamples, unless the annotations are proved safe.

    A path is loaded with the options of `load`. With `allow_unproven`, only a counterexample fails.
    """
    __tracebackhide__ = True
    if isinstance(program, Program) and options:
        raise TypeError(f"the program is loaded already, so it cannot take {', '.join(options)}")
    safety = (program if isinstance(program, Program) else load(program, **options)).check()
    if safety.verdict == "unsafe" or (safety.verdict == "unproven" and not allow_unproven):
        raise AssertionError("\n".join([f"{safety.verdict}: {safety.reason}", *map(str, safety.diagnostics)]))
    return safety


class TableWorld(World):
    """An environment given by a table of outcomes for each state and action. Every state is a start."""

    def __init__(self, sizes: Sequence[int], table: Mapping[Observation, Sequence[Sequence[Outcome]]]) -> None:
        self.sizes, self.table, self._states = sizes, table, list(table)
        super().__init__(sizes, len(table[self._states[0]]), len(table), None)

    def start(self, number: int) -> Observation:
        return self._states[number]

    def transitions(self, state: Observation, action: int) -> Iterable[Outcome]:
        return self.table[state][action]

    def text(self) -> str:
        return str(self.state)

    def picture(self) -> np.ndarray:
        lit = np.arange(prod(self.sizes)) == np.ravel_multi_index(self.state, self.sizes)
        return np.tile(255 * lit.astype(np.uint8)[None, :, None], (1, 1, 3))

    def __repr__(self) -> str:
        return f"TableWorld({self.sizes}, {self.table})"


def worlds(
    sizes: Sequence[int] = (3, 2),
    actions: int = 2,
    *,
    rewards: Sequence[float] = (-1, 0, -3, 2),
    endings: Sequence[float] = (0.25, 0.5),
) -> SearchStrategy[TableWorld]:
    """Small environments whose observation is a tuple of variables of these sizes.

    An action has one of the `rewards`, and ends the episode with one of the chances in `endings`. These, and the
    next value of each variable, each depend on only some of the variables, so that abstractions are often right.
    """
    st = import_extra("hypothesis.strategies", "testing")
    states = list(product(*map(range, sizes)))

    def rule(draw: DrawFn, results: SearchStrategy[Any]) -> dict[Observation, list[Any]]:
        relevant = sorted(draw(st.sets(st.sampled_from(range(len(sizes))))))
        seen = {state: tuple(state[at] for at in relevant) for state in states}
        rows = {key: [draw(results) for _ in range(actions)] for key in dict.fromkeys(seen.values())}
        return {state: rows[seen[state]] for state in states}

    def world(draw: DrawFn) -> TableWorld:
        paying, ending = rule(draw, st.sampled_from(rewards)), rule(draw, st.sampled_from(endings))
        moving = [rule(draw, st.lists(st.integers(0, size - 1), min_size=1, max_size=2)) for size in sizes]

        def outcomes(state: Observation, action: int) -> list[Outcome]:
            reward, end = paying[state][action], ending[state][action]
            shifts = list(product(*(each[state][action] for each in moving)))
            nexts = [tuple((np.add(state, shift) % sizes).tolist()) for shift in shifts]
            return [(end, state, reward, True), *(((1 - end) / len(nexts), each, reward, False) for each in nexts)]

        return TableWorld(sizes, {state: [outcomes(state, action) for action in range(actions)] for state in states})

    return st.composite(world)()


def programs(variables: int = 2, actions: int = 2, *, annotated: bool = False) -> SearchStrategy[str]:
    """Texts of programs for `worlds`: root calls `upper`, and both call `lower`. The features are v0, v1 and so on.

    With `annotated`, some forms get arbitrary annotations, right or wrong.
    """
    st = import_extra("hypothesis.strategies", "testing")
    features = [f"v{index}" for index in range(variables)]

    def program(draw: DrawFn) -> str:
        labels = (f"c{number}" for number in range(1000))

        def annotate(form: str, names: list[str]) -> str:
            parts = draw(st.sets(st.sampled_from(["reward", "completion", "external"]))) if annotated else ()
            lists = {part: sorted(draw(st.sets(st.sampled_from(names)))) for part in sorted(parts)}
            clauses = [f":{part}-depends-on '({' '.join(items)})" for part, items in lists.items()]
            return f"({form} {' '.join(clauses)})" if clauses else form

        def action() -> str:
            return f"(action {draw(st.integers(0, actions - 1))})"

        def form(callees: list[str], parameters: list[str], depth: int) -> str:
            value = draw(st.sampled_from(["0", "1", *parameters, *(f"({name})" for name in features)]))
            test = f"(= ({draw(st.sampled_from(features))}) {value})"
            kinds = ["action", *callees, *(["choice", "optional", "if", "loop", "progn"] if depth else [])]
            kind = draw(st.sampled_from(kinds))
            if kind in ("action", *callees):
                return action() if kind == "action" else f"(call {kind} {value})"
            first, label = form(callees, parameters, depth - 1), next(labels)
            if kind == "optional":
                return f"(choice {label} nil {first})"
            if kind == "loop":
                return f"(loop until {test} do (choice {label} {action()} {first}))"
            head = {"choice": f"choice {label}", "if": f"if {test}", "progn": "progn"}[kind]
            return f"({head} {first} {form(callees, parameters, depth - 1)})"

        lower = annotate(form([], ["k"], 2), [*features, "k"])
        upper = annotate(f"(progn {form(['lower'], ['k'], 2)} (call lower k))", [*features, "k"])
        root = annotate(f"(progn {form(['upper', 'lower'], [], 1)} (call upper 0) {action()})", features)
        definitions = [f"(deffeature {name} (nth {index} (obs)))" for index, name in enumerate(features)]
        return "\n".join(
            [*definitions, f"(defun root () {root})", f"(defun upper (k) {upper})", f"(defun lower (k) {lower})"]
        )

    return st.composite(program)()
