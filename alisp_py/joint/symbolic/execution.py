"""An execution of symbolic menus. What outlasts an action goes into registers, so that frames come again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from alisp_py.joint.execution import Execution
from alisp_py.joint.menus import REMEMBERED, Menu, Menus, Step
from alisp_py.joint.symbolic.menus import SymbolicMenus
from alisp_py.language.heap import Values
from alisp_py.language.machine import Acting, Frame, Pending, with_values
from alisp_py.language.symbolic import Known, Symbolic
from alisp_py.syntax.data import Value


def execution_of(menus: Menus) -> Execution:
    """Registers cost time, so a program has them only if something that varies may outlast an action."""
    if not isinstance(menus, SymbolicMenus):
        return Execution(menus)
    sites = [site for function in menus.task.linked.running() for site in function.sites]
    saved = [variable for site in sites for variable in menus.machine.routine(site.function).saved.get(site, ())]
    lasting = [*saved, *range(len(menus.task.linked.initial_globals))]
    return Execution(menus) if menus.varying.isdisjoint(lasting) else SymbolicExecution(menus)


class _Renamed(NamedTuple):
    """What a step leaves waiting, with registers in place of the values in `stores`."""

    waiting: Any  # an action's next frame, or a call's pending caller
    stores: list[tuple[Symbolic, Value]]


class SymbolicExecution(Execution):
    menus: SymbolicMenus

    def __init__(self, menus: SymbolicMenus) -> None:
        super().__init__(menus)
        self._levels: list[tuple[Any, Known]] = []  # for each step under way: what waits, and its registers' values
        self._state: Any = None
        self._renamed = lru_cache(REMEMBERED)(self._rename)

    @property
    def frame(self) -> Frame:
        return self._levels[-1][0] if self.under_way else self.menus.machine.first

    def look_ahead(self, state: Any) -> list[Menu]:
        self._state = state
        for _, registers in self._levels:
            state.computed.update(registers)
        return Execution.look_ahead(self, state)

    def take(self, position: int, indexes: Sequence[int]) -> Step:
        action, levels, value = Execution.take(self, position, indexes), self._levels, self.menus.value
        del levels[(depth := self._depths[position]) :]
        waiting = levels[-1][0] if depth else None
        for menu, index in self.under_way[depth:]:
            waiting, stores = self._renamed(menu.options[index], depth, waiting)
            depth += 1
            registers = {}
            for register, each in stores:
                registers[register] = value(each, self._state) if type(each) is Symbolic else each
            levels.append((waiting, registers))
        return action

    def _pending(self, depth: int) -> Pending:
        return self._levels[depth][0] if depth < len(self._levels) else super()._pending(depth)

    def _rename(self, step: Step, depth: int, caller: Pending | None) -> _Renamed:
        menus, stop, stores = self.menus, step.stop, list[tuple[Symbolic, Value]]()

        def renamed(variables: Sequence[Any], values: Values) -> Values:
            return tuple(map(register, variables, values))

        def register(variable: Any, value: Value) -> Value:
            if type(value) is not Symbolic and not (menus.is_symbolic and variable in menus.varying):
                return value
            blanked, has_blanks = menus.tracer.blanked(value)
            if not has_blanks:
                return value
            stores.append((menus.tracer.expression(None, depth, len(stores), blanked=blanked), value))
            return stores[-1][0]

        if isinstance(stop, Acting):
            frame = stop.after
            values, globals_ = renamed(frame.point.live, frame.values), frame.memory.globals
            globals_ = renamed(range(len(globals_)), globals_)
            return _Renamed(with_values(frame, values, globals_, frame.caller and caller), stores)
        pending = stop.pending
        values = renamed(menus.machine.routine(stop.end.function).saved[stop.end], pending.values)
        return _Renamed(
            menus.machine.interned(replace(pending, values=values, caller=pending.caller and caller)), stores
        )
