"""The expressions that the rules of a choice may test or give. They are made from the program's own text."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from itertools import count
from typing import NamedTuple

from alisp_py.completion.callers import Argument, arguments_for
from alisp_py.exact.items.vocabulary import Vocabulary, subforms, text_of_form
from alisp_py.joint.stepper import Position, Stepper
from alisp_py.joint.task import Task
from alisp_py.language.compilation.definitions import Definition
from alisp_py.language.compilation.flow import Flow
from alisp_py.language.compilation.linker import choices_in
from alisp_py.language.heap import thaw
from alisp_py.language.ir import Choice, Function, Instruction, Op, Variable, Whole
from alisp_py.language.library.expansion import symbols_in
from alisp_py.language.library.primitives import PRIMITIVES
from alisp_py.syntax.data import Cons, Symbol, T, Value, brief, elements, is_keyword, lisp_list, symbol
from alisp_py.syntax.reader import read_datum

MAX_TERMS, MAX_TEXT = 300, 80
ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth")
_EFFECTS = {"setq", "setf", "psetq", "psetf", "incf", "decf", "push", "pushnew", "pop", "rotatef", "shiftf", "return"}
_EFFECTS |= {"return-from", "action", "choice", "choose", "spawn", "funcall", "apply", "unquote"}


class Term(NamedTuple):
    """A Lisp expression. The term for an option of a `choice` is that option's number."""

    text: str
    complexity: float = 0.0  # 0 for a name of the author's

    def __str__(self) -> str:
        return self.text


def literal(value: Value) -> str:
    """The expression whose value this is."""
    is_quoted = isinstance(value, Cons | Symbol) and value is not T and not is_keyword(value)
    return ("'" if is_quoted else "") + brief(value, 10 * MAX_TEXT)


def is_literal(value: Value) -> bool:
    """Whether it is short, and reads back. A function does not."""
    if isinstance(value, Cons):
        return len(literal(value)) <= MAX_TEXT and is_literal(value.car) and is_literal(value.cdr)
    if isinstance(value, Symbol):
        return value is symbol(value.name)
    return value is None or isinstance(value, int | float | Fraction | str)


def keep_variables(task: Task) -> None:
    """Makes the variables in scope at each choice live there, so that rules can test them. No code must exist yet.

    One is left out if it would have to last across an action or a call, as that would change the names of entries.
    """
    for function in task.linked.functions:
        for choice in choices_in(function):
            block, saved = choice.targets[0], _saved_variables(function)
            for variable in choice.scope.variables.values():
                use = Instruction(Op.COMPUTE, Variable(function), (variable,), PRIMITIVES["identity"], choice.span)
                block.instructions.insert(0, use)
                if _saved_variables(function) != saved:
                    del block.instructions[0]


def _saved_variables(function: Function) -> list[set[Variable]]:
    """Those that are live at the function's start, and then those that are live across each action or call."""
    flow, given = Flow(function), {*function.parameters, *function.free}
    saved = (set(flow.saved(site)) for site in function.sites if site.targets[0] in flow.instructions)
    return [set(flow.live(function.blocks[0])) - given, *saved]


class Terms:
    """The terms of one choice. They may name its live variables, its `options`, and the callers' `arguments`."""

    def __init__(self, stepper: Stepper, vocabulary: Vocabulary, choice: Choice) -> None:
        self.stepper, self.task, self.vocabulary, self.choice = stepper, stepper.task, vocabulary, choice
        # A macro may repeat its argument, and the rules must then be right in every copy.
        functions = self.task.linked.functions
        copies = [each for function in functions for each in choices_in(function) if each.label is choice.label]
        live = [self._live(each) for each in copies]
        self._variables = dict(zip(copies, live, strict=True))
        self._hidden = {name for each in copies for name in (*each.scope.variables, *each.scope.functions)}
        self.locals = [name for name in live[0] if all(name in each for each in live)]
        self.arguments: dict[Symbol, Argument] = arguments_for(stepper.machine, self.task, copies)
        self.list_form = elements(choice.form)[2] if choice.operands else None
        written = lisp_list(lisp_list(each.body) for each in self.task.definitions.operators.values())
        taken = {*symbols_in(written), *self._hidden, *self.arguments, *self.task.definitions.variables}
        names = (symbol("options" + "*" * stars) for stars in count())
        self.options = next(name for name in names if name not in taken)
        self._parameters = [*self.locals, *self.arguments, self.options]
        self._functions: dict[str, Function] = {}
        self.tested = [term for term in self._distinct(self._tested()) if self._reads_only_the_state(term)]
        self.given = self._distinct(self._given()) if choice.operands else []

    @property
    def list_has_effects(self) -> bool:
        """Whether the list of a `choose` may do more than give a value, so that it must stay, and run just once."""
        definitions, pure = self.task.definitions, self.vocabulary.pure
        return any(
            name.name in _EFFECTS
            or name in self.choice.scope.functions
            or (name in definitions.operators and name not in pure and name not in definitions.features)
            for name in symbols_in(self.list_form)
        )

    def inputs(self, position: Position) -> list[Value]:
        """The values of the names that expressions may use. It also sets the globals."""
        stop = position.choosing
        assert isinstance(stop.end, Choice)
        memory, values = stop.options[0].memory, []
        if self.locals:
            frames = stop.options[:1] if stop.elements else stop.options
            held = {name: value for frame in frames for name, value in zip(frame.point.live, frame.values, strict=True)}
            variables = [self._variables[stop.end][name] for name in self.locals]
            values = [held[variable] for variable in variables]
            if memory.heap:
                thawed = thaw(tuple(values), memory.heap, [])
                values = [
                    each.value if variable.boxed else each for variable, each in zip(variables, thawed, strict=True)
                ]
        self.stepper.machine.runtime.globals = list(memory.globals)
        passed = [argument.value(position.stack) for argument in self.arguments.values()]
        return [*values, *passed, lisp_list(stop.elements or ())]

    def compiled(self, text: str) -> Function:
        """An expression as a function of the `inputs`. Run it while the stepper's menus are reading the state."""
        if text not in self._functions:
            parameters, body = lisp_list(self._parameters), (read_datum(text),)
            definition = Definition("defun", Symbol("a rule"), self.choice.span, parameters, body)
            self._functions[text] = self.task.compiler.declare(definition)
        return self._functions[text]

    def _live(self, choice: Choice) -> dict[Symbol, Variable]:
        routes = self.stepper.machine.routine(choice.scope.function).routes[choice]
        live = {variable for point, _ in routes for variable in point.live}
        return {name: each for name, each in choice.scope.variables.items() if each in live and is_literal(name)}

    def _tested(self) -> Iterator[tuple[Value, float]]:
        """Each with its complexity: names, then what the program's text computes, then its functions of those names."""
        task, definitions = self.task, self.task.definitions
        names = [*self.locals, *(Cons(name, None) for name in definitions.features), *definitions.globals]
        yield from ((name, 0.0) for name in names)
        yield from ((read_datum(text), 0.8 if definitions.features else 0.2) for text in task.states.forms)
        if task.threaded:
            yield read_datum("(first (my-effectors))"), 0.2
        if task.threaded and not task.environment.agents and task.environment.width == len(task.effectors.all):
            yield read_datum("(nth (first (my-effectors)) (obs))"), 0.2  # most likely, this effector's own part
        for site in self.choice.scope.function.sites:
            items = (item for annotation in site.annotations.values() for item in annotation.items)
            yield from ((item, 0.1) for item in items if isinstance(item, Cons))
        functions = [each for each in definitions.operators.values() if each.kind == "defun"]
        for definition in sorted(functions, key=lambda each: not each.span.holds(self.choice.span)):
            yield from ((form, 0.1 + 0.005 * len(brief(form))) for form in subforms(lisp_list(definition.body)))
        yield from ((form, 0.2) for form in self.vocabulary.applications(names))
        yield from ((name, 1.0 + argument.distance / 2) for name, argument in self.arguments.items())
        if self.list_form is not None:
            yield lisp_list([symbol("length"), self.options]), 1.0

    def _given(self) -> Iterator[tuple[Value, float]]:
        """The ways to name an element of a `choose` whose list is computed."""
        picks = [f"({ordinal} {self.options})" for ordinal in ORDINALS] + [f"(first (last {self.options}))"]
        picks += [f"(reduce #'{name} {self.options})" for name in ("min", "max")]
        yield from ((read_datum(text), 1.0) for text in picks)
        for name, function in self.vocabulary.pure.items():
            if not function.arity_fault(1):
                yield read_datum(f"(find-if #'{name} {self.options})"), 1.0
                yield from (
                    (read_datum(f"(first (sort {self.options} #'{order} :key #'{name}))"), 1.5) for order in "<>"
                )

    def _distinct(self, forms: Iterator[tuple[Value, float]]) -> list[Term]:
        found: dict[str, Term] = {}
        for form, complexity in forms:
            text = text_of_form(form) if isinstance(form, Cons) else form.name
            if len(found) < MAX_TERMS and len(text) <= MAX_TEXT and text not in found and self._is_in_scope(form):
                found[text] = Term(text, complexity)
        return list(found.values())

    def _is_in_scope(self, form: Value) -> bool:
        names = list(symbols_in(form))
        if self.options in names:
            return self._hidden.isdisjoint(names)
        return self.vocabulary.is_expression(form, self._parameters, self._hidden)

    def _reads_only_the_state(self, term: Term) -> bool:
        """With a `defstate`, the policy cannot depend on a feature that neither the state nor the code reads."""
        linked, states = self.task.linked, self.task.states
        known = {*states.variables.values(), *(probe for probe, _ in linked.probes(linked.running()))}
        reads = linked.probes(linked.reach([self.compiled(term.text)]))
        return not states.declared or all(probe in known or probe is Whole.EFFECTORS for probe, _ in reads)
