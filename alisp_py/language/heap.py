"""Shared variables, in and out of immutable machine states.

A running function holds mutable cells. A stopped one holds their numbers, and a *heap*
of their contents. Numbering cells in the order found makes equal states look equal, and drops garbage.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from alisp_py.language.values import Cell, Closure, Unwind
from alisp_py.syntax.data import Cons, Value, lisp_list, split

Values = tuple[Value, ...]


@dataclass(frozen=True)
class CellNumber:
    number: int

    def __repr__(self) -> str:
        return f"#{self.number}"


def freeze(values: Values, cells: list[Cell], first: int = 0) -> tuple[Values, Values]:
    """The values with numbers for cells, and the contents of the cells from `first` on. Adds to `cells`."""
    numbers = {cell: number for number, cell in enumerate(cells)}

    def refer(cell: Cell) -> CellNumber:
        if cell not in numbers:
            numbers[cell] = len(cells)
            cells.append(cell)
        return CellNumber(numbers[cell])

    frozen = tuple(_replace(value, Cell, refer) for value in values)
    heap: list[Value] = []
    while first + len(heap) < len(cells):
        heap.append(_replace(cells[first + len(heap)].value, Cell, refer))
    return frozen, tuple(heap)


def thaw(values: Values, heap: Values, cells: list[Cell]) -> Values:
    """The values with cells for their numbers. Adds a new cell to `cells` for each content of the heap."""
    fresh = [Cell() for _ in heap]
    cells += fresh
    thawed = [_replace(value, CellNumber, lambda cell: cells[cell.number]) for value in (*heap, *values)]
    for cell, content in zip(fresh, thawed, strict=False):
        cell.value = content
    return tuple(thawed[len(heap) :])


def _replace(value: Value, kind: type, by: Callable[[Value], Value]) -> Value:
    """A copy with everything of one kind replaced. What holds none stays the same object."""
    if type(value) is kind:
        return by(value)
    if isinstance(value, Cons):
        items, tail = split(value)
        parts = [*items, tail]
    elif isinstance(value, Closure | Unwind):
        parts = list(value.captured if isinstance(value, Closure) else value)
    else:
        return value
    new = [_replace(part, kind, by) for part in parts]
    if all(after is before for after, before in zip(new, parts, strict=True)):
        return value
    if isinstance(value, Cons):
        return lisp_list(new[:-1], new[-1])
    return Closure(value.function, tuple(new)) if isinstance(value, Closure) else Unwind(*new)
