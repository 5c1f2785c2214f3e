"""The core of the Lisp: the few forms that every other one is written in."""

from __future__ import annotations

from collections.abc import Callable
from math import inf

from alisp_py.diagnostics import ALispError
from alisp_py.language.compilation.annotations import refuse_annotations
from alisp_py.language.compilation.lower import Lowering
from alisp_py.language.ir import NIL, Branch, Constant, Function, Jump, NamedBlock, Op, Operand, Repeat, Scope, Variable
from alisp_py.language.library.derived import SHAPES
from alisp_py.language.library.expansion import symbols_in
from alisp_py.language.library.parameters import parse_parameters
from alisp_py.language.values import Cell, Unwind
from alisp_py.syntax.data import Builtin, Cons, Symbol, T, Value, brief, elements, is_keyword, lisp_list, symbol

Handler = Callable[..., Operand]


SPECIAL_FORMS: dict[str, Callable[[Lowering, Cons], Operand]] = {}


def special(shape: str) -> Callable[[Handler], Handler]:
    """Registers a handler under its shape, which also gives the number of arguments."""
    name, *words = shape[1:-1].split()
    minimum, maximum = sum(not word.startswith("[") for word in words), inf if "..." in shape else len(words)

    def register(handler: Handler) -> Handler:
        def lower(lowering: Lowering, form: Cons) -> Operand:
            if not minimum <= len(arguments := elements(form.cdr)) <= maximum:
                refuse_annotations(arguments)
                raise ALispError(f"`{name}` has the wrong number of arguments: write {shape}")
            return handler(lowering, form, *arguments)

        SPECIAL_FORMS[name], SHAPES[name] = lower, shape
        return handler

    return register


@special("(quote DATUM)")
def _quote(lowering: Lowering, _: Cons, datum: Value) -> Operand:
    lowering.function.quoted.update(symbols_in(datum))
    return Constant(datum)


@special("(progn [FORM...])")
def _progn(lowering: Lowering, _: Cons, *forms: Value) -> Operand:
    return lowering.sequence(forms)


@special("(declare [DECLARATION...])")
def _declare(lowering: Lowering, _: Cons, *declarations: Value) -> Operand:
    for name in symbols_in(lisp_list(declarations)):
        if name is symbol("special"):
            raise ALispError("`special` declarations are left out of ALisp", hints=["use `defvar`"])
        if name in lowering.scope.variables:
            lowering.scope.variables[name].read = True
    return NIL


@special("(if TEST THEN [ELSE])")
def _if(lowering: Lowering, _: Cons, test: Value, then: Value, otherwise: Value = None) -> Operand:
    condition, result = lowering.value(test), lowering.temporary()
    yes, no, after = lowering.new_block(), lowering.new_block(), lowering.new_block()
    lowering.end(Branch(lowering.span, [condition], [yes, no]), yes)
    for form, following in ((then, no), (otherwise, after)):
        lowering.emit(Op.BIND, lowering.value(form), into=result)
        lowering.jump(after, following)
    return result


@special("(%forever [FORM...])")
def _forever(lowering: Lowering, _: Cons, *forms: Value) -> Operand:
    lowering.jump(top := lowering.new_block())
    lowering.sequence(forms)
    lowering.end(Repeat(lowering.span, [], [top]), lowering.new_block())
    return NIL


@special("(let BINDINGS [FORM...])")
def _let(lowering: Lowering, _: Cons, bindings: Value, *body: Value) -> Operand:
    pairs = [elements(binding) if isinstance(binding, Cons) else [binding] for binding in elements(bindings)]
    for pair in pairs:
        if len(pair) > 2 or not isinstance(pair[0], Symbol):
            hint = "bindings stand in a list of their own: (let ((x 1) (y 2)) ...)"
            raise ALispError(f"{brief(bindings)} is not a list of bindings", hints=[hint])
    return lowering.bind([(name, lowering.sequence(value)) for name, *value in pairs], body)


@special("(setq [NAME] [VALUE]...)")
def _setq(lowering: Lowering, _: Cons, *pairs: Value) -> Operand:
    if len(pairs) % 2:
        raise ALispError("`setq` needs a value for each variable")
    value: Operand = NIL
    for name, form in zip(pairs[::2], pairs[1::2], strict=True):
        if not isinstance(name, Symbol) or is_keyword(name):
            raise ALispError(f"{brief(name)} is not a variable, so it cannot be assigned")
        value = lowering.value(form)
        if name in lowering.scope.variables:
            lowering.emit(Op.ASSIGN, value, into=lowering.reach(lowering.scope.variables[name])).assigned = True
        elif (index := lowering.global_index(name)) is not None:
            lowering.emit(Op.SET_GLOBAL, value, detail=index)
        else:
            lowering.compiler.constant(lowering, name)
            raise ALispError(f"`{name}` is a constant, so it cannot be assigned")
    return value


def _carries(unwind: Unwind, tag: Cell) -> Value:
    return T if unwind.tag is tag else None


def _carried(unwind: Unwind) -> Value:
    return unwind.value


@special("(block NAME [FORM...])")
def _block(lowering: Lowering, _: Cons, name: Value, *body: Value) -> Operand:
    if name is not None and not isinstance(name, Symbol):
        raise ALispError(f"{brief(name)} cannot be the name of a block")
    outer, before, handler = lowering.scope, lowering.block, lowering.new_block()
    named = NamedBlock(outer, lowering.temporary(), lowering.new_block())
    lowering.jump(lowering.new_block())
    value = lowering.sequence(body, named_blocks={**outer.named_blocks, name: named}, handler=handler)
    lowering.emit(Op.BIND, value, into=named.result)
    lowering.jump(named.exit, handler)
    if named.tag:
        landing = lowering.new_block()
        ours = lowering.compute(_carries, outer.unwinding, named.tag)
        lowering.end(Branch(lowering.span, [ours], [landing, outer.handler]), before)
        lowering.emit(Op.COMPUTE, detail=Cell, into=named.tag)
        lowering.block = landing
        lowering.emit(Op.COMPUTE, outer.unwinding, detail=_carried, into=named.result)
        lowering.jump(named.exit)
    else:
        lowering.end(Jump(lowering.span, [], [outer.handler]), named.exit)
    return named.result


@special("(return-from NAME [VALUE])")
def _return_from(lowering: Lowering, _: Cons, name: Value, form: Value = None) -> Operand:
    scope = lowering.scope
    if name not in scope.named_blocks:
        raise ALispError(
            f"there is no enclosing block named `{brief(name)}`" if name else "`return` is outside any loop"
        )
    named, value = scope.named_blocks[name], lowering.value(form)
    if named.scope.function is scope.function and named.scope.dynamic_bindings == scope.dynamic_bindings:
        lowering.emit(Op.BIND, value, into=named.result)
        lowering.jump(named.exit, lowering.new_block())
    else:
        named.tag = named.tag or Variable(named.scope.function)
        lowering.emit(Op.COMPUTE, lowering.reach(named.tag), value, detail=Unwind, into=scope.unwinding)
        lowering.jump(scope.handler, lowering.new_block())
    return NIL


def _inner_function(lowering: Lowering, name: str, lambda_list: Value) -> Function:
    outer, parameters = lowering.function, parse_parameters(lambda_list)
    function = lowering.compiler.new_function(f"{outer.name}/{name}-{len(outer.inner) + 1}", lowering.span, parameters)
    function.parent = outer
    outer.inner.append(function)
    return function


def _close(lowering: Lowering, scope: Scope, function: Function, lambda_list: Value, body: Value) -> Variable:
    inner = Lowering.begin(lowering.compiler, function, lowering.span, scope)
    inner.finish_function(parse_parameters(lambda_list), body)
    return lowering.emit(Op.CLOSE, detail=function)


@special("(lambda PARAMETERS [FORM...])")
def _lambda(lowering: Lowering, _: Cons, lambda_list: Value, *body: Value) -> Operand:
    function = _inner_function(lowering, "lambda", lambda_list)
    lowering.function.escaping.append(function)
    return _close(lowering, lowering.scope, function, lambda_list, lisp_list([Builtin("progn"), *body]))


@special("(flet DEFINITIONS [FORM...])")
@special("(labels DEFINITIONS [FORM...])")
def _local_functions(lowering: Lowering, form: Cons, definitions: Value, *body: Value) -> Operand:
    recursive = form.car.name == "labels"
    local, sources = {}, []
    for definition in elements(definitions):
        match elements(definition):
            case [Symbol() as name, lambda_list, *forms]:
                function = _inner_function(lowering, name.name, lambda_list)
                variable = Variable(lowering.function, name, lowering.span, assigned=recursive)
                local[name] = lowering.emit(Op.BIND, NIL, into=variable), function
                sources.append((variable, function, lambda_list, lisp_list([Builtin("block"), name, *forms])))
            case _:
                raise ALispError(f"a local function is (NAME PARAMETERS FORM...), not {brief(definition)}")
    functions = {**lowering.scope.functions, **local}
    scope = lowering.scope._replace(functions=functions) if recursive else lowering.scope
    for variable, *source in sources:
        lowering.emit(Op.ASSIGN, _close(lowering, scope, *source), into=variable)
    return lowering.sequence(body, functions=functions)


@special("(function NAME)")
def _function(lowering: Lowering, _: Cons, name: Value) -> Operand:
    if isinstance(name, Cons) and isinstance(name.car, Symbol) and name.car.name == "lambda":
        return lowering.value(name)
    if not isinstance(name, Symbol):
        raise ALispError(f"#' takes the name of a function or a lambda, not {brief(name)}")
    value, function = lowering.compiler.function_value(lowering, name)
    lowering.function.escaping.append(function)
    return value


@special("(funcall FUNCTION [ARGUMENT...])")
@special("(apply FUNCTION ARGUMENT...)")
def _funcall(lowering: Lowering, form: Cons, *forms: Value) -> Operand:
    return lowering.call(form, lowering.values(forms), None, spreads=form.car.name == "apply")
