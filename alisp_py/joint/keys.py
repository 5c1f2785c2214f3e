"""The names of table entries. They are text made of names and values, so they outlast a process."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from alisp_py.joint.menus import Menus, Step
from alisp_py.joint.schemes import Scheme
from alisp_py.language.compilation.ir import PARTS, Site
from alisp_py.language.machine import Acting, Memory, Pending
from alisp_py.syntax.data import Value, show


class TableName(NamedTuple):
    """The entries of one part of one action or call, with one action taken or one set of arguments.

    With an annotation, `machine` is None and a row holds the items' values. Without, `machine` is the
    rest of the machine state and a row holds the environment's state.
    """

    part: str
    function: str
    site: int
    arguments: str
    machine: str | None


class Address(NamedTuple):
    table: TableName
    row: str | None  # None stands for the text of whichever state it is


def text_of(values: Iterable[Value]) -> str:
    return " ".join(map(show, values))


class Keys:
    def __init__(self, menus: Menus, scheme: Scheme | None = None) -> None:
        self.scheme = scheme or menus.scheme
        self.task = menus.task
        self._stacks: dict[Pending | None, str] = {None: ""}

    def addresses(self, step: Step) -> list[Address | None]:
        """Where each part of the step's value is stored, if anywhere."""
        site, arguments = step.site, self.arguments(step)
        found: list[Address | None] = []
        machine = None
        for part, items in enumerate(step.stop.items):
            if not self.scheme.stores(site, part):
                found.append(None)
            elif items is None or not self.scheme.annotated:
                machine = self._machine(step) if machine is None else machine
                found.append(Address(_table(part, site, arguments, machine), None))
            else:
                found.append(Address(_table(part, site, arguments, None), text_of(items)))
        return found

    def arguments(self, step: Step) -> str:
        if isinstance(step.stop, Acting):
            assert step.action is not None
            return self.task.action_text(step.action)
        return text_of(step.stop.arguments)

    def _machine(self, step: Step) -> str:
        stop = step.stop
        if isinstance(stop, Acting):
            return f"{self._stack(stop.after.caller)}({text_of(stop.after.values)}){_memory(stop.after.memory)}"
        return f"{self._stack(stop.pending.caller)}{_locals(stop.pending)}{_memory(stop.callee.memory)}"

    def _stack(self, pending: Pending | None) -> str:
        if pending and pending not in self._stacks:
            site = pending.site
            self._stacks[pending] = f"{self._stack(pending.caller)}{site.function.name}.{site.index}{_locals(pending)} "
        return self._stacks[pending]


def _table(part: int, site: Site, arguments: str, machine: str | None) -> TableName:
    return TableName(PARTS[part], site.function.name, site.index, arguments, machine)


def _locals(pending: Pending) -> str:
    return f"({text_of(pending.values + pending.heap)})"


def _memory(memory: Memory) -> str:
    return f" [{text_of(memory.globals + memory.heap)}]" if memory.globals or memory.heap else ""
