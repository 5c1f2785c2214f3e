"""The names in one section of a source: where each stands, and which local binding it means.

The compiler cannot tell this, as expansion drops the positions of names and stops at the first fault.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

from alisp_py.syntax.data import Builtin, Located, Symbol, Value, is_keyword
from alisp_py.syntax.loop_keywords import BINDERS, JOINERS, RANGE_WORDS, word_of
from alisp_py.syntax.recovery import REMEMBERED_SECTIONS, forms_in

# A quoted name may be an action. An annotation's item is a local variable, else a feature, else a global.
Namespace: TypeAlias = Literal["function", "variable", "block", "label", "quoted", "item", "keyword", "file"]

_TAKE_FUNCTIONS = {"funcall", "apply", "mapcar", "mapc", "mapcan", "reduce", "some", "every", "notany", "notevery"}
_LOOP_BINDERS = {*BINDERS, "into"}
_LOOP_STARTERS = {"in", "on", "repeat", *RANGE_WORDS}
_LOOP_WORDS_ALONE = {*JOINERS, "fixnum", "float"}


class Occurrence(NamedTuple):
    """`binder` is where the local binding that it means starts. `definer` is the form that makes it a definition."""

    name: str
    namespace: Namespace
    start: int
    end: int
    binder: int | None = None
    definer: Located | None = None
    is_keyword_parameter: bool = False


_Scope: TypeAlias = Mapping[tuple[Namespace, str], int | None]
_Cells: TypeAlias = Sequence[Located]


@lru_cache(REMEMBERED_SECTIONS)
def occurrences_in(section: str) -> list[Occurrence]:
    resolver = _Resolver()
    for form, span in forms_in(section):
        resolver.form(Located(form, None, span, span), {})
    return sorted(resolver.found, key=lambda each: each.start)


def cells_of(form: Value) -> list[Located]:
    """A list's pairs, whose `car_span` places each element. Anything else has none."""
    found: list[Located] = []
    while isinstance(form, Located):
        if found and isinstance(form.car, Builtin):  # the tail in (a . ,b)
            form = Located(form, None, form.span, form.span)
        found.append(form)
        form = form.cdr
    return found


def _name(value: Value) -> str:
    return value.name if isinstance(value, Symbol) and not is_keyword(value) else ""


def _parts(cell: Located) -> list[Located]:
    """Those of a binding, which is a bare name or a list that starts with one."""
    return cells_of(cell.car) or [cell]


class _Resolver:
    def __init__(self) -> None:
        self.found: list[Occurrence] = []
        self.macro_scopes: list[_Scope] = []  # of the enclosing backquotes

    def use(self, cell: Located, namespace: Namespace, scope: _Scope, definer: Located | None = None) -> None:
        """With a `definer`, this is where the name is defined for the whole program."""
        if name := _name(cell.car):
            binder = None if definer else scope.get(("variable" if namespace == "item" else namespace, name))
            self.found.append(Occurrence(name, namespace, *cell.car_span[1:], binder, definer))
        else:
            self.form(cell, scope)

    def bind(self, cell: Located, namespace: Namespace, definer: Located, scope: _Scope) -> _Scope:
        """The scope with this name added."""
        if not (name := _name(cell.car)):
            self.form(cell, scope)
            return scope
        _, start, end = cell.car_span
        self.found.append(Occurrence(name, namespace, start, end, start, definer))
        return {**scope, (namespace, name): start}

    def body(self, cells: _Cells, scope: _Scope) -> None:
        for cell in cells:
            self.form(cell, scope)

    def form(self, cell: Located, scope: _Scope) -> None:
        if is_keyword(cell.car):
            self.found.append(Occurrence(cell.car.name, "keyword", *cell.car_span[1:]))
        elif _name(cell.car):
            self.use(cell, "variable", scope)
        elif isinstance(cell.car, Located):
            head, *operands = cells_of(cell.car)
            self.use(head, "function", scope)
            if isinstance(head.car, Located) and operands and is_keyword(operands[0].car):
                self.annotations(operands, scope)
            elif ("function", _name(head.car)) in scope:
                self.body(operands, scope)
            elif operands:
                self.operation(cell.car, _name(head.car), operands, scope)

    def operation(self, form: Located, operator: str, operands: _Cells, scope: _Scope) -> None:
        first, *rest = operands
        match operator:
            case "quote":
                self.data(first, scope)
            case "quasiquote":
                self.macro_scopes.append(scope)
                self.form(first, {})
                self.macro_scopes.pop()
            case "unquote" | "unquote-splicing" if self.macro_scopes:
                outer = self.macro_scopes.pop()
                self.form(first, outer)
                self.macro_scopes.append(outer)
            case "function" | "call":
                self.use(first, "function", scope)
                self.body(rest, scope)
            case "spawn" if rest:
                self.use(rest[0], "function", scope)
                self.body([first, *rest[1:]], scope)
            case _ if operator in _TAKE_FUNCTIONS and _quoted(first):
                self.use(_quoted(first)[0], "function", {})
                self.body(rest, scope)
            case "choice" | "choose" | "tune":
                self.use(first, "label", scope, form)
                self.body(rest, scope)
            case "cond":
                self.body([part for clause in operands for part in _parts(clause)], scope)
            case "case" | "ecase" | "typecase" | "etypecase":
                self.form(first, scope)
                for keys, *body in map(_parts, rest):
                    self.data(keys, scope)
                    self.body(body, scope)
            case "the":
                self.body(rest, scope)
            case "declare":
                self.body([name for each in operands for name in cells_of(each.car)[1:]], scope)
            case "return-from":
                self.use(first, "block" if ("block", _name(first.car)) in scope else "function", scope)
                self.body(rest, scope)
            case "include" | "import" | "environment":
                if isinstance(first.car, str):
                    self.found.append(Occurrence(first.car, "file", *first.car_span[1:], None, form))
            case "defactions":
                for each in operands:
                    self.use(each, "quoted", scope, form)
            case "defstate":
                for each in operands:
                    self.use(each, "function", scope)
            case "defun" | "defmacro":
                self.use(first, "function", scope, form)
                self.function(form, rest, scope)
            case "deffeature" | "defvar" | "defparameter" | "defconstant":
                self.use(first, "function" if operator == "deffeature" else "variable", scope, form)
                self.body(rest, scope)
            case _:
                self.binding_form(form, operator, operands, scope)

    def binding_form(self, form: Located, operator: str, operands: _Cells, scope: _Scope) -> None:
        """Any other operator, a macro of the program's included, is taken to have forms for operands."""
        first, *rest = operands
        inner = scope
        match operator:
            case "lambda":
                self.function(form, operands, scope)
            case "block":
                self.body(rest, self.bind(first, "block", form, scope))
            case "let" | "let*" | "do" | "do*":
                bindings = [_parts(each) for each in cells_of(first.car)]
                for name, *values in bindings:
                    self.body(values[:1], inner if operator.endswith("*") else scope)
                    inner = self.bind(name, "variable", form, inner)
                steps = [step for binding in bindings for step in binding[2:]]
                end = cells_of(rest.pop(0).car) if rest and operator.startswith("do") else []
                self.body([*steps, *end, *rest], inner)
            case "dotimes" | "dolist":
                name, *values = _parts(first)
                self.body(values[:1], scope)
                self.body([*values[1:], *rest], self.bind(name, "variable", form, scope))
            case "destructuring-bind":
                self.body(rest[:1], scope)
                self.body(rest[1:], self.parameters(first, form, scope))
            case "flet" | "labels":
                functions = [_parts(each) for each in cells_of(first.car)]
                for name, *_ in functions:
                    inner = self.bind(name, "function", form, inner)
                for name, *parts in functions:
                    own: _Scope = {("block", _name(name.car)): name.car_span.start}  # for `return-from`
                    self.function(name, parts, {**(inner if operator == "labels" else scope), **own})
                self.body(rest, inner)
            case "loop" if any(isinstance(each.car, Symbol) for each in operands):
                self.loop(form, operands, scope)
            case _:
                self.body(operands, scope)

    def function(self, form: Located, parts: _Cells, scope: _Scope) -> None:
        if parts:
            self.body(parts[1:], self.parameters(parts[0], form, scope))

    def parameters(self, pattern: Located, form: Located, scope: _Scope) -> _Scope:
        """A variable, or a list of parameters, which may nest and end in a dot."""
        cells, marker = cells_of(pattern.car), ""
        if not cells or _name(cells[0].car).startswith("unquote"):
            return self.bind(pattern, "variable", form, scope)
        for cell in cells:
            if _name(cell.car).startswith("&"):
                marker = _name(cell.car)
                continue
            name, *more = _parts(cell) if marker in ("&optional", "&key", "&aux") else [cell]
            self.body(more[:1], scope)
            scope = self.parameters(name, form, scope)
            if marker == "&key" and _name(name.car):
                self.found[-1] = self.found[-1]._replace(is_keyword_parameter=True)
            for supplied in more[1:]:
                scope = self.bind(supplied, "variable", form, scope)
        if tail := _name(cells[-1].cdr):
            last = cells[-1].span
            start = last.start + last.text.lower().rfind(tail)
            span = last._replace(start=start, end=start + len(tail))
            scope = self.bind(Located(cells[-1].cdr, None, span, span), "variable", form, scope)
        return scope

    def loop(self, form: Located, operands: _Cells, scope: _Scope) -> None:
        """What starts a variable off sees the variables before it. All else sees them all."""
        word = clause = ""  # the word that awaits its operand, and the last that bound a variable
        before, own, later = scope, set[str](), []
        for cell in operands:
            if word in _LOOP_BINDERS:
                is_new = _name(cell.car) not in own
                own.add(_name(cell.car) or "nil")
                if is_new:
                    scope = self.parameters(cell, form, scope)
                else:
                    later.append(cell)
            elif word == "named":
                scope = self.bind(cell, "block", form, scope)
            elif word in _LOOP_STARTERS or (word, clause) == ("=", "with"):
                self.form(cell, scope if word == "repeat" else before)
            elif not word and (word := word_of(cell.car) or ""):
                if word in _LOOP_BINDERS:
                    before, clause = scope, word
                elif word not in {*_LOOP_STARTERS, *_LOOP_WORDS_ALONE, "=", "then", "of-type"}:
                    clause = ""
                if word in _LOOP_WORDS_ALONE:
                    word = clause if word == "and" and clause != "into" else ""
                continue
            elif word != "of-type":
                later.append(cell)
            word = ""
        self.body(later, scope)

    def annotations(self, operands: _Cells, scope: _Scope) -> None:
        for cell in operands:
            for item in cells_of(_quoted(cell)[0].car) if _quoted(cell) else [cell]:
                self.use(item, "item", scope)

    def data(self, cell: Located, scope: _Scope) -> None:
        cells = cells_of(cell.car)
        if _name(cell.car):
            self.use(cell, "quoted", scope)
        elif cells and _name(cells[0].car).startswith("unquote"):
            self.form(cell, scope)
        else:
            for each in cells:
                self.data(each, scope)


def _quoted(cell: Located) -> list[Located]:
    """The operand, if this is a quotation."""
    cells = cells_of(cell.car)
    return cells[1:] if cells and _name(cells[0].car) == "quote" else []
