"""Actions and choices work anywhere in the Lisp: each program here earns what its comment or its sum says."""

import pytest
from tiny_worlds import corridor, program, till, toll

EARNINGS = {
    "root starts again": ("(defun root () (action 2) (action 1))", 6),
    "through mapcar": ("(defun root () (mapcar (lambda (a) (action a)) '(2 0 1 1)))", 4),
    "a function by its quoted name": ("(defun pay () (action 2)) (defun root () (funcall 'pay))", 8),
    "apply and rest": (
        "(defun pay (&rest all) (dolist (a all) (action a))) (defun root () (apply #'pay 2 '(1 0 0)))",
        3,
    ),
    "optional and key": ("(defun pay (&optional (a 1) &key (b 2)) (action a) (action b)) (defun root () (pay))", 6),
    "a callee assigns its caller's variable": (
        """(defun twice (f) (funcall f) (funcall f))
           (defun root () (let ((n 0)) (twice (lambda () (action n) (incf n))) (action n) (action n)))""",
        0 + 1 + 2 + 2,
    ),
    "two closures share a variable": (
        """(defun pair () (let ((n 0)) (list (lambda () (incf n) (action 0)) (lambda () (action n)))))
           (defun root () (let ((p (pair))) (loop (funcall (first p)) (funcall (second p)))))""",
        0 + 1 + 0 + 2,
    ),
    "a closure in a global": (
        """(defvar *next* (let ((n -1)) (lambda () (setq n (min 2 (1+ n))))))
           (defun root () (action (funcall *next*)))""",
        0 + 1 + 2 + 2,
    ),
    "return-from through a subroutine": (
        """(defun root ()
             (action (block found (mapcar (lambda (a) (action a) (when (= a 1) (return-from found 2))) '(0 1 0 0))))
             (action 0))""",
        0 + 1 + 2 + 0,
    ),
    "a dynamic binding lasts through calls and is undone": (
        """(defvar *pay* 0)
           (defun pay () (action *pay*))
           (defun root () (block early (let ((*pay* 2)) (pay) (return-from early))) (pay))""",
        2 + 0 + 2 + 0,
    ),
    "labels": ("(defun root () (labels ((down (n) (action n) (when (plusp n) (down (1- n))))) (down 2)))", 5),
    "1 is not 1.0": (
        "(defun pay (x) (action 0) (action (if (eql x 1) 1 2))) (defun root () (pay 1) (pay 1.0))",
        1 + 2,
    ),
    "root may return without acting": (
        "(defvar *ready* nil) (defun root () (if *ready* (action 2) (setq *ready* t)))",
        8,
    ),
    "a choice's value": ("(defun root () (action (+ (choice a 0 1) (choose b '(1 0)))))", 8),
    "a choice in a macro": ("(defmacro any () '(choose c '(0 2 1))) (defun root () (action (any)))", 8),
    "an option that spins is never taken": ("(defun root () (choice c (loop) (action 1)))", 4),
    "an option that only chooses is never taken": ("(defun root () (choice c (loop (choice d 1 2)) (action 1)))", 4),
    "an empty choose is never taken": ("(defun root () (choice c (action (choose d nil)) (action 1)))", 4),
    "a return to nowhere is never taken": (
        """(defun maybe () ((choice c nil (progn (action 0) t)) :external-depends-on nil))
           (defun root () (if (maybe) (action 2) (loop)))""",
        4,
    ),
}


@pytest.mark.parametrize(("text", "earnings"), EARNINGS.values(), ids=EARNINGS)
def test_solving_learning_and_running_agree(text, earnings):
    loaded = program(text)
    training = loaded.train(3000)
    assert loaded.solve().value == pytest.approx(earnings)
    assert training.value == pytest.approx(earnings)
    assert loaded.run(training.policy, episodes=2).returns == [earnings, earnings]


def test_idling_is_not_a_way_to_avoid_costs():
    loaded = program(
        """(defun wait () (loop while (choose again '(t nil))))
           (defun step-or-not () (choice inner nil (wait) (action 0) (action 1)))
           (defun root () (loop (choice outer nil (step-or-not))))""",
        corridor,
    )
    assert loaded.train(5000).value == -6


def test_a_dead_variable_is_no_part_of_the_state():
    with_dead = program("(defun root () (let ((x (choose c '(0 1 2)))) (action x) (action 1) (action 1) (action 1)))")
    sizes = {name.site: len(table.rows) for name, table in with_dead.train(500).policy.tables.items()}
    assert sizes[1] == sizes[2] == sizes[3] == 1


def test_a_subroutine_that_drops_its_external_value_decides_alone_whether_to_act():
    text = "(defun pay () ((choice c (action 0) nil) {})) (defun root () (pay) (action 1))"
    assert program(text.format(":reward-depends-on nil"), toll).train(2000).value == 9
    assert program(text.format(":external-depends-on nil"), toll).train(2000).value == 0
    assert program(text.format(":reward-depends-on nil"), toll).train(2000, learner="maxq").value == 0


def test_an_annotated_subroutine_has_the_same_frames_for_all_its_callers():
    levels = [
        f"(defun level-{n} () ((choice c{n} (level-{n + 1}) (level-{n + 1}) (level-{n + 1})) :depends-on nil))"
        for n in range(20)
    ]
    text = "(defun root () (level-0)) (defun level-20 () ((action (choose pay '(0 1 2))) :depends-on nil))"
    loaded = program(text + "".join(levels), lambda: till(publish=False))
    training = loaded.train(5000)
    assert training.value == 8
    assert training.parameters < 200
