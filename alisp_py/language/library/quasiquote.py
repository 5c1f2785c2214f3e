"""Backquote: a template becomes the calls of `list` and `append` that build it."""

from __future__ import annotations

from alisp_py.diagnostics import ALispError
from alisp_py.language.library.constructors import build, quoted
from alisp_py.language.library.expansion import expression, span_of
from alisp_py.syntax.data import Builtin, Cons, Value

_CONSTANT = object()


def expand_template(template: Value) -> Value:
    code = _code_for(template)
    return quoted(template) if code is _CONSTANT else code


def _mark(form: Value) -> str | None:
    """Which of the reader's three marks the form bears, if any."""
    is_marked = isinstance(form, Cons) and isinstance(form.car, Builtin) and isinstance(form.cdr, Cons)
    return form.car.name if is_marked and form.car.name in ("quasiquote", "unquote", "unquote-splicing") else None


def _code_for(template: Value) -> Value:
    """The code that builds a template, or `_CONSTANT` if it holds no comma and can keep its positions."""
    match _mark(template):
        case "unquote":
            return expression(template.cdr)
        case "unquote-splicing":
            raise ALispError("`,@` can only stand among the elements of a list", span_of(template))
        case "quasiquote":
            return expand_template(expand_template(template.cdr.car))  # the innermost first
    return _code_for_list(template) if isinstance(template, Cons) else _CONSTANT


def _code_for_list(template: Value) -> Value:
    segments: list[Value] = []
    run: list[Value] = []
    constant = True
    while isinstance(template, Cons) and not _mark(template):
        item, template = template.car, template.cdr
        if _mark(item) == "unquote-splicing":
            segments += [build("list", *run), item.cdr.car]
            run = []
        else:
            code = item.cdr.car if _mark(item) == "unquote" else _code_for(item)
            constant &= code is _CONSTANT
            run.append(quoted(item) if code is _CONSTANT else code)
    tail = _code_for(template)
    if constant and not segments and tail is _CONSTANT:
        return _CONSTANT
    if run:
        segments.append(build("list", *run))
    if template is not None:
        segments.append(quoted(template) if tail is _CONSTANT else tail)
    return segments[0] if len(segments) == 1 else build("append", *segments)
