"""The names of table entries. They are text made of names and values, so they outlast a process."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from alisp_py.joint.entry_text import text_of
from alisp_py.joint.menus import Menus, Step
from alisp_py.joint.schemes import COMPLETION, DISCOUNT, STORED, Scheme
from alisp_py.language.compilation.ir import PARTS, Site
from alisp_py.language.machine import Acting, Memory, Pending

REMEMBERED = 4096  # table names, most of which come again and again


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


class Keys:
    def __init__(self, menus: Menus, scheme: Scheme | None = None) -> None:
        self.scheme = scheme or menus.scheme
        self.task = menus.task
        self._stacks: dict[Pending | None, str] = {None: ""}
        self._tables = lru_cache(REMEMBERED)(self._tables_of)

    def addresses(self, step: Step) -> list[Address | None]:
        """Where each part of the step's value is stored, if anywhere."""
        site, arguments, items = step.site, self.arguments(step), step.stop.items
        tables, needs_machine = self._tables(site, arguments, "")
        if needs_machine:
            tables, _ = self._tables(site, arguments, self._machine(step))
        return [
            table and Address(table, text_of(listed) if table.machine is None and listed is not None else None)
            for table, listed in zip(tables, items[: len(PARTS)], strict=True)
        ]

    def all_addresses(self, step: Step) -> list[Address | None]:
        """Those of the three parts, and then of the rest of STORED."""
        addresses = self.addresses(step)
        completion = addresses[COMPLETION]
        return addresses + [
            Address(completion.table._replace(part=STORED[part]), completion.row)
            if completion and self.scheme.stores(step.site, part)
            else None
            for part in range(DISCOUNT, len(STORED))
        ]

    def _tables_of(self, site: Site, arguments: str, machine: str) -> tuple[list[TableName | None], bool]:
        """Each part's table, and whether any of them depends on the machine state."""
        whole = [self.scheme.needs_whole_state(site, part) for part in range(len(PARTS))]
        tables = [
            TableName(name, site.function.name, site.index, arguments, machine if whole[part] else None)
            if self.scheme.stores(site, part)
            else None
            for part, name in enumerate(PARTS)
        ]
        return tables, any(whole)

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


def _locals(pending: Pending) -> str:
    return f"({text_of(pending.values + pending.heap)})"


def _memory(memory: Memory) -> str:
    return f" [{text_of(memory.globals + memory.heap)}]" if memory.globals or memory.heap else ""
