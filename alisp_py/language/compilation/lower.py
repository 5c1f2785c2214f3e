"""From a function's forms to its blocks: names, macros and calls. special_forms.py has the rest."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from alisp_py.diagnostics import ALispError, Span
from alisp_py.language.compilation.annotations import refuse_annotations
from alisp_py.language.compilation.definitions import Definition, Definitions
from alisp_py.language.compilation.open_constants import OpenConstants
from alisp_py.language.ir import (
    NIL,
    Annotation,
    Block,
    Call,
    Constant,
    End,
    Function,
    Instruction,
    Jump,
    Op,
    Operand,
    Return,
    Scope,
    Site,
    Variable,
)
from alisp_py.language.library.expansion import spelling, symbols_in, variable
from alisp_py.language.library.parameters import Parameters
from alisp_py.language.runtime import Runtime, visible
from alisp_py.syntax.data import Builtin, Cons, Located, Symbol, Value, is_keyword, lisp_list

MAX_FORMS = 200_000
TOO_DEEP = "forms nest too deep here: does a macro expand without end, or has one form thousands of clauses?"


class CompilerServices(Protocol):
    """What the lowering of one function needs of the compiler, which knows all the others."""

    definitions: Definitions
    runtime: Runtime
    annotations: list[Annotation]
    open_constants: OpenConstants
    environment_attribute: Callable[[str], object]

    def lower_form(self, lowering: Lowering, form: Cons) -> Operand: ...
    def constant(self, lowering: Lowering, name: Symbol) -> Operand: ...
    def read_feature(self, lowering: Lowering, name: Symbol) -> Operand: ...
    def function_value(self, lowering: Lowering, name: Symbol) -> tuple[Operand, Function]: ...
    def new_function(self, name: str, span: Span, parameters: Parameters) -> Function: ...
    def declare(self, definition: Definition) -> Function: ...


class Lowering:
    """A cursor in a function under construction: the block that it appends to, the scope, and the source position."""

    def __init__(self, compiler: CompilerServices, scope: Scope, block: Block, span: Span) -> None:
        self.compiler = compiler
        self.function = scope.function
        self.scope = scope
        self.block = block
        self.span = span
        self.forms_lowered = 0

    @classmethod
    def begin(cls, compiler: CompilerServices, function: Function, span: Span, outer: Scope | None = None) -> Lowering:
        function.blocks = [entry := Block(function), handler := Block(function)]
        unwinding = Variable(function)
        handler.end = Return(span, [unwinding], [])
        own: dict[str, Any] = {"function": function, "unwinding": unwinding, "handler": handler}
        scope = outer._replace(**own) if outer else Scope(**own, in_prelude=not visible(span))
        return cls(compiler, scope, entry, span)

    def finish_function(self, parameters: Parameters, body: Value) -> None:
        names = [*parameters.required, *([parameters.rest] if parameters.rest else [])]
        self.function.has_rest = parameters.rest is not None
        self.function.parameters = [self.temporary() for _ in names]
        if parameters.bindings:
            body = lisp_list([Builtin("let*"), lisp_list(parameters.bindings), body])
        value = self.bind(list(zip(names, self.function.parameters, strict=True)), [body])
        self.block.end = Return(self.span, [value], [])

    def temporary(self) -> Variable:
        return Variable(self.function)

    def new_block(self) -> Block:
        self.function.blocks.append(block := Block(self.function))
        return block

    def emit(self, op: Op, *operands: Operand, detail: Any = None, into: Variable | None = None) -> Variable:
        target = into or Variable(self.function)
        self.block.instructions.append(Instruction(op, target, operands, detail, self.span))
        return target

    def compute(self, primitive: Callable[..., Value], *operands: Operand) -> Variable:
        return self.emit(Op.COMPUTE, *operands, detail=primitive)

    def end(self, end: End, then: Block) -> None:
        self.block.end, self.block = end, then

    def jump(self, to: Block, then: Block | None = None) -> None:
        self.end(Jump(self.span, [], [to]), then or to)

    def end_at_site(self, site: Site) -> None:
        for annotation in self.scope.annotations.values():
            annotation.covers.append(site)
            for name in symbols_in(lisp_list(annotation.items)):
                # Items are lowered last, when closures may have been made already.
                if name in self.scope.variables:
                    self.reach(self.scope.variables[name])
        self.function.calls_and_actions.append(site)
        site.block = self.block
        self.end(site, site.targets[0])

    def value(self, form: Value) -> Operand:
        """Appends the code of a form, and returns where its value will be."""
        if not isinstance(form, Cons):
            return self.variable(form) if isinstance(form, Symbol) and not is_keyword(form) else Constant(form)
        self.forms_lowered += 1
        outer = self.span
        if isinstance(form, Located) and (not self.scope.expansion or self.scope.expansion.holds(form.span)):
            self.span = form.span
        try:
            if self.forms_lowered > MAX_FORMS:
                raise ALispError(f"`{self.function.name}` expands to more than {MAX_FORMS:,} forms")
            result = self.compiler.lower_form(self, form)
        except ALispError as error:
            raise error.at(self.span) from None
        self.span = outer
        return result

    def values(self, forms: Sequence[Value]) -> list[Operand]:
        return [self.value(form) for form in forms]

    def sequence(self, forms: Sequence[Value], **changes: Any) -> Operand:
        """Appends the code of the forms in turn, in a scope with these changes. The last one gives the value."""
        outer = self.scope
        result: Operand = NIL
        if changes:
            self.scope = outer._replace(**changes)
        if len(forms) > 1:
            refuse_annotations(forms[:-1])
        for form in forms:
            result = self.value(form)
        self.scope = outer
        return result

    def variable(self, name: Symbol) -> Operand:
        if name in self.scope.variables:
            local = self.reach(self.scope.variables[name])
            local.read = True
            return self.emit(Op.BIND, local)
        index = self.global_index(name)
        if index is not None:
            return self.emit(Op.GET_GLOBAL, detail=index)
        return self.compiler.constant(self, name)

    def global_index(self, name: Symbol) -> int | None:
        index = None if self.scope.in_prelude else self.compiler.definitions.globals.get(name)
        if index is not None:
            self.function.mentions.add(name)
        return index

    def reach(self, variable: Variable) -> Variable:
        """Makes a variable of an enclosing function free in every function between."""
        function: Function | None = self.function
        while function and function is not variable.owner:
            variable.captured = True
            if variable not in function.free:
                function.free.append(variable)
            function = function.parent
        return variable

    def bind(self, bindings: Sequence[tuple[Value, Operand]], body: Sequence[Value]) -> Operand:
        """Lowers a body with names bound to values: locals, or dynamically where the name is a global."""
        variables: dict[Symbol, Variable] = {}
        restore: list[Instruction] = []  # the globals, however the body is left
        for target, value in bindings:
            name = variable(target, self.span)
            if name in variables:
                raise ALispError(f"the variable `{name}` is bound twice", self.span)
            index = self.global_index(name)
            if index is None:
                variables[name] = self.emit(Op.BIND, value, into=Variable(self.function, name, self.span))
            else:
                old = self.emit(Op.GET_GLOBAL, detail=index)
                restore.append(Instruction(Op.SET_GLOBAL, self.temporary(), (old,), index, self.span))
                self.emit(Op.SET_GLOBAL, value, detail=index)
        self.function.variables += variables.values()
        variables = {**self.scope.variables, **variables}
        if not restore:
            return self.sequence(body, variables=variables)
        handler, depth = self.new_block(), self.scope.dynamic_bindings + 1
        handler.instructions += restore
        handler.end = Jump(self.span, [], [self.scope.handler])
        result = self.sequence(body, variables=variables, handler=handler, dynamic_bindings=depth)
        self.block.instructions += restore
        return result

    def call(self, form: Cons, operands: list[Operand], callee: Function | None, *, spreads: bool = False) -> Operand:
        """Calls the function value `operands[0]`, which is known to be `callee` if that is given."""
        if callee and (fault := callee.arity_fault(len(operands) - 1)):
            refuse_annotations(form)
            raise ALispError(fault)
        result, unwind = self.temporary(), self.new_block()
        unwind.instructions.append(Instruction(Op.BIND, self.scope.unwinding, (result,), None, self.span))
        unwind.end = Jump(self.span, [], [self.scope.handler])
        inherited = {part: annotation for part, annotation in self.scope.annotations.items() if part != "reward"}
        end = self.span, operands, [self.new_block(), unwind], result
        self.end_at_site(Call(*end, form=form, scope=self.scope, annotations=inherited, callee=callee, spreads=spreads))
        return result

    def span_of(self, name: Symbol) -> Span:
        return spelling(name, self.span)
