"""Taking a user's form apart for its expansion, with the position of each piece."""

from __future__ import annotations

import re
from collections.abc import Iterator

from alisp_py.diagnostics import ALispError, Span
from alisp_py.syntax.data import Builtin, Cons, Located, Symbol, Value, brief, is_keyword


def span_of(form: Value) -> Span | None:
    return form.span if isinstance(form, Located) else None


def spelling(name: Symbol, form: Span) -> Span:
    """Where a form first spells a name. Macros pass names on without their positions."""
    found = re.search(rf"(?<![^\s(',@]){re.escape(name.name)}(?![^\s()])", form.text, re.IGNORECASE)
    return Span(form.source, *(form.start + end for end in found.span())) if found else form


def cells(items: Value) -> list[Cons]:
    """The pairs that make up a proper list. Unlike its atoms, they know where they stand."""
    found = []
    rest = items
    while isinstance(rest, Cons):
        found.append(rest)
        rest = rest.cdr
    if rest is not None:
        raise ALispError(f"expected a list, but found {brief(items)}", span_of(items))
    return found


def symbols_in(form: Value) -> Iterator[Symbol]:
    """From left to right. Shared lists are visited once, as a macro can share them exponentially often."""
    pending, seen = [form], set()
    while pending:
        form = pending.pop()
        if isinstance(form, Symbol):
            yield form
        elif isinstance(form, Cons) and id(form) not in seen:
            seen.add(id(form))
            pending += form.cdr, form.car


def element_span(cell: Cons) -> Span | None:
    return cell.car_span if isinstance(cell, Located) else None


def expression(cell: Cons) -> Value:
    """The form in a cell. A variable is wrapped in a `progn` that carries its position into the expansion."""
    span = element_span(cell)
    if span is None or not isinstance(cell.car, Symbol) or is_keyword(cell.car):
        return cell.car
    return Located(Builtin("progn"), Located(cell.car, None, span, span), span, span)


def expressions(forms: Value) -> list[Value]:
    return [expression(cell) for cell in cells(forms)]


def shaped(items: Value, minimum: int, maximum: int | None, shape: str, near: Span | None = None) -> list[Cons]:
    """The cells of a list, which must have as many elements as `shape` shows."""
    if items is None or isinstance(items, Cons):
        found = cells(items)
        if minimum <= len(found) and (maximum is None or len(found) <= maximum):
            return found
    raise ALispError(f"expected {shape}, but found {brief(items)}", span_of(items) or near)


def variable(name: Value, near: Span | None = None) -> Symbol:
    if not isinstance(name, Symbol) or is_keyword(name):
        raise ALispError(f"{brief(name)} cannot name a variable", span_of(name) or near)
    return name
