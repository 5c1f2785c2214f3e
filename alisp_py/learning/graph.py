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
from alisp_py.learning import layout
from alisp_py.learning.entry_points import entry_point
from alisp_py.learning.growing import Growing
from alisp_py.learning.layout import ACTION, EXIT, KNOWN, NONE, NOWHERE, STATE_ROW, Records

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
        self.links, self.entries = np.zeros(1 << 12, layout.LINK), np.zeros(1 << 10, layout.ENTRY)
        self.menus, self.options = np.zeros(1 << 8, layout.MENU), np.zeros(1 << 10, layout.OPTION)
        self.bindings, self.work = np.zeros(1 << 10, np.uint32), np.zeros(len(self.options) + 1, np.uint32)
        self.ahead = np.zeros(1 << 6, layout.AHEAD)
        self.sizes["entries"], self.entries["tries"][NOWHERE] = NOWHERE + 1, KNOWN
        self._link_count = self.sizes["links"]
        self._put = entry_point("put", self.links, 0, 0, 0, 0, 0)

    @property
    def arrays(self) -> tuple[Records, ...]:
        return self.sizes, self.links, self.menus, self.options, self.bindings, self.entries, self.work, self.ahead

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
        self.bindings = self.grown(self.bindings, sizes["bindings"] + need)
        if 2 * (sizes["links"] + need) > len(self.links):
            old, self.links = self.links, np.zeros(1 << int(2 * (sizes["links"] + need)).bit_length(), layout.LINK)
            entry_point("move_links", old, old)(old, self.links)
            self.version += 1
        if version == self.version and not entries:
            self.ahead = self.grown(self.ahead, len(self.ahead) + 1)

    def packed(self, tables: dict[TableName, Table]) -> Records:
        """The tables as entries for the kernel to load, with room made for them."""
        entries = np.zeros(sum(len(table.rows) for table in tables.values()), layout.ENTRY)
        entries["table"] = np.repeat([*map(self.tables, tables)], [len(table.rows) for table in tables.values()])
        entries["row"] = [self.rows(row) for table in tables.values() for row in table.rows]
        entries["value"] = np.concatenate([table.values for table in tables.values()])
        entries["count"] = counts = np.concatenate([table.counts for table in tables.values()])
        entries["tries"] = np.where(counts < 0, KNOWN, counts)
        self.make_room(len(entries))
        return entries

    def learnt(self) -> Records:
        """The entries that have been updated or loaded, in the order of `export`."""
        entries = self.entries[self.entries["count"] != 0]
        return entries[np.argsort(entries["table"], kind="stable")]

    def export(self) -> dict[TableName, Table]:
        entries = self.learnt()
        numbers, firsts = np.unique(entries["table"], return_index=True)
        rows = [self.rows.items[row] for row in entries["row"].tolist()]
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
        stateful = any(STATE_ROW in record[-1] for record in records)
        number, first = len(self.menu_list), self._option_count
        self.menu_list.append(menu)
        self._option_count += len(records)
        self._widest = max(self._widest, len(records))
        self.menus, self.options = self.grown(self.menus, number + 1), self.grown(self.options, self._option_count)
        self.work = self.grown(self.work, self._option_count + 1)
        self.options[first : self._option_count] = records
        flags = bool(callees), bool(menu.exits), len(gates) > 1, stateful
        self.menus[number] = (first, len(records), *flags, False, 0, NONE, 0, 0, 0, 0, 0.0, 0.0)
        known = self._menu_numbers[menu] = number, stateful or any(needs_row for _, needs_row in callees)
        return known

    def _option(self, option: Step | Exit, gate: int, is_gate: bool) -> tuple[Any, ...]:
        tables, rows, action = [NONE] * 3, [0] * 3, 0
        if isinstance(option, Exit):
            callee, onward = EXIT, self.returnings(option.returning)
        else:
            for part, address in enumerate(self.keys.addresses(option)):
                if address:
                    tables[part] = self.tables(address.table)
                    rows[part] = STATE_ROW if address.row is None else self.rows(address.row)
            if isinstance(option.stop, Acting):
                assert option.action is not None
                callee, onward = ACTION, self.frames((option.stop.after, False))
                action = option.action - self.task.environment.actions.start
            else:
                assert option.callee
                callee, onward = self._menu_numbers[option.callee][0], self.pending(option.stop.pending)
        dropped = isinstance(option, Exit) and option.dropped
        has_no_choice = isinstance(option, Step) and option.site in self._plain_calls
        return callee, action, onward, gate, is_gate, dropped, has_no_choice, False, False, 0.0, 0.0, 0.0, tables, rows
