"""The items worth trying at some sites: features, live locals, globals, and the program's own pure expressions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from alisp_py.exact.descriptions import live_names
from alisp_py.joint.task import Task
from alisp_py.language.compilation.flow import Flow
from alisp_py.language.compilation.linker import instructions
from alisp_py.language.ir import Function, Op, Site
from alisp_py.language.library.expansion import symbols_in
from alisp_py.language.library.primitives import PRIMITIVES
from alisp_py.syntax.data import Cons, Located, Symbol, Value, lisp_list, show, symbol
from alisp_py.syntax.reader import read_datum

MAX_EXPRESSIONS, MAX_TEXT = 40, 60  # each is evaluated in every state, and a longer one would not read well
CONNECTIVES = ("and", "or", "not", "if", "obs", "my-effectors")


class Item(NamedTuple):
    text: str  # as an annotation lists it
    form: Value  # what computes it
    locals: tuple[Symbol, ...]  # those that the form reads


class Vocabulary:
    def __init__(self, task: Task) -> None:
        self.task, self.definitions, self._flow = task, task.definitions, cache(Flow)
        own = {name: each for name, each in self.definitions.operators.items() if each.kind in ("defun", "import")}
        functions = {name: task.compiler.function_of(definition) for name, definition in own.items()}
        self.pure = {name: function for name, function in functions.items() if self._is_pure(function)}

    def items(self, sites: Sequence[Site]) -> list[Item]:
        """Those in reach of all the sites: names, then expressions."""
        live = [live_names(site, self._flow(site.function)) for site in sites]
        variables = [name for name in live[0] if all(name in each for each in live)]
        hidden = {name for site in sites for name in (*site.scope.variables, *site.scope.functions)}
        names = self._names(variables, hidden)
        forms = [*self._written(sites), *self.applications([form for _, form in names])]
        texts = {text_of_form(form): form for form in forms if self.is_expression(form, variables, hidden)}
        expressions = [(text, form) for text, form in texts.items() if len(text) <= MAX_TEXT][:MAX_EXPRESSIONS]
        return [
            Item(text, form, tuple(name for name in variables if name in symbols_in(form)))
            for text, form in names + expressions
        ]

    def _names(self, variables: list[Symbol], hidden: set[Symbol]) -> list[tuple[str, Value]]:
        task, features = self.task, self.definitions.features
        globals_ = [name for name in self.definitions.globals if name not in hidden and name not in features]
        names: list[tuple[str, Value]] = [
            *((f"({name})" if name in hidden else name.name, lisp_list([name])) for name in features),
            *((name.name, name) for name in (*variables, *globals_)),
        ]
        if not (task.states.declared or task.environment.keys):
            names += [(text, read_datum(text)) for text in task.states.forms]
        return names

    def _written(self, sites: Sequence[Site]) -> Iterator[Cons]:
        """Every form in the definitions that hold the sites."""
        spans = {_outermost(site.function).span for site in sites}
        for definition in self.definitions.operators.values():
            if definition.span in spans:
                yield from subforms(lisp_list(definition.body))

    def applications(self, arguments: list[Value]) -> Iterator[Cons]:
        """The program's pure functions, of nothing or of one argument."""
        for name, function in self.pure.items():
            if function.minimum == 0:
                yield Cons(name, None)
            if not function.arity_fault(1):
                yield from (Cons(name, Cons(argument, None)) for argument in arguments)

    def is_expression(self, form: Value, variables: list[Symbol], hidden: set[Symbol]) -> bool:
        """Whether the form is pure, and means at the sites what it means at the top level, given these locals."""
        definitions = self.definitions
        if isinstance(form, Symbol):
            return form in variables or (form not in hidden and (form in definitions.variables or form.name == "t"))
        if not isinstance(form, Cons) or form.car is symbol("quote"):
            return True
        head = form.car
        if not isinstance(head, Symbol):
            return False
        if head in self.pure or head in definitions.features:
            is_known = head not in hidden
        else:
            is_known = head not in definitions.operators and (head.name in PRIMITIVES or head.name in CONNECTIVES)
        return is_known and all(self.is_expression(each, variables, hidden) for each in form.cdr or ())

    def _is_pure(self, function: Function) -> bool:
        reached = self.task.linked.reach([function])
        assigns = any(each.op is Op.SET_GLOBAL for each in instructions(reached))
        return not assigns and not any(each.acts for each in reached)


def _outermost(function: Function) -> Function:
    return _outermost(function.parent) if function.parent else function


def subforms(forms: Value) -> Iterator[Cons]:
    while isinstance(forms, Cons):
        if isinstance(forms.car, Cons) and forms.car.car is not symbol("quote"):
            yield forms.car
            yield from subforms(forms.car)
        forms = forms.cdr


def text_of_form(form: Cons) -> str:
    written = form.span.text if isinstance(form, Located) else "\n"
    return show(form) if "\n" in written else written
