"""What newcomers write, and what they are told."""

import pytest

import alisp_py

LAKE = '(environment "FrozenLake-v1") (defactions left down) (defun go (way) (action way))'


def lake(body, more=""):
    return alisp_py.loads(f"{LAKE} (defun root () {body}) {more}")


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("(choice c (left) (down))", "(action 'left)"),
        ("(action left)", "quoted: 'left"),
        ("(while t (go 1))", "(loop while"),
        ("(when (!= 1 2) (go 1))", "/="),
        ("(cond (else (go 1)))", "t as the last test"),
        ("(go obs)", "write (obs)"),
        ("(mapcar go '(1))", "#'go"),
        ("(let ((f #'go)) (f 1))", "(funcall f"),
        ("(let ((x 1) (y x)) (go y))", "let*"),
        ("(let (x 1) (go x))", "(let ((x 1)"),
        ("(loop repeat 2 (go 1))", "put `do`"),
        ("(choice 'c (go 1))", "not 'c"),
        ("(go 1) :depends-on '(obs)", "annotates nothing"),
        ("(when t (action 1) :reward-depends-on nil)", "annotates nothing"),
        ("(call go 1 :depends-on nil)", "annotates nothing"),
        ("(action 1 :depends-on nil)", "annotates nothing"),
        ("(choice c (go 1) :depends-on nil)", "annotates nothing"),
    ],
)
def test_an_error_says_what_to_write(body, advice):
    with pytest.raises(alisp_py.ALispError) as caught:
        lake(body)
    (fault,) = caught.value.diagnostics
    assert advice in " ".join([fault.message, *fault.hints])


def test_a_global_is_not_read_before_it_has_its_value():
    with pytest.raises(alisp_py.ALispError, match="`b` has no value yet"):
        lake("(go a)", "(defvar a b) (defvar b 1)")
    assert lake("(go a)", "(defvar a (let ((b 1)) b)) (defvar b 0)").task.linked.initial_globals == [1, 0]


@pytest.mark.parametrize(
    ("test", "words"),
    [("(mod (obs) 2)", "never nil"), ("(eq (list (obs)) nil)", "one object"), ("(eql (obs) '(0 0))", "one object")],
)
def test_a_test_that_cannot_vary_gets_a_warning(test, words):
    (warning,) = lake(f"(if {test} (go 0) (go 1))").warnings()
    assert words in warning.message


def test_ordinary_tests_get_none():
    body = """(go (case (mod (obs) 2) ((0 1) 0) (t (or (position 1 '(1)) (abs 1)))))
              (go (loop for n in '(0 1) when (eq n 0) maximize (+ n 1)))"""
    assert not lake(body).warnings()


@pytest.mark.parametrize("form", ["(first '(go bump))", "(find 'go '(go) :test #'equal)"])
def test_a_feature_may_quote_the_name_of_an_impure_function(form):
    more = f"(defvar n 0) (defun bump () (incf n)) (deffeature way {form}) (defstate way)"
    assert str(lake("((go 1) :depends-on '(way))", more).state_of(0)) == "(go,)"


@pytest.mark.parametrize(("name", "words"), [("go", "work only in an episode"), ("bump", "must be pure")])
def test_a_feature_cannot_call_one_by_its_name(name, words):
    more = f"(defvar n 0) (defun bump (by) (incf n by)) (deffeature way (funcall '{name} 1)) (defstate way)"
    with pytest.raises(alisp_py.ALispError, match=words):
        lake("(go 1)", more).state_of(0)
