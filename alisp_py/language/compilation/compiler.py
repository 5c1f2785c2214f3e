"""What each operator means, and the functions made from a program's definitions. All is compiled on first use."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial

from alisp_py.breadth_first import breadth_first
from alisp_py.diagnostics import ALispError, Span
from alisp_py.language.compilation import codegen
from alisp_py.language.compilation.agent_forms import lower_annotated
from alisp_py.language.compilation.definitions import Definition, Definitions, prelude
from alisp_py.language.compilation.lower import TOO_DEEP, Lowering
from alisp_py.language.compilation.open_constants import OpenConstants, Tuned
from alisp_py.language.compilation.special_forms import SPECIAL_FORMS
from alisp_py.language.compilation.unknown_names import no_function, no_variable
from alisp_py.language.ir import Annotation, Constant, Function, Op, Operand, Whole
from alisp_py.language.library.derived import DERIVED
from alisp_py.language.library.parameters import Parameters, parse_parameters
from alisp_py.language.library.primitives import CONSTANTS, PRIMITIVES
from alisp_py.language.python_functions import arity
from alisp_py.language.runtime import PRELUDE_NAME, Runtime
from alisp_py.syntax.data import Builtin, Cons, Symbol, T, Value, brief, elements, is_annotated, lisp_list, symbol

_OBS = symbol("obs")
_COMPONENTS = {"car": 0, "first": 0, "second": 1, "third": 2, "fourth": 3}


@cache
def builtin_names() -> set[str]:
    """The operators that a program may use without defining them."""
    return {name for name in (*SPECIAL_FORMS, *DERIVED, *PRIMITIVES, *prelude()) if not name.startswith("%")}


class Compiler:
    def __init__(self, definitions: Definitions | None = None) -> None:
        self.definitions = definitions or Definitions()
        self.runtime = Runtime(self.function_named)
        self.functions: list[Function] = []  # every one made so far
        self.annotations: list[Annotation] = []
        self.environment_attribute: Callable[[str], object] = lambda name: None
        self.constants: dict[Symbol, Value] = {}
        self.open_constants = OpenConstants()
        self._compiled: dict[tuple[str, Symbol, bool], Function] = {}

    def forget_code(self) -> None:
        """After a redefinition, callers must be compiled anew."""
        self._compiled.clear()

    def new_function(self, name: str, span: Span, parameters: Parameters) -> Function:
        function = Function(name, span, parameters.minimum, parameters.maximum)

        def compile_and_run(*arguments: Value) -> Value:
            function.run = codegen.direct(function.lowered(), self.runtime)
            return function.run(*arguments)

        function.run = compile_and_run
        self.functions.append(function)
        return function

    def function_of(self, definition: Definition) -> Function:
        key = definition.kind, definition.name, definition.span.source.name == PRELUDE_NAME
        if key not in self._compiled:
            self._compiled[key] = self.declare(definition)
        return self._compiled[key]

    def declare(self, definition: Definition) -> Function:
        if python := definition.python:
            function = Function(definition.name.name, None, *arity(python))
            function.run = lambda _, *arguments: python(*arguments)
            return function
        try:
            parameters = parse_parameters(definition.parameters, macro=definition.kind == "defmacro")
        except ALispError as error:
            raise error.at(definition.span) from None
        function = self.new_function(definition.name.name, definition.span, parameters)
        function.lower = partial(self._lower, function, definition, parameters)
        return function

    def _lower(self, function: Function, definition: Definition, parameters: Parameters) -> None:
        def needs_itself() -> None:
            raise ALispError(f"`{function.name}` is needed, through a macro or a constant, to compile itself")

        retry, function.lower = function.lower, needs_itself
        lowering = Lowering.begin(self, function, definition.span)
        try:
            lowering.finish_function(parameters, lisp_list([Builtin("block"), definition.name, *definition.body]))
            retry = None
        except RecursionError:
            raise ALispError(TOO_DEEP, lowering.span) from None
        finally:
            function.lower = retry

    def used_by(self, starts: list[Definition]) -> dict[Definition, list[Definition]]:
        """These definitions and all that they need, each with those that it names. A name counts in every namespace."""

        def names(function: Function) -> set[Symbol]:
            return function.lowered().mentions.union(function.quoted, *map(names, function.inner))

        @cache
        def named(definition: Definition) -> list[Definition]:
            ordered = sorted(names(self.function_of(definition)), key=str)
            return list(dict.fromkeys(table[name] for name in ordered for table in tables if name in table))

        tables = self.definitions.operators, self.definitions.features, self.definitions.variables
        return {each: named(each) for each in breadth_first(starts, named)}

    def evaluate(self, form: Value, span: Span, name: str = "top level") -> Value:
        return self.runtime.call(self.declare(Definition("defun", Symbol(name), span, body=(form,))))

    def expand_macro(self, macro: Definition, form: Cons) -> Value:
        function, arguments = self.function_of(macro), elements(form.cdr)
        if fault := function.arity_fault(len(arguments)):
            raise ALispError(fault)
        try:
            with self.open_constants.unread(f"the expansion of `{macro.name}`"):
                return self.runtime.call(function.lowered(), *arguments)
        except ALispError as error:
            if function.lower:
                raise
            # The call is what the user can mend; the backtrace leads into the macro.
            raise ALispError.of(replace(d, span=None) for d in error.diagnostics) from None

    def lower_form(self, lowering: Lowering, form: Cons) -> Operand:
        head = form.car
        if not isinstance(head, Symbol):
            if not isinstance(head, Cons):
                hint = "a call is (f 1 2), with the function inside; a list of data is quoted: '(1 2)"
                raise ALispError(f"{brief(head)} is not a function", hints=[hint])
            is_lambda = head.car is symbol("lambda") and not is_annotated(form)
            return lowering.value(Cons(Builtin("funcall"), form)) if is_lambda else lower_annotated(lowering, form)
        name, own = head.name, head in self.definitions.operators and self._own_operator(lowering, head)
        if head not in lowering.scope.functions:
            if own and own.kind == "defmacro":
                return lowering.sequence([self.expand_macro(own, form)], expansion=lowering.span)
            if own and own.kind == "deffeature" and not form.cdr:
                return self.read_feature(lowering, head)
            # A feature named `position` leaves the function of that name in reach.
            if not own or (own.kind == "deffeature" and name in builtin_names()):
                if name in SPECIAL_FORMS:
                    return SPECIAL_FORMS[name](lowering, form)
                if name in DERIVED:
                    return lowering.value(DERIVED[name](form))
                if name in PRIMITIVES and _takes(PRIMITIVES[name], len(arguments := elements(form.cdr))):
                    return self._lower_primitive(lowering, name, arguments)
                head = Builtin(name)
        value, function = self.function_value(lowering, head)
        return lowering.call(form, [value, *lowering.values(elements(form.cdr))], function)

    def _own_operator(self, lowering: Lowering, name: Symbol) -> Definition | None:
        own = None if lowering.scope.in_prelude else self.definitions.operators.get(name)
        if own:
            lowering.function.mentions.add(name)
        return own

    def read_feature(self, lowering: Lowering, name: Symbol) -> Operand:
        lowering.function.mentions.add(name)
        return lowering.emit(Op.READ, Constant(self.function_of(self.definitions.features[name])))

    def _lower_primitive(self, lowering: Lowering, name: str, arguments: list[Value]) -> Operand:
        last = arguments[-1] if arguments else None
        is_obs = isinstance(last, Cons) and last.car is _OBS and last.cdr is None
        if is_obs and _OBS not in self.definitions.operators and _OBS not in lowering.scope.functions:
            # Reading one component, and no more, lets the states that agree on it share the work.
            if name == "nth":
                index = lowering.value(arguments[0])
                known = isinstance(index, Constant) and type(index.value) is int and index.value >= 0
                return lowering.emit(Op.READ, index if known else lowering.compute(_index, index))
            if name in _COMPONENTS or name == "length":
                return lowering.emit(Op.READ, Constant(_COMPONENTS.get(name, Whole.LENGTH)))
        return lowering.compute(PRIMITIVES[name], *lowering.values(arguments))

    def function_value(self, lowering: Lowering, name: Symbol) -> tuple[Operand, Function]:
        if name in lowering.scope.functions:
            variable, function = lowering.scope.functions[name]
            return lowering.emit(Op.BIND, lowering.reach(variable)), function
        meant = name if self._own_operator(lowering, name) else Builtin(name.name)
        try:
            function = self.function_named(meant, lowering.scope.variables)
        except ALispError as error:
            raise error.at(lowering.span_of(name)) from None
        return Constant(function.closure), function

    def function_named(self, name: Symbol, locals_: Iterable[Symbol] = ()) -> Function:
        if definition := self.function_definition(name):
            return self.function_of(definition)
        raise no_function(name.name, self.definitions, builtin_names(), locals_)

    def function_definition(self, name: Symbol) -> Definition | None:
        if own := self.definitions.operators.get(name):
            as_function = Definition("defun", name, own.span, body=(lisp_list([name]),))
            return {"defmacro": None, "deffeature": as_function}.get(own.kind, own)
        if name.name in PRIMITIVES:
            return Definition("defun", symbol(name.name), prelude()["mapcar"].span, python=PRIMITIVES[name.name])
        return prelude().get(name.name)

    def constant(self, lowering: Lowering, name: Symbol) -> Operand:
        if name in self.definitions.variables and not lowering.scope.in_prelude:
            lowering.function.mentions.add(name)
            value, derived = self.constant_value(name), self.open_constants.derived.get(name)
            return lowering.compute(derived) if derived else Constant(value)
        if name is T or name.name in CONSTANTS:
            return Constant(CONSTANTS.get(name.name, T))
        error = no_variable(name.name, self.definitions, builtin_names(), lowering.scope.variables)
        raise error.at(lowering.span_of(name))

    def constant_value(self, name: Symbol) -> Value:
        if name not in self.constants:
            reads = self.open_constants.reads
            self.constants[name] = value = self.initial_value(self.definitions.variables[name])
            self.open_constants.derived.pop(name, None)
            if self.open_constants.reads != reads:
                self.open_constants.derived[name] = Tuned(self.open_constants, value)
        return self.constants[name]

    def initial_value(self, definition: Definition) -> Value:
        return self.runtime.call(self.function_of(definition))


def _takes(primitive: Callable[..., Value], count: int) -> bool:
    minimum, maximum = arity(primitive)
    return minimum <= count and (maximum is None or count <= maximum)


def _index(value: Value) -> int:
    PRIMITIVES["nth"](value, None)  # for its error
    return value
