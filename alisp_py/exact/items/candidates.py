"""The items that an annotation could list, and their values in the joint states."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from alisp_py.diagnostics import ALispError, Span
from alisp_py.exact.situations import live_names, locals_at, memory_at
from alisp_py.exact.solver.arrays import Ints
from alisp_py.exact.solver.process import Process
from alisp_py.joint.menus import Step
from alisp_py.language.compilation.definitions import Definition
from alisp_py.language.compilation.flow import Flow
from alisp_py.language.compilation.ir import Function, Op, Site
from alisp_py.language.compilation.linking import instructions
from alisp_py.language.compilation.lowering import symbols_in
from alisp_py.language.library.primitives import PRIMITIVES
from alisp_py.syntax.data import Cons, Located, Symbol, Value, lisp_list, show, symbol
from alisp_py.syntax.reader import read_datum

MAX_EXPRESSIONS, MAX_TEXT = 40, 60
CONNECTIVES = ("and", "or", "not", "if", "obs")


class Column(NamedTuple):
    """An item, with a number for its value at each of some options."""

    text: str
    codes: Ints


class Candidates:
    def __init__(self, process: Process) -> None:
        self.process, self.task = process, process.task
        self._flow, self._compiled = cache(Flow), cache(self._compile)
        self._known: dict[tuple[object, ...], int] = {}
        self._codes: dict[str, int] = {}
        self._pure = {name: function for name, function in self._own_functions() if self._is_pure(function)}

    def columns(self, sites: Sequence[Site], options: Ints) -> list[Column]:
        """The items in reach of all the sites that have a value at all the options: names, then expressions."""
        names = [live_names(site, self._flow(site.function)) for site in sites]
        variables = [name for name in names[0] if all(name in each for each in names)]
        hidden = {name for site in sites for name in (*site.scope.variables, *site.scope.functions)}
        slots, slot_of = np.unique(self.process.slot[options], return_inverse=True)
        steps = [self.process.slots[slot] for slot in slots.tolist()]
        settings = [
            (locals_at(self.process, each), memory_at(each).globals) for each in steps if isinstance(each, Step)
        ]
        states = self.process.state[self.process.mdp.owner[options]]
        found: dict[bytes, Column] = {}
        for text, form in self._items(sites, variables, hidden):
            used = tuple(name for name in variables if name in set(symbols_in(form)))
            contexts = [(tuple(values.get(name.name) for name in used), globals_) for values, globals_ in settings]
            try:
                codes = self._evaluate(form, used, contexts, slot_of, states * isinstance(form, Cons))
            except ALispError:
                continue
            _, firsts, codes = np.unique(codes, return_index=True, return_inverse=True)
            found.setdefault(firsts[codes].tobytes(), Column(text, codes))
        return list(found.values())

    def _items(self, sites: Sequence[Site], variables: list[Symbol], hidden: set[Symbol]) -> list[tuple[str, Value]]:
        """Each item's text, and the form that computes it."""
        task, definitions = self.task, self.task.definitions
        features = [(f"({name})" if name in hidden else name.name, lisp_list([name])) for name in definitions.features]
        globals_ = [name for name in definitions.globals if name not in hidden and name not in definitions.features]
        names = [*features, *((name.name, name) for name in (*variables, *globals_))]
        if not (task.states.declared or task.environment.keys):
            names += [(text, read_datum(text)) for text in task.states.forms]

        def is_expression(form: Value) -> bool:
            if isinstance(form, Symbol):
                return form in variables or (form not in hidden and (form in definitions.variables or form.name == "t"))
            if not isinstance(form, Cons) or form.car is symbol("quote"):
                return True
            head = form.car
            if not isinstance(head, Symbol) or head in hidden & {*self._pure, *definitions.features}:
                return False
            is_builtin = head not in definitions.operators and (head.name in PRIMITIVES or head.name in CONNECTIVES)
            return (is_builtin or head in self._pure or head in definitions.features) and all(
                map(is_expression, form.cdr or ())
            )

        spans = dict.fromkeys(_outermost(site.function).span for site in sites)
        bodies = [lisp_list(each.body) for each in definitions.operators.values() if each.span in spans]
        forms = [form for body in bodies for form in _subforms(body)]
        for name, function in self._pure.items():
            forms += [lisp_list([name])] * (function.minimum == 0)
            forms += [lisp_list([name, form]) for _, form in names if not function.arity_fault(1)]
        texts = {_text(form): form for form in forms if is_expression(form)}
        return names + [(text, form) for text, form in texts.items() if len(text) <= MAX_TEXT][:MAX_EXPRESSIONS]

    def _evaluate(
        self,
        form: Value,
        used: tuple[Symbol, ...],
        contexts: Sequence[tuple[tuple[Value, ...], ...]],
        slot_of: Ints,
        states: Ints,
    ) -> Ints:
        numbers: dict[tuple[tuple[Value, ...], ...], int] = {}
        context = np.array([numbers.setdefault(each, len(numbers)) for each in contexts], np.int64)[slot_of]
        cases, case_of = np.unique(context * len(self.task.states.observations) + states, return_inverse=True)
        function, runtime, listed = self._compiled(form, used), self.task.compiler.runtime, list(numbers)
        codes = []
        for case in cases.tolist():
            number, state = divmod(case, len(self.task.states.observations))
            arguments, globals_ = listed[number]
            key = function, arguments, globals_, state
            if key not in self._known:
                runtime.observation, runtime.globals = self.task.states.observations[state], list(globals_)
                self._known[key] = self._codes.setdefault(show(runtime.call(function, *arguments)), len(self._codes))
            codes.append(self._known[key])
        return np.array(codes, np.int64)[case_of]

    def _compile(self, form: Value, used: tuple[Symbol, ...]) -> Function:
        span = Span(self.task.source, 0, 0)
        return self.task.compiler.declare(Definition("defun", Symbol("item"), span, lisp_list(used), (form,)))

    def _own_functions(self) -> Iterator[tuple[Symbol, Function]]:
        for name, definition in self.task.definitions.operators.items():
            if definition.kind in ("defun", "import"):
                yield name, self.task.compiler.function_of(definition)

    def _is_pure(self, function: Function) -> bool:
        reached = self.task.linked.reach([function])
        return not any(each.acts for each in reached) and all(
            each.op is not Op.SET_GLOBAL for each in instructions(reached)
        )


def _outermost(function: Function) -> Function:
    return _outermost(function.parent) if function.parent else function


def _subforms(forms: Value) -> Iterator[Cons]:
    while isinstance(forms, Cons):
        if isinstance(forms.car, Cons) and forms.car.car is not symbol("quote"):
            yield forms.car
            yield from _subforms(forms.car)
        forms = forms.cdr


def _text(form: Cons) -> str:
    written = form.span.text if isinstance(form, Located) else "\n"
    return show(form) if "\n" in written else written
