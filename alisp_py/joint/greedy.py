"""The greedy rule in plain Python: what a policy says that each option is worth, and which one it takes.

The kernel and the solver apply the same rule to arrays, and tests hold the three equal. This one serves whatever reads
a policy out, and is copied into exported agents, so it uses only the standard library.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import inf
from typing import NamedTuple

from alisp_py.joint.keys import Keys, TableName
from alisp_py.joint.menus import Exit, Menu, Menus, Step
from alisp_py.joint.schemes import COMPLETION, EXTERNAL
from alisp_py.joint.team import Stack
from alisp_py.language.machine import MAX_SUBROUTINE_DEPTH, Acting, Choosing, Frame, too_deep

LAST_RESORT = 1e12  # what an option loses in rank if it is barred or untried: it is taken only if there is no other
CACHE_SIZE = 20_000  # steps; a bound keeps the memory flat

Stored = Callable[[Step, int], tuple[Sequence[float], bool]]  # a step's STORED parts in a state; whether it was tried


class QParts(NamedTuple):
    """What an option is worth. A subroutine takes the first option of the highest `rank`."""

    rank: float
    q: float
    reward: float = 0.0
    completion: float = 0.0
    discount: float = 1.0  # expected, until the subroutine returns

    @property
    def external(self) -> float:
        return self.q - self.reward - self.completion


IMPOSSIBLE = QParts(-inf, -inf)


class _Scored(NamedTuple):
    q_parts: list[QParts]  # an exit has only a rank: what it loses if it is barred
    best: int  # among the actions and calls; -1 if there are none
    idles: bool  # it would rather return at once, were nothing to follow


class TableReader:
    """Reads a step's values from a policy's tables, each of which maps its rows to their values."""

    def __init__(self, keys: Keys, tables: Mapping[TableName, Mapping[str, float]]) -> None:
        self.keys, self.tables = keys, tables
        self._steps: dict[Step, tuple[list[float], list[tuple[int, Mapping[str, float]]], bool]] = {}
        self._state, self._row = -1, ""

    def __call__(self, step: Step, state: int) -> tuple[Sequence[float], bool]:
        values, by_state, tried = self._steps.get(step) or self._look_up(step)
        if by_state:
            if state != self._state:
                self._state, self._row = state, self.keys.task.states.text(state)
            values = values.copy()
            for part, rows in by_state:
                values[part] = rows.get(self._row, 0.0)
                tried = tried or (part == self._main_part and self._row in rows)
        return values, tried

    @property
    def _main_part(self) -> int:
        """The part that is stored for every step that has been tried."""
        return COMPLETION if self.keys.scheme.decomposed else EXTERNAL

    def _look_up(self, step: Step) -> tuple[list[float], list[tuple[int, Mapping[str, float]]], bool]:
        """The annotated values, and the tables of the others, whose rows are states."""
        addresses = self.keys.all_addresses(step)
        values, by_state, tried = [0.0] * len(addresses), [], addresses[self._main_part] is None
        for part, address in enumerate(addresses):
            if address and (rows := self.tables.get(address.table)):
                if address.row is None:
                    by_state.append((part, rows))
                elif address.row in rows:
                    values[part], tried = rows[address.row], tried or part == self._main_part
        if len(self._steps) >= CACHE_SIZE:
            self._steps.clear()
        return self._steps.setdefault(step, (values, by_state, tried))


class Greedy:
    def __init__(self, menus: Menus, stored: Stored) -> None:
        self.menus, self.stored = menus, stored
        self._state = -1
        self._scored: dict[Menu, _Scored] = {}  # in that state

    def decide(self, stack: Stack, frame: Frame, state: int) -> tuple[Stack, Step]:
        """From where the program goes on, through returns and then calls, to its next action."""
        menu = self.menus.menu(frame, state)
        while True:
            if not menu.options:
                raise self.menus.no_way_to_act(menu, state)
            step = menu.options[0]
            if len(menu.options) > 1:
                q_parts = self.q_parts(stack, menu, state) if menu.exits else self._score(menu, state).q_parts
                step = menu.options[_first_best(q_parts)]
            if isinstance(step, Step):
                break
            stack, menu = self._after(stack, step, state)
        while step.callee:
            assert not isinstance(step.stop, Acting)
            if len(stack) >= MAX_SUBROUTINE_DEPTH:
                raise too_deep(step.stop.end)
            stack, menu = (*stack, step.stop.pending), step.callee
            step = menu.options[self._score(menu, state).best if len(menu.options) > 1 else 0]
            assert isinstance(step, Step)
        return stack, step

    def choice(self, stack: Stack, choosing: Choosing, state: int) -> list[QParts]:
        """A choice stores nothing: each option is worth the best that it leads to without coming back."""
        menus = [self.menus.after_choice(choosing, index, state) for index in range(len(choosing.options))]
        return [_best(self.q_parts(stack, menu, state)) for menu in menus]

    def q_parts(self, stack: Stack, menu: Menu, state: int) -> list[QParts]:
        """Of all the options of a menu. An exit is worth the best of what it returns to."""
        q_parts = list(self._score(menu, state).q_parts)
        for index, option in enumerate(menu.options):
            if isinstance(option, Exit):
                outer, onward = self._after(stack, option, state)
                q = _best(self.q_parts(outer, onward, state)).q
                q = 0.0 if option.dropped and q > -inf else q
                q_parts[index] = QParts(q + q_parts[index].rank, q)
        return q_parts

    def _after(self, stack: Stack, exit_: Exit, state: int) -> tuple[Stack, Menu]:
        return stack[:-1], self.menus.after_exit(stack[-1] if stack else None, exit_.returning, state)

    def _score(self, menu: Menu, state: int) -> _Scored:
        if state != self._state:
            self._state, self._scored = state, {}
        if menu in self._scored:
            return self._scored[menu]
        q_parts: list[QParts] = []
        passed: set[int] = set()  # the gates whose callees return at once
        best, top, first_exit = -1, -inf, -1
        for index, (option, gate) in enumerate(zip(menu.options, menu.gates, strict=True)):
            barred = gate >= 0 and gate not in passed
            if isinstance(option, Exit):
                if first_exit < 0 and not barred:
                    first_exit = index
                q_parts.append(QParts(-LAST_RESORT if barred else 0.0, 0.0))
                continue
            if option.callee and not barred and index in menu.gates and self._score(option.callee, state).idles:
                passed.add(index)
            q_parts.append(parts := self._step(option, state, barred or index in passed))
            if parts.rank > top:
                best, top = index, parts.rank
        idles = first_exit >= 0 and (top < 0 or (top == 0 and first_exit < best))
        return self._scored.setdefault(menu, _Scored(q_parts, best, idles))

    def _step(self, step: Step, state: int, barred: bool) -> QParts:
        """Q = Q_r + Q_c + Q_e, where a call's Q_r is the Q_r + Q_c of its callee's best option (equation 1)."""
        (reward, completion, external, discount, pseudo, final_pseudo), tried = self.stored(step, state)
        if step.callee:
            scored, scheme = self._score(step.callee, state), self.menus.scheme
            inner = scored.q_parts[scored.best]
            reward += inner.reward + inner.completion  # only a network stores one, for a call that makes no choice
            if external is None or not scheme.decomposed:  # the callee sees beyond its return
                external = inner.q - reward - completion
            elif scheme.factored:
                completion, external = inner.discount * completion, inner.discount * external
                discount, pseudo = inner.discount * discount, inner.discount * pseudo + final_pseudo
        q = reward + completion + external
        return QParts(q + pseudo - LAST_RESORT * (barred + (not tried)), q, reward, completion, discount)


def _first_best(q_parts: Sequence[QParts]) -> int:
    ranks = [each.rank for each in q_parts]
    return ranks.index(max(ranks))


def _best(q_parts: Iterable[QParts]) -> QParts:
    return max(q_parts, key=lambda each: each.rank, default=IMPOSSIBLE)
