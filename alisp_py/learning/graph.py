"""The joint process as the kernel sees it: frames, menus and entries by number, added as they are asked for."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, Generic, TypeVar

import numpy as np

from alisp_py.diagnostics import ALispError
from alisp_py.joint.keys import Keys, TableName
from alisp_py.joint.menus import Exit, Menu, Menus, Step
from alisp_py.joint.policy import Table
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.task import Task
from alisp_py.language.machine import Acting, Frame, Pending, Returning
from alisp_py.learning.growable import Growing
from alisp_py.learning.kernel import layout
from alisp_py.learning.kernel.entry_points import entry_point
from alisp_py.learning.kernel.layout import ACTION, EXIT, KNOWN, NONE, NOWHERE, STATE_ROW, Core, Records

MAX_ENTRIES = 50_000_000

K = TypeVar("K", bound=Hashable)


class Numbering(Generic[K]):
    def __init__(self) -> None:
        self.items: list[K] = []
        self._numbers: dict[K, int] = {}

    def __call__(self, item: K) -> int:
        number = self._numbers.setdefault(item, len(self.items))
        if number == len(self.items):
            self.items.append(item)
        return number


class Graph(Growing):
    """Any number of runs can share one."""

    def __init__(self, task: Task, scheme: Scheme) -> None:
        self.task = task
        self.source = Menus(task, scheme)
        self.keys = Keys(self.source)
        self._plain_calls = task.linked.calls_without_choices()
        self.frames = Numbering[tuple[Frame, bool]]()  # and whether it is a start of root
        self.frames((self.source.machine.first, True))
        self.pending, self.returnings = Numbering[Pending](), Numbering[Returning]()
        self.tables, self.rows = Numbering[TableName](), Numbering[str]()
        self.menu_list: list[Menu] = []
        self._menu_numbers: dict[Menu, tuple[int, bool]] = {}  # and whether it or a callee needs the state's row
        self._state_rows: dict[int, int] = {}
        self._option_count = self._widest = 0

        super().__init__()
        self.sizes = np.zeros(1, layout.SIZES)
        self.links, self.entries = np.zeros(1 << 14, layout.LINK), np.zeros(1 << 10, layout.ENTRY)
        self.menus, self.options = np.zeros(1 << 8, layout.MENU), np.zeros(1 << 10, layout.OPTION)
        self.names, self.addresses = np.zeros(len(self.entries), layout.NAME), np.zeros(1 << 12, layout.NAME)
        self.bindings, self.work = np.zeros(1 << 10, layout.INDEX), np.zeros(len(self.options) + 1, layout.INDEX)
        self.ahead = np.zeros(1 << 6, layout.AHEAD)
        self.sizes["entries"], self.entries["tries"][NOWHERE] = NOWHERE + 1, KNOWN
        self._link_count = self.sizes["links"]
        self._put = entry_point("put", self.links, 0, 0, 0, 0, 0)

    @property
    def arrays(self) -> dict[str, Records]:
        return {name: array for name, array in vars(self).items() if name in Core._fields}

    def add_link(self, kind: int, a: int, b: int) -> None:
        """Finds what the kernel has missed."""
        if kind == layout.TO_MENU:
            frame, opening = self.frames.items[a]
            value, stateful = self._number_menu(self.source.menu(frame, b, opening=opening))
            extra = self.state_row(b) if stateful else 0
        else:
            pending = None if a == NONE else self.pending.items[a]
            value, extra = self.frames((self.source.machine.resume(pending, self.returnings.items[b]), a == NONE)), 0
        self._link_count[0] = count = self._link_count[0] + 1
        if 2 * count > len(self.links):
            self.make_room()
        self._put(self.links, kind, a, b, value, extra)

    def state_row(self, state: int) -> int:
        if state not in self._state_rows:
            self._state_rows[state] = self.rows(self.task.states.text(state))
        return self._state_rows[state]

    def make_room(self, entries: int = 0) -> None:
        """Makes sure that so many more entries fit, and those of any one menu."""
        need, sizes, version = entries + 3 * self._widest + 1, self.sizes[0], self.version
        if sizes["entries"] + need > MAX_ENTRIES:
            raise ALispError(f"the tables have passed {MAX_ENTRIES:,} entries", hints=["annotations make them smaller"])
        self.entries = self.grown(self.entries, sizes["entries"] + need)
        self.names = self.grown(self.names, len(self.entries))
        self.bindings = self.grown(self.bindings, sizes["bindings"] + need)
        if 2 * (sizes["links"] + need) > len(self.links):
            old, self.links = self.links, np.zeros(1 << int(2 * (sizes["links"] + need)).bit_length(), layout.LINK)
            entry_point("move_links", old, old)(old, self.links)
            self.version += 1
        if version == self.version and not entries:
            self.ahead = self.grown(self.ahead, len(self.ahead) + 1)

    def packed(self, tables: dict[TableName, Table]) -> tuple[Records, Records]:
        """The tables as names and entries for the kernel to load, with room made for them."""
        lengths = [len(table.rows) for table in tables.values()]
        names, entries = np.zeros(sum(lengths), layout.NAME), np.zeros(sum(lengths), layout.ENTRY)
        names["table"] = np.repeat([*map(self.tables, tables)], lengths)
        names["row"] = [self.rows(row) for table in tables.values() for row in table.rows]
        entries["value"] = np.concatenate([table.values for table in tables.values()])
        entries["count"] = counts = np.concatenate([table.counts for table in tables.values()])
        entries["tries"] = np.where(counts < 0, KNOWN, counts)
        self.make_room(len(entries))
        return names, entries

    def learnt(self) -> tuple[Records, Records]:
        """The names and the entries that have been updated or loaded, in the order of `export`."""
        slots = np.flatnonzero(self.entries["count"][: self.sizes["entries"].item()])
        slots = slots[np.argsort(self.names["table"][slots], kind="stable")]
        return self.names[slots], self.entries[slots]

    def export(self) -> dict[TableName, Table]:
        names, entries = self.learnt()
        numbers, firsts = np.unique(names["table"], return_index=True)
        rows = [self.rows.items[row] for row in names["row"].tolist()]
        values, counts = entries["value"].copy(), entries["count"].copy()
        return {
            self.tables.items[number]: Table(rows[first:last], values[first:last], counts[first:last])
            for number, first, last in zip(
                numbers.tolist(), firsts.tolist(), [*firsts[1:].tolist(), len(rows)], strict=False
            )
        }

    def _number_menu(self, menu: Menu) -> tuple[int, bool]:
        known = self._menu_numbers.get(menu)
        if known:
            return known
        callees = [self._number_menu(each.callee) for each in menu.options if type(each) is Step and each.callee]
        gates = set(menu.gates)
        records = [self._option(each, menu.gates[at], at in gates) for at, each in enumerate(menu.options)]
        addresses = [number for each in menu.options for number in self._addresses(each)]
        stateful = STATE_ROW in addresses[1::2]
        number, first = len(self.menu_list), self._option_count
        self.menu_list.append(menu)
        self._option_count += len(records)
        self._widest = max(self._widest, len(records))
        self.menus, self.options = self.grown(self.menus, number + 1), self.grown(self.options, self._option_count)
        self.work = self.grown(self.work, self._option_count + 1)
        self.addresses = self.grown(self.addresses, 3 * self._option_count)
        self.options[first : self._option_count] = records
        self.addresses.view(np.int32)[6 * first : 6 * self._option_count] = addresses
        flags = bool(callees), bool(menu.exits), len(gates) > 1, stateful
        self.menus[number] = (first, len(records), *flags, False, 0, NONE, 0, 0, 0, 0, 0.0, 0.0)
        known = self._menu_numbers[menu] = number, stateful or any(needs_row for _, needs_row in callees)
        return known

    def _option(self, option: Step | Exit, gate: int, is_gate: bool) -> tuple[Any, ...]:
        action, dropped, has_no_choice = 0, False, False
        if isinstance(option, Exit):
            callee, onward, dropped = EXIT, self.returnings(option.returning), option.dropped
        elif isinstance(option.stop, Acting):
            assert option.action is not None
            callee, onward = ACTION, self.frames((option.stop.after, False))
            action = self.task.actions.number(option.action)
        else:
            assert option.callee
            callee, onward = self._menu_numbers[option.callee][0], self.pending(option.stop.pending)
            has_no_choice = option.site in self._plain_calls
        return callee, action, onward, gate, is_gate, dropped, has_no_choice, False, False, 0.0, 0.0, 0.0

    def _addresses(self, option: Step | Exit) -> list[int]:
        """The numbers of the table and the row, for each of the three parts."""
        numbers: list[int] = []
        for address in (None,) * 3 if isinstance(option, Exit) else self.keys.addresses(option):
            if address:
                numbers += self.tables(address.table), STATE_ROW if address.row is None else self.rows(address.row)
            else:
                numbers += NONE, 0
        return numbers
