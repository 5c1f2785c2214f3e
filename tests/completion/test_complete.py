"""A finished program is loaded and solved: with nothing left to choose, its value is what its rules earn."""

import re

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import HealthCheck, Phase, given, settings
from tiny_worlds import Deterministic

import alisp_py
from alisp_py import ALispError, testing
from alisp_py.completion import decision_lists
from alisp_py.completion.choosers import FAILURE
from alisp_py.completion.comparisons import Comparison
from alisp_py.completion.evaluator import RuleEvaluator
from alisp_py.completion.settings import SETTINGS
from alisp_py.completion.terms import Term
from alisp_py.diagnostics import Source, rounded
from alisp_py.syntax.formatter import format_source


def quiz(answer, size=6, actions=4, **options):
    """One step, from any state. The right answer pays 10."""
    return Deterministic(size, actions, lambda s, a: (None, 10 * (a == answer(s))), range(size), **options)


def exam(*answers):
    """A step for each answer. The right one pays 10."""
    return Deterministic(
        len(answers), 3, lambda s, a: (s + 1 if s + 1 < len(answers) else None, 10 * (a == answers[s]))
    )


def blind(text):
    """The state is hidden, so rules have only the program's own variables to go by."""
    return f"(deffeature nothing 0)\n(defstate nothing)\n{text}"


def finished(text, env, value=10, rules=None, **options):
    program = alisp_py.loads(text, env=env, **options)
    completion = program.complete(program.solve().policy)
    done = alisp_py.loads(completion.text, env=env, **options)
    assert not re.search(r"\((choice|choose|tune) ", completion.text)
    assert (completion.mean_return, done.solve().mean_return) == pytest.approx((value, value))
    assert completion.rules == (rules or completion.rules)
    return " ".join(completion.text.split())


def test_the_text_keeps_comments_and_layout_and_loses_annotations():
    text = """;; A quiz.
(deffeature   small (< (obs) 2))

(defun root ()
  ((progn ; both steps
     (choice answer
       (action 0) ; when unsure
       ;; Never right.
       (action 1)
       (action 2)))
   :depends-on '(small)))
"""
    program = alisp_py.loads(text, env=quiz(lambda s: 2 * (s < 2)))
    result = program.complete(program.solve().policy).text
    assert result.startswith(";; A quiz.\n(deffeature   small (< (obs) 2))\n\n(defun root ()")
    assert all(comment in result for comment in ("both steps", "when unsure", "Never right"))
    assert "(small)" in result
    assert not re.search("depends|progn|action 1", result)


def test_the_taxi_needs_few_rules_and_no_policy(tmp_path):
    program = alisp_py.load("taxi")
    completion = program.complete(program.solve().policy, max_rules=8, steps=20_000)
    completion.save(tmp_path / "done.alisp")
    done = alisp_py.load(tmp_path / "done.alisp")
    assert completion.rules <= 8
    assert "(if (at (pickup))" in completion.text
    assert format_source(Source("done", completion.text)) == completion.text
    assert done.agent().evaluate().mean_return == pytest.approx(completion.mean_return)
    lost = completion.trained_mean_return - completion.mean_return
    assert f"costs {rounded(lost, 3):g} of" in completion.diagnostics[0].message


@pytest.mark.parametrize(
    ("answer", "body", "expected", "rules"),
    [
        (lambda s: s % 3, "(choose a (list 0 (mod (obs) 3) 1))", "(action (mod (obs) 3))", 1),
        (lambda s: 2 * (s > 3), "(choose a '(0 1 2))", "(obs) ", 2),
        (lambda s: (s + 2) % 3, "(choose a (loop for i from 1 to 2 collect (mod (+ i (obs)) 3)))", "(second (loop", 1),
        (lambda s: 1, "(choose a (progn (setq *seen* t) '(0 1)))", "(setq *seen* t)", 1),
        (lambda s: max(0, 3 - s), "(choose a '(0 1 2 3))", "(max 0 (- 3 (obs)))", 1),
    ],
)
def test_choose_gives_a_constant_or_an_expression(answer, body, expected, rules):
    assert expected in finished(f"(defvar *seen* nil) (defun root () (action {body}))", quiz(answer), rules=rules)


def test_two_values_are_compared():
    text = """(deffeature x (mod (obs) 5))
              (defun root () (let ((to-x (floor (obs) 5))) (choice c (action 0) (action 1))))"""
    assert re.search(r"\([<>]=? to-x \(x\)\)", finished(text, quiz(lambda s: s % 5 < s // 5, 25), rules=2))


@pytest.mark.parametrize(
    ("macro", "use"),
    [
        (
            "(defmacro pick (label &rest actions) `(choice ,label ,@(mapcar (lambda (a) `(action ,a)) actions)))",
            "(pick c 0 1)",
        ),
        ("(defmacro pick (a b) `(choice c (action ,a) (action ,b)))", "(pick 0 1)"),
        (
            "(defmacro pick (label) (let ((a (gensym))) `(let ((,a 1)) (choice ,label (action 0) (action ,a)))))",
            "(pick c)",
        ),
        (
            "(defmacro either (test form) `(if ,test ,form ,form))",
            "(either (evenp (obs)) (choice c (action 0) (action 1)))",
        ),
    ],
)
def test_choices_in_macros(macro, use):
    finished(f"{macro}\n(defun root () {use})", quiz(lambda s: s > 2), rules=2)


def test_a_choice_in_a_lambda_reads_what_it_has_captured():
    body = "(let ((n 0)) (mapc (lambda (x) (incf n) (choice c (action 0) (action 1))) '(a a a)))"
    assert " n " in finished(blind(f"(defun root () {body})"), exam(0, 1, 0), 30, 2)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(defun root () (one) (two)) (defun one () (pick)) (defun two () (pick))", "(defun one () (pick 'one))"),
        ("(defun root () (via) (via)) (defun via () (pick))", "(defun via (via-caller) (pick via-caller))"),
        ("(defun root () (dotimes (i 2) (pick)))", "(pick i)"),
    ],
)
def test_what_only_a_caller_knows_is_passed(text, expected):
    assert expected in finished(blind(f"{text} (defun pick () (choice c (action 0) (action 1)))"), exam(0, 1), 20, 2)


def test_an_included_choice_is_copied_in_with_its_paths_right(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/words.alisp").write_text("(deffeature large (> (obs) 2))")
    (tmp_path / "lib/pick.alisp").write_text(
        '(include "words") (discount 0.1) (defun pick () (choice c (action 0) (action 1)))'
    )
    text = finished(
        '(discount 0.9) (include "lib/pick") (defun root () (pick))', quiz(lambda s: s > 2), folder=tmp_path
    )
    assert '(include "lib/words.alisp")' in text
    assert text.count("(discount") == 1


def test_rules_never_idle_or_break_the_mask():
    env = quiz(lambda s: 0)
    for state in (4, 5):
        del env.P[state][0]
    text = "(defun root () (choice c nil (action 0) (action 1)))"
    assert "(action 1)" in finished(text, env, 40 / 6, 2)


def test_an_expression_that_fails_is_left_out_of_the_tests():
    text = """(deffeature x (obs)) (defun halve (n) (if (= n 0) 0 (1+ (halve (- n 2)))))
              (defun root () (halve 2) (choice c (action 0) (action 1)))"""
    assert "(halve (x))" not in finished(text, quiz(lambda s: s > 2), rules=2)


def test_ties_that_make_no_progress_are_found_out():
    """With no discount and no cost, standing still is worth as much as going on."""
    env = Deterministic(6, 2, lambda s, a: (s, 0) if a != s % 2 else (s + 1, 0) if s < 5 else (None, 1))
    finished(
        "(deffeature odd (oddp (obs))) (defun root () (choice c (action 0) (action 1)))", env, 1, 2, episode_limit=50
    )


def test_constants_are_written_in():
    text = "(defun root () (action (if (eq (tune side '(left right)) 'right) (tune pick 0 2) 0)))"
    program = alisp_py.loads(text, env=quiz(lambda s: 2))
    completion = program.complete(program.train(300).policy)
    assert ("(if (eq 'right 'right) 2 0)" in completion.text, completion.rules) == (True, 0)


class Threshold(gym.Env):
    """A black box of floats. Action 1 is right where the first number is above 0.3."""

    observation_space, action_space = spaces.Box(-1, 1, (2,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self._draw(), {}

    def step(self, action):
        reward, self.steps = float((self.numbers[0] - 0.3) * (2 * action - 1)), self.steps + 1
        return self._draw(), reward, self.steps == 30, False, {}

    def _draw(self):
        self.numbers = self.np_random.uniform(-1, 1, 2).astype(np.float32)
        return self.numbers


def test_sampled_returns_are_confirmed_on_fresh_episodes():
    text = "(deffeature x (bucket (first (obs)) -1 1 20)) (defstate x) (defun root () (choice c (action 0) (action 1)))"
    program = alisp_py.loads(text, env=Threshold, gamma=0)
    completion = program.complete(program.train(4000).policy)
    assert (completion.rules, completion.exact) == (2, False)
    assert completion.mean_return == pytest.approx(30 * (1.3**2 + 0.7**2) / 4, abs=1)
    assert completion.trained_mean_return - completion.mean_return <= completion.tolerance


def test_rules_that_idle_only_in_the_finished_program_fail_their_trial():
    program = alisp_py.loads("(defun root () (choice c nil (action 1)))", env=Threshold, gamma=0)
    evaluator = RuleEvaluator(program.task.copy(), program.train(10).policy, 0, 1000)
    assert evaluator.confirm({"c": decision_lists.DecisionList((), Term("0"))}).loss >= FAILURE
    assert evaluator.confirm({"c": decision_lists.DecisionList((), Term("1"))}).loss <= 1


class Slope(Threshold):
    """Action 1 is right above a line, and the second number is on a scale of its own."""

    observation_space = spaces.Box(-100, 100, (2,))

    def step(self, action):
        reward, self.steps = float((self.numbers[0] + self.numbers[1] / 100) * (2 * action - 1)), self.steps + 1
        return self._draw(), reward, self.steps == 30, False, {}

    def _draw(self):
        self.numbers = super()._draw() * np.float32([1, 100])
        return self.numbers


@pytest.mark.parametrize("steps", [20_000, 50_000])
def test_two_floats_are_weighed_whatever_the_budget(steps):
    text = """(deffeature x (first (obs))) (deffeature twice (* 2 (x))) (deffeature y (second (obs)))
              (defun root () (choice c (action 0) (action 1)))"""
    program = alisp_py.loads(text, env=Slope, gamma=0.1)
    completion = program.complete(program.train(1500).policy, steps=steps)
    assert completion.rules == 2
    assert re.search(r"\(if \([<>] \(\+ \(x\) \(\* 0.01 \(y\)\)\) \S+\)", completion.text)


def test_a_huge_budget_is_not_spent_on_an_easy_program(monkeypatch):
    monkeypatch.setattr("alisp_py.completion.settings.SETTINGS", SETTINGS._replace(work=1e5))
    program = alisp_py.loads("(defun root () (choice c (action 0) (action 1)))", env=quiz(lambda s: s > 2))
    assert program.complete(program.solve().policy, steps=10**15).rules == 2


def test_a_range_is_written_as_one_comparison():
    above, below, small = (
        Comparison(*each) for each in ((">", Term("x"), 2), ("<", Term("x"), 9), ("", Term("small")))
    )
    assert str(decision_lists.Test((below, above), ("and",))) == "(< 2 x 9)"
    assert str(decision_lists.Test((below, small, above), ("and", "and"))) == "(and small (< 2 x 9))"
    assert str(decision_lists.Test((below, above), ("or",))) == "(or (> x 2) (< x 9))"


def test_what_cannot_be_done_is_refused():
    program = alisp_py.load("taxi")
    with pytest.raises(ALispError, match="does not fit"):
        program.complete(alisp_py.load("taxi-better").train(1).policy)
    with pytest.raises(ALispError, match="fewer than 3"):
        program.complete(program.train(1).policy, max_rules=2)


@settings(
    max_examples=4, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck), phases=[Phase.generate]
)
@given(testing.worlds(), testing.programs(annotated=True))
def test_a_random_program_earns_what_is_reported(world, text):
    program = alisp_py.loads(text, env=world)
    solution = program.solve()
    completion = program.complete(solution.policy)
    assert completion.trained_mean_return == pytest.approx(solution.mean_return, abs=1e-5)
    assert alisp_py.loads(completion.text, env=world).solve().mean_return == pytest.approx(
        completion.mean_return, abs=1e-5
    )
    assert completion.trained_mean_return - completion.mean_return <= completion.tolerance
