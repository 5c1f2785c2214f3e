"""A finite graph for a program whose observations or frames are ever new.

Python keeps the real frames. The kernel sees only *outlines*: the menus ahead, with nothing of their options but the
names of their values. Its frames are positions among those menus, and its actions are paths through them.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from operator import attrgetter
from typing import Any, NamedTuple

from alisp_py.diagnostics import ALispError
from alisp_py.joint.keys import Address, TableName
from alisp_py.joint.menus import Exit, Menu, Menus, Step
from alisp_py.joint.policy import Table
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.symbolic.menus import SymbolicMenus, may_be_symbolic
from alisp_py.joint.task import Task
from alisp_py.language.ir import Site
from alisp_py.language.machine import GrowthError
from alisp_py.learning.graph import NO_MENU, Graph, Numbering, Option
from alisp_py.learning.kernel.layout import ACTION, EXIT, NONE, TO_FRAME, TO_MENU

MAX_OUTLINES = 200_000
MAX_PATHS = 50_000  # to an action, from one state
UNSTORED = Address(TableName("completion", "", 0, "", None), "")  # one entry for all, so that the kernel may explore
_SHAPE = attrgetter("shape")

Path = tuple[int, tuple[int, ...]]  # to an action: a position, and the index of an option at each level


class Shape(NamedTuple):
    """A menu in outline. An option's `callee` is the number of a shape, and its `onward` tells its site."""

    options: tuple[Option, ...]
    names: tuple[Any, ...]  # of each option's values


@dataclass(slots=True)
class Outline:
    shapes: tuple[int, ...]
    menus: list[int] = field(default_factory=list)  # the kernel's, for each position
    paths: list[Path] = field(default_factory=list)
    number: int = 0
    stateful: bool = False
    chooses: bool = False  # some menu in it has more than one option


class OutlineGraph(Graph):
    """Without `stores`, there are no tables: choices, if there are any, can only be made at random."""

    def __init__(self, task: Task, scheme: Scheme, *, stores: bool = True) -> None:
        super().__init__(task, scheme, SymbolicMenus if may_be_symbolic(task, scheme) else Menus)
        self.stores = stores
        if (scheme.neural or not stores) and not task.linked.uses_cells:
            self.source.machine.deferred = set(_sites_of(task))
        self.shapes = Numbering[Shape]()
        self.outlines: dict[tuple[int, ...], Outline] = {}
        self._examples: dict[int, Menu] = {}  # of each shape
        self._described: dict[Hashable, int] = {}
        self._sites = {site: number for number, site in enumerate(_sites_of(task))}
        self._states = Numbering[tuple[int, Any]]()  # an outline's number, and the state's values if it needs them
        self._numbered: list[tuple[Outline, int]] = []  # for each of those, with the number of the state's row

    def export(self) -> dict[TableName, Table]:
        return {name: table for name, table in super().export().items() if name != UNSTORED.table}

    def outline(self, ahead: Sequence[Menu]) -> Outline:
        shapes = tuple(map(_SHAPE, ahead))
        if None in shapes:
            shapes = tuple([self._shape(menu) if menu.shape is None else menu.shape for menu in ahead])
        return self.outlines.get(shapes) or self.add_outline(shapes)

    def state(self, outline: Outline, snapshot: int) -> int:
        """The kernel's state."""
        if not outline.stateful:
            return outline.number
        number = self._states((outline.number, self.task.states.key(snapshot)))
        if number == len(self._numbered):
            self._numbered.append((outline, self.rows(self.task.states.text(snapshot))))
        return number

    def add_outline(self, shapes: tuple[int, ...]) -> Outline:
        if len(self.outlines) >= MAX_OUTLINES:
            raise GrowthError(
                f"the program has offered more than {MAX_OUTLINES:,} different sets of options",
                hints=["if an annotation lists a number that keeps changing, `bucket` it, or use the neural learner"],
            )
        outline, positions = Outline(shapes, number=len(self._numbered)), count(1)
        first = len(self.menu_list)
        outline.menus = [self._add_tree(outline, shape, (at, ()), positions) for at, shape in enumerate(shapes)]
        outline.stateful = bool(self.menus["stateful"][outline.menus].any())
        outline.chooses = bool((self.menus["count"][first : len(self.menu_list)] > 1).any())
        self._states((outline.number, None))
        self._numbered.append((outline, 0))
        self.outlines[shapes] = outline
        return outline

    def add_link(self, kind: int, a: int, b: int) -> None:
        """An exit's number is the position that it returns to. An option's pseudo-reward is kept at its own number."""
        if kind == TO_MENU:
            outline, row = self._numbered[b]
            self.put_link(kind, a, b, outline.menus[a], row)
        else:
            self.put_link(kind, a, b, b if kind == TO_FRAME else a)

    def _names(self, menu: Menu) -> tuple[Any, ...]:
        """What tells the values of each option from all others."""
        if not self.stores:
            return (None,) * len(menu.options)
        return tuple([tuple(self.addresses_of(each)) for each in menu.options])

    def _address_numbers(self, names: Any) -> list[int]:
        return self.address_numbers(names or [None, UNSTORED, *[None] * (self.parts - 2)])

    def _added(self, number: int, shape: int) -> None:
        """Tells a subclass of a new menu, after those of its callees."""

    def _shape(self, menu: Menu) -> int:
        key: list[Any] = [menu.gates, names := self._names(menu)]
        for option in menu.options:
            if type(option) is Step:
                callee = option.callee
                key += option.stop.end, callee and (self._shape(callee) if callee.shape is None else callee.shape)
            elif type(option) is Exit:
                key.append(option.dropped)
        number = self._described.get(described := tuple(key))
        if number is None:
            options = [self._outlined(option, at, menu) for at, option in enumerate(menu.options)]
            number = self._described[described] = self.shapes(Shape(tuple(options), names))
            self._examples.setdefault(number, menu)
        menu.shape = number
        return number

    def _outlined(self, option: Step | Exit, index: int, menu: Menu) -> Option:
        gates = menu.gates[index], index in menu.gates
        if isinstance(option, Exit):
            return Option(EXIT, 0, 0, *gates, option.dropped)
        callee = option.callee.shape if option.callee else ACTION
        return Option(callee, 0, self._sites.get(option.site, 0), *gates, False, *self.traits(option))

    def _add_tree(self, outline: Outline, number: int, path: Path, positions: Iterator[int]) -> int:
        """Gives the outline a menu of its own for a shape, and so for each of its callees."""
        shape, options, addresses = self.shapes.items[number], [], []
        for index, (option, names) in enumerate(zip(shape.options, shape.names, strict=False)):
            onward = path[0], (*path[1], index)
            if option.callee == EXIT:
                options.append(option._replace(onward=next(positions)))
            elif option.callee == ACTION:
                options.append(option._replace(action=len(outline.paths), onward=0))
                outline.paths.append(onward)
            else:
                callee = self._add_tree(outline, option.callee, onward, count())
                options.append(option._replace(callee=callee, onward=0))
            addresses += [NONE, 0] * self.parts if option.callee == EXIT else self._address_numbers(names)
        if len(outline.paths) > MAX_PATHS:
            raise ALispError(
                f"the program offers more than {MAX_PATHS:,} ways to its next action",
                hints=["where observations never repeat, each is worked out at every step: nest fewer choices"],
            )
        menu = self.add_menu(options, addresses, self._examples.get(number, NO_MENU))
        self.pseudo_rewards = self.grown(self.pseudo_rewards, len(self.options))
        self._added(menu, number)
        return menu


def _sites_of(task: Task) -> Iterator[Site]:
    return (site for function in task.linked.functions for site in function.sites)
