"""The names of table entries. They are text made of names and values, so they outlast a process."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from alisp_py.joint.blanks import BLANK, Blanks
from alisp_py.joint.entry_text import text_of
from alisp_py.joint.menus import Menus, Picks, Step
from alisp_py.joint.schemes import COMPLETION, DISCOUNT, STORED, Scheme
from alisp_py.language.ir import PARTS, Site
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
        self.blanks = Blanks(menus.machine, menus.varying, neural=self.scheme.neural)
        self._stack = lru_cache(REMEMBERED)(self._stack_of)
        self._tables = lru_cache(REMEMBERED)(self._tables_of)

    def addresses(self, step: Step) -> list[Address | None]:
        """Where each part of the step's value is stored, if anywhere."""
        site, arguments, items = step.site, self.arguments(step), step.stop.items
        tables, needs_machine = self._tables(site, arguments, "")
        if needs_machine:
            machine = self._machine(step)
            tables, _ = self._tables(site, self.arguments(step, machine), machine)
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

    def arguments(self, step: Step, machine: str = "") -> str:
        """The action taken or the arguments passed. If the name has blanks, the choices that led to it follow."""
        if not isinstance(step.stop, Acting):
            text = text_of(self.blanks.arguments(step.stop))
        elif type(step.action) is not int and self.blanks.varies(step.site.operands[0]):
            text = BLANK.name
        else:
            text = self.task.action_text(step.action)
        return text + _picked(step.picks) if step.picks and BLANK.name in text + machine else text

    def _machine(self, step: Step) -> str:
        if isinstance(step.stop, Acting):
            after = step.stop.after
            return f"{self._stack(after.caller)}({text_of(self.blanks.frame(after))}){self._memory(after.memory)}"
        pending = step.stop.pending
        return f"{self._stack(pending.caller)}{self._locals(pending)}{self._memory(step.stop.callee.memory)}"

    def _stack_of(self, pending: Pending | None) -> str:
        if pending is None:
            return ""
        return f"{self._stack(pending.caller)}{pending.site.function.name}.{pending.site.index}{self._locals(pending)} "

    def _locals(self, pending: Pending) -> str:
        return f"({text_of(self.blanks.pending(pending))}){_picked(pending.picks)}"

    def _memory(self, memory: Memory) -> str:
        return f" [{text_of(self.blanks.memory(memory))}]" if memory.globals or memory.heap else ""


def _picked(picks: Picks) -> str:
    return "".join([f" {choice.label}={index}" for choice, index in picks])
