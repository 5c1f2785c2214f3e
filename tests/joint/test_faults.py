"""Each fault in a program is named, placed and explained."""

import itertools
import random

import pytest
from tiny_worlds import corridor, program, till

import alisp_py
from alisp_py import ALispError
from alisp_py.joint import state_limits
from alisp_py.language import runtime

# The text, what the caret points at, and words of the diagnostic.
STATIC = [
    ("(defun root () (wander)) (defun wonder () (action 0))", "wander", "did you mean `wonder`"),
    ("(defun root () (let ((speed 1)) (action sped)))", "sped", "did you mean `speed`"),
    ("(defactions up down) (defun root () (action up))", "up", "quoted: 'up"),
    ("(defactions up down) (defun root () (action 'upp))", "(action 'upp)", "up, down"),
    ("(defun root () (action 3))", "(action 3)", "0 to 2"),
    ("(defactions a b c d) (defun root () (action 0))", "(defactions a b c d)", "has 3"),
    ("(defun f (a) (action a)) (defun root () (f))", "(f)", "takes 1 argument, but is given 0"),
    ("(defun root () (action (car 1 2)))", "(car 1 2)", "takes 1 argument"),
    ("(defun root (x) (action x))", "(defun root (x) (action x))", "an episode runs (root)"),
    ("(defun root () (choice c (action 0)) (choice c (action 1)))", "(choice c (action 1))", "used twice"),
    ("(defmacro m (_x) '(choice c (action 0))) (defun root () (m 1) (m 2))", "(m 2)", "used twice"),
    ("(defun root () (choice (action 0) (action 1)))", "(choice (action 0) (action 1))", "label"),
    ("(defun root () (action 0 :depends-on nil))", "(action 0 :depends-on nil)", "go around the form"),
    ("(defun root () ((action 0) :depend-on nil))", "((action 0) :depend-on nil)", "did you mean `:depends-on`"),
    ("(defun root () ((action 0) :depends-on (x)))", "((action 0) :depends-on (x))", "quoted list"),
    ("(defun root () ((action 0) :depends-on '(z)))", "z", "not a variable or a feature"),
    ("(defun root () ((+ 1 2) :depends-on nil) (action 0))", "((+ 1 2) :depends-on nil)", "holds no action"),
    ("(defun root () ((action 0) :depends-on '((action 1))))", "(action 1)", "must be pure"),
    ("(defun root () (let ((n 0)) ((action 0) :depends-on '((incf n)))))", "(incf n)", "must be pure"),
    ("(deffeature f (choose c '(1 2))) (defun root () (action (f)))", "(choose c '(1 2))", "must be pure"),
    ("(defvar *g* 0) (deffeature f (+ *g*)) (defun root () (setq *g* 1) (action (f)))", "(+ *g*)", "must be pure"),
    ("(defstate nothing) (defun root () (action 0))", "(defstate nothing)", "not a feature"),
    ("(defconstant +k+ 1) (defun root () (setq +k+ 2))", "(setq +k+ 2)", "is a constant"),
    ("(defconstant a (1+ a)) (defun root () (action a))", "(1+ a)", "to compile itself"),
    ("(defmacro m () '(m)) (defun root () (m))", "(m)", "without end"),
    ("(defmacro m (x) `(action (oops ,x))) (defun root () (m 1))", "(m 1)", "no function named `oops`"),
    ("(defun root () (defun f ()))", "defun", "top level"),
    ("(defun root () (action 0)) (action 1)", "(action 1)", "only definitions"),
    ("(discount 2)", "(discount 2)", "from 0 to 1"),
    ('(include "worlds/taxy")', '(include "worlds/taxy")', "did you mean `worlds/taxi`"),
]
AT_RUN_TIME = [
    ("(defun root () (action (+ 'a 1)))", "(+ 'a 1)", "number"),
    ("(defun root () (action (+ (obs) 1)))", "(action (+ (obs) 1))", "`3` is not an action"),
    ("(defun root () (action (choose c 5)))", "(choose c 5)", "needs a list"),
    ("(defun root () (mapcar #'car '(1)) (action 0))", "(mapcar #'car '(1))", "list"),
    ("(defun root () (funcall (lambda (a) (action a))))", "(funcall (lambda (a) (action a)))", "takes 1 argument"),
    ("(defun root () (loop (choice c 1 2)))", "(choice c 1 2)", "no action can be reached"),
    ("(defun root () (action 0) (loop))", "(loop)", "obs=1"),
    ("(defun root () (let ((n 0)) (loop (incf n))))", "(loop (incf n))", "`n` in `root`"),
    ("(defun spin () (loop)) (defun root () (spin) (action 0))", "(loop)", "without reaching an action"),
    ("(defun f (n) (1+ (f n))) (defun root () (action (f 0)))", "(f n)", "`f` recurse"),
    ("(defun root () (choice c (root) (action 0)))", "(root)", "`root` recurse"),
]


@pytest.fixture(autouse=True)
def _low_limits(monkeypatch):
    monkeypatch.setattr(runtime, "MAX_SECONDS", 0.5)
    monkeypatch.setattr(state_limits, "MAX_VALUES", 400)
    monkeypatch.setattr("alisp_py.joint.menus.MAX_STOPS", 500)


def assert_fault(raised, place, words):
    (diagnostic,) = raised.value.diagnostics
    assert diagnostic.span.text == place
    assert words in str(diagnostic)


@pytest.mark.parametrize(("text", "place", "words"), STATIC)
def test_found_on_loading(text, place, words):
    with pytest.raises(ALispError) as raised:
        program(text)
    assert_fault(raised, place, words)


@pytest.mark.parametrize(("text", "place", "words"), AT_RUN_TIME)
def test_found_on_running(text, place, words):
    loaded = program(text)
    with pytest.raises(ALispError) as raised:
        loaded.train(100)
    assert_fault(raised, place, words)


def test_every_function_reports_its_own_fault():
    with pytest.raises(ALispError) as raised:
        program("(defun a () (x))\n(defun b () (y))\n(defun root () (a) (b))")
    assert [diagnostic.span.line for diagnostic in raised.value.diagnostics] == [1, 2]


@pytest.mark.parametrize("annotation", [":reward-depends-on nil", ":depends-on nil"])
def test_the_backtrace_has_each_call_once(annotation):
    loaded = program(
        f"""(defun half (x) (/ x 0))
            (defun inner () ((progn (action 0) (action (half 1))) {annotation}))
            (defun outer () ((inner) {annotation}))
            (defun root () ((outer) {annotation}))"""
    )
    with pytest.raises(ALispError) as raised:
        loaded.train(10)
    assert [line.split()[0] for line in raised.value.diagnostics[0].backtrace] == ["half", "inner", "outer", "root"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("(defun root () (let ((laps 0)) (loop (action 0) (incf laps))))", "`laps`"),
        ("(defvar *path* nil) (defun root () (push 1 *path*) (action 0))", "`*path*`"),
        ("(defun root () (action 0) (root))", "`root` recurse"),
        ("(defun root () ((progn (action 0) (root)) :depends-on nil))", "`root` recurse"),
    ],
)
def test_a_state_that_grows_without_bound_is_named(text, words):
    with pytest.raises(ALispError, match=words.replace("*", r"\*")):
        program(text, corridor).train(5000)


@pytest.mark.parametrize(
    "text",
    [
        "(defun root () (let ((laps 0)) (loop (action 0) (incf laps))))",
        "(defvar *path* nil) (defun root () (push 1 *path*) (action 0))",
        "(defun root () (action 0) (root))",
    ],
)
def test_a_state_that_the_episode_limit_bounds_can_be_trained(text):
    training = program(text, corridor, episode_limit=30).train(300)
    assert (training.value, training.exact) == (-30, False)


def test_an_include_cycle_is_shown(tmp_path):
    (tmp_path / "a.alisp").write_text('(include "b")')
    (tmp_path / "b.alisp").write_text('(include "a")')
    with pytest.raises(ALispError, match=r"a\.alisp -> b\.alisp -> a\.alisp"):
        alisp_py.load(tmp_path / "a")


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (random.Random(0).random, "impure"),
        (itertools.count().__next__, "impure"),
        (dict, "no value like"),
    ],
)
def test_a_bad_python_function(function, words):
    with pytest.raises(ALispError, match=words):
        program("(defun root () (when (ask) (action 0)))", till, functions={"ask": function}).train(10)


def test_warnings():
    loaded = program(
        """(deffeature odd (mod (obs) 2))
           (deffeature even (evenp (obs)))
           (defun spare ())
           (defun root () (let ((idle 1) (_meant 2))
             (dotimes (i 2) (if (and (even) (odd) t) (action 0) (action 1)))))"""
    )
    assert [warning.message for warning in loaded.warnings()] == [
        "`spare` is defined but never used",
        "the variable `idle` is never used",
        "(odd) is never nil, so as a test it always holds",
    ]


def test_a_growing_list_is_named_before_it_makes_every_state_slow(monkeypatch):
    monkeypatch.setattr(state_limits, "MAX_GROWTH", 100)
    text = "(defvar *past* nil) (defun root () (push (obs) *past*) (action 0))"
    with pytest.raises(ALispError, match=r"`\*past\*` has grown"):
        program(text, corridor).solve()


def test_a_root_that_only_counts_is_placed_and_its_counter_named():
    with pytest.raises(ALispError, match=r"keeps changing is `\*n\*`") as caught:
        program("(defvar *n* 0)\n(defun root () (incf *n*))").solve()
    assert caught.value.diagnostics[0].span.line == 2
