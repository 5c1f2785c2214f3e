"""What is legal but probably not meant, found without running the program."""

from __future__ import annotations

from collections.abc import Container, Iterator

from alisp_py.diagnostics import Diagnostic, Source, distinct, warning
from alisp_py.language.compilation.linker import Linked
from alisp_py.language.ir import Branch, Constant, Function, Instruction, Op, Operand, Return, Variable
from alisp_py.language.library.expansion import spelling
from alisp_py.language.library.primitives import PRIMITIVES
from alisp_py.syntax.data import Cons, symbol

_NUMERIC = "+ - * / 1+ 1- abs mod rem floor ceiling round truncate min max signum expt sqrt length bucket"
_NEVER_NIL = {PRIMITIVES[name] for name in _NUMERIC.split()}
_NOT, _EQL = PRIMITIVES["not"], PRIMITIVES["eql"]

Makers = dict[Variable, list[Instruction]]  # the instructions that give each variable a value


def warnings(linked: Linked, source: Source, width: int | None, included: Container[Source] = ()) -> list[Diagnostic]:
    """Those of the program's file and of these others, in order. `width` counts the observation's components."""
    # Another program may use what this one leaves unused in an included file.
    found = [each for each in _unused_definitions(linked) if each.span and each.span.source is source]
    found += _redefinitions(linked)
    for function in linked.functions:
        makers = _makers(function)
        found += _unused_variables(function)
        found += [*_constant_tests(function, makers, width), *_lists_by_identity(function, makers)]
    own = [each for each in found if each.span and (each.span.source is source or each.span.source in included)]
    return sorted(distinct(own), key=lambda each: each.span.start if each.span else 0)


def _unused_definitions(linked: Linked) -> Iterator[Diagnostic]:
    compiler, definitions = linked.compiler, linked.compiler.definitions
    if linked.root:
        used = compiler.used_by([definitions.operators[symbol("root")], *definitions.features.values()])
        for definition in (*definitions.operators.values(), *definitions.variables.values()):
            if definition.kind != "import" and definition not in used:
                yield warning(f"`{definition.name}` is defined but never used", span=definition.span)


def _redefinitions(linked: Linked) -> Iterator[Diagnostic]:
    for old, new in linked.compiler.definitions.replaced:
        if old.span.source is new.span.source and old.kind != "import":
            hint = f"the first is at {old.span}"
            yield warning(f"`{new.name}` is defined twice, and this one wins", hint, span=new.span)


def _unused_variables(function: Function) -> Iterator[Diagnostic]:
    for variable in function.variables:
        name = variable.name
        if name and not variable.read and name is symbol(name.name) and not name.name.startswith("_"):
            span = variable.span and spelling(name, variable.span)
            yield warning(f"the variable `{name}` is never used", f"name it `_{name}` if that is meant", span=span)


def _constant_tests(function: Function, makers: Makers, width: int | None) -> Iterator[Diagnostic]:
    tests = [block.end.operands[0] for block in function.blocks if isinstance(block.end, Branch)]
    tests += [each.operands[0] for each in function.instructions if each.detail is _NOT]
    for test in tests:
        maker = _maker(test, makers)
        if maker and _is_never_nil(maker, width):
            message = f"{maker.span.text[:40]} is never nil, so as a test it always holds"
            yield warning(message, "only nil is false, and 0 is true: compare it, as in (= ... 1)", span=maker.span)


def _lists_by_identity(function: Function, makers: Makers) -> Iterator[Diagnostic]:
    def is_new(operand: Operand) -> bool:
        if isinstance(operand, Constant):
            return isinstance(operand.value, Cons | str)
        return any(each.detail is PRIMITIVES["list"] and each.operands for each in makers.get(operand, ()))

    for each in function.instructions:
        if each.detail is _EQL and any(map(is_new, each.operands)):
            message = "this asks whether two lists or strings are one object, not whether they are alike"
            yield warning(message, "compare them with `equal`", span=each.span)


def _makers(function: Function) -> Makers:
    makers: Makers = {}
    for each in function.instructions:
        makers.setdefault(each.target, []).append(each)
    return makers


def _maker(operand: Operand, makers: Makers) -> Instruction | None:
    """The one instruction that gives the operand its value, looking through copies."""
    while isinstance(operand, Variable) and not operand.assigned and len(makers.get(operand, ())) == 1:
        (maker,) = makers[operand]
        if maker.op is not Op.BIND:
            return maker
        operand = maker.operands[0]
    return None


def _is_never_nil(maker: Instruction | None, width: int | None, depth: int = 0) -> bool:
    if maker is None or maker.op is not Op.READ:
        return maker is not None and maker.op is Op.COMPUTE and maker.detail in _NEVER_NIL
    if not isinstance(maker.operands[0], Constant):
        return False
    probe = maker.operands[0].value
    if not isinstance(probe, Function):
        return not isinstance(probe, int) or probe < (width or 0)
    makers = _makers(probe)
    (result,) = [block.end.operands[0] for block in probe.blocks[2:] if isinstance(block.end, Return)]
    return depth < 20 and _is_never_nil(_maker(result, makers), width, depth + 1)
