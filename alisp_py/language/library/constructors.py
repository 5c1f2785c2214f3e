"""Building the forms that an expansion is made of."""

from __future__ import annotations

from functools import cache

from alisp_py.syntax.data import Builtin, Cons, Symbol, T, Value, lisp_list

_builtin = cache(Builtin)


def build(operator: str, *operands: Value) -> Cons:
    """A call of a built-in operator, whatever the program has defined under its name."""
    return Cons(_builtin(operator), lisp_list(operands))


def quoted(value: Value) -> Cons:
    return build("quote", value)


TRUE = quoted(T)  # not the variable t, which a local may shadow


def temporary(name: str) -> Symbol:
    return Symbol(f"#:{name}")


def pair(variable: Value, value: Value) -> Value:
    """One binding of a `let`."""
    return lisp_list((variable, value))


def let(variable: Symbol, value: Value, *body: Value) -> Cons:
    return build("let", lisp_list([pair(variable, value)]), *body)
