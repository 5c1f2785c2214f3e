"""The forms of Concurrent ALisp (Marthi, Russell, Latham and Guestrin, 2005)."""

from __future__ import annotations

from alisp_py.diagnostics import ALispError
from alisp_py.language.compilation.ir import NIL, Block, Constant, Finish, Op, Operand, Spawn, Whole
from alisp_py.language.compilation.lower import Lowering
from alisp_py.language.compilation.special_forms import special
from alisp_py.language.library.primitives import PRIMITIVES
from alisp_py.syntax.data import Cons, Symbol, Value, brief


@special("(my-effectors)")
def _my_effectors(lowering: Lowering, _: Cons) -> Operand:
    return lowering.emit(Op.READ, Constant(Whole.EFFECTORS))


@special("(spawn EFFECTORS FUNCTION [ARGUMENT...])")
def _spawn(lowering: Lowering, form: Cons, effectors: Value, name: Value, *arguments: Value) -> Operand:
    if not isinstance(name, Symbol):
        hint = "write (spawn 0 f 1 2), where 0 is the effector"
        raise ALispError(f"`spawn` takes a function's name, unquoted, not {brief(name)}", hints=[hint])
    handed = lowering.value(effectors)
    closure, function = lowering.compiler.function_value(lowering, name)
    if fault := function.arity_fault(len(arguments)):
        raise ALispError(fault)
    if not (function.lower or function.blocks):
        raise ALispError(f"a thread runs a function that is written in Lisp, and `{name}` is not")
    operand = lowering.compute(PRIMITIVES["list"], handed, closure, *lowering.values(arguments))
    span, scope, after = lowering.span, lowering.scope, lowering.new_block()
    finish = Finish(span, [NIL], [], form=form, scope=scope, annotations={}, callee=function)
    finish.block = Block(lowering.function)
    annotations = {**scope.annotations}
    lowering.end_at_site(
        Spawn(span, [operand], [after], form=form, scope=scope, annotations=annotations, finish=finish)
    )
    lowering.function.calls_and_actions.append(finish)
    return NIL
