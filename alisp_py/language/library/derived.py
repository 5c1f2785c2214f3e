"""The forms that are defined in terms of the core ones. Each expander states its shape beside it.

No expansion repeats a user's form: a second copy of a choice or an action would be a second site.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import chain, pairwise

from alisp_py.diagnostics import ALispError
from alisp_py.language.library.constructors import TRUE, build, let, pair, quoted, temporary
from alisp_py.language.library.expansion import cells, element_span, expression, expressions, shaped, span_of, variable
from alisp_py.language.library.loop import FINISH, expand_loop
from alisp_py.language.library.parameters import destructure
from alisp_py.language.library.quasiquote import expand_template
from alisp_py.syntax.data import Builtin, Cons, Symbol, T, Value, brief, lisp_list, symbol

DERIVED: dict[str, Callable[[Cons], Value]] = {"loop": expand_loop}
SHAPES = {"loop": "(loop CLAUSE...)"}  # how each derived or special form is written

_Expander = Callable[..., Value]


def _derived(names: str, shape: str = "") -> Callable[[_Expander], _Expander]:
    """Registers an expander, which gets the operator's name and the cells of the operands that `shape` allows."""
    words = shape.split()
    minimum = sum(not word.startswith("[") and not word.endswith("...") for word in words)
    maximum = None if shape.endswith("...") else len(words)

    def register(expander: _Expander) -> _Expander:
        def expand(form: Cons) -> Value:
            name = form.car.name
            _, *operands = shaped(form, minimum + 1, maximum if maximum is None else maximum + 1, SHAPES[name])
            return expander(name, *operands)

        DERIVED.update(dict.fromkeys(names.split(), expand))
        SHAPES.update({name: f"({' '.join([name, *words])})" for name in names.split()})
        return expander

    return register


def _progn(*body: Cons) -> Cons:
    return build("progn", *map(expression, body))


# Conditionals


@_derived("when unless", "TEST FORM...")
def _when(name: str, test: Cons, *body: Cons) -> Value:
    branches = (_progn(*body), None) if name == "when" else (None, _progn(*body))
    return build("if", expression(test), *branches)


@_derived("and", "FORM...")
def _and(_: str, *forms: Cons) -> Value:
    result = expression(forms[-1]) if forms else TRUE
    for form in reversed(forms[:-1]):
        result = build("if", expression(form), result, None)
    return result


@_derived("or", "FORM...")
def _or(_: str, *forms: Cons) -> Value:
    result = expression(forms[-1]) if forms else None
    for form in reversed(forms[:-1]):
        result = _either(expression(form), result)
    return result


def _either(first: Value, second: Value) -> Value:
    value = temporary("value")
    return let(value, first, build("if", value, value, second))


@_derived("cond", "CLAUSE...")
def _cond(_: str, *clauses: Cons) -> Value:
    result = None
    for clause in reversed(clauses):
        test, *body = shaped(clause.car, 1, None, "a clause (TEST FORM...)", element_span(clause))
        result = build("if", expression(test), _progn(*body), result) if body else _either(expression(test), result)
    return result


@_derived("case ecase typecase etypecase", "KEY CLAUSE...")
def _case(name: str, key: Cons, *clauses: Cons) -> Value:
    value = temporary("key")
    result = build("error", f"no clause of `{name}` matches ~s", value) if name.startswith("e") else None
    for clause in reversed(clauses):
        head, *body = shaped(clause.car, 1, None, "a clause (KEYS FORM...)", element_span(clause))
        keys = head.car
        if keys in (T, symbol("otherwise")) and not name.startswith("e"):
            if clause is not clauses[-1]:
                raise ALispError(f"the `{keys}` clause of `{name}` must be the last", element_span(clause))
            result = _progn(*body)
            continue
        test = "typep" if "type" in name else "member" if keys is None or isinstance(keys, Cons) else "eql"
        result = build("if", build(test, value, quoted(keys)), _progn(*body), result)
    return let(value, expression(key), result)


@_derived("assert", "TEST [PLACES] MESSAGE...")
def _assert(_: str, test: Cons, *more: Cons) -> Value:
    message = [expression(cell) for cell in more[1:]] or ["the assertion ~a failed", brief(test.car)]
    return build("if", expression(test), None, build("error", *message))


@_derived("check-type", "VARIABLE TYPE [DESCRIPTION]")
def _check_type(_: str, target: Cons, kind: Cons, *_description: Cons) -> Value:
    place = _place(target)
    complaint = build("error", "`~a` is ~s, which is not of the type ~a", quoted(place), place, quoted(kind.car))
    return build("unless", build("typep", place, quoted(kind.car)), complaint)


# Sequencing and binding


@_derived("prog1", "FIRST FORM...")
def _prog1(_: str, first: Cons, *body: Cons) -> Value:
    value = temporary("value")
    return let(value, expression(first), _progn(*body), value)


@_derived("prog2", "FIRST SECOND FORM...")
def _prog2(_: str, first: Cons, *body: Cons) -> Value:
    return build("progn", expression(first), _prog1("prog1", *body))


@_derived("let*", "BINDINGS FORM...")
def _let_star(_: str, bindings: Cons, *body: Cons) -> Value:
    *outer, innermost = [lisp_list([cell.car]) for cell in cells(bindings.car)] or [None]
    result = build("let", innermost, *map(expression, body))
    for binding in reversed(outer):
        result = build("let", binding, result)
    return result


@_derived("destructuring-bind", "PATTERN LIST FORM...")
def _destructuring_bind(_: str, pattern: Cons, value: Cons, *body: Cons) -> Value:
    return build("let*", lisp_list(destructure(pattern.car, expression(value))), *map(expression, body))


@_derived("the", "TYPE FORM")
def _the(_: str, _type: Cons, form: Cons) -> Value:
    return expression(form)


@_derived("quasiquote", "TEMPLATE")
def _quasiquote(_: str, template: Cons) -> Value:
    return expand_template(template.car)


@_derived("unquote unquote-splicing", "FORM")
def _unquote(_: str, form: Cons) -> Value:
    raise ALispError("a macro has taken this comma out of its backquote")


@_derived("member assoc find position count remove adjoin", "ITEM LIST OPTION...")
def _search(name: str, *operands: Cons) -> Value:
    arguments = map(expression, operands)
    return build(f"%{name}", *arguments) if len(operands) == 2 else build("call", Builtin(name), *arguments)


# Iteration


@_derived("return", "[VALUE]")
def _return(_: str, *value: Cons) -> Value:
    return build("return-from", None, _progn(*value))


@_derived("loop-finish")
def _loop_finish(_: str) -> Value:
    return build("return-from", FINISH, None)


def _repeat_until(test: Value, result: Value, *body: Value) -> Value:
    return build("%forever", build("if", test, build("return-from", None, result), None), *body)


@_derived("dotimes", "SPEC FORM...")
def _dotimes(_: str, spec: Cons, *body: Cons) -> Value:
    name, count, *result = shaped(spec.car, 2, 3, "(VARIABLE COUNT [RESULT])", element_span(spec))
    index, limit = variable(name.car, element_span(name)), temporary("count")
    step = build("setq", index, build("1+", index))
    repeat = _repeat_until(build(">=", index, limit), _progn(*result), _progn(*body), step)
    return build("block", None, let(limit, build("%integer", "dotimes", expression(count)), let(index, 0, repeat)))


@_derived("dolist", "SPEC FORM...")
def _dolist(_: str, spec: Cons, *body: Cons) -> Value:
    name, items, *result = shaped(spec.car, 2, 3, "(VARIABLE LIST [RESULT])", element_span(spec))
    item, rest = variable(name.car, element_span(name)), temporary("rest")
    visit = let(item, build("pop", rest), *map(expression, body))
    repeat = _repeat_until(build("null", rest), let(item, None, _progn(*result)) if result else None, visit)
    return build("block", None, let(rest, build("%list", "dolist", expression(items)), repeat))


@_derived("do do*", "BINDINGS END FORM...")
def _do(name: str, specs: Cons, end: Cons, *body: Cons) -> Value:
    bindings, steps = [], []
    for spec in cells(specs.car):
        target, *forms = shaped(spec.car, 1, 3, "(VARIABLE INITIAL STEP)") if isinstance(spec.car, Cons) else [spec]
        bindings.append(pair(variable(target.car, element_span(target)), _progn(*forms[:1])))
        if len(forms) == 2:
            steps += [target.car, expression(forms[1])]
    test, *result = shaped(end.car, 1, None, "(END-TEST RESULT...)", element_span(end))
    binder, setter = ("let", "psetq") if name == "do" else ("let*", "setf")
    repeat = _repeat_until(expression(test), _progn(*result), _progn(*body), build(setter, *steps))
    return build("block", None, build(binder, lisp_list(bindings), repeat))


# Assignment


def _place(cell: Cons) -> Symbol:
    if isinstance(cell.car, Cons):
        raise ALispError(
            f"cannot assign to {brief(cell.car)}: data is immutable, so only a variable can be assigned",
            span_of(cell.car),
            hints=["build a new list, with cons, append or substitute, and assign that to the variable"],
        )
    return variable(cell.car, element_span(cell))


def _assignments(name: str, operands: tuple[Cons, ...]) -> list[tuple[Symbol, Value]]:
    if len(operands) % 2:
        raise ALispError(f"`{name}` needs a value for each variable")
    return [(_place(place), expression(value)) for place, value in zip(operands[::2], operands[1::2], strict=True)]


@_derived("setf", "VARIABLE-AND-VALUE...")
def _setf(name: str, *operands: Cons) -> Value:
    return build("progn", *(build("setq", *assignment) for assignment in _assignments(name, operands)))


@_derived("psetq psetf", "VARIABLE-AND-VALUE...")
def _psetq(name: str, *operands: Cons) -> Value:
    staged = [(place, temporary("new"), value) for place, value in _assignments(name, operands)]
    bindings = lisp_list(pair(new, value) for _, new, value in staged)
    return build("let", bindings, *(build("setq", place, new) for place, new, _ in staged), None)


@_derived("rotatef", "VARIABLE...")
def _rotatef(_: str, *operands: Cons) -> Value:
    places = [_place(cell) for cell in operands]
    return build("psetq", *chain.from_iterable(zip(places, places[1:] + places[:1], strict=True)))


@_derived("shiftf", "VARIABLE VALUE-OR-VARIABLE MORE...")
def _shiftf(_: str, *operands: Cons) -> Value:
    moves = ((_place(place), expression(source)) for place, source in pairwise(operands))
    return build("prog1", expression(operands[0]), build("psetq", *chain.from_iterable(moves)))


@_derived("incf decf", "VARIABLE [AMOUNT]")
def _incf(name: str, target: Cons, amount: Cons | None = None) -> Value:
    place, operator = _place(target), "+" if name == "incf" else "-"
    if amount is None or not isinstance(amount.car, Cons):
        return build("setq", place, build(operator, place, expression(amount) if amount else 1))
    change = temporary("amount")  # evaluated before the variable is read, as it may assign to it
    return let(change, amount.car, build("setq", place, build(operator, place, change)))


@_derived("push", "ITEM VARIABLE")
@_derived("pushnew", "ITEM VARIABLE OPTION...")
def _push(name: str, item: Cons, target: Cons, *_: Cons) -> Value:
    place, operator = _place(target), "cons" if name == "push" else "adjoin"
    return build("setq", place, build(operator, expression(item), place, *expressions(target.cdr)))


@_derived("pop", "VARIABLE")
def _pop(_: str, target: Cons) -> Value:
    place = _place(target)
    return build("prog1", build("car", place), build("setq", place, build("cdr", place)))
