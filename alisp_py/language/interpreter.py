"""Top-level forms: collected from a program's files, or evaluated one by one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any

from alisp_py.diagnostics import ALispError, Source, Span, suggest
from alisp_py.language.compilation.compiler import Compiler, builtin_names
from alisp_py.language.compilation.definitions import TOP_LEVEL_FORMS, Definition, Definitions, EnvironmentForm
from alisp_py.language.compilation.lower import TOO_DEEP
from alisp_py.language.ir import Op
from alisp_py.language.python_functions import as_primitive, lisp_name, public_functions
from alisp_py.language.runtime import deep_stack
from alisp_py.language.values import Unwind
from alisp_py.syntax.data import Cons, Located, Symbol, T, Value, brief, elements, is_keyword, symbol
from alisp_py.syntax.paths import find_program, folder_of
from alisp_py.syntax.reader import read, read_source

MAX_INCLUDE_DEPTH = 100


class Interpreter:
    def __init__(self, compiler: Compiler | None = None) -> None:
        """With a loaded program's compiler, it goes on from that program's definitions."""
        self.compiler = compiler or Compiler()
        self.definitions = self.compiler.definitions
        self._uninitialised: dict[Symbol, Definition] = {}
        self._open: list[Path] = []  # the chain of includes
        self._included: set[Path] = set()
        self._setting_depths: dict[str, int] = {}

    @classmethod
    def of(cls, definitions: Definitions) -> Interpreter:
        """One that compiles these definitions anew, and shares no code or value with any other."""
        interpreter = cls(Compiler(definitions))
        interpreter.compiler.runtime.globals = [None] * (max(definitions.globals.values(), default=-1) + 1)
        interpreter._uninitialised = dict(definitions.variables)
        return interpreter

    @deep_stack
    def evaluate(self, source: Source) -> list[Value]:
        """The value of each form in turn. Definitions stay for later calls."""
        values = []
        for form, span in read(source):
            values.append(self._top_level(form, span, self._evaluate))
            self.initialise()
        return values

    def collect(self, source: Source) -> None:
        """Takes in a program's definitions, which may refer to later ones: `initialise` evaluates them."""
        path = source.path.resolve() if source.path else Path(source.name)
        if path in self._open:
            chain = [*self._open[self._open.index(path) :], path]
            raise ALispError(f"these files include each other in a cycle: {' -> '.join(p.name for p in chain)}")
        if len(self._open) > MAX_INCLUDE_DEPTH:
            raise ALispError(f"includes nest deeper than {MAX_INCLUDE_DEPTH}")
        if path not in self._included:
            self._open.append(path)
            try:
                self.collect_forms(source)
            finally:
                self._open.pop()
            self._included.add(path)

    def collect_forms(self, source: Source) -> None:
        for form, span in read(source):
            self.collect_form(form, span)

    def collect_form(self, form: Value, span: Span) -> None:
        self._top_level(form, span, _refuse_expression)

    def source_at(self, path: Path) -> Source:
        return read_source(path)

    def functions_at(self, path: Path) -> Mapping[str, Callable[..., Any]]:
        from alisp_py.environments.python_files import load_python

        return public_functions(load_python(path))

    def initialise(self) -> None:
        """Gives the globals and constants their values, in the order of their definitions."""
        while self._uninitialised:
            definition = self._uninitialised.pop(next(iter(self._uninitialised)))
            if definition.kind == "defconstant":
                self.compiler.constant_value(definition.name)
            else:
                self._refuse_early_reads(definition)
                value = self.compiler.initial_value(definition)
                self.compiler.runtime.globals[self.definitions.globals[definition.name]] = value

    def _refuse_early_reads(self, definition: Definition) -> None:
        function, slots = self.compiler.function_of(definition).lowered(), self.definitions.globals
        waiting = {slots[name]: name for name in function.mentions if name in self._uninitialised and name in slots}
        bound = {each.detail for each in function.instructions if each.op is Op.SET_GLOBAL}
        for each in function.instructions:
            if each.op is Op.GET_GLOBAL and each.detail in waiting and each.detail not in bound:
                name = waiting[each.detail]
                hint = f"define it before `{definition.name}`"
                raise ALispError(f"`{name}` has no value yet", each.span, hints=[hint])

    def add_python_functions(self, functions: Mapping[str, Callable[..., Any]], span: Span) -> None:
        for python_name, function in functions.items():
            name = lisp_name(python_name)
            self.define(Definition("import", name, span, python=as_primitive(name, function)))

    def define(self, definition: Definition) -> Symbol:
        name, definitions = definition.name, self.definitions
        is_variable = definition.kind in ("defvar", "defparameter", "defconstant")
        if is_keyword(name) or (is_variable and name is T):
            raise ALispError(f"`{name}` cannot be defined")
        table = definitions.variables if is_variable else definitions.operators
        if name in table:
            if definition.kind == table[name].kind == "defvar" and table[name].body:
                return name  # as in Common Lisp, the first value stays
            definitions.replaced.append((table[name], definition))
        if name in table or name.name in builtin_names():
            self.compiler.forget_code()
        table.pop(name, None)  # variables get their values in this order
        table[name] = definition
        if definition.kind == "deffeature":
            definitions.features[name] = definition
        if is_variable:
            self._declare_variable(definition)
        return name

    def _declare_variable(self, definition: Definition) -> None:
        slots = self.compiler.runtime.globals
        self.compiler.constants.pop(definition.name, None)
        if definition.kind == "defconstant":
            self.definitions.globals.pop(definition.name, None)
        elif definition.name not in self.definitions.globals:
            self.definitions.globals[definition.name] = len(slots)
            slots.append(None)
        self._uninitialised.pop(definition.name, None)
        self._uninitialised[definition.name] = definition

    def _evaluate(self, form: Value, span: Span) -> Value:
        self.initialise()
        value = self.compiler.evaluate(form, span)
        if isinstance(value, Unwind):
            raise ALispError("`return-from` names a block that has already ended")
        return value

    def _top_level(self, form: Value, span: Span, otherwise: Callable[[Value, Span], Value]) -> Value:
        head = form.car if isinstance(form, Cons) and isinstance(form.car, Symbol) else None
        if isinstance(form, Located) and span.holds(form.span):
            span = form.span
        try:
            own = head and self.definitions.operators.get(head)
            if own and own.kind == "defmacro":
                self.initialise()
                return self._top_level(self.compiler.expand_macro(own, form), span, otherwise)
            if head and head.name == "progn":
                return [None, *(self._top_level(each, span, otherwise) for each in elements(form.cdr))][-1]
            if head and head.name in TOP_LEVEL_FORMS and (not own or otherwise is _refuse_expression):
                return self._definition(head.name, elements(form.cdr), span)
            return otherwise(form, span)
        except RecursionError:
            raise ALispError(TOO_DEEP, span) from None
        except ALispError as error:
            raise error.at(span) from None

    def _definition(self, kind: str, parts: list[Value], span: Span) -> Value:
        match kind, parts:
            case "defun" | "defmacro", [Symbol() as name, None | Cons() as parameters, *body]:
                return self.define(Definition.of(kind, name, span, parameters, *body))
            case "deffeature", [Symbol() as name, form] | [Symbol() as name, str(), form]:
                return self.define(Definition(kind, name, span, body=(form,)))
            case "defvar", [Symbol() as name]:
                return self.define(Definition(kind, name, span))
            case "defvar" | "defparameter" | "defconstant", [Symbol() as name, form] | [Symbol() as name, form, str()]:
                return self.define(Definition(kind, name, span, body=(form,)))
            case "defactions", [_, *_] if _are_distinct_names(parts):
                self._set("actions", (parts, span))
            case "defstate", _ if _are_distinct_names(parts):
                self._set("state", (parts, span))
            case "discount", [int() | float() | Fraction() as discount] if 0 <= discount <= 1:
                self._set("discount", float(discount))
            case "environment", [str() as id_, *pairs] if len(pairs) % 2 == 0 and all(map(is_keyword, pairs[::2])):
                names = [keyword.name[1:].replace("-", "_") for keyword in pairs[::2]]
                arguments = dict(zip(names, map(_argument, pairs[1::2]), strict=True))
                self._set("environment", EnvironmentForm(id_, arguments, span))
            case "include", [str() as path]:
                self.definitions.includes.append(file := find_program(path, folder_of(span)))
                self.collect(self.source_at(file))
            case "import", [str() as path]:
                self.definitions.imports.append(file := folder_of(span) / path)
                self.add_python_functions(self.functions_at(file), span)
            case _:
                raise ALispError(f"this `{kind}` is malformed: write {TOP_LEVEL_FORMS[kind]}")
        return None

    def _set(self, setting: str, value: object) -> None:
        """The outermost file that gives a setting wins, wherever its includes stand."""
        depth = len(self._open)
        if depth <= self._setting_depths.get(setting, depth):
            self._setting_depths[setting] = depth
            setattr(self.definitions, setting, value)


def _are_distinct_names(values: list[Value]) -> bool:
    return all(isinstance(value, Symbol) for value in values) and len(set(values)) == len(values)


def _argument(value: Value) -> object:
    """An environment's argument is a literal, not evaluated. A quote before it is allowed."""
    if isinstance(value, Cons):
        return _argument(value.cdr.car) if value.car is symbol("quote") and value.cdr else [*map(_argument, value)]
    if isinstance(value, Symbol):
        return {"t": True, "true": True, "false": False, "none": None}.get(value.name, value.name)
    return False if value is None else float(value) if isinstance(value, Fraction) else value


def _refuse_expression(form: Value, span: Span) -> Value:
    hints = suggest(form.car.name, TOP_LEVEL_FORMS) if isinstance(form, Cons) and isinstance(form.car, Symbol) else []
    raise ALispError(
        f"a program's top level holds only definitions, not {brief(form, 40)}",
        hints=hints or ["an episode runs (defun root () ...); is there a closing parenthesis too many above?"],
    )
