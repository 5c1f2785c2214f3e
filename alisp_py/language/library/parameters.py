"""Lambda lists, reduced to required variables, one list of further arguments, and bindings made from them."""

from __future__ import annotations

from dataclasses import dataclass, field

from alisp_py.diagnostics import ALispError, Span, suggest
from alisp_py.language.library.constructors import TRUE, build, pair, quoted, temporary
from alisp_py.language.library.expansion import element_span, expression, shaped, variable
from alisp_py.syntax.data import Cons, Symbol, Value, brief, is_keyword, lisp_list, symbol

_SECTIONS = ("required", "&optional", "&rest", "&key", "&allow-other-keys", "&aux")


@dataclass
class Parameters:
    """`bindings` are those of a `let*` around the body; they draw on `required` and `rest`."""

    required: list[Symbol] = field(default_factory=list)
    rest: Symbol | None = None
    minimum: int = 0
    maximum: int | None = 0
    bindings: list[Value] = field(default_factory=list)


def parse_parameters(lambda_list: Value, *, macro: bool = False) -> Parameters:
    """A macro's lambda list may also hold &body, nested patterns and a dotted tail."""
    return _Parser(macro, set()).parse(lambda_list)


def destructure(pattern: Value, value: Value) -> list[Value]:
    """The bindings of a `let*` that take `value` apart as a macro's lambda list would."""
    parser = _Parser(True, set())
    parser.match(pattern, value)
    return parser.bindings


class _Parser:
    def __init__(self, macro: bool, names: set[Symbol]) -> None:
        self.macro = macro
        self.names = names
        self.bindings: list[Value] = []

    def parse(self, lambda_list: Value) -> Parameters:
        sections = self.sections(lambda_list)
        required = [self.required(cell) for cell in sections["required"]]
        optional = sections.get("&optional", [])
        unbounded = "&rest" in sections or "&key" in sections
        rest = remaining = temporary("arguments") if optional or unbounded else None
        for cell in optional:
            self.defaulted(cell, remaining)
            following = temporary("arguments")
            self.bindings.append(pair(following, build("cdr", remaining)))
            remaining = following
        for cell in sections.get("&rest", ()):
            self.bind(cell.car, remaining, element_span(cell))
        if "&key" in sections:
            self.keys(sections["&key"], remaining, "&allow-other-keys" in sections)
        for cell in sections.get("&aux", ()):
            name, *value = _parts(cell, 2, "(VARIABLE VALUE)")
            self.bind(name.car, expression(value[0]) if value else None, element_span(cell))
        maximum = None if unbounded else len(required) + len(optional)
        return Parameters(required, rest, len(required), maximum, self.bindings)

    def sections(self, lambda_list: Value) -> dict[str, list[Cons]]:
        """The cells that follow each marker."""
        sections: dict[str, list[Cons]] = {"required": []}
        current = "required"
        cell = lambda_list
        while isinstance(cell, Cons):
            if isinstance(cell.car, Symbol) and cell.car.name.startswith("&"):
                current = self.marker(cell, current)
                sections[current] = []
            else:
                sections[current].append(cell)
            cell = cell.cdr
        if cell is not None:
            if not self.macro or cell is lambda_list or current not in ("required", "&optional"):
                raise ALispError(f"expected a list of parameters, but found {brief(lambda_list)}")
            sections["&rest"] = [Cons(cell, None)]
        if len(sections.get("&rest", [None])) != 1:
            raise ALispError(f"exactly one variable must follow &rest or &body in {brief(lambda_list)}")
        if sections.get("&allow-other-keys"):
            raise ALispError(f"no variable can follow &allow-other-keys in {brief(lambda_list)}")
        return sections

    def marker(self, cell: Cons, current: str) -> str:
        name = "&rest" if self.macro and cell.car.name == "&body" else cell.car.name
        if name not in _SECTIONS:
            hints = suggest(name, _SECTIONS[1:]) or [f"a parameter list can hold {', '.join(_SECTIONS[1:])}"]
            raise ALispError(f"`{name}` is not supported in this parameter list", element_span(cell), hints=hints)
        if _SECTIONS.index(name) <= _SECTIONS.index(current):
            raise ALispError(f"`{name}` cannot follow `{current}`", element_span(cell))
        return name

    def required(self, cell: Cons) -> Symbol:
        if not self.is_pattern(cell.car):
            return self.declare(cell.car, element_span(cell))
        whole = temporary("pattern")
        self.match(cell.car, whole)
        return whole

    def keys(self, cells: list[Cons], arguments: Value, allow_others: bool) -> None:
        named = [_keyword_of(cell) for cell in cells]
        allowed = TRUE if allow_others else quoted(lisp_list(keyword for keyword, _ in named))
        checked = temporary("keys")
        self.bindings.append(pair(checked, build("%check-keys", arguments, allowed)))
        for keyword, cell in named:
            found = temporary("found")
            self.bindings.append(pair(found, build("%find-key", checked, keyword)))
            self.defaulted(cell, found)

    def defaulted(self, cell: Cons, found: Value) -> None:
        """Binds a parameter to the first element of the list `found`, or to its default if that is empty."""
        name, *more = _parts(cell, 3, "(VARIABLE DEFAULT SUPPLIED-P)")
        value = build("car", found)
        self.bind(name.car, build("if", found, value, expression(more[0])) if more else value, element_span(cell))
        for supplied in more[1:]:
            self.bind(supplied.car, build("consp", found), element_span(supplied))

    def bind(self, target: Value, value: Value, near: Span | None) -> None:
        if self.is_pattern(target):
            self.match(target, value)
        else:
            self.bindings.append(pair(self.declare(target, near), value))

    def match(self, pattern: Value, value: Value) -> None:
        inner = _Parser(True, self.names).parse(pattern)
        remaining = temporary("list")
        self.bindings.append(pair(remaining, build("%match", value, inner.minimum, inner.maximum, quoted(pattern))))
        for name in inner.required:
            following = temporary("list")
            self.bindings += [pair(name, build("car", remaining)), pair(following, build("cdr", remaining))]
            remaining = following
        if inner.rest:
            self.bindings.append(pair(inner.rest, remaining))
        self.bindings += inner.bindings

    def is_pattern(self, target: Value) -> bool:
        return self.macro and (target is None or isinstance(target, Cons))

    def declare(self, target: Value, near: Span | None) -> Symbol:
        if not isinstance(target, Symbol):
            hint = "the parameters come before the body, even if there are none: (defun root () ...)"
            raise ALispError(f"{brief(target)} cannot name a parameter", near, hints=[hint])
        name = variable(target, near)
        if name in self.names:
            raise ALispError(f"the parameter `{name}` appears twice", near)
        self.names.add(name)
        return name


def _parts(cell: Cons, most: int, shape: str) -> list[Cons]:
    """A parameter's name and what follows it, whether it is written bare or in parentheses."""
    return shaped(cell.car, 1, most, shape) if isinstance(cell.car, Cons) else [cell]


def _keyword_of(cell: Cons) -> tuple[Symbol, Cons]:
    """A key parameter's keyword, and the parameter without it if it was written as ((:KEYWORD VARIABLE) ...)."""
    name = cell.car.car if isinstance(cell.car, Cons) else cell.car
    if not isinstance(name, Cons):
        return symbol(f":{variable(name, element_span(cell)).name}"), cell
    keyword, target = shaped(name, 2, 2, "(:KEYWORD VARIABLE)")
    if not is_keyword(keyword.car):
        raise ALispError(f"{brief(keyword.car)} is not a keyword", element_span(keyword))
    return keyword.car, Cons(Cons(target.car, cell.car.cdr), None)
