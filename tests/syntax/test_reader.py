from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from alisp_py.diagnostics import ALispError, Source
from alisp_py.syntax.data import Cons, brief, equal, lisp_list, show, symbol
from alisp_py.syntax.parentheses import MAX_NESTING
from alisp_py.syntax.reader import MAX_CHARACTERS, read, read_datum, read_source

atoms = st.one_of(
    st.none(),
    st.integers(),
    st.fractions().filter(lambda ratio: ratio.denominator > 1),
    st.floats(allow_nan=False, allow_infinity=False),
    st.text(st.characters(exclude_characters="\r", codec="utf-8")),
    st.from_regex(r":?[a-mλ*<=][a-z0-9+./#-]{0,6}", fullmatch=True).map(symbol),
)
data = st.recursive(atoms, lambda inner: st.builds(lisp_list, st.lists(inner, max_size=4), st.none() | inner))


def fault(text):
    with pytest.raises(ALispError) as caught:
        read(Source("test", text))
    return caught.value.diagnostics[0]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(data)
def test_print_then_read_is_the_identity(value):
    assert equal(read_datum(show(value)), value)


@settings(derandomize=True, deadline=None, max_examples=600)
@given(st.text("()'`,@.#|\\\";:/ \n\r1ex-") | st.text())
def test_any_text_is_read_or_refused_at_a_place(text):
    try:
        spans = [span for _, span in read(Source("test", text))]
    except ALispError as error:
        spans = [error.diagnostics[0].span]
    assert all(0 <= span.start < span.end <= len(text) for span in spans)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("12.", 12),
        ("+7", 7),
        ("-6/4", Fraction(-3, 2)),
        ("8/4", 2),
        ("1d0", 1.0),
        ("2.E2", 200.0),
        ("-.25", -0.25),
        ("#xFF", 255),
        ("#b-101", -5),
        ("NIL", None),
        ("( )", None),
        ("1-", symbol("1-")),
        ("1e", symbol("1e")),
        ("1/2/3", symbol("1/2/3")),
        ("1_000", symbol("1_000")),
        ("inf", symbol("inf")),
        ('"a\\"b\\\\c\\n"', 'a"b\\cn'),
        ('"a\r\nb"', "a\nb"),
        ("(1 . 2)", Cons(1, 2)),
        ("(1 . (2 . nil))", lisp_list([1, 2])),
        ("'X", lisp_list([symbol("quote"), symbol("x")])),
        ("#'f", lisp_list([symbol("function"), symbol("f")])),
        ('#| ; " #| ) |# |# 1 ; (', 1),
        ("\ufeff(1\u00a02\r\n\u200b3)", lisp_list([1, 2, 3])),
    ],
)
def test_spellings(text, value):
    assert equal(read_datum(text), value)


def test_an_integer_of_many_digits_is_read_and_printed():
    assert show(read_datum("7" * 9000)) == "7" * 9000


def test_lists_and_atoms_know_their_place():
    [(form, span)] = read(Source("test", "\n(f  x\n  '(g y))"))
    assert (span.line, span.column, span.text) == (2, 1, "(f  x\n  '(g y))")
    assert (form.cdr.car_span.column, form.cdr.car_span.text) == (5, "x")
    assert (form.cdr.cdr.car.span.line, form.cdr.cdr.car.span.text) == (3, "'(g y)")


@pytest.mark.parametrize(
    ("text", "words", "line", "column"),
    [
        ("(a)\n(defun f ()\n  (g 1)\n\n(defun h () (k 2)", "never closed", 2, 1),
        ("(a\n(b))\n(c (d", "never closed", 3, 4),
        ("(a))", "closes nothing", 1, 4),
        (")", "closes nothing", 1, 1),
        ('(a "x)\n(b "y")', "string is never closed", 1, 4),
        ('(a "x" "y', "string is never closed", 1, 8),
        ("1 #| a #| b |#", "comment is never closed", 1, 3),
        ("(a ')", "must follow", 1, 4),
        ("'(0, 1)", "comma", 1, 4),
        ("`(a ,(b ,c))", "comma", 1, 9),
        ("(. a)", "dot", 1, 2),
        ("(a . b c)", "dot", 1, 4),
        ("(a \u201cb\u201d)", "quote", 1, 4),
        ("\u22121", "dash", 1, 1),
        ("a\x00", "U+0000", 1, 1),
        ("#\\a", "characters is left out", 1, 1),
        ("#(1 2)", "vectors is left out", 1, 1),
        ("#+sbcl 1", "left out", 1, 1),
        ("|a b|", "left out", 1, 1),
        ("cl:car", "packages", 1, 1),
        ("[1 2]", "no meaning", 1, 1),
        ("1/0", "zero", 1, 1),
        ("1e999", "too large", 1, 1),
        ("#b12", "base 2", 1, 1),
    ],
)
def test_faults_name_their_cause_and_place(text, words, line, column):
    diagnostic = fault(text)
    assert words in diagnostic.message
    assert (diagnostic.span.line, diagnostic.span.column) == (line, column)


def test_a_parenthesis_too_many_is_sought_where_the_indentation_goes_on():
    assert "test:3:6" in fault("(a) (b)\n(defun f ()\n  (g))\n  (h)\n  (k))").hints[0]
    assert not fault("(a) (b)\n(defun f ()\n  (g)))").hints


def test_messages_spell_quotes_as_people_do():
    text = "('a #'f `(b ,c ,@d) (quote) (quote a b) (1 quote e))"
    assert brief(read_datum(text)) == text


def test_limits():
    assert show(read_datum("(" * MAX_NESTING + "a" + ")" * MAX_NESTING)).count("(") == MAX_NESTING
    for opening in ("(", "'", "#|"):
        assert "nested too deeply" in fault(opening * 100_000).message
    assert "too large" in fault(" " * (MAX_CHARACTERS + 1)).message
    assert "digits" in fault("1" * 100_000).message


def test_a_file_that_cannot_be_read_is_named(tmp_path):
    (tmp_path / "binary.alisp").write_bytes(b"\xff\xfe(")
    for path in (tmp_path / "binary.alisp", tmp_path / "missing.alisp", tmp_path):
        with pytest.raises(ALispError, match=path.name):
            read_source(path)


def test_data_of_any_depth_or_sharing_is_compared_and_shown():
    left = right = None
    for _ in range(5000):
        left, right = Cons(left, Cons(left, None)), Cons(right, Cons(right, None))
    assert equal(left, right)
    assert brief(left) == "(" * 57 + "..."
