"""The forms that make the Lisp ALisp: choices, actions, calls, threads, observations and annotations."""

from __future__ import annotations

from alisp_py.diagnostics import ALispError, suggest
from alisp_py.language.compilation.annotations import parse_annotations, refuse_annotations
from alisp_py.language.compilation.definitions import Definition
from alisp_py.language.compilation.lower import Lowering
from alisp_py.language.compilation.open_constants import Alternatives, Bounds
from alisp_py.language.compilation.special_forms import special
from alisp_py.language.ir import (
    NIL,
    PARTS,
    Action,
    BeginItems,
    Block,
    Call,
    Choice,
    Constant,
    Finish,
    Op,
    Operand,
    Site,
    Spawn,
    Variable,
    Whole,
)
from alisp_py.language.library.expansion import symbols_in
from alisp_py.language.library.primitives import PRIMITIVES
from alisp_py.language.python_functions import to_lisp
from alisp_py.syntax.data import Cons, Symbol, Value, brief, elements, is_annotated, is_keyword, lisp_list, show, symbol


@special("(obs)")
def _obs(lowering: Lowering, _: Cons) -> Operand:
    return lowering.emit(Op.READ, Constant(Whole.OBSERVATION))


@special("(environment-attribute KEYWORD DEFAULT)")
def _environment_attribute(lowering: Lowering, _: Cons, keyword: Value, default: Value) -> Operand:
    """A setting of the environment, such as its size, as it is when the program is loaded."""
    if not is_keyword(keyword):
        raise ALispError(f"an attribute is named by a keyword, such as :size, not by {brief(keyword)}")
    found = lowering.compiler.environment_attribute(keyword.name[1:].replace("-", "_"))
    try:
        return lowering.value(default) if found is None else Constant(to_lisp(found))
    except ValueError as error:
        raise ALispError(str(error)) from None


@special("(action ACTION)")
def _action(lowering: Lowering, form: Cons, action: Value) -> Operand:
    match action:
        case Cons(car=head, cdr=Cons(car=name, cdr=None)) if head is symbol("quote"):
            operand: Operand = Constant(name)  # an action's name, even if a function has it too
        case _:
            operand = lowering.value(action)
    span, scope, after = lowering.span, lowering.scope, lowering.new_block()
    lowering.end_at_site(Action(span, [operand], [after], form=form, scope=scope, annotations={**scope.annotations}))
    return NIL


@special("(call FUNCTION [ARGUMENT...])")
def _call(lowering: Lowering, form: Cons, name: Value, *arguments: Value) -> Operand:
    if not isinstance(name, Symbol):
        hint = "write (call f 1 2); `funcall` calls a value"
        raise ALispError(f"`call` takes a function's name, unquoted, not {brief(name)}", hints=[hint])
    value, function = lowering.compiler.function_value(lowering, name)
    return lowering.call(form, [value, *lowering.values(arguments)], function)


# The threads of Concurrent ALisp (Marthi, Russell, Latham and Guestrin, 2005)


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
    spawn = Spawn(span, [operand], [after], form=form, scope=scope, annotations={**scope.annotations}, finish=finish)
    lowering.end_at_site(spawn)
    lowering.function.calls_and_actions.append(finish)
    return NIL


# Choices and open constants


def _end_at_choice(lowering: Lowering, form: Cons, operands: list[Operand], targets: list[Block]) -> Variable:
    label, external, result = form.cdr.car, lowering.scope.annotations.get("external"), lowering.temporary()
    if not isinstance(label, Symbol):
        raise ALispError(f"a choice starts with a label, an unquoted name of your own, not {brief(label)}")
    drops = external is not None and not external.items
    scope = lowering.scope
    choice = Choice(lowering.span, operands, targets, result, label=label, form=form, scope=scope, drops_external=drops)
    lowering.end(choice, targets[0])
    return result


@special("(choice LABEL FORM...)")
def _choice(lowering: Lowering, form: Cons, _: Value, *options: Value) -> Operand:
    refuse_annotations(options)
    targets, result, after = [lowering.new_block() for _ in options], lowering.temporary(), lowering.new_block()
    _end_at_choice(lowering, form, [], targets)
    for option, following in zip(options, [*targets[1:], after], strict=True):
        lowering.emit(Op.BIND, lowering.value(option), into=result)
        lowering.jump(after, following)
    return result


@special("(choose LABEL LIST)")
def _choose(lowering: Lowering, form: Cons, _: Value, options: Value) -> Operand:
    return _end_at_choice(lowering, form, [lowering.value(options)], [lowering.new_block()])


@special("(tune LABEL LOW-OR-LIST [HIGH])")
def _tune(lowering: Lowering, form: Cons, label: Value, *bounds: Value) -> Operand:
    if not isinstance(label, Symbol):
        raise ALispError(f"`tune` starts with a label, an unquoted name of your own, not {brief(label)}")
    values = [_constant_operand(lowering, each) for each in bounds]
    domain = Bounds.of(*values) if len(values) == 2 else _alternatives(*values)
    return lowering.compute(lowering.compiler.open_constants.declare(form, lowering.span, domain))


def _alternatives(listed: Value) -> Alternatives:
    if not isinstance(listed, Cons):
        hint = "write (tune LABEL LOW HIGH) or (tune LABEL '(A B C))"
        raise ALispError(f"`tune` needs two bounds or a list that is not empty, not {brief(listed)}", hints=[hint])
    if "#<function" in show(listed):
        raise ALispError("the list of `tune` holds data, not functions", hints=["list their names, and use `funcall`"])
    return Alternatives({show(each): each for each in elements(listed)})


def _constant_operand(lowering: Lowering, form: Value) -> Value:
    """The value of a bound or a list of `tune`. The locals that it names become parameters, to see if it reads one."""
    compiler, what = lowering.compiler, "the bounds or list of `tune`"
    names = lowering.scope.variables.keys() & set(symbols_in(form))
    with compiler.open_constants.unread(what):
        function = compiler.declare(Definition("defun", Symbol("tune"), lowering.span, lisp_list(names), (form,)))
        operations = {each.op for each in function.lowered().instructions}
        if operations & {Op.READ, Op.GET_GLOBAL} or any(each.read for each in function.variables[: len(names)]):
            hint = "use numbers or `defconstant`; to follow a variable, scale it: (* x (tune share 0.0 1.0))"
            raise ALispError(f"{what} must be constant, but {brief(form)} can vary", hints=[hint])
        lowering.function.mentions |= function.mentions
        lowering.function.quoted |= function.quoted
        return compiler.runtime.call(function, *(None for _ in names))


# Annotations


def lower_annotated(lowering: Lowering, form: Cons) -> Operand:
    if form.cdr is None:
        raise ALispError("this form has a pair of parentheses too many")
    annotations = parse_annotations(elements(form.cdr), lowering.span)
    lowering.compiler.annotations += dict.fromkeys(annotations.values())
    result = lowering.sequence([form.car], annotations={**lowering.scope.annotations, **annotations})
    if reward := annotations.get("reward"):
        inner = form.car
        while is_annotated(inner):
            inner = inner.car
        for site in reward.covers[-1:]:
            if isinstance(site, Call) and site.form is inner:
                site.annotations["reward"] = reward
    return result


def lower_items(lowering: Lowering, site: Site) -> None:
    """Appends the code that computes what the site's annotations list, and then the site itself."""
    listed = (item for part in PARTS if part in site.annotations for item in site.annotations[part].items)
    first = len(lowering.function.blocks)
    if not all(item in lowering.scope.variables for item in listed):
        site.begin_items = BeginItems(site.span, [], [block := lowering.new_block()], site=site)
        lowering.end(site.begin_items, block)
        block.end = site  # in case an item is at fault
    lowered: dict[Value, Operand] = {}
    for position, part in enumerate(PARTS):
        if annotation := site.annotations.get(part):
            lowering.span = annotation.span
            for item in annotation.items:
                if item not in lowered:
                    lowered[item] = _item(lowering, item)
            site.items[position] = [lowered[item] for item in annotation.items]
    lowering.block.end = site
    if site.begin_items:
        site.begin_items.blocks = lowering.function.blocks[first:]


def _item(lowering: Lowering, item: Value) -> Operand:
    """An item is a local variable, else a feature, else a global; or it is an expression."""
    if isinstance(item, Cons) or item in lowering.scope.variables:
        return lowering.value(item)
    if not isinstance(item, Symbol) or is_keyword(item):
        raise ALispError(f"an annotation lists variables, features and expressions, not {brief(item)}", lowering.span)
    definitions = lowering.compiler.definitions
    if item in definitions.features:
        return lowering.compiler.read_feature(lowering, item)
    if item in definitions.variables:
        return lowering.value(item)
    if item.name == "obs":
        return lowering.emit(Op.READ, Constant(Whole.OBSERVATION))
    known = [*(name.name for name in (*lowering.scope.variables, *definitions.features, *definitions.globals)), "obs"]
    raise ALispError(
        f"`{item}` is not a variable or a feature here",
        lowering.span_of(item),
        hints=suggest(item.name, known) or [f"in reach: {', '.join(name for name in known if name[0] != '#')}"],
    )
