"""The joint process as the kernel sees it: frames, menus and entries by number, added as they are asked for."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from alisp_py.cached import cached_property
from alisp_py.diagnostics import ALispError
from alisp_py.joint.keys import Address, Keys, TableName
from alisp_py.joint.menus import Exit, Menu, Menus, Step
from alisp_py.joint.policy import Table
from alisp_py.joint.schemes import DISCOUNT, EXTERNAL, STORED, Scheme
from alisp_py.joint.task import Task
from alisp_py.language.ir import Call, Function
from alisp_py.language.machine import Acting, Frame, Pending, Returning
from alisp_py.learning.growable import Growable
from alisp_py.learning.kernel import layout
from alisp_py.learning.kernel.entry_points import entry_point
from alisp_py.learning.kernel.layout import ACTION, EXIT, KNOWN, NONE, NOWHERE, STATE_ROW, Core, Records

MAX_ENTRIES = 50_000_000
NO_MENU = Menu((), (), (), False, (), None)  # stands for a menu that only the kernel has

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


class Option(NamedTuple):
    """The fields of the kernel's OPTION that never change."""

    callee: int
    action: int = 0
    onward: int = 0
    gate: int = NONE
    is_gate: bool = False
    dropped: bool = False
    has_no_choice: bool = False
    sees_beyond: bool = False
    has_pseudo_reward: bool = False
    takes_total: bool = False


_UNEVALUATED_OPTION = np.zeros((), layout.OPTION).item()[len(Option._fields) :]
_UNEVALUATED_MENU = np.zeros((), layout.MENU).item()[list(layout.MENU.fields or ()).index("idles") :]


class Graph(Growable):
    """Any number of runs can share one."""

    def __init__(self, task: Task, scheme: Scheme, menus: type[Menus] = Menus) -> None:
        self.task = task
        self.source = menus(task, scheme)
        self.keys = Keys(self.source)
        linked = task.linked
        self.has_pseudo_rewards = scheme.decomposed and linked.has_pseudo_rewards
        stores_discounts = scheme.factored and any(function.is_callee for function in linked.functions)
        self.parts = len(STORED) if self.has_pseudo_rewards or stores_discounts else DISCOUNT
        self._calls_without_choices = linked.calls_without_choices()
        self._pooling_externals = linked.with_callers(each for each in linked.functions if self._pools_externals(each))
        self.frames = Numbering[tuple[Frame, bool]]()  # and whether it is a start of root
        self.frames((self.source.machine.first, True))
        self.pending, self.returnings = Numbering[Pending](), Numbering[Returning]()
        self.tables, self.rows = Numbering[TableName](), Numbering[str]()
        self.menu_list: list[Menu] = []
        self._menu_numbers: dict[Menu, int] = {}
        self._shapes: dict[bytes, int] = {}
        self._shape_of: list[int] = []
        self._stateful: list[bool] = []
        self._state_rows: dict[int, int] = {}
        self._pseudo_rewards = Numbering[float]()
        self._option_count = 0

        super().__init__()
        self.sizes = np.zeros(1, layout.SIZES)
        self.links, self.entries = np.zeros(1 << 14, layout.LINK), np.zeros(1 << 10, layout.ENTRY)
        self.menus, self.options = np.zeros(1 << 8, layout.MENU), np.zeros(1 << 10, layout.OPTION)
        self.names, self.addresses = np.zeros(len(self.entries), layout.NAME), np.zeros(self.parts << 10, layout.NAME)
        self.bindings, self.work = np.zeros(1 << 10, layout.INDEX), np.zeros(len(self.options) + 1, layout.INDEX)
        self.ahead, self.pseudo_rewards = np.zeros(1 << 6, layout.AHEAD), np.zeros(1, layout.FLOAT)
        self.situations, self.slots = np.zeros(1 << 8, layout.SITUATION), np.zeros(1 << 10, layout.SLOT)
        self.edges, self.step_sizes = np.zeros(1 << 10, layout.EDGE), np.zeros(0, layout.STEP_SIZE)
        self.sizes[["entries", "situations", "slots", "edges"]] = 1  # number 0 of each has a meaning of its own
        self.sizes["parts"], self.sizes["factored"] = self.parts, scheme.factored
        self.entries[NOWHERE] = 0.0, -1, KNOWN
        self._link_count = self.sizes.view(np.int64).data  # its first field, as a Python integer
        self._put = entry_point("put", self.links, 0, 0, 0, 0, 0)

    @property
    def arrays(self) -> dict[str, Records]:
        return {name: each for name, each in vars(self).items() if name in Core._fields}

    @cached_property
    def forgets_callers(self) -> bool:
        """Whether the entries of some subroutine may serve calls that go on in different ways after it."""
        linked = self.task.linked
        calls = [site for function in linked.running() for site in function.sites if isinstance(site, Call)]
        callees = Counter(callee for call in calls for callee in linked.callees(call))
        return any(callees[each] > 1 or (callees[each] and each.parameters) for each in self._pooling_externals)

    def used(self, name: str) -> Records:
        """The part in use of the entries, the situations, the slots or the edges."""
        return getattr(self, name)[: self.sizes[name].item()]

    def add_link(self, kind: int, a: int, b: int) -> None:
        """Finds what the kernel has missed."""
        extra = 0
        if kind == layout.TO_MENU:
            frame, opening = self.frames.items[a]
            value = self._number_menu(self.source.menu(frame, b, opening=opening))
            extra = self.state_row(b) if self._stateful[value] else 0
        elif kind == layout.TO_FRAME:
            pending = None if a == NONE else self.pending.items[a]
            value = self.frames((self.source.machine.resume(pending, self.returnings.items[b]), a == NONE))
        else:
            paid = self.source.pseudo_reward(self._step(a), b)
            value = self._pseudo_rewards(paid)
            self.pseudo_rewards = self.grown(self.pseudo_rewards, value + 1)
            self.pseudo_rewards[value] = paid
        self.put_link(kind, a, b, value, extra)

    def put_link(self, kind: int, a: int, b: int, value: int, extra: int = 0) -> None:
        self._link_count[0] = count = self._link_count[0] + 1
        if 2 * count > len(self.links):
            self.make_room(0)
        self._put(self.links, kind, a, b, value, extra)

    def state_row(self, state: int) -> int:
        if state not in self._state_rows:
            self._state_rows[state] = self.rows(self.task.states.text(state))
        return self._state_rows[state]

    def make_room(self, more: int, *, counts: bool = True) -> None:
        """Makes sure that so many more of everything fit."""
        sizes = self.sizes[0]
        if sizes["entries"] + more > MAX_ENTRIES:
            raise ALispError(f"the tables have passed {MAX_ENTRIES:,} entries", hints=["annotations make them smaller"])
        for name in ("entries", "bindings", "situations", "slots", "edges") if counts else ("entries",):
            setattr(self, name, self.grown(getattr(self, name), sizes[name] + more))
        self.names = self.grown(self.names, len(self.entries))
        if len(self.step_sizes):
            self.keep_step_sizes()
        if 2 * (sizes["links"] + more) > len(self.links):
            old, self.links = self.links, np.zeros(1 << int(2 * (sizes["links"] + more)).bit_length(), layout.LINK)
            entry_point("move_links", old, old)(old, self.links)
            self.version += 1

    def keep_step_sizes(self) -> None:
        """Only temporal differences need them."""
        self.step_sizes = self.grown(self.step_sizes, len(self.entries))

    def widen_ahead(self) -> None:
        self.ahead = self.grown(self.ahead, len(self.ahead) + 1)

    def packed(self, tables: dict[TableName, Table]) -> tuple[Records, Records]:
        """The tables as the kernel's names and entries."""
        lengths = [len(table.rows) for table in tables.values()]
        names, entries = np.zeros(sum(lengths), layout.NAME), np.zeros(sum(lengths), layout.ENTRY)
        names["table"] = np.repeat([*map(self.tables, tables)], lengths)
        names["row"] = [self.rows(row) for table in tables.values() for row in table.rows]
        entries["value"] = np.concatenate([table.values for table in tables.values()])
        entries["count"] = counts = np.concatenate([table.counts for table in tables.values()])
        entries["visits"] = np.where(counts < 0, KNOWN, counts)
        return names, entries

    def export(self) -> dict[TableName, Table]:
        """The entries that have been learnt or loaded."""
        learnt = np.flatnonzero(self.used("entries")["count"])[NOWHERE + 1 :]
        learnt = learnt[np.argsort(self.names["table"][learnt], kind="stable")]
        numbers, firsts = np.unique(self.names["table"][learnt], return_index=True)
        rows = list(map(self.rows.items.__getitem__, self.names["row"][learnt].tolist()))
        values, counts = self.entries["value"][learnt], self.entries["count"][learnt]
        return {
            self.tables.items[number]: Table(rows[first:last], values[first:last], counts[first:last])
            for number, first, last in zip(
                numbers.tolist(), firsts.tolist(), [*firsts[1:].tolist(), len(rows)], strict=False
            )
        }

    def add_menu(self, options: Sequence[Option], addresses: Sequence[int], menu: Menu = NO_MENU) -> int:
        """Numbers a menu after its callees. `addresses` has a table and a row for each part of each option."""
        number, first = len(self.menu_list), self._option_count
        self._option_count = last = first + len(options)
        if number == len(self.menus) or last > len(self.options):
            self.menus, self.options = self.grown(self.menus, number + 1), self.grown(self.options, last)
            self.work = self.grown(self.work, len(self.options) + 1)
            self.addresses = self.grown(self.addresses, self.parts * len(self.options))
        calls = exits = gated = False
        stateful, key = STATE_ROW in addresses[1::2], array("i", addresses)
        self.addresses.view(np.int32)[2 * self.parts * first : 2 * self.parts * last] = key
        for at, option in enumerate(options, first):
            self.options[at], callee = option + _UNEVALUATED_OPTION, option.callee
            if callee >= 0:
                calls, stateful, callee = True, stateful or self._stateful[callee], self._shape_of[callee]
            exits, gated = exits or callee == EXIT, gated or option.is_gate
            key.extend((callee, option.gate, option.dropped))
        shape = self._shapes.setdefault(key.tobytes(), number)
        self.menus[number] = first, len(options), shape, calls, exits, gated, stateful, *_UNEVALUATED_MENU
        self.menu_list.append(menu)
        self._shape_of.append(shape)
        self._stateful.append(stateful)
        return number

    def _number_menu(self, menu: Menu) -> int:
        number = self._menu_numbers.get(menu)
        if number is None:
            gates = set(menu.gates)
            options = [self._option(each, menu.gates[at], at in gates) for at, each in enumerate(menu.options)]
            addresses = [number for each in menu.options for number in self.address_numbers(self.addresses_of(each))]
            number = self._menu_numbers[menu] = self.add_menu(options, addresses, menu)
        return number

    def _option(self, option: Step | Exit, gate: int, is_gate: bool) -> Option:
        if isinstance(option, Exit):
            return Option(EXIT, 0, self.returnings(option.returning), gate, is_gate, option.dropped)
        if isinstance(option.stop, Acting):
            numbers = ACTION, self.task.actions.number(option.action), self.frames((option.stop.after, False))
        else:
            assert option.callee
            numbers = self._number_menu(option.callee), 0, self.pending(option.stop.pending)
        return Option(*numbers, gate, is_gate, False, *self.traits(option))

    def traits(self, step: Step) -> tuple[bool, bool, bool, bool]:
        """The last fields of its Option."""
        pays = self.has_pseudo_rewards and step.site.pseudo_reward is not None
        if isinstance(step.stop, Acting):
            return False, False, pays, False
        sees_beyond = step.stop.callee.point.routine.function not in self._pooling_externals
        return step.site in self._calls_without_choices, sees_beyond, pays, not self.source.scheme.decomposed

    def _pools_externals(self, function: Function) -> bool:
        return not all(self.source.scheme.needs_whole_state(site, EXTERNAL) for site in function.sites)

    def addresses_of(self, option: Step | Exit) -> Sequence[Address | None]:
        if isinstance(option, Exit):
            return (None,) * self.parts
        return self.keys.all_addresses(option) if self.parts > DISCOUNT else self.keys.addresses(option)

    def address_numbers(self, addresses: Sequence[Address | None]) -> list[int]:
        """The numbers of the table and the row, for each part."""
        numbers: list[int] = []
        for address in addresses:
            if address:
                numbers += self.tables(address.table), STATE_ROW if address.row is None else self.rows(address.row)
            else:
                numbers += NONE, 0
        return numbers

    def _step(self, option: int) -> Step:
        firsts = self.menus["first"][: len(self.menu_list)]
        number = int(np.searchsorted(firsts, option, side="right")) - 1
        step = self.menu_list[number].options[option - firsts[number]]
        assert isinstance(step, Step)
        return step
