"""Whatever a built-in is given, it answers with Lisp data or with an ALispError."""

import random
from contextlib import suppress
from fractions import Fraction
from itertools import product

import pytest

from alisp_py.diagnostics import ALispError, Source
from alisp_py.language.compilation.compiler import builtin_names
from alisp_py.language.compilation.definitions import prelude
from alisp_py.language.interpreter import Interpreter
from alisp_py.language.library.derived import DERIVED
from alisp_py.language.library.omitted import FOREIGN_FUNCTIONS, OMITTED
from alisp_py.language.library.primitives import PRIMITIVES
from alisp_py.language.python_functions import arity
from alisp_py.syntax.data import Cons, Symbol, symbol
from alisp_py.syntax.reader import read_datum

AWKWARD = list(
    read_datum(f'(nil t :key string 0 1 -3 {10**400} 1/2 0.0 -2.5 1e308 "" "~a~{{~a~}}~,2f" (1 2) (1 . 2) ((a 1) nil))')
)
LOOP_WORDS = "for x in on = then and from to by below downto with repeat while when else end it do collect"
OPERANDS = ["1", "nil", ":k", "'(1 2)", "(a . b)", "(x 2)", "((x 1 2))", "(&rest)", "(&key (x))"]
FRAGMENTS = [*LOOP_WORDS.split(), "into", "sum", "finally", "named", *OPERANDS]


def is_lisp_data(value):
    if isinstance(value, Cons):
        return is_lisp_data(value.car) and is_lisp_data(value.cdr)
    if type(value) is Fraction:
        return value.denominator > 1
    if type(value) is float:
        return abs(value) < float("inf")
    return value is None or type(value) in (int, str, Symbol)


def test_primitives_give_data_or_a_diagnostic():
    chance = random.Random(0)
    for name in (name for name in PRIMITIVES if not name.startswith("%")):
        least, most = arity(PRIMITIVES[name])
        for count in range(least, (3 if most is None else most) + 1):
            sampled = (chance.choices(AWKWARD, k=count) for _ in range(1000))
            for arguments in product(AWKWARD, repeat=count) if count < 3 else sampled:
                with suppress(ALispError):
                    assert is_lisp_data(PRIMITIVES[name](*arguments)), (name, arguments)


def test_derived_forms_expand_or_give_a_diagnostic():
    chance = random.Random(0)
    expanded = set()
    for name in [*DERIVED, *["loop"] * 30]:
        for _ in range(100):
            form = read_datum(f"({name} {' '.join(chance.choices(FRAGMENTS, k=chance.randrange(7)))})")
            with suppress(ALispError):
                DERIVED[name](form)
                expanded.add(name)
    assert {"loop", "cond", "dotimes", "setf"} <= expanded


def test_the_whole_prelude_compiles():
    compiler = Interpreter().compiler
    for name in prelude():
        assert compiler.function_named(symbol(name)).lowered().blocks


def test_no_name_has_two_meanings():
    assert not PRIMITIVES.keys() & (DERIVED.keys() | prelude().keys())
    assert builtin_names().isdisjoint([*OMITTED, *FOREIGN_FUNCTIONS])


@pytest.mark.parametrize(
    "text",
    [
        "(loop for x in '(1)\n  until missing\n  collect x)",
        "(cond (nil 1)\n  (missing 2))",
        "(when t\n  (+ 1 'a))",
        "(dolist (x '(1))\n  (mapcar #'car '(5)))",
        "(loop for x in '(1)\n  colect x)",
    ],
)
def test_a_fault_inside_a_derived_form_is_on_its_own_line(text):
    with pytest.raises(ALispError) as caught:
        Interpreter().evaluate(Source("test", text))
    assert caught.value.diagnostics[0].span.line == 2
