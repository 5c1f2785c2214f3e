import pytest

import alisp_py
from alisp_py import ALispError

LAKE = '(environment "FrozenLake-v1")\n'


def first_action(text, **constants):
    return alisp_py.loads(LAKE + text, constants=constants).agent().act(0)


def test_untrained_constants_are_midpoints_and_first_elements():
    program = alisp_py.loads(
        LAKE + "(defconstant top 3)"
        "(defun root () (tune a 0 top) (tune b 0 1.0) (tune c -1/2 1) (tune d '(up 2)) (tune e (list 5 6)) (action 0))"
    )
    assert program.task.constants == {"a": 1, "b": 0.5, "c": 0.25, "d": "up", "e": 5}
    assert type(program.task.constants["a"]) is int
    assert not program.warnings()


@pytest.mark.parametrize(
    "text",
    [
        "(defun root () (action (tune k 0 3)))",
        "(defconstant b (+ a 0)) (defconstant a (tune k 0 3)) (defun root () (action b))",
        "(defvar *a* (tune k 0 3)) (defvar *b* *a*) (defun root () (action *b*))",
        "(defmacro twice (x) `(progn ,x ,x)) (defun root () (action (twice (tune k 0 3))))",
        "(defun root () (action (first (mapcar (lambda (x) (* x (tune k '(1 3)))) '(1)))))",
    ],
)
def test_a_set_constant_reaches_all_that_is_computed_from_it(text):
    assert (first_action(text), first_action(text, k=3)) == (1, 3)


def test_a_listed_name_can_be_called():
    text = "(defun a () (action 1)) (defun b () (action 2)) (defun root () (funcall (tune k '(a b))))"
    assert (first_action(text), first_action(text, k="b")) == (1, 2)


def test_a_policy_brings_its_constants_and_leaves_the_program_alone(tmp_path):
    text = LAKE + "(defun root () (action (tune k 0 3)))"
    alisp_py.loads(text, constants={"k": 3}).policy_from({}).save(tmp_path / "p")
    program = alisp_py.loads(text)
    tuned, untrained = program.agent(tmp_path / "p"), program.agent()
    assert (tuned.act(0), untrained.act(0), tuned.act(1)) == (3, 1, 3)
    with pytest.raises(ALispError, match="the constants: the policy has"):
        alisp_py.loads(text, constants={"k": 2}).agent(tmp_path / "p")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("(defun f () (tune k 1 0))", "above the upper"),
        ("(defun f () (tune k 'a 1))", "must be numbers"),
        ("(defun f () (tune k 0 1e300))", "2^53"),
        ("(defun f () (tune k 5))", "two bounds or a list"),
        ("(defun f () (tune k nil))", "not empty"),
        ("(defun f () (tune k (list #'car)))", "not functions"),
        ("(defun f () (tune 'k 0 1))", "starts with a label"),
        ("(defconstant x 1) (defun f (x) (tune k 0 x))", "must be constant"),
        ("(defun f () (tune k 0 (obs)))", "must be constant"),
        ("(defvar *x* 1) (defun f () (tune k 0 *x*))", "must be constant"),
        ("(defun f () (tune k 0 (tune j 1 2)))", "cannot depend on the value of a `tune`"),
        ("(defmacro m () (tune k 0 1)) (defun f () (m))", "cannot depend on the value of a `tune`"),
        ("(defun f () (tune k 0 1) (tune k 0 1))", "used twice"),
        ("(defun f () (choose k '(1)) (tune k 0 1))", "used twice"),
        ("(deffeature near (< (obs) (tune k 0 9)))", "the feature `near` cannot depend on `tune`"),
        ("(defconstant c (tune k 0 9)) (defun g () c) (deffeature near (g))", "cannot depend on `tune`"),
        ("(defvar *c* (tune k 0 9)) (deffeature near *c*)", "cannot depend on `tune`"),
        ("(defun f () ((action 0) :depends-on '((tune k 0 9))))", "an annotation's item cannot depend"),
        ("(defun f () ((action 0) :pseudo-reward (tune k 0 9)))", "a pseudo-reward cannot depend"),
    ],
)
def test_faults_are_reported_at_their_form(text, words):
    with pytest.raises(ALispError) as raised:
        alisp_py.loads(LAKE + text)
    fault = raised.value.diagnostics[0]
    assert words in fault.message
    assert fault.span.line == 2


@pytest.mark.parametrize(
    ("constants", "words"),
    [({"k": 4}, "an integer from 0 to 3"), ({"k": 1.5}, "an integer"), ({"j": 1}, "no `tune` labelled `j`")],
)
def test_given_values_must_fit(constants, words):
    with pytest.raises(ALispError, match=words):
        first_action("(defun root () (action (tune k 0 3)))", **constants)
